/* A process in a trial: an application that makes the calls, closes its lanes and takes part in the
 * finale, and as much of a runtime as the collectives need. */
#include <string.h>

#include "src/plan/roster.h"
#include "src/sim/collective/stage.h"

static struct ud_player *player_of(const struct ud_collective *collective)
{
    return UD_OWNER(collective, struct ud_player, collective);
}

static void send(struct ud_collective *collective, uint32_t to, const struct ud_frame *frame)
{
    ud_stage_send(player_of(collective), to, frame);
}

static bool is_mate(const struct ud_collective *collective, uint32_t process)
{
    const struct ud_place *places = player_of(collective)->stage->trial->places;
    return places[process].domain[UD_NODE] == places[collective->self].domain[UD_NODE];
}

static void pack(const void *layout, const void *start, uint64_t offset, void *to, size_t length)
{
    (void)layout;
    for (size_t at = 0; at < length; at++)
        ((char *)to)[at] = ((const char *)start)[(offset + at) / 8 * 16 + (offset + at) % 8];
}

static void unpack(const void *layout, void *start, uint64_t offset, const void *from,
                   size_t length)
{
    (void)layout;
    for (size_t at = 0; at < length; at++)
        ((char *)start)[(offset + at) / 8 * 16 + (offset + at) % 8] = ((const char *)from)[at];
}

static void views_differ(struct ud_collective *collective, uint32_t process)
{
    struct ud_player *player = player_of(collective);
    ud_member_share(&player->member, process, player->stage->queue.now);
}

static void closed(struct ud_lane *lane)
{
    ud_narrate(player_of(lane->collective), "has closed lane %u", lane->key.request);
    UD_OWNER(lane, struct ud_trial_lane, lane)->state = UD_GONE;
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    struct owned {
        struct ud_chunk chunk;
        _Atomic uint64_t prefix[8];
        char bytes[];
    } *owned = ud_must(malloc(sizeof *owned + size));
    *owned = (struct owned){.chunk = {.bytes = owned->bytes, .seal = owned->prefix}};
    if (!UD_APPEND(&UD_OWNER(store, struct ud_player, store)->chunks, &owned->chunk))
        ud_must(NULL);
    return &owned->chunk;
}

static struct ud_roster *new_roster(const struct ud_player *player)
{
    const struct ud_trial *trial = player->stage->trial;
    bool dead[UD_TRIAL_RANKS];
    for (uint32_t process = 0; process < trial->ranks; process++)
        dead[process] = player->known_dead >> process & 1;
    return ud_must(
        ud_roster_new(&(struct ud_members){trial->ranks, trial->processes, trial->places, dead}));
}

/* The first call of a lane from `index` on, or the end of the program. */
static uint32_t next_call(const struct ud_trial *trial, uint32_t lane, uint32_t index)
{
    while (index < trial->calls && trial->call[index].lane != lane)
        index++;
    return index;
}

void ud_player_begin(struct ud_player *player)
{
    static const struct ud_collective_host host = {send,         is_mate, pack, unpack,
                                                   views_differ, closed,  NULL};
    const struct ud_trial *trial = player->stage->trial;
    ud_store_init(&player->store, UD_MIN_WINDOW, grow);
    for (int i = 0; i < UD_CLASSES; i++)
        ud_store_limit(&player->store, i, trial->store_capacity);
    player->collective =
        (struct ud_collective){.host = &host,
                               .store = &player->store,
                               .shown = ud_fixed_pool(player->shown, trial->shown_size),
                               .self = trial->processes[player->rank],
                               .inline_limit = 8,
                               .early_limit = trial->early_limit,
                               .min_patience = 1500,
                               .max_patience = UD_TRIAL_PATIENCE,
                               .miniature = UD_TRIAL_MINIATURE};
    ud_collective_open(&player->collective);
    ud_player_join(player);
    player->roster = new_roster(player);
    player->team = (struct ud_team){player->roster, &trial->network, player->rank,
                                    .nodes = ud_roster_nodes(player->roster)};
    for (uint32_t lane = 0; lane < trial->lanes; lane++)
        player->lanes[lane].next = next_call(trial, lane, 0);
}

static void open_lane(struct ud_player *player, uint32_t index)
{
    ud_narrate(player, "opens lane %u", index);
    player->lanes[index].state = UD_OPEN;
    ud_lane_open(&player->lanes[index].lane, &player->collective, &player->team,
                 (struct ud_key){1, index});
}

static void start(struct ud_player *player, struct ud_trial_lane *own)
{
    const struct ud_trial *trial = player->stage->trial;
    uint32_t index = own->next;
    const struct ud_trial_call *call = ud_call_at(player, index);
    struct ud_trial_attempt *attempt = &player->attempts[index];
    own->next = next_call(trial, call->lane, index + 1);
    ud_narrate(player,
               "starts call %u, number %u of lane %u: %s, root %u, %u words%s%s, blunder %u", index,
               own->lane.next, call->lane, (const char *[]){UD_OPERATION_NAMES}[call->operation],
               trial->processes[call->root], call->words, call->uneven ? ", uneven" : "",
               call->goes_on ? ", goes on" : "", call->blunder);
    attempt->started = true;
    if (call->blunder == UD_REFUSES && call->blunderer == player->rank) {
        ud_lane_refuse(&own->lane, call->operation);
        attempt->receipt = (struct ud_receipt){true, UD_TRUNCATED, 0, NULL, 0};
        return;
    }
    struct ud_task task = ud_prepare_attempt(player, index);
    ud_lane_start(&own->lane, &task, &attempt->receipt);
}

