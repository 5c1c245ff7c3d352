/* What comes from outside: frames, the clock and deaths. */
#include "src/collective/recipe.h"

/* With thousands of operations under way, a tick looks at some and asks for fewer. */
enum { OPS_A_TICK = 256, QUESTIONS_A_TICK = 32 };

enum { RANKS_A_PATIENCE = 256 };

void ud_collective_open(struct ud_collective *collective)
{
    collective->pool.grows = true;
    TAILQ_INIT(&collective->running);
    TAILQ_INIT(&collective->with_losses);
    TAILQ_INIT(&collective->early_in_turn);
    TAILQ_INIT(&collective->shelf.chunks);
}

void ud_collective_close(struct ud_collective *collective)
{
    for (struct ud_entry *entry = NULL; (entry = ud_map_next(&collective->lanes, NULL));) {
        struct ud_lane *lane = UD_OWNER(entry, struct ud_lane, entry);
        ud_drop_lane(lane->departing ? lane->departing : lane);
    }
    ud_map_free(&collective->lanes);
    ud_clear_early(collective);
    while (collective->shelf.count)
        ud_store_release(collective->store, TAILQ_FIRST(&collective->shelf.chunks));
}

/* After a death, a rank that has already finished will never send. So a rerun asks at each wait, to
 * hear of that at once. */
static void ask_if_rerun(struct ud_op *op)
{
    if (op->reruns && !op->is_held && ud_is_running(op) &&
        (op->phase == UD_OPENING || !op->course.committed))
        ud_ask_again(op);
}

/* The operation and its lane may be gone afterwards. */
static inline void settle(struct ud_op *op, int state)
{
    if (ud_conclude(op, state))
        ud_update_lane(op->lane, op);
}

static inline int take_part(struct ud_op *op, const struct ud_frame *frame)
{
    bool is_awaited = op->reruns && ud_slice_awaiting(op, &frame->header) != UD_NOBODY;
    int state = ud_on_part(op, frame);
    if (is_awaited && state == UD_GOING)
        ask_if_rerun(op);
    return state;
}

static int take_signal(struct ud_op *op, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    switch (header->kind) {
    case UD_SENT: {
        uint32_t slice = ud_slice_awaiting(op, header);
        if (slice != UD_NOBODY)
            ud_note_loss(op, slice, true);
        return UD_GOING;
    }
    case UD_TAKEN:
        return ud_on_taken(op, header);
    case UD_OUTCOME:
        return ud_on_outcome(op, frame);
    case UD_ABSENT:
        return ud_on_absent(op, header);
    default:
        return ud_on_question(op, header);
    }
}

void ud_collective_receive(struct ud_collective *collective, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_entry *entry = ud_map_find(&collective->lanes, header->communicator, header->request);
    struct ud_lane *lane = entry ? UD_OWNER(entry, struct ud_lane, entry) : NULL;
    struct ud_op *op = lane ? ud_op_numbered(lane, header->number) : NULL;
    if (op && ud_take_plain_part(op, frame))
        return;
    if (op)
        settle(op, header->kind == UD_PART ? take_part(op, frame) : take_signal(op, frame));
    else if (header->kind == UD_WANT || header->kind == UD_REMIND)
        ud_answer_without_op(collective, lane, header);
    else if (header->kind == UD_PART &&
             (!lane || (!lane->fault && (int32_t)(header->number - lane->next) >= 0)))
        ud_keep_early(collective, frame);
    if (!TAILQ_EMPTY(&collective->with_losses))
        ud_ask_for_losses(collective);
}

static ud_time patience(const struct ud_op *op)
{
    const struct ud_collective *collective = ud_collective_of(op);
    ud_time wait = op->reruns ? collective->min_patience / 4 + 1 : collective->min_patience;
    if (ud_is_direct(op->course.pattern) && !ud_is_root(op)) /* the root serves all in turn */
        wait += collective->min_patience * op->lane->team->roster->size / RANKS_A_PATIENCE;
    for (int i = 0; i < op->retries && wait < collective->max_patience; i++)
        wait += (wait + 1) / 2;
    return wait;
}

