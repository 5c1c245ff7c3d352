/* The lock on all of the runtime's state.
 *
 * An atomic exchange would wait for the previous broadcast's store to reach the other core, and so
 * take longer than a broadcast itself. So if only one of the application's threads calls the MPI,
 * the lock is biased: that thread enters with plain stores. The library's thread, which needs the
 * lock rarely, makes up for the missing fence with membarrier(2). */
#ifndef UNDYING_RUNTIME_LOCK_H
#define UNDYING_RUNTIME_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "src/base/base.h"

struct ud_lock {
    atomic_bool inside;    /* the application holds the lock without the mutex */
    atomic_bool contested; /* the application must take the mutex */
    bool biased;
    _Atomic uint32_t visits; /* changes whenever the application enters */
    pthread_mutex_t mutex;
    bool registered; /* for membarrier; only the library's thread uses this */
};

/* Call before the library's thread starts. Until then the lock is a plain mutex. */
void ud_lock_bias(struct ud_lock *lock, bool one_thread);

static inline uint32_t ud_lock_visits(const struct ud_lock *lock)
{
    return atomic_load_explicit(&lock->visits, memory_order_relaxed);
}

static UD_INLINE void ud_lock_enter(struct ud_lock *lock)
{
    atomic_store_explicit(&lock->visits, ud_lock_visits(lock) + 1, memory_order_relaxed);
    if (lock->biased) {
        atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst); /* membarrier makes this a full fence */
        if (!atomic_load_explicit(&lock->contested, memory_order_acquire))
            return;
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    }
    pthread_mutex_lock(&lock->mutex);
}

static UD_INLINE void ud_lock_leave(struct ud_lock *lock)
{
    if (atomic_load_explicit(&lock->inside, memory_order_relaxed))
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    else
        pthread_mutex_unlock(&lock->mutex);
}

/* For the library's thread. */
void ud_lock_seize(struct ud_lock *lock);
void ud_lock_cede(struct ud_lock *lock);

#endif
