/* Raising the library's errors, and ending the job on a fatal one. None of this wants the lock. */
#ifndef UNDYING_BINDING_ERRORS_H
#define UNDYING_BINDING_ERRORS_H

#include "src/binding/attribute.h"
#include "src/datatype/layout.h"
#include "undying.h"

#pragma GCC visibility push(hidden)

#define UD_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* The application's call that this thread is in, or was in last. */
struct ud_current_call {
    const char *name;
    uint32_t number;
};

extern UD_THREAD_LOCAL struct ud_current_call ud_current_call;

/* Begins each wrapper and each call of the C API that can wait or fail. */
#define UD_BEGIN_CALL() ((void)(ud_current_call.name = __func__, ud_current_call.number++))

void ud_call_error_handler(MPI_Comm comm, int error);

/* Calls the error handler unless `error` is MPI_SUCCESS, and returns `error`. */
static inline int ud_raise(MPI_Comm comm, int error)
{
    if (error)
        ud_call_error_handler(comm, error);
    return error;
}

/* The same for an error in a call's arguments. The MPI has raised UD_TYPE_REFUSED itself. */
static inline int ud_raise_refusal(MPI_Comm comm, int error)
{
    return error == UD_TYPE_REFUSED ? MPI_ERR_TYPE : ud_raise(comm, error);
}

/* Whether ud_raise would end the job. */
bool ud_is_fatal(MPI_Comm comm);

/* The text of one of the three classes of ULFM, for which MPICH has none. Otherwise NULL. */
const char *ud_failure_text(int error);

/* Under `undying run`, from any thread. A rank that is evicted ends alone. */
_Noreturn void ud_abandon_job(void);

#pragma GCC visibility pop

#endif
