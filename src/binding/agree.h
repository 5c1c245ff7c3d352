/* Agreement among a communicator's survivors, which is a small allreduce that goes on without the
 * dead. It has a lane of its own, and so works on a revoked communicator. */
#ifndef UNDYING_BINDING_AGREE_H
#define UNDYING_BINDING_AGREE_H

#include "src/binding/request.h"

#pragma GCC visibility push(hidden)

/* Both want the lock, and return an error class that has not been raised.
 *
 * This one lets go of the lock meanwhile. `*flag` becomes the AND of the survivors' flags, and the
 * first `*deaths` entries of the log of the absent hold the members that were left out. */
int ud_agree(struct ud_comm *comm, uint32_t *flag, uint32_t *deaths);

/* On success this one has let go of the lock. Completing the request writes `*flag`. It then gives
 * UNDYING_ERR_PROC_FAILED, on all survivors alike, if more members were left out than one of them
 * has `acknowledged`; UINT32_MAX stands for all. */
int ud_iagree(struct ud_comm *comm, int *flag, uint32_t acknowledged,
              struct undying_request **made);

#pragma GCC visibility pop

#endif
