/* MPICH spins while it waits. Where ranks share cores, each message of a shrink's last step then
 * takes whole time slices, and a death at any time during that step ends the job. So while a thread
 * is in that step, the MPI's idle polls of UCX yield the core, and soon sleep. */
#ifndef UNDYING_PMPI_COURTESY_H
#define UNDYING_PMPI_COURTESY_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Call once, at the start of the job, since it takes longer than a shrink. Without it, or if the
 * MPI does not use UCX, the other function has no effect. */
void ud_prepare_courtesy(void);

/* For the calling thread. */
void ud_set_courteous(bool courteous);

#pragma GCC visibility pop

#endif
