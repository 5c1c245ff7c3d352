/* The barrier, the reductions and the gathers in their three forms. None of this wants the lock.
 * Each returns UD_PASS, or an error that has been through the communicator's handler. */
#ifndef UNDYING_BINDING_OPERATIONS_H
#define UNDYING_BINDING_OPERATIONS_H

#include "src/binding/request.h"

#pragma GCC visibility push(hidden)

int ud_operate(const struct ud_arguments *arguments);
int ud_ioperate(const struct ud_arguments *arguments, struct undying_request **made);
int ud_operate_init(const struct ud_arguments *arguments, MPI_Info info,
                    struct undying_request **made);

/* Any of those, or a broadcast, whose buffer is its `send` side. */
static UD_INLINE int ud_serve(enum ud_form form, const struct ud_arguments *arguments,
                              MPI_Info info, struct undying_request **request)
{
    if (arguments->operation != UD_BCAST)
        return form == UD_BLOCKING      ? ud_operate(arguments)
               : form == UD_NONBLOCKING ? ud_ioperate(arguments, request)
                                        : ud_operate_init(arguments, info, request);
    struct ud_call call = {(void *)arguments->send.buffer, arguments->send.count,
                           arguments->send.type, arguments->root, arguments->comm};
    return form == UD_BLOCKING      ? ud_bcast(&call)
           : form == UD_NONBLOCKING ? ud_ibcast(&call, request)
                                    : ud_bcast_init(&call, info, NULL, request);
}

/* Whether the library has the means to serve these operations on a group. Wants the lock. */
bool ud_can_operate(struct ud_group *group);

/* A barrier that fails at a death in either mode, and that no statistics count. Its error has not
 * been raised. */
int ud_meet(MPI_Comm handle);

/* Takes the key undying_on_death for a communicator. Returns an error that has been raised. */
int ud_comm_take_info(MPI_Comm handle, MPI_Info info);

/* Whether UNDYING_COLLECTIVES lets the interposer serve an operation. */
static inline bool ud_is_wanted(enum ud_operation operation)
{
    return ud_library.settings.collectives >> operation & 1;
}

#pragma GCC visibility pop

#endif
