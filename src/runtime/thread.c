/* The library's thread. It naps, and drives the engine only while the application stays away. It
 * also stands for the process's life, since it runs from set-up to the end. */
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "src/runtime/job.h"

#define SHORTEST_NAP (UD_MILLISECOND / 50)
#define LONGEST_NAP (4 * UD_MILLISECOND)
#define LINGER (UD_MILLISECOND / 5) /* how long it polls on after a frame has come */

enum { MOST_RIVALS = 15 };

static pthread_t thread;
static sem_t alarm_clock, joined, released;
static atomic_bool stopping;

/* True if woken before the time. */
static bool nap(ud_time length)
{
    ud_time end = ud_now() + length;
    struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    return sem_clockwait(&alarm_clock, CLOCK_MONOTONIC, &until) == 0;
}

static bool is_awaited(void)
{
    const struct ud_stream *stream = NULL;
    LIST_FOREACH (stream, &ud_job.engine.timers, timer)
        if (stream->oldest)
            return true;
    return ud_job.link && ud_job.link->unsent;
}

/* Until the frames stop coming, or the application is back. True if any came. */
static bool stand_in(uint32_t last_visit)
{
    ud_lock_seize(&ud_job.lock);
    uint64_t first = ud_job.arrivals;
    for (ud_time end = 0; ud_lock_visits(&ud_job.lock) == last_visit && !stopping;) {
        uint64_t before = ud_job.arrivals;
        ud_poll_all();
        if (ud_job.arrivals != before || (!end && is_awaited()))
            end = ud_now() + (is_awaited() ? LINGER : 0);
        else if (ud_now() >= end)
            break;
        else if (ud_job.rivals)
            sched_yield();
    }
    bool busy = ud_job.arrivals != first;
    ud_lock_cede(&ud_job.lock);
    return busy;
}

/* Ranks that share a core wait for each other, and so for each one's thread. While it is not needed
 * they share its interruptions out, but never so far that a rank would seem silent. */
static ud_time longest_attended_nap(void)
{
    ud_time shared =
        LONGEST_NAP * (1 + (ud_job.rivals < MOST_RIVALS ? ud_job.rivals : MOST_RIVALS));
    return shared < ud_job.settings.silence_limit / 16 ? shared : LONGEST_NAP;
}

static void *run(void *unused)
{
    if (ud_job.shm)
        ud_shm_join(ud_job.shm);
    sem_post(&joined);
    while (sem_wait(&released))
        continue;
    for (ud_time length = LONGEST_NAP; !stopping;) {
        uint32_t last_visit = ud_lock_visits(&ud_job.lock);
        bool eager = nap(length);
        bool attended = ud_lock_visits(&ud_job.lock) != last_visit;
        if (attended)
            atomic_store_explicit(&ud_job.chores_due, true, memory_order_relaxed);
        else if (!stopping)
            eager |= stand_in(last_visit);
        ud_time longest = attended ? longest_attended_nap() : LONGEST_NAP;
        length = eager ? SHORTEST_NAP : 4 * length < longest ? 4 * length : longest;
    }
    if (ud_job.shm)
        ud_shm_leave(ud_job.shm);
    return unused;
}

/* The thread waits for ud_thread_release, so that it may start before the others have agreed. */
bool ud_thread_start(void)
{
    sem_init(&alarm_clock, 0, 0);
    sem_init(&joined, 0, 0);
    sem_init(&released, 0, 0);
    stopping = false;
    sigset_t all;
    sigset_t old;
    /* Signals are the application's. So are faults in its buffers, which must reach its handler. */
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    ud_job.threaded = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (ud_job.threaded)
        pthread_setname_np(thread, "undying");
    while (ud_job.threaded && sem_wait(&joined))
        continue;
    return ud_job.threaded;
}

void ud_thread_release(void)
{
    sem_post(&released);
}

void ud_thread_wake(void)
{
    if (ud_job.threaded)
        sem_post(&alarm_clock);
}

void ud_thread_stop(void)
{
    if (!ud_job.threaded)
        return;
    stopping = true;
    ud_thread_release();
    ud_thread_wake();
    pthread_join(thread, NULL);
    ud_job.threaded = false;
}
