/* The start of the job. */
#include <dlfcn.h>
#include <stdlib.h>

#include "src/runtime/job.h"

static int promised_level = -1; /* what the application is told, if the MPI gives more */

/* Handles are ints in one family of MPIs and pointers in the other, so not even passing a call on
 * is safe. This runs before any is made. */
static void refuse_wrong_mpi(void)
{
#ifdef OPEN_MPI
    static const char own[] = "Open MPI";
    static const char *const others[] = {"libmpich.so.12", "libmpi.so.12"};
#else
    static const char own[] = "MPICH";
    static const char *const others[] = {"libmpi.so.40"};
#endif
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        if (dlopen(others[i], RTLD_LAZY | RTLD_NOLOAD)) {
            ud_say("this library was built for %s, but the program uses another MPI (%s); "
                   "build it with --repo_env=MPICC=<that MPI's mpicc>",
                   own, others[i]);
            exit(EXIT_FAILURE);
        }
    }
}

/* Programs do not check MPI_Init, whose errors are fatal. All ranks get here alike. */
static int start(int error)
{
    if (!error && ud_start_job(MPI_COMM_WORLD)) {
        PMPI_Finalize();
        exit(EXIT_FAILURE);
    }
    return error;
}

static int init_for_two_threads(int *argc, char ***argv, int required, int *provided)
{
    int error = PMPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, provided);
    if (!error && *provided > required) {
        *provided = promised_level = required;
        ud_job.one_caller = true;
    }
    return error;
}

int MPI_Init(int *argc, char ***argv)
{
    refuse_wrong_mpi();
    return start(ud_wants_thread_multiple()
                     ? init_for_two_threads(argc, argv, MPI_THREAD_SINGLE, &(int){0})
                     : PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    refuse_wrong_mpi();
    return start((ud_wants_thread_multiple() ? init_for_two_threads
                                             : PMPI_Init_thread)(argc, argv, required, provided));
}

int MPI_Query_thread(int *provided)
{
    int error = PMPI_Query_thread(provided);
    if (!error && promised_level >= 0)
        *provided = promised_level;
    return error;
}
