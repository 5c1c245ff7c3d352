/* A roll call: who is there, found by gossip with no coordinator, and what follows from it.
 *
 * Whoever hears of an open call adds itself to the set of those present, and sets are merged as
 * they meet. A call has a number and a view, and starts afresh when the view changes. It ends in
 * one of three ways:
 *
 *   - All live processes are present: it closes.
 *   - A majority has been present for a whole limit. From then on, processes sign the set that they
 *     have. Whoever sees one set signed by a majority evicts all that are not in it. A process that
 *     has gone deaf with half a list collects no signatures, and so evicts nobody.
 *   - A limit passes without a majority present, or signing: the process leaves the job.
 *
 * The dead count among the voters until a call has confirmed the view, so every death opens one. A
 * view is confirmed when a majority is present in it. Any two majorities share a process, whose
 * view only grows, so two sides cannot each shrink the voters to a set in which they are the
 * majority. A view is also confirmed when all the live are present and the others have certainly
 * ended, since there is then no other side. That is how a few go on after most were killed. */
#include "src/member/state.h"

enum { RUNS_A_FRAME = UD_MEMBER_PAYLOAD / sizeof(struct ud_run) };

static bool is_voter(const struct ud_member_state *state, uint32_t seat)
{
    return !ud_set_has(&state->member->dead.seats, seat) || ud_set_has(&state->unconfirmed, seat);
}

/* A tie goes to the side of the lowest rank. */
static bool is_majority(const struct ud_member_state *state, const struct ud_set *side)
{
    const struct ud_seating *seating = &state->setup.seating;
    uint32_t voters = seating->size - state->member->dead.seats.size + state->unconfirmed.size;
    if (2 * side->size != voters)
        return 2 * side->size > voters;
    for (uint32_t process = 0;; process++) {
        uint32_t seat = ud_seat_of(seating, process);
        if (is_voter(state, seat))
            return ud_set_has(side, seat);
    }
}

/* True if the set has grown. */
static bool enter(struct ud_member_state *state, struct ud_set *set, const struct ud_run *runs,
                  size_t count)
{
    uint32_t before = set->size;
    for (size_t i = 0; i < count; i++)
        if (runs[i].end <= state->setup.seating.size && !ud_set_add(set, runs[i]))
            ud_oust(state, UD_FORGETFUL);
    if (set->size == before)
        return false;
    for (uint32_t i = 0; i < ud_neighbour_count(state); i++)
        state->neighbours[i].agrees = false;
    return true;
}

static void enter_self(struct ud_member_state *state, struct ud_set *set)
{
    struct ud_run self = ud_run_of(state->seat);
    ud_set_clear(set);
    enter(state, set, &self, 1);
}

static void sign(struct ud_member_state *state)
{
    enter_self(state, &state->roll.signers);
    state->roll.since = state->silence.awake;
}

/* The wait for a quorum runs on. Otherwise a minority whose members leave one by one would take a
 * limit for each. */
static void begin(struct ud_member_state *state, uint32_t number)
{
    struct ud_roll_call *roll = &state->roll;
    if (!roll->open || roll->has_quorum)
        roll->since = state->silence.awake;
    roll->number = number;
    roll->open = true;
    roll->has_quorum = false;
    enter_self(state, &roll->present);
    ud_set_clear(&roll->signers);
}

static void confirm_view(struct ud_member_state *state)
{
    ud_set_clear(&state->unconfirmed);
    state->unconfirmed_eviction = false;
}

static void close_roll(struct ud_member_state *state, uint32_t number)
{
    struct ud_roll_call *roll = &state->roll;
    for (uint32_t i = 0; roll->open && i < ud_neighbour_count(state); i++)
        state->neighbours[i].asked = UD_NEVER;
    roll->number = number;
    roll->open = false;
    ud_set_clear(&roll->present);
    ud_set_clear(&roll->signers);
    confirm_view(state);
}

