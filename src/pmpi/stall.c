/* Two limits. A call whose communicator has a dead member gets the stall limit. And since a rank
 * that is killed in mid-send can block the MPI among the others, the job also ends when after a
 * death all survivors have sat in blocking calls for that long: see src/member/standstill.h. */
#include "src/pmpi/stall.h"

#include <stdlib.h>
#include <unistd.h>

#include "src/member/standstill.h"
#include "src/pmpi/activity.h"
#include "src/pmpi/revoked.h"
#include "src/runtime/post.h"

/* An application thread. All but its atomic fields are under the runtime's lock. */
struct caller {
    struct ud_guard guard;
    _Atomic uint32_t library_call, library_polls;
    atomic_bool has_ended;
    pid_t thread;
    LIST_ENTRY(caller) all;

    /* What the ticks have seen. */
    uint32_t call, polls;
    ud_time stalled; /* in this call, with a dead member */
    ud_time sitting; /* in this call, since the last sign of work */
    ud_time unpolled, unsampled;
    struct ud_activity activity;
};

UD_THREAD_LOCAL struct ud_guard *ud_own_guard;

static LIST_HEAD(, caller) callers;
static pthread_key_t leaving;
static struct ud_standstill standstill;
static _Atomic uint32_t works_after; /* the deaths after which the MPI is known to work */

/* This runs outside any MPI call, where the biased lock does not exclude other application threads.
 * So it only marks the record, which is freed later. */
static void note_end_of_thread(void *caller)
{
    ud_own_guard = NULL;
    ((struct caller *)caller)->has_ended = true;
}

static void free_ended_callers(void)
{
    for (struct caller *caller = LIST_FIRST(&callers), *next = NULL; caller; caller = next) {
        next = LIST_NEXT(caller, all);
        if (caller->has_ended) {
            LIST_REMOVE(caller, all);
            free(caller);
        }
    }
}

struct ud_guard *ud_new_guard(void)
{
    static UD_THREAD_LOCAL struct ud_guard unseen;
    struct caller *caller = ud_is_watching() ? calloc(1, sizeof *caller) : NULL;
    if (!caller)
        return &unseen;
    caller->thread = gettid();
    ud_enter();
    free_ended_callers();
    LIST_INSERT_HEAD(&callers, caller, all);
    ud_leave();
    pthread_setspecific(leaving, caller);
    return ud_own_guard = &caller->guard;
}

/* Runs now and then on a thread that waits for one of the library's own operations. */
static void keep_mpi_moving(void)
{
    struct ud_guard *guard = ud_own_guard ? ud_own_guard : ud_new_guard();
    if (guard == ud_own_guard) {
        struct caller *caller = UD_OWNER(guard, struct caller, guard);
        atomic_store_explicit(&caller->library_call, ud_current_call.number, memory_order_relaxed);
        atomic_fetch_add_explicit(&caller->library_polls, 1, memory_order_relaxed);
    }
    ud_poke_mpi();
    ud_discard_revoked();
}

ud_time ud_brief_limit(void)
{
    return ud_min(ud_library.settings.stall_limit, 1000 * UD_MILLISECOND);
}

void ud_end_stalled_job(const char *call, ud_time waited, uint32_t dead)
{
    static atomic_flag is_said =
        ATOMIC_FLAG_INIT; /* the caller and the library's thread both count */
    uint32_t self = ud_runtime()->self;
    if (atomic_flag_test_and_set(&is_said))
        sleep(1);          /* the first thread ends the process meanwhile */
    else if (dead == self) /* the majority may have gone on without it */
        ud_say("rank %u ends: it was evicted, and is stuck in %s", self, call);
    else if (dead == UD_NOBODY)
        ud_say("rank %u has waited %g s in %s, and its communicator is revoked: ending the job",
               self, (double)waited / 1e9, call);
    else
        ud_say("rank %u has waited %g s in %s, and rank %u is dead: ending the job (see "
               "UNDYING_STALL_LIMIT)",
               self, (double)waited / 1e9, call, dead);
    ud_abandon_job();
}

