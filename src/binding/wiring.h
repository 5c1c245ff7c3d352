#ifndef UNDYING_BINDING_WIRING_H
#define UNDYING_BINDING_WIRING_H

#include "src/binding/library.h"

/* Finds out where every process runs, and opens the transports; collective over all processes, in
 * order. Returns NULL, or why the job cannot be served. If that is the user's to mend, one process
 * has said so and `*error` is set. */
const char *ud_wire_up(MPI_Comm comm, bool gpu_buffers, int *error);

/* Collective, unless there have been `deaths`. */
void ud_release_transports(bool deaths);

#endif
