#include "src/runtime/collectives.h"

#include <stdlib.h>

#include "src/runtime/post.h"

static struct ud_runtime *runtime_of(const struct ud_collective *collective)
{
    return UD_OWNER(collective, struct ud_runtime, collectives.collective);
}

static void send(struct ud_collective *collective, uint32_t to, const struct ud_frame *frame)
{
    struct ud_runtime *runtime = runtime_of(collective);
    uint16_t mate = to == UD_NODE_MATES ? UD_ALL_MATES : runtime->mate_of[to];
    if (mate != UD_NO_MATE && frame->header.kind == UD_PART) {
        ud_shm_write(runtime->shm, mate, frame);
        ud_shm_prepare(runtime->shm, frame->header.length);
    } else if (!ud_is_known_dead(runtime, to))
        ud_post(runtime, to, frame);
}

static bool is_mate(const struct ud_collective *collective, uint32_t process)
{
    return runtime_of(collective)->mate_of[process] != UD_NO_MATE;
}

static void views_differ(struct ud_collective *collective, uint32_t process)
{
    ud_share_deaths(runtime_of(collective), process);
}

static void copy(struct ud_collective *collective, void *to, const void *from, size_t length)
{
    ud_shm_fill(runtime_of(collective)->shm, to, from, length);
}

static void closed(struct ud_lane *lane)
{
    struct ud_comm_lane *own = UD_OWNER(lane, struct ud_comm_lane, lane);
    struct ud_runtime *runtime = runtime_of(lane->collective);
    if (lane->key.request < UD_FIRST_REQUEST_LANE)
        own->comm->own_lanes[lane->key.request] = NULL;
    LIST_REMOVE(own, siblings);
    if (!--own->crew->lanes)
        LIST_REMOVE(own->crew, in_use);
    ud_comm_release(runtime, own->comm);
    free(own);
}

bool ud_collectives_open(struct ud_runtime *runtime, uint64_t window, bool some_play_dead)
{
    struct ud_collectives *collectives = &runtime->collectives;
    collectives->some_play_dead = some_play_dead;
    collectives->host = (struct ud_collective_host){
        send, is_mate, runtime->hooks.pack, runtime->hooks.unpack, views_differ, closed, copy};
    collectives->collective = (struct ud_collective){.host = &collectives->host,
                                                     .store = &runtime->broadcasts.engine.store,
                                                     .shown = ud_window_pool(runtime),
                                                     .self = runtime->self,
                                                     .inline_limit = UD_SHM_INLINE,
                                                     .early_limit = window + UD_MOST_UNDER_WAY,
                                                     .min_patience = ud_least_patience(runtime),
                                                     .max_patience = UD_MOST_PATIENCE};
    ud_collective_open(&collectives->collective);
    /* What no persistent request has reserved: early messages, and ranks that run ahead. */
    return ud_pool_promise(&collectives->collective.pool, window / 2);
}

void ud_collectives_close(struct ud_runtime *runtime)
{
    struct ud_collective *collective = &runtime->collectives.collective;
    if (collective->host)
        ud_collective_close(collective);
    ud_pool_free(&collective->pool);
}

void ud_collectives_receive(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    if (ud_is_known_dead(runtime, frame->header.sender) || runtime->deaths.evicted)
        return;
    if (runtime->deaths.plays_dead && frame->header.request == UD_AGREEMENT_LANE)
        return;
    /* A question is no sign of work: it also comes while another rank computes for an hour. */
    runtime->arrivals += !ud_is_question(frame->header.kind);
    ud_collective_receive(&runtime->collectives.collective, frame);
}

int ud_collectives_sources(const struct ud_runtime *runtime, uint16_t *mates, int capacity)
{
    enum { MOST = 16 };
    uint32_t processes[MOST];
    uint32_t awaited = ud_collective_awaited(&runtime->collectives.collective, processes, MOST);
    int count = 0;
    for (uint32_t i = 0; i < awaited && count < capacity; i++)
        if (runtime->mate_of[processes[i]] != UD_NO_MATE)
            mates[count++] = runtime->mate_of[processes[i]];
    return count;
}

static bool is_dead(const void *runtime, uint32_t process)
{
    return ud_is_known_dead(runtime, process);
}

/* NULL if out of memory. */
static const struct ud_roster *latest_roster(struct ud_runtime *runtime, struct ud_crew *crew)
{
    const struct ud_roster *shared = ud_group_roster(runtime, crew->group);
    if (!crew->has_own_roster || !shared)
        return shared;
    if (!crew->own_roster && !(crew->own_roster = ud_first_roster(runtime, crew->group)))
        return NULL;
    struct ud_roster *roster = ud_roster_without(crew->own_roster, is_dead, runtime);
    if (roster && roster != crew->own_roster) {
        ud_roster_free(crew->own_roster);
        crew->own_roster = roster;
    }
    return roster;
}