static void check_party(struct caller *caller, enum ud_work work, ud_time elapsed)
{
    ud_time limit = work == UD_SHRINKING ? ud_brief_limit() : ud_library.settings.stall_limit;
    struct ud_party *party = caller->guard.party;
    uint32_t dead = ud_is_evicted() ? ud_runtime()->self : ud_dead_peer_locked(party, UD_EVERYONE);
    bool revoked = party && party->state && party->state->revoked && work != UD_FILE_WORK;
    if ((dead != UD_NOBODY || revoked) && (caller->stalled += elapsed) >= limit)
        ud_end_stalled_job(caller->guard.call, limit, dead);
}

/* Whether a call of the MPI's is slow rather than blocked, as far as anything shows. */
static bool is_at_work(struct caller *caller, enum ud_work work, ud_time elapsed)
{
    if ((work == UD_BULK || work == UD_FILE_WORK) && works_after == ud_known_deaths())
        return true;
    if (work != UD_FILE_WORK || (caller->unsampled += elapsed) < ud_brief_limit() / 8)
        return false;
    caller->unsampled = 0;
    return ud_is_doing_io(caller->thread, &caller->activity);
}

/* A thread that waits in the library has no guard, and shows itself by polling. */
static bool has_left_library(struct caller *caller, ud_time elapsed)
{
    uint32_t polls = caller->library_polls;
    caller->unpolled = polls == caller->polls ? caller->unpolled + elapsed : 0;
    caller->polls = polls;
    return caller->unpolled >= ud_library.settings.stall_limit / 4;
}

/* Returns the thread's call if that is one of the MPI's. */
static const char *observe(struct caller *caller, ud_time elapsed)
{
    enum ud_work work = caller->guard.work;
    uint32_t call = work ? caller->guard.number : caller->library_call;
    if (call != caller->call)
        caller->stalled = caller->sitting = elapsed = 0;
    caller->call = call;
    if (work)
        check_party(caller, work, elapsed);
    bool busy = work ? is_at_work(caller, work, elapsed) : has_left_library(caller, elapsed);
    caller->sitting = busy ? 0 : caller->sitting + elapsed;
    return work ? caller->guard.call : NULL;
}

/* A process sits only if all of its threads do: one may wait for messages while another computes.
 */
static void tick(ud_time elapsed)
{
    if (!ud_troubles() || !ud_is_watching())
        return;
    ud_time limit = ud_library.settings.stall_limit;
    elapsed = ud_min(elapsed, limit / 8); /* on a crowded core, the threads may not have run */
    free_ended_callers();
    bool sits = true;
    const char *mpi_call = NULL;
    struct caller *caller = NULL;
    LIST_FOREACH (caller, &callers, all) {
        const char *call = observe(caller, elapsed);
        mpi_call = call ? call : mpi_call;
        sits &= caller->sitting >= limit;
    }
    enum ud_posture posture = !sits ? UD_MOVING : mpi_call ? UD_STUCK : UD_SITTING;
    if (ud_known_deaths() && !ud_is_evicted())
        ud_standstill_tick(&standstill, posture, ud_known_deaths(), elapsed);
    if (!standstill.found)
        return;
    ud_say("rank %u has waited %g s in %s, and so has every survivor in some call, after rank %u "
           "died first: ending the job (see UNDYING_STALL_LIMIT)",
           ud_runtime()->self, (double)limit / 1e9, mpi_call, ud_first_dead());
    ud_abandon_job();
}

static bool is_dead(struct ud_standstill *unused, uint32_t process)
{
    (void)unused;
    return ud_has_died(process);
}

static void send_report(struct ud_standstill *unused, uint32_t to, struct ud_header header)
{
    (void)unused;
    ud_post_news(ud_runtime(), to, header);
}

static void receive_report(const struct ud_header *header)
{
    ud_standstill_receive(&standstill, header);
}

void ud_note_mpi_works(uint32_t deaths)
{
    works_after = deaths;
}

void ud_guards_install(void)
{
    struct ud_runtime *runtime = ud_runtime();
    pthread_key_create(&leaving, note_end_of_thread);
    ud_new_guard(); /* this thread may compute while others call the MPI */
    ud_enter();
    standstill = (struct ud_standstill){.self = runtime->self,
                                        .size = runtime->size,
                                        .limit = ud_library.settings.stall_limit,
                                        .is_dead = is_dead,
                                        .send = send_report};
    runtime->hooks.tick = tick;
    runtime->hooks.waiting = receive_report;
    runtime->hooks.keep_mpi_moving = keep_mpi_moving;
    ud_leave();
}