/* Does the next thing in a lane's life: open, start each call, close. */
static bool further(struct ud_player *player, uint32_t index)
{
    struct ud_trial_lane *own = &player->lanes[index];
    if (own->state == UD_UNOPENED) {
        open_lane(player, index);
    } else if (own->next < player->stage->trial->calls) {
        start(player, own);
    } else if (own->state == UD_OPEN) {
        own->state = UD_SHUT;
        ud_lane_close(&own->lane);
    } else {
        return false;
    }
    return true;
}

static bool do_chore(struct ud_player *player, uint32_t index)
{
    struct ud_receipt *receipt = &player->attempts[index].receipt;
    struct ud_chore chore = ud_chore_of(receipt);
    if (!chore.bytes)
        return false;
    void *result = ud_must(malloc(chore.bytes));
    ud_trial_kernel(ud_call_at(player, index))(result, chore.left, chore.right, chore.bytes);
    ud_chore_done(receipt, chore.ticket, result);
    free(result);
    ud_attend(receipt);
    return true;
}

static bool take_part_in_finale(struct ud_player *player)
{
    struct ud_trial_lane *finale = &player->lanes[UD_TRIAL_LANES];
    ud_time now = player->stage->queue.now;
    if (player->partings == UD_SECOND_PARTING && !player->parting.done &&
        now >= player->stays_until)
        ud_end_early(&player->parting, UD_OK);
    if (player->has_left || (player->partings && !player->parting.done))
        return false;
    if (player->partings && player->parting.fault && !ud_is_among(player->stage->dead, player))
        ud_accuse(player, "has ended a parting with fault %u", player->parting.fault);
    if (player->partings == UD_SECOND_PARTING) {
        ud_narrate(player, "leaves");
        return player->has_left = true;
    }
    if (finale->state == UD_UNOPENED)
        open_lane(player, UD_TRIAL_LANES);
    player->collective.finalizing = true;
    player->stays_until = now + (ud_time)UD_LIMITS_TO_STAY * UD_TRIAL_SILENCE;
    if (player->partings)
        ud_member_retire(&player->member);
    ud_lane_start(&finale->lane,
                  &(struct ud_task){UD_BARRIER, true, .parting = (uint8_t)++player->partings,
                                    .root = UD_NOBODY},
                  &player->parting);
    return true;
}

bool ud_player_step(struct ud_player *player)
{
    struct ud_stage *stage = player->stage;
    const struct ud_trial *trial = stage->trial;
    for (uint32_t index = player->finished; index < trial->calls; index++)
        if (do_chore(player, index))
            return true;
    if (ud_chance(&stage->dice, trial->eagerness) &&
        further(player, ud_roll(&stage->dice, trial->lanes)))
        return true;
    if (player->finished < trial->calls) {
        const struct ud_trial_attempt *attempt = &player->attempts[player->finished];
        if (!attempt->started)
            return further(player, trial->call[player->finished].lane);
        player->finished += attempt->judged;
        return attempt->judged;
    }
    for (uint32_t lane = 0; lane < trial->lanes; lane++)
        if (further(player, lane))
            return true;
    for (uint32_t lane = 0; trial->drains && lane < trial->lanes; lane++)
        if (player->lanes[lane].state != UD_GONE)
            return false;
    return take_part_in_finale(player);
}

void ud_player_change_view(struct ud_player *player)
{
    struct ud_roster *old = player->roster;
    player->roster = new_roster(player);
    player->collective.job_view = player->roster->view;
    ud_team_view(&player->team, player->roster);
    ud_roster_free(old);
}

/* A call is judged the moment it is done, when a test call could see it. */
void ud_player_inspect(struct ud_player *player)
{
    for (uint32_t index = player->finished; index < player->stage->trial->calls; index++)
        if (player->attempts[index].receipt.done && !player->attempts[index].judged)
            ud_judge_attempt(player, index);
}

void ud_player_end(struct ud_player *player)
{
    struct ud_collective *collective = &player->collective;
    ud_collective_close(collective);
    size_t taken = collective->pool.taken + collective->shown.taken;
    if (taken || collective->asking || !TAILQ_EMPTY(&collective->running))
        ud_accuse(player, "still holds %zu blocks or an operation after closing", taken);
    for (size_t i = 0; i < player->chunks.count; i++) {
        if (player->chunks.items[i]->shelf)
            ud_accuse(player, "still holds a chunk after closing");
        free(player->chunks.items[i]);
    }
    for (uint32_t index = 0; index < player->stage->trial->calls; index++)
        ud_discard_attempt(&player->attempts[index]);
    player->stage->findings->reruns += collective->reruns;
    player->stage->findings->resent += collective->resent;
    free((void *)player->chunks.items);
    ud_pool_free(&collective->pool);
    ud_member_close(&player->member);
    ud_team_close(&player->team);
    ud_roster_free(player->roster);
}