void ud_open_roll(struct ud_member_state *state)
{
    begin(state, state->roll.number + 1);
}

void ud_restart_roll(struct ud_member_state *state)
{
    begin(state, state->roll.number + !state->roll.open);
}

/* The payloads are the runs of the present and then those of the signers, in as many frames as they
 * need; `step` counts a frame's runs of the first kind. Each header has the call's number in
 * `request`, and the two sets' digests in `position` and `communicator`. An open call has somebody
 * present, so a closed one is the frame without a payload. */
void ud_send_roll(struct ud_member_state *state, uint32_t seat, enum ud_kind kind)
{
    const struct ud_roll_call *roll = &state->roll;
    struct ud_header header = {.kind = (uint8_t)kind,
                               .request = roll->number,
                               .view = state->member->dead.view,
                               .position = roll->present.digest,
                               .communicator = roll->signers.digest};
    size_t present = roll->present.runs.count;
    size_t total = present + roll->signers.runs.count;
    for (size_t done = 0; !header.flags;) {
        struct ud_run runs[RUNS_A_FRAME];
        size_t count = ud_min(RUNS_A_FRAME, total - done);
        header.step = (uint16_t)ud_min(count, present - ud_min(present, done));
        for (size_t i = 0; i < count; i++, done++)
            runs[i] = done < present ? roll->present.runs.items[done]
                                     : roll->signers.runs.items[done - present];
        header.flags = done == total ? UD_LAST : 0;
        ud_member_send(state, seat, header, runs, count * sizeof *runs);
    }
}

/* True if both sets are now the sender's. */
static bool merge_sets(struct ud_member_state *state, const struct ud_frame *frame)
{
    struct ud_roll_call *roll = &state->roll;
    const struct ud_run *runs = frame->payload.bytes;
    size_t count = frame->header.length / sizeof *runs;
    size_t present = ud_min(frame->header.step, count);
    if (enter(state, &roll->present, runs, present) && roll->signers.size)
        sign(state); /* the signatures were for the smaller set */
    if (roll->present.digest != frame->header.position)
        return false;
    if (count > present && !roll->signers.size)
        sign(state);
    enter(state, &roll->signers, runs + present, count - present);
    return roll->signers.digest == frame->header.communicator;
}

bool ud_merge_roll(struct ud_member_state *state, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    int32_t ahead = (int32_t)(header->request - state->roll.number);
    if (header->length && ahead > 0)
        begin(state, header->request);
    if (ahead < 0 || header->view != state->member->dead.view)
        return false;
    if (!header->length)
        close_roll(state, header->request);
    return state->roll.open && merge_sets(state, frame);
}

static void evict_the_absent(struct ud_member_state *state)
{
    struct ud_run rest = {0, state->setup.seating.size};
    for (struct ud_run absent; !ud_run_is_empty(absent = ud_set_gap(&state->roll.present, rest));
         rest.first = absent.end)
        ud_learn_deaths(state, absent, true);
    state->by_verdict = true;
}

void ud_judge_roll(struct ud_member_state *state)
{
    struct ud_roll_call *roll = &state->roll;
    if (!roll->open)
        return;
    if (!roll->has_quorum && is_majority(state, &roll->present)) {
        roll->has_quorum = true;
        roll->since = state->silence.awake;
        confirm_view(state);
    }
    uint32_t live = state->setup.seating.size - state->member->dead.seats.size;
    if (roll->present.size == live && !state->unconfirmed_eviction) {
        close_roll(state, roll->number);
        return;
    }
    if (!state->setup.silence_limit)
        return;
    if (state->silence.awake - roll->since >= state->setup.silence_limit) {
        if (roll->has_quorum && !roll->signers.size)
            sign(state);
        else if (state->silence.retired)
            roll->since = state->silence.awake;
        else
            ud_oust(state, UD_CUT_OFF);
    }
    if (!state->member->exit && !state->silence.retired && is_majority(state, &roll->signers))
        evict_the_absent(state);
}
