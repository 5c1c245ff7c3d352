#include "src/runtime/thread.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#include "src/runtime/dispatch.h"
#include "src/runtime/post.h"
#include "src/runtime/progress.h"

#define SHORTEST_NAP (UD_MILLISECOND / 50)
#define LONGEST_NAP (4 * UD_MILLISECOND)
#define LINGER (UD_MILLISECOND / 5) /* how long it polls on after a frame has come */

enum { MOST_RIVALS = 15 };

/* True if woken before the time. */
static bool nap(struct ud_thread *thread, ud_time length)
{
    ud_time end = ud_now() + length;
    struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    return sem_clockwait(&thread->alarm_clock, CLOCK_MONOTONIC, &until) == 0;
}

static bool is_awaited(struct ud_runtime *runtime)
{
    return ud_has_pending_operations(runtime) || ud_has_unsent(runtime);
}

/* Polls in the application's place until frames stop coming or it is back. True if any came. */
static bool stand_in(struct ud_runtime *runtime, uint32_t last_visit)
{
    ud_lock_seize(&runtime->lock);
    ud_set_arithmetic(&runtime->thread.arithmetic);
    uint64_t first = runtime->arrivals;
    for (ud_time end = 0;
         ud_lock_visits(&runtime->lock) == last_visit && !runtime->thread.stopping;) {
        uint64_t before = runtime->arrivals;
        ud_poll_all(runtime);
        if (runtime->arrivals != before || (!end && is_awaited(runtime)))
            end = ud_now() + (is_awaited(runtime) ? LINGER : 0);
        else if (ud_now() >= end)
            break;
        else if (runtime->rivals)
            sched_yield();
    }
    bool busy = runtime->arrivals != first;
    ud_lock_cede(&runtime->lock);
    return busy;
}

/* Every wake-up interrupts a rank that its rivals on the core may be waiting for. So while the
 * application drives the runtime itself, the nap grows with the number of rivals, but stays short
 * enough that the rank never seems silent. */
static ud_time longest_attended_nap(struct ud_runtime *runtime)
{
    ud_time shared =
        LONGEST_NAP * (1 + (runtime->rivals < MOST_RIVALS ? runtime->rivals : MOST_RIVALS));
    return shared < runtime->silence_limit / 16 ? shared : LONGEST_NAP;
}

static void *run(void *context)
{
    struct ud_runtime *runtime = context;
    struct ud_thread *thread = &runtime->thread;
    if (runtime->shm)
        ud_shm_join(runtime->shm);
    sem_post(&thread->joined);
    while (sem_wait(&thread->released))
        continue;
    for (ud_time length = LONGEST_NAP; !thread->stopping;) {
        uint32_t last_visit = ud_lock_visits(&runtime->lock);
        bool eager = nap(thread, length);
        bool attended = ud_lock_visits(&runtime->lock) != last_visit;
        if (attended)
            atomic_store_explicit(&runtime->chores_due, true, memory_order_relaxed);
        else if (!thread->stopping)
            eager |= stand_in(runtime, last_visit);
        ud_time longest = attended ? longest_attended_nap(runtime) : LONGEST_NAP;
        length = eager ? SHORTEST_NAP : 4 * length < longest ? 4 * length : longest;
    }
    if (runtime->shm)
        ud_shm_leave(runtime->shm);
    return NULL;
}

bool ud_thread_start(struct ud_runtime *runtime)
{
    struct ud_thread *thread = &runtime->thread;
    sem_init(&thread->alarm_clock, 0, 0);
    sem_init(&thread->joined, 0, 0);
    sem_init(&thread->released, 0, 0);
    thread->stopping = false;
    ud_thread_note_arithmetic(thread);
    sigset_t all;
    sigset_t old;
    /* Signals are the application's. So are faults in its buffers and its sums, which must reach
     * its handler. */
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    thread->running = pthread_create(&thread->id, NULL, run, runtime) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (thread->running)
        pthread_setname_np(thread->id, "undying");
    while (thread->running && sem_wait(&thread->joined))
        continue;
    return thread->running;
}

void ud_thread_release(struct ud_thread *thread)
{
    sem_post(&thread->released);
}

void ud_thread_stop(struct ud_thread *thread)
{
    if (!thread->running)
        return;
    thread->stopping = true;
    ud_thread_release(thread);
    ud_thread_wake(thread);
    pthread_join(thread->id, NULL);
    thread->running = false;
}
