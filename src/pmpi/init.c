/* The start of the job, and what the program asks about it. */
#include <stdio.h>
#include <stdlib.h>

#include "src/binding/library.h"
#include "src/pmpi/own_calls.h"
#include "src/pmpi/ulfm.h"
#include "src/pmpi/watch.h"

static int promised_level = -1; /* what the application is told, if the MPI gives more */

/* Programs do not check MPI_Init, whose errors are fatal. All ranks get here alike. */
static int start(int error)
{
    ud_library.interposed = true;
    ud_library.mpi_has_ulfm = !error && !ud_library.record && ud_mpi_tolerates_deaths();
    if (!error && ud_library.record)
        ud_prepare_shrinking();
    if (!error && ud_start_job(MPI_COMM_WORLD)) {
        PMPI_Finalize();
        exit(EXIT_FAILURE);
    }
    int level = MPI_THREAD_SINGLE;
    if (!error && !MPI_Query_thread(&level))
        ud_tables.shared = level == MPI_THREAD_MULTIPLE;
    if (ud_is_watching()) {
        ud_find_sent_request();
        ud_guards_install();
        ud_watch_own_calls();
    }
    return error;
}

static int init_for_two_threads(int *argc, char ***argv, int required, int *provided)
{
    int error = PMPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, provided);
    if (!error && *provided > required) {
        *provided = promised_level = required;
        ud_library.one_caller = true;
    }
    return error;
}

/* The user can raise the level that a plain MPI_Init gives, and the program may count on that. */
static int default_level(void)
{
    bool raised = getenv("MPIR_CVAR_DEFAULT_THREAD_LEVEL") || getenv("OMPI_MPI_THREAD_LEVEL");
    return raised ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
}

int MPI_Init(int *argc, char ***argv)
{
    ud_meet_supervisor();
    return start(ud_wants_thread_multiple()
                     ? init_for_two_threads(argc, argv, default_level(), &(int){0})
                     : PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    ud_meet_supervisor();
    return start((ud_wants_thread_multiple() ? init_for_two_threads
                                             : PMPI_Init_thread)(argc, argv, required, provided));
}

int MPI_Error_string(int errorcode, char *string, int *resultlen)
{
    const char *text = string && resultlen ? ud_failure_text(errorcode) : NULL;
    if (!text)
        return PMPI_Error_string(errorcode, string, resultlen);
    *resultlen = snprintf(string, MPI_MAX_ERROR_STRING, "%s", text);
    return MPI_SUCCESS;
}

int MPI_Query_thread(int *provided)
{
    int error = PMPI_Query_thread(provided);
    if (!error && promised_level >= 0)
        *provided = promised_level;
    return error;
}
