/* The shipped membership in a trial: it alone tells a player who is dead. The adversary shows a
 * death to a few witnesses, or to none. */
#include "src/sim/collective/stage.h"

static struct ud_player *player_of(struct ud_member *member)
{
    return UD_OWNER(member, struct ud_player, member);
}

static void send(struct ud_member *member, uint32_t to, const struct ud_frame *frame)
{
    ud_stage_send(player_of(member), to, frame);
}

/* From now on nobody is owed that process's part, and its own calls may fail. */
static void count_out(struct ud_stage *stage, uint32_t process)
{
    stage->findings->evictions += !(stage->dead >> process & 1);
    stage->dead |= 1U << process;
    stage->last_progress = stage->queue.now;
}

static void died(struct ud_member *member, size_t from, bool by_verdict)
{
    struct ud_player *player = player_of(member);
    if (ud_is_among(player->stage->halted, player))
        return;
    for (size_t i = from; i < member->dead.log.count; i++) {
        uint32_t process = member->dead.log.items[i];
        ud_narrate(player, by_verdict ? "evicts %u" : "learns that %u is dead", process);
        count_out(player->stage, process);
        player->known_dead |= 1U << process;
    }
    ud_player_change_view(player);
}

/* Once a rank has left, all that it counts as alive have retired, and stay in the job. */
static void ousted(struct ud_member *member)
{
    struct ud_player *player = player_of(member);
    struct ud_stage *stage = player->stage;
    ud_narrate(player, "is out of the job");
    for (uint32_t other = 0; other < stage->trial->ranks; other++)
        if (stage->players[other].has_left && !ud_is_among(stage->dead, &stage->players[other]) &&
            !ud_is_among(stage->dead, player))
            ud_accuse(player, "is stranded, since process %u has left", other);
    count_out(stage, player->collective.self);
    stage->halted |= 1U << player->collective.self;
}

void ud_player_join(struct ud_player *player)
{
    static const struct ud_member_host host = {.send = send, .died = died, .ousted = ousted};
    struct ud_member_setup setup = {
        &host,       ud_seating_of(player->stage->world), player->collective.self,
        .pace = 200, .patience = UD_TRIAL_PATIENCE / 4,   .silence_limit = UD_TRIAL_SILENCE};
    if (!ud_member_open(&player->member, &setup))
        ud_must(NULL);
}

/* The adversary's own evictees are exempt: no majority has decided on those. */
void ud_judge_sides(const struct ud_stage *stage)
{
    for (uint32_t first = 0; first < stage->trial->ranks; first++) {
        for (uint32_t second = 0; second < first; second++) {
            const struct ud_player *one = &stage->players[first];
            const struct ud_player *other = &stage->players[second];
            if (!stage->trial->evictees && one->has_left && other->has_left &&
                ud_is_among(one->known_dead, other) && ud_is_among(other->known_dead, one))
                ud_accuse(one, "and process %u have each finished without the other", second);
        }
    }
}