static void retry(struct ud_op *op)
{
    uint8_t retries = op->retries;
    ud_note_op_progress(op); /* the answer to its last question is given up for lost */
    op->retries = (uint8_t)ud_min(retries + 1U, UINT8_MAX);
    ud_ask_again(op);
}

static void go_on(struct ud_op *op)
{
    bool was_held = op->is_held;
    op->is_held = false;
    int state = ud_advance(op);
    if (was_held && state == UD_GOING) {
        ud_note_op_progress(op);
        ask_if_rerun(op);
    }
    settle(op, state);
}

/* Each operation that is looked at goes to the end of the list, so that all get their turn. */
ud_time ud_collective_tick(struct ud_collective *collective, ud_time now)
{
    ud_time earliest = UD_NEVER;
    const struct ud_op *last = TAILQ_LAST(&collective->running, ud_ops);
    for (uint32_t seen = 0, asked = 0; last; seen++) {
        if (seen == OPS_A_TICK || asked == QUESTIONS_A_TICK) {
            earliest = ud_min(earliest, now + collective->min_patience);
            break;
        }
        struct ud_op *op = TAILQ_FIRST(&collective->running);
        TAILQ_REMOVE(&collective->running, op, in_running);
        TAILQ_INSERT_TAIL(&collective->running, op, in_running);
        if (op->has_more || (op->is_held && op->due && now >= op->due)) {
            go_on(op); /* which may change the list */
            earliest = now;
            break;
        }
        if (op->due && now >= op->due && !op->has_lost_message) {
            retry(op);
            asked++;
        }
        if (now >= op->due)
            op->due = now + patience(op);
        earliest = ud_min(earliest, op->due);
        last = op == last ? NULL : last;
    }
    ud_ask_for_losses(collective);
    return earliest;
}

static uint32_t awaited_by(const struct ud_op *op)
{
    if (!ud_is_running(op) || op->complete == ud_slices_begun(op) ||
        ud_is_through(op, op->complete))
        return UD_NOBODY;
    return op->cursors[op->complete % UD_DEPTH].step->peer;
}

uint32_t ud_collective_awaited(const struct ud_collective *collective, uint32_t *processes,
                               uint32_t capacity)
{
    uint32_t count = 0;
    uint32_t seen = 0;
    const struct ud_op *op = NULL;
    TAILQ_FOREACH (op, &collective->running, in_running) {
        uint32_t process = awaited_by(op);
        if (count == capacity || seen++ == OPS_A_TICK)
            break;
        if (process < UD_NODE_MATES && (!count || processes[count - 1] != process))
            processes[count++] = process;
    }
    return count;
}

uint32_t ud_attend(struct ud_receipt *receipt)
{
    struct ud_op *op = receipt->op;
    if (op->has_more) {
        settle(op, ud_advance(op));
        return UD_NOBODY;
    }
    /* One that has ended is too far ahead, and waits for the first that has not. */
    uint32_t process = awaited_by(op->ended ? ud_op_numbered(op->lane, op->lane->finished) : op);
    return process < UD_NODE_MATES ? process : UD_NOBODY;
}

void ud_end_early(struct ud_receipt *receipt, enum ud_fault fault)
{
    settle(receipt->op, (int)fault);
}

static void change_view(struct ud_lane *lane)
{
    ud_forget_recipes(lane);
    for (uint32_t number = lane->stable; number != lane->next; number++) {
        struct ud_op *op = ud_op_numbered(lane, number);
        if (ud_conclude(op, ud_on_new_view(op)))
            ud_deliver_if_due(op);
        ask_if_rerun(op);
    }
}

void ud_team_view(struct ud_team *team, const struct ud_roster *roster)
{
    team->roster = roster;
    ud_forget_scripts(team);
    struct ud_lane *lane = NULL;
    LIST_FOREACH (lane, &team->lanes, siblings)
        change_view(lane);
    /* Updating a lane may close it and its farewell, which stands before it in the list. */
    for (struct ud_lane *next = LIST_FIRST(&team->lanes); (lane = next);) {
        next = LIST_NEXT(lane, siblings);
        if (!lane->departing)
            ud_update_lane(lane->farewell ? lane->farewell : lane, NULL);
    }
}
