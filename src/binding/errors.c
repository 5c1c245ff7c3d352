#include "src/binding/errors.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/binding/failed.h"

UD_THREAD_LOCAL struct ud_current_call ud_current_call = {.name = "a call"};

const char *ud_failure_text(int error)
{
    if (UNDYING_ERR_PROC_FAILED == MPI_ERR_OTHER) /* the MPI lacks them, and others stand in */
        return NULL;
    if (error == UNDYING_ERR_PROC_FAILED)
        return "MPIX_ERR_PROC_FAILED: a rank that the operation needs has died";
    if (error == UNDYING_ERR_PROC_FAILED_PENDING)
        return "MPIX_ERR_PROC_FAILED_PENDING: a rank that could have sent the message has died";
    return error == UNDYING_ERR_REVOKED ? "MPIX_ERR_REVOKED: the communicator has been revoked"
                                        : NULL;
}

void ud_abandon_job(void)
{
    ud_record_abort(ud_library.record, EXIT_FAILURE);
}

static void explain(int error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    if (ud_failure_text(error))
        snprintf(text, sizeof text, "%s", ud_failure_text(error));
    else
        PMPI_Error_string(error, text, &(int){0});
    ud_enter();
    uint32_t first = ud_first_dead();
    bool evicted = ud_is_evicted();
    ud_leave();
    uint32_t self = ud_runtime()->self;
    if (evicted)
        ud_say("rank %u ends in %s: it was evicted, and its errors are fatal", self,
               ud_current_call.name);
    else if (first != UD_NOBODY)
        ud_say("rank %u: fatal error in %s, after rank %u died first (%s)", self,
               ud_current_call.name, first, text);
    else
        ud_say("rank %u: fatal error in %s (%s)", self, ud_current_call.name, text);
}

static MPI_Comm handler_owner(MPI_Comm comm)
{
    return comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm;
}

bool ud_is_fatal(MPI_Comm comm)
{
    return comm != UD_FREED_NONFATAL && ud_has_fatal_errors(handler_owner(comm));
}

/* The MPI's own fatal handler would name MPI_Comm_call_errhandler as the call. Under `undying run`
 * it is left out, since MPICH's only exits, which would pass for a death. */
void ud_call_error_handler(MPI_Comm comm, int error)
{
    if (ud_is_fatal(comm)) {
        explain(error);
        if (ud_library.record) {
            fflush(NULL);
            ud_abandon_job();
        }
    }
    if (comm != UD_FREED_NONFATAL)
        PMPI_Comm_call_errhandler(handler_owner(comm), error);
}
