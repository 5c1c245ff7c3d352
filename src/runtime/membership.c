#include "src/runtime/membership.h"

#include <stdlib.h>

#include "src/runtime/post.h"
#include "src/runtime/say.h"

/* Both are on the safe side for any network: the first only thins out a storm of news, and the
 * transports lose a frame only when they overflow. */
#define NEWS_PACE (UD_MILLISECOND / 50)
#define NEWS_PATIENCE (10 * UD_MILLISECOND)

enum { DEATHS_A_BATCH = 256 };

_Static_assert((int)UD_MEMBER_PAYLOAD <= (int)UD_SHM_LETTER, "membership's frames fit a mailbox");

static struct ud_runtime *runtime_of(struct ud_member *member)
{
    return UD_OWNER(member, struct ud_runtime, member);
}

/* Uses a mate's mailbox, since the ring overwrites frames that a slow reader has not reached. */
static void post(struct ud_member *member, uint32_t to, const struct ud_frame *frame)
{
    struct ud_runtime *runtime = runtime_of(member);
    struct ud_frame letter = *frame;
    if (runtime->mate_of[to] != UD_NO_MATE)
        letter.header.flags |= UD_FINAL;
    ud_post(runtime, to, &letter);
}

static double limit_in_seconds(const struct ud_runtime *runtime)
{
    return (double)runtime->silence_limit / 1e9;
}

static void announce_verdict(const struct ud_runtime *runtime, const uint32_t *evicted,
                             size_t count)
{
    if (count == 1)
        ud_say("rank %u is evicted: it has been silent for %g s", *evicted,
               limit_in_seconds(runtime));
    else
        ud_say("rank %u and %zu more are evicted: they have been silent for %g s", *evicted,
               count - 1, limit_in_seconds(runtime));
}

static void on_deaths(struct ud_member *member, size_t from, bool by_verdict)
{
    struct ud_runtime *runtime = runtime_of(member);
    const uint32_t *processes = &member->dead.log.items[from];
    size_t count = member->dead.log.count - from;
    if (by_verdict)
        announce_verdict(runtime, processes, count);
    for (size_t i = 0; i < count; i++) {
        uint16_t mate = runtime->mate_of[processes[i]];
        if (mate != UD_NO_MATE)
            ud_shm_evict(runtime->shm, mate); /* it finds this mark if it ever wakes up */
        else if (runtime->link)
            ud_link_forget(runtime->link, processes[i]);
        runtime->hooks.died(processes[i]);
    }
    runtime->deaths.dead_count += (uint32_t)count;
    runtime->arrivals++;
}

static void on_revocation(struct ud_member *member, uint64_t communicator)
{
    struct ud_runtime *runtime = runtime_of(member);
    struct ud_comm *comm = ud_comm_with_id(runtime, communicator);
    if (comm)
        comm->revoked = true;
    runtime->deaths.revocations++;
    runtime->arrivals++;
}

static void on_forgetting(struct ud_member *member, uint64_t communicator)
{
    runtime_of(member)->hooks.revoke_unused(communicator);
}

static void on_exit_from_job(struct ud_member *member)
{
    struct ud_runtime *runtime = runtime_of(member);
    if (member->exit == UD_CUT_OFF)
        ud_say("rank %u is evicted: it has not reached most ranks for %g s", runtime->self,
               limit_in_seconds(runtime));
    else if (member->exit == UD_PATH_BROKEN)
        ud_say("rank %u is evicted: it cannot reach rank %u, although the other ranks can",
               runtime->self, member->unreachable);
    else if (member->exit == UD_FORGETFUL)
        ud_say("rank %u is evicted: it is out of memory", runtime->self);
    runtime->deaths.evicted = true;
    runtime->deaths.dead_count++;
    runtime->hooks.evicted();
}

bool ud_membership_open(struct ud_runtime *runtime, bool *plays_dead)
{
    static const struct ud_member_host host = {post, on_deaths, on_revocation, on_forgetting,
                                               on_exit_from_job};
    struct ud_member_setup setup = {.host = &host,
                                    .seating = ud_seating_of(runtime->directory.roster),
                                    .self = runtime->self,
                                    .pace = NEWS_PACE,
                                    .patience = NEWS_PATIENCE,
                                    .silence_limit =
                                        runtime->supervised ? runtime->silence_limit : 0};
    runtime->deaths.plays_dead = plays_dead && plays_dead[runtime->self];
    runtime->membership.listed = plays_dead;
    return ud_member_open(&runtime->member, &setup);
}

void ud_membership_close(struct ud_runtime *runtime)
{
    ud_member_close(&runtime->member);
    free(runtime->membership.listed);
    runtime->membership.listed = NULL;
}

void ud_membership_receive(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    ud_member_receive(&runtime->member, frame, ud_now());
}

void ud_share_deaths(struct ud_runtime *runtime, uint32_t peer)
{
    ud_member_share(&runtime->member, peer, ud_now());
}

void ud_note_first_broadcast(struct ud_runtime *runtime)
{
    struct ud_membership *membership = &runtime->membership;
    if (membership->listed && !membership->announce)
        membership->announce = ud_now() + runtime->detection_delay;
}

/* Without the memory for it, the next tick tries again. */
static void announce_listed(struct ud_runtime *runtime)
{
    for (uint32_t process = 0; process < runtime->size; process++)
        if (runtime->membership.listed[process] && !ud_member_play_dead(&runtime->member, process))
            return;
    free(runtime->membership.listed);
    runtime->membership.listed = NULL;
}

static bool has_newly_ended(const struct ud_runtime *runtime, uint32_t mate)
{
    return ud_shm_has_ended(runtime->shm, (uint16_t)mate) &&
           !ud_is_known_dead(runtime, runtime->mates[mate]);
}

/* Looks at a few mates in turn. Deaths tend to come together, so after one it looks at them all. */
static void look_at_mates(struct ud_runtime *runtime, ud_time now)
{
    enum { MATES_A_TICK = 16 };
    uint32_t ended[DEATHS_A_BATCH];
    size_t count = 0;
    uint32_t *mate = &runtime->membership.next_mate;
    for (uint32_t i = 0;
         i < runtime->mate_count && (count ? count < DEATHS_A_BATCH : i < MATES_A_TICK); i++) {
        *mate = *mate + 1 < runtime->mate_count ? *mate + 1 : 0;
        if (has_newly_ended(runtime, *mate))
            ended[count++] = runtime->mates[*mate];
    }
    if (count)
        ud_member_bury(&runtime->member, ended, count, now);
}

static void take_reported_deaths(struct ud_runtime *runtime, ud_time now)
{
    uint32_t reported[DEATHS_A_BATCH];
    size_t count = runtime->hooks.reported_deaths(reported, DEATHS_A_BATCH);
    if (count)
        ud_member_bury(&runtime->member, reported, count, now);
}

void ud_membership_tick(struct ud_runtime *runtime, ud_time now)
{
    const struct ud_membership *membership = &runtime->membership;
    /* This process comes first: if it wakes up evicted, it must not bury mates that have left. */
    if (runtime->shm && ud_shm_is_evicted(runtime->shm, runtime->mate_of[runtime->self]))
        ud_member_bury(&runtime->member, &runtime->self, 1, now);
    else if (runtime->shm)
        look_at_mates(runtime, now);
    take_reported_deaths(runtime, now);
    if (membership->listed && membership->announce && now >= membership->announce)
        announce_listed(runtime);
    ud_member_tick(&runtime->member, now);
}