/* False if out of memory. The team's old roster may be gone already. */
static bool update(struct ud_runtime *runtime, struct ud_crew *crew)
{
    const struct ud_roster *roster = latest_roster(runtime, crew);
    if (roster && (!crew->team.roster || ud_roster_view(roster) != crew->view)) {
        crew->view = ud_roster_view(roster);
        ud_team_view(&crew->team, roster);
    }
    return roster;
}

static struct ud_crew *crew_for(struct ud_runtime *runtime, struct ud_group *group, uint32_t number)
{
    bool has_own_roster = runtime->collectives.some_play_dead && number != UD_AGREEMENT_LANE;
    struct ud_crew *crew = group->crews[has_own_roster];
    if (!crew && (crew = group->crews[has_own_roster] = malloc(sizeof *crew)))
        *crew = (struct ud_crew){.team = {.network = &runtime->wishes.network, .rank = group->rank},
                                 .group = group,
                                 .has_own_roster = has_own_roster};
    if (!crew || (!crew->lanes && !update(runtime, crew)))
        return NULL;
    crew->is_current = true;
    crew->team.nodes = group->nodes;
    return crew;
}

static bool outlives_revocation(const struct ud_lane *lane)
{
    return lane->key.request == UD_AGREEMENT_LANE || lane->key.request == UD_FINALE_LANE;
}

UD_NOINLINE struct ud_lane *ud_open_lane(struct ud_runtime *runtime, struct ud_comm *comm,
                                         uint32_t number)
{
    struct ud_crew *crew = crew_for(runtime, comm->group, number);
    struct ud_comm_lane *own = crew ? malloc(sizeof *own) : NULL;
    if (!own)
        return NULL;
    own->comm = comm;
    own->crew = crew;
    comm->users++;
    LIST_INSERT_HEAD(&comm->lanes, own, siblings);
    if (!crew->lanes++)
        LIST_INSERT_HEAD(&runtime->collectives.crews, crew, in_use);
    ud_lane_open(&own->lane, &runtime->collectives.collective, &crew->team,
                 (struct ud_key){comm->id, number});
    if (runtime->deaths.evicted)
        ud_lane_fail(&own->lane, UD_EVICTED);
    else if (comm->revoked && !outlives_revocation(&own->lane))
        ud_lane_fail(&own->lane, UD_REVOKED);
    return &own->lane;
}

static void replan(struct ud_runtime *runtime, struct ud_comm *comm)
{
    for (struct ud_comm_lane *own = LIST_FIRST(&comm->lanes), *next = NULL; own; own = next) {
        next = LIST_NEXT(own, siblings);
        if (runtime->deaths.evicted || !own->crew->is_current)
            ud_lane_fail(&own->lane, runtime->deaths.evicted ? UD_EVICTED : UD_NO_MEMORY);
    }
}

void ud_collectives_replan(struct ud_runtime *runtime)
{
    struct ud_collectives *collectives = &runtime->collectives;
    collectives->collective.job_view = runtime->member.dead.view;
    bool all_go_on = !runtime->deaths.evicted;
    for (struct ud_crew *crew = LIST_FIRST(&collectives->crews), *next = NULL; crew; crew = next) {
        struct ud_group *group = crew->group;
        group->users++; /* its last lane may close */
        next = LIST_NEXT(crew, in_use);
        crew->is_current = !runtime->deaths.evicted && update(runtime, crew);
        all_go_on &= crew->is_current;
        ud_group_release(group);
    }
    if (!all_go_on)
        ud_for_all_comms(runtime, replan);
}

void ud_collectives_end(struct ud_comm *comm)
{
    for (int number = 0; number < UD_FIRST_REQUEST_LANE; number++)
        if (comm->own_lanes[number] && number != UD_FINALE_LANE)
            ud_lane_close(comm->own_lanes[number]);
}

void ud_collectives_revoke(struct ud_comm *comm)
{
    for (struct ud_comm_lane *own = LIST_FIRST(&comm->lanes), *next = NULL; own; own = next) {
        next = LIST_NEXT(own, siblings);
        if (!outlives_revocation(&own->lane))
            ud_lane_fail(&own->lane, UD_REVOKED);
    }
}

size_t ud_log_length_for(const struct ud_group *group, const uint32_t *log, size_t length,
                         uint32_t members)
{
    size_t used = 0;
    while (members && used < length)
        members -= ud_rank_in_group(group, log[used++]) != UD_NOBODY;
    return used;
}
