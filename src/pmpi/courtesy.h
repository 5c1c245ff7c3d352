/* MPICH spins while it waits. Where ranks share cores, each message of a shrink's last step then
 * takes whole time slices, and a death at any time during that step ends the job. So while a thread
 * is in that step, the MPI's idle polls of UCX sleep. */
#ifndef UNDYING_PMPI_COURTESY_H
#define UNDYING_PMPI_COURTESY_H

#include <stdbool.h>

/* For the calling thread. Changes nothing if the MPI does not use UCX. */
__attribute__((visibility("hidden"))) void ud_set_courteous(bool courteous);

#endif
