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

#endif
