/* Blocking agreement among survivors. */
#ifndef UNDYING_BINDING_AGREE_H
#define UNDYING_BINDING_AGREE_H

#include "src/binding/library.h"

#pragma GCC visibility push(hidden)

/* Call with the lock, which is let go meanwhile. `comm` is NULL for all processes that are not
 * dead, those that play dead too. On success `*flag` is the agreed one, and the first `*deaths`
 * entries of the log hold the agreed absent processes. Returns an error class. */
int ud_agree(struct ud_comm *comm, uint32_t *flag, uint32_t *deaths);

#pragma GCC visibility pop

#endif
