/* A communicator of the survivors. */
#ifndef UNDYING_BINDING_SHRINK_H
#define UNDYING_BINDING_SHRINK_H

#include "src/binding/errors.h"

/* Collective over the survivors. Wants the lock, and lets go of it. A rank that plays dead gets
 * MPI_COMM_NULL. Returns an error that has been raised. */
__attribute__((visibility("hidden"))) int ud_shrink(MPI_Comm comm, struct ud_comm *state,
                                                    MPI_Comm *survivors);

#endif
