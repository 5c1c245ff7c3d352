#include "src/runtime/progress.h"

#include <sched.h>

#include "src/runtime/dispatch.h"
#include "src/runtime/say.h"

/* Counts of idle polls: between two looks at the clock and at the MPI; before a process that has a
 * core to itself yields it; and before a blocked process on a shared core sleeps between polls. */
enum { POLLS_PER_CHORE = 256, POLLS_BEFORE_YIELD = 4096, POLLS_BEFORE_SLEEP = 768 };

/* A yield, or a poll of the link, takes as long as many looks at a ring. */
enum { POLLS_PER_YIELD = 16 };

enum { FRAMES_PER_CLOCK = 16 };

#define FLUSH_PATIENCE UD_MILLISECOND
#define LONGEST_DRAIN (2 * UD_MILLISECOND)

/* Reads a mate's ring and mailbox. The time is limited, since a writer can be as fast as this
 * reader, which has pings to answer too. */
static void drain(void *context, uint16_t mate)
{
    struct ud_runtime *runtime = context;
    struct ud_frame frame;
    if (runtime->mates[mate] == runtime->self)
        return;
    ud_time end = 0;
    for (uint32_t count = 1; ud_shm_read(runtime->shm, mate, &frame); count++) {
        ud_dispatch(runtime, &frame);
        if (count == FRAMES_PER_CLOCK)
            end = ud_now() + LONGEST_DRAIN;
        else if (count % FRAMES_PER_CLOCK == 0 && ud_now() >= end)
            break;
    }
    while (ud_shm_read_final(runtime->shm, mate, &frame))
        ud_dispatch(runtime, &frame);
}

void ud_progress(struct ud_runtime *runtime)
{
    if (runtime->bundles.count)
        ud_send_bundles(runtime);
    if (runtime->shm)
        ud_shm_answer_bell(runtime->shm, drain, runtime);
    if (runtime->link && ud_link_poll(runtime->link))
        runtime->arrivals++;
}

bool ud_flush(struct ud_runtime *runtime)
{
    const struct ud_link *link = runtime->link;
    uint32_t before = link->unsent;
    ud_progress(runtime);
    if (link->unsent != before || !before)
        runtime->flush_stalled = 0;
    if (!link->unsent)
        return true;
    ud_time now = ud_now();
    if (!runtime->flush_stalled)
        runtime->flush_stalled = now;
    if (now - runtime->flush_stalled < FLUSH_PATIENCE ||
        (!runtime->thread.running && link->unposted_finals))
        return false;
    ud_thread_wake(&runtime->thread);
    return true;
}

/* A link that lacks descriptors or memory would try to connect for ever, and the job would hang. A
 * short lack is survived, since the application may give them back. */
static void check_link(struct ud_runtime *runtime, ud_time now)
{
    enum { PATIENCE_IN_SECONDS = 10 };
    const char *shortage = ud_link_shortage(runtime->link);
    runtime->next_link_check = now + 1000 * UD_MILLISECOND;
    runtime->starved_checks = shortage ? runtime->starved_checks + 1 : 0;
    if (runtime->starved_checks <= PATIENCE_IN_SECONDS)
        return;
    ud_say("rank %u has been unable to send for %d s, since it has run out of %s: ending the job",
           runtime->self, PATIENCE_IN_SECONDS, shortage);
    runtime->hooks.give_up();
}

UD_NOINLINE void ud_do_chores(struct ud_runtime *runtime)
{
    /* The time that chores take out of a run of broadcasts is no pause of the application's. */
    ud_time began = runtime->bundles.last_start && runtime->chores_due ? ud_now() : 0;
    atomic_store_explicit(&runtime->chores_due, false, memory_order_relaxed);
    ud_progress(runtime);
    ud_close_retired_comms(runtime);
    ud_time now = ud_now();
    ud_dispatch_tick(runtime, now);
    if (runtime->link && now >= runtime->next_link_check)
        check_link(runtime, now);
    if (began)
        runtime->bundles.last_start += ud_now() - began;
}

UD_NOINLINE void ud_make_room(struct ud_runtime *runtime)
{
    ud_close_retired_comms(runtime);
    /* A poll of the link takes as long as making ten requests. */
    if (!runtime->link || ++runtime->openings % 32 == 0)
        ud_progress(runtime);
}

void ud_poll_all(struct ud_runtime *runtime)
{
    /* Reads the rings that started operations wait on, and one more in turn, since ranks whose
     * views differ may expect different writers. The list is made first, because reading a ring
     * can end any operation. */
    if (runtime->shm) {
        enum { MAX_AWAITED = 15 };
        uint16_t awaited[MAX_AWAITED];
        for (int count = ud_awaited_mates(runtime, awaited, MAX_AWAITED); count;)
            drain(runtime, awaited[--count]);
        drain(runtime, (uint16_t)(runtime->next_ring++ % runtime->mate_count));
    }
    ud_do_chores(runtime);
}

void ud_give_way(struct ud_runtime *runtime, uint32_t *idle)
{
    bool yields = runtime->rivals || *idle >= POLLS_BEFORE_YIELD;
    uint32_t before = *idle;
    *idle += yields || runtime->link ? POLLS_PER_YIELD : 1;
    if (*idle / POLLS_PER_CHORE != before / POLLS_PER_CHORE && ud_runtime_is_serving(runtime)) {
        ud_runtime_enter(runtime);
        ud_poll_all(runtime);
        ud_runtime_leave(runtime);
        runtime->hooks.keep_mpi_moving();
    }
    if (yields)
        sched_yield();
}

/* Linux gives each session its share of a core however often it yields, and Hydra makes each rank a
 * session. So only a sleep leaves the core to the rank that all are waiting for. Dozens of short
 * sleepers would still fill a core with their wake-ups, so the sleep grows with their number. */
UD_NOINLINE void ud_relax(struct ud_runtime *runtime, uint32_t *idle)
{
    enum { NS_A_RIVAL = 4000, MOST_RIVALS = 32, MOST_STEPS = 8 };
    if (runtime->rivals && *idle >= POLLS_BEFORE_SLEEP) {
        uint64_t steps = ud_min((*idle - POLLS_BEFORE_SLEEP) / POLLS_PER_YIELD, MOST_STEPS);
        uint64_t ns = steps * NS_A_RIVAL * ud_min(runtime->rivals, MOST_RIVALS);
        nanosleep(&(struct timespec){.tv_nsec = 1 + (long)ns}, NULL); /* the slack adds 50 µs */
    }
    ud_give_way(runtime, idle);
}

void ud_poll_until(struct ud_runtime *runtime, bool (*done)(void *context), void *context)
{
    for (uint32_t idle = 0;; ud_relax(runtime, &idle)) {
        ud_runtime_enter(runtime);
        ud_poll_all(runtime);
        bool finished = done(context);
        ud_runtime_leave(runtime);
        if (finished)
            return;
    }
}
