/* Hands each event to the protocols that it concerns. A new protocol is added here. */
#ifndef UNDYING_RUNTIME_DISPATCH_H
#define UNDYING_RUNTIME_DISPATCH_H

#include "src/runtime/runtime.h"

#pragma GCC visibility push(hidden)

/* These two need no lock. `window` is the setting of that name. `plays_dead` is by process, is
 * taken over, and is NULL if nobody does. Opening returns false if out of memory. */
bool ud_protocols_open(struct ud_runtime *runtime, uint64_t window, bool *plays_dead);
void ud_protocols_close(struct ud_runtime *runtime);

void ud_dispatch(struct ud_runtime *runtime, const struct ud_frame *frame);

/* ud_dispatch as a link's `deliver`, whose context is the runtime. */
void ud_deliver(void *runtime, const struct ud_frame *frame);

void ud_dispatch_tick(struct ud_runtime *runtime, ud_time now);

/* Revokes the communicator with that id, here and on all other processes. */
void ud_revoke(struct ud_runtime *runtime, uint64_t communicator);

/* Closes the communicators that the application has freed. */
void ud_close_retired_comms(struct ud_runtime *runtime);

/* At the end of the job: closes all communicators, with their persistent requests. */
void ud_close_all_comms(struct ud_runtime *runtime);

/* Whether every operation has been closed, so that no peer needs this process for one. */
bool ud_is_drained(const struct ud_runtime *runtime);

/* Whether the application has started an operation that is not done. */
bool ud_has_pending_operations(const struct ud_runtime *runtime);

/* Lists at most `capacity` mates whose rings those operations wait on. Returns their number. */
int ud_awaited_mates(const struct ud_runtime *runtime, uint16_t *mates, int capacity);

#pragma GCC visibility pop

#endif
