/* Polling the transports, ticking the protocols, and waiting. */
#ifndef UNDYING_RUNTIME_PROGRESS_H
#define UNDYING_RUNTIME_PROGRESS_H

#include "src/runtime/runtime.h"

#pragma GCC visibility push(hidden)

/* Takes the frames that have come over the link, or from mates that have rung the bell. */
void ud_progress(struct ud_runtime *runtime);

/* ud_progress, and a tick. */
void ud_do_chores(struct ud_runtime *runtime);

/* One pass over everything, for a caller that has no particular request to drive. */
void ud_poll_all(struct ud_runtime *runtime);

/* Polls the link, whose frames only leave while it is polled. True once the application may go:
 * when they have left, or their peers are so slow that the thread takes over. */
bool ud_flush(struct ud_runtime *runtime);

/* Call with each new stream or communicator. A root that opens one after another never waits, and
 * without this would never close the old ones. */
void ud_make_room(struct ud_runtime *runtime);

/* Call without the lock, between two polls that found nothing. `idle` counts them, from 0. The
 * first is for an application that may have other work, the second for one that is blocked. */
void ud_give_way(struct ud_runtime *runtime, uint32_t *idle);
void ud_relax(struct ud_runtime *runtime, uint32_t *idle);

/* Call without the lock. Polls until `done`, which runs under the lock, returns true. */
void ud_poll_until(struct ud_runtime *runtime, bool (*done)(void *context), void *context);

/* Takes the lock for the application, which then does the chores that the thread has asked for. */
static UD_INLINE void ud_runtime_enter(struct ud_runtime *runtime)
{
    ud_lock_enter(&runtime->lock);
    if (atomic_load_explicit(&runtime->chores_due, memory_order_relaxed))
        ud_do_chores(runtime);
}

static UD_INLINE void ud_runtime_leave(struct ud_runtime *runtime)
{
    ud_lock_leave(&runtime->lock);
}

#pragma GCC visibility pop

#endif
