#ifndef UNDYING_BINDING_API_H
#define UNDYING_BINDING_API_H

#include "src/binding/request.h"
#include "undying.h"

/* The collective first call on a communicator: sets the library up if it can, and gives the
 * communicator its id. Does nothing later on. */
__attribute__((visibility("hidden"))) int ud_introduce(MPI_Comm comm);

/* passing.c. Makes the MPI's own call. A broadcast's buffer is its `send` side. */
__attribute__((visibility("hidden"))) int ud_pass_to_mpi(enum ud_form form,
                                                         const struct ud_arguments *arguments,
                                                         MPI_Info info, undying_request *made);

/* Starts a persistent request that ud_pass_to_mpi has made. */
__attribute__((visibility("hidden"))) int ud_start_passed(undying_request request);

/* rerun.c. A copy of a call's arguments that stays valid when the program frees its communicator
 * and types. Making it is collective, and returns an error that has been raised. */
__attribute__((visibility("hidden"))) int ud_keep_arguments(const struct ud_arguments *arguments,
                                                            struct ud_arguments **made);
__attribute__((visibility("hidden"))) void ud_drop_arguments(struct ud_arguments *kept);

#endif
