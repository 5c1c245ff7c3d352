/* The library's thread. It naps, and drives the protocols only while the application stays away.
 * It runs from set-up to the end, so its end tells the mates that the process has died. Only one
 * of these functions needs the lock. */
#ifndef UNDYING_RUNTIME_THREAD_H
#define UNDYING_RUNTIME_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "src/runtime/arithmetic.h"

#pragma GCC visibility push(hidden)

struct ud_runtime;

struct ud_thread {
    bool running;
    pthread_t id;
    sem_t alarm_clock, joined, released;
    atomic_bool stopping;
    struct ud_arithmetic arithmetic; /* the application's, under the lock */
};

/* The thread waits for ud_thread_release, so that it can be started before the processes have
 * agreed to use one. False if it cannot be started. */
bool ud_thread_start(struct ud_runtime *runtime);
void ud_thread_release(struct ud_thread *thread);
void ud_thread_stop(struct ud_thread *thread);

/* Wants the lock. Call before leaving an operation that the thread may go on with. It must round
 * and flush to zero as the application does, or ranks would get different bits. */
static inline void ud_thread_note_arithmetic(struct ud_thread *thread)
{
    ud_get_arithmetic(&thread->arithmetic);
}

static inline void ud_thread_wake(struct ud_thread *thread)
{
    if (thread->running)
        sem_post(&thread->alarm_clock);
}

#pragma GCC visibility pop

#endif
