/* Finding out that somebody is silent, and carrying the roll call that follows.
 *
 * At every beat a process pings the next live seat of its node, and a leader also pings the next
 * node's leader. So whichever processes stop or are cut off, one of the others misses its answers,
 * and opens a roll call (roll.c). Every ping and answer carries the sender's roll. While a call is
 * open, a process also pings its neighbours in turn, as long as their rolls differ from its own.
 *
 * The silent may be the very ones that a roll would have to cross. So a process with a silent
 * neighbour tries strangers too, and one whose next mate is silent speaks for the node, in case
 * that mate is the leader. */
#include "src/member/state.h"

enum { BEATS_TO_SUSPECT = 2, ROUNDS_A_LIMIT = 32 };

static ud_time beat_of(const struct ud_member_state *state)
{
    return state->setup.silence_limit / UD_BEATS_A_LIMIT;
}

/* A process that runs has an event at every beat, so it has not run for the rest of a longer gap.
 */
void ud_count_time_awake(struct ud_member_state *state, ud_time elapsed)
{
    state->silence.awake += ud_min(elapsed, beat_of(state));
}

void ud_delay_roll(struct ud_member_state *state)
{
    state->silence.next_step = state->silence.awake + state->setup.silence_limit / ROUNDS_A_LIMIT;
}

static bool is_silent(const struct ud_member_state *state, const struct ud_neighbour *neighbour,
                      uint32_t beats)
{
    return neighbour && neighbour->asked != UD_NEVER &&
           state->silence.awake - neighbour->asked >= beats * beat_of(state);
}

static struct ud_neighbour *nearest(const struct ud_member_ring *ring)
{
    for (uint32_t i = 0; i < ring->count; i++)
        if (ring->neighbours[i].seat != UD_NOBODY)
            return &ring->neighbours[i];
    return NULL;
}

static void ping(struct ud_member_state *state, struct ud_neighbour *neighbour)
{
    neighbour->asked = ud_min(neighbour->asked, state->silence.awake);
    ud_send_roll(state, neighbour->seat, UD_PING);
}

void ud_take_ping(struct ud_member_state *state, uint32_t from, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    bool agrees = ud_merge_roll(state, frame);
    if (!(header->flags & UD_LAST) || state->member->exit)
        return;
    if (header->view != state->member->dead.view)
        ud_share_deaths_with(state, from);
    if (header->kind == UD_PING) {
        ud_send_roll(state, from, UD_PONG);
        return;
    }
    ud_note_answer(state, from);
    struct ud_neighbour *neighbour = ud_find_neighbour(state, from);
    if (neighbour) {
        neighbour->asked = UD_NEVER;
        neighbour->agrees = agrees;
    }
}

static void watch(struct ud_member_state *state, const struct ud_member_ring *ring)
{
    struct ud_neighbour *next = nearest(ring);
    if (!state->roll.open && is_silent(state, next, BEATS_TO_SUSPECT))
        ud_open_roll(state);
    if (next)
        ping(state, next);
}

/* The neighbours that a roll call uses are the last so many of the array. */
static uint32_t count_callees(const struct ud_member_state *state)
{
    bool speaks_for_node = state->leads || is_silent(state, nearest(&state->mates), 1);
    return speaks_for_node ? ud_neighbour_count(state) : state->mates.count;
}

static struct ud_neighbour *callee(struct ud_member_state *state, uint32_t from_last)
{
    return &state->neighbours[ud_neighbour_count(state) - 1 - from_last];
}

static bool has_other_roll(const struct ud_neighbour *neighbour)
{
    return neighbour->seat != UD_NOBODY && !neighbour->agrees;
}

static void try_strangers(struct ud_member_state *state, uint32_t callees)
{
    bool tried[2] = {false, false};
    for (uint32_t i = 0; i < callees; i++) {
        bool remote = ud_is_remote(state, callee(state, i));
        if (tried[remote] || !is_silent(state, callee(state, i), 1))
            continue;
        tried[remote] = true;
        uint32_t stranger = ud_draw_stranger(state, remote);
        if (stranger != UD_NOBODY)
            ud_send_roll(state, stranger, UD_PING);
    }
}

/* One neighbour a step: what it answers goes on to the next, so that a round does for the whole
 * ring what a ping of all at once would do for one hop. Returns when the next step is due. */
static ud_time pass_roll_on(struct ud_member_state *state)
{
    struct ud_silence *silence = &state->silence;
    uint32_t callees = count_callees(state);
    bool differs = false;
    for (uint32_t i = 0; i < callees; i++)
        differs |= has_other_roll(callee(state, i));
    if (!differs)
        return UD_NEVER;
    if (silence->awake < silence->next_step)
        return silence->next_step;

    ud_time step = ud_max(1, state->setup.silence_limit / ROUNDS_A_LIMIT / callees);
    uint64_t due = ud_min(callees, 1 + (silence->awake - silence->next_step) / step);
    while (due--) {
        silence->turn = (silence->turn + 1) % callees;
        if (has_other_roll(callee(state, silence->turn)))
            ping(state, callee(state, silence->turn));
        if (silence->turn == 0)
            try_strangers(state, callees);
    }
    return silence->next_step = silence->awake + step;
}

ud_time ud_watch_for_silence(struct ud_member_state *state)
{
    struct ud_silence *silence = &state->silence;
    if (!state->setup.silence_limit)
        return UD_NEVER;
    if (silence->awake >= silence->next_beat) {
        silence->next_beat = silence->awake + beat_of(state);
        watch(state, &state->mates);
        if (state->leads)
            watch(state, &state->nodes);
        ud_check_path(state);
    }
    ud_time due = silence->next_beat;
    if (state->roll.open) {
        due = ud_min(due, pass_roll_on(state));
        due = ud_min(due, ud_max(state->roll.since + state->setup.silence_limit, silence->awake));
    }
    return state->now + (due - silence->awake);
}
