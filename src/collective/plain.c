/* The quick way through the commonest operations: one small slice between dense buffers, like an
 * earlier one of the lane. Its lengths and addresses need no arithmetic, and its choices are those
 * of the lane's recipe.
 *
 * The operation is in every state as steps.c and flow.c would have it. So those take over at any
 * point, as soon as anything is out of the ordinary. */
#include "src/collective/recipe.h"

static UD_INLINE char *address_of(const struct ud_op *op, const struct ud_step *step, uint8_t area)
{
    char *start = area == UD_INPUT    ? op->task.input.start
                  : area == UD_OUTPUT ? op->task.output.start
                                      : op->work;
    if (step->range.shares || (area == UD_INPUT) != (op->task.operation == UD_SCATTER))
        return start;
    return ud_slot_address(op, start, ud_rank_of_part(op, step->range.first));
}

static UD_INLINE uint32_t length_of(const struct ud_op *op, const struct ud_step *step)
{
    return (uint32_t)(op->task.slots ? op->task.slots[ud_rank_of_part(op, step->range.first)].size
                                     : op->task.size);
}

static UD_INLINE uint8_t end_flag(const struct ud_op *op)
{
    return ud_is_direct(op->course.pattern) ? UD_ENDS_PART : 0;
}

/* False if out of memory. */
static UD_INLINE bool send(struct ud_op *op, const struct ud_step *step)
{
    struct ud_collective *collective = ud_collective_of(op);
    struct ud_message **list =
        ud_is_direct(op->course.pattern) ? &op->kept_until_stable : &op->cursors->sent;
    uint32_t length = length_of(op, step);
    if (step->from == UD_LAST_SENT) {
        (*list)->to = UD_NOBODY;
        ud_post_message(op, step->peer, *list);
        return true;
    }
    /* A short message leaves from where it is, and the copy for keeping is made on its way. */
    const char *bytes = address_of(op, step, step->from);
    bool leaves_first = length <= collective->inline_limit && !collective->unattended;
    if (leaves_first) {
        struct ud_frame frame = {ud_op_header(op, UD_PART, 0, step->tag), {.bytes = bytes}};
        frame.header.flags = end_flag(op);
        frame.header.length = length;
        collective->host->send(collective, step->peer, &frame);
    }
    struct ud_message *message = leaves_first ? ud_message_in(&collective->pool, step->peer, length)
                                              : ud_new_message(op, step->peer, length);
    if (!message)
        return false;
    message->tag = step->tag;
    message->flags |= end_flag(op);
    message->next = *list;
    *list = message;
    ud_copy_bytes(collective, ud_bytes_of(message), bytes, length);
    if (!leaves_first)
        ud_post_message(op, step->peer, message);
    return true;
}

static UD_INLINE void add(const struct ud_op *op, const struct ud_step *step, char *sum,
                          const char *own, const void *message)
{
    bool is_after = step->action == UD_ADD_AFTER;
    op->task.combine(sum, is_after ? own : message, is_after ? message : own, op->task.size);
}

/* Adding in place cannot be undone, so the bytes are copied and checked first. */
static UD_NOINLINE bool add_in_place(const struct ud_op *op, const struct ud_step *step, char *sum,
                                     const struct ud_payload *payload)
{
    _Alignas(64) char stage[2048];
    if (op->task.size > sizeof stage)
        return false;
    ud_copy_bytes(ud_collective_of(op), stage, payload->bytes, op->task.size);
    if (!ud_intact(payload))
        return false;
    add(op, step, sum, sum, stage);
    return true;
}

static UD_INLINE bool apply(const struct ud_op *op, const struct ud_step *step,
                            const struct ud_payload *payload, size_t length)
{
    char *to = address_of(op, step, step->to);
    if (step->action == UD_TAKE) {
        ud_copy_bytes(ud_collective_of(op), to, payload->bytes, length);
        return ud_intact(payload);
    }
    const char *own = address_of(op, step, step->from);
    if (own == to)
        return add_in_place(op, step, to, payload);
    add(op, step, to, own, payload->bytes);
    return ud_intact(payload);
}

/* False if the frame needs steps.c, in which case nothing has happened that it could not redo. */
static UD_INLINE bool take(struct ud_op *op, const struct ud_step *step,
                           const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    size_t length = length_of(op, step);
    if (header->signature != op->signature || header->length != length ||
        (header->flags & UD_ENDS_PART) != end_flag(op) ||
        (length && !(frame->payload.bytes && apply(op, step, &frame->payload, length))))
        return false;
    op->behind = (uint8_t)ud_max(op->behind, header->behind);
    op->due = 0;
    op->retries = 0;
    op->cursors->step++;
    return true;
}

static UD_NOINLINE int take_if_here(struct ud_op *op)
{
    struct ud_early *early = ud_take_awaited(op, 0);
    if (!early)
        return UD_GOING;
    int state =
        take(op, op->cursors->step, &early->frame) ? UD_OK : ud_take_message(op, 0, &early->frame);
    ud_drop_early(ud_collective_of(op), early);
    return state;
}

static UD_INLINE int run(struct ud_op *op)
{
    struct ud_cursor *cursor = op->cursors;
    while (!ud_is_through(op, 0)) {
        const struct ud_step *step = cursor->step;
        if (step->action >= UD_TAKE && step->peer != UD_NOBODY) {
            int state = ud_collective_of(op)->early.count ? take_if_here(op) : UD_GOING;
            if (state != UD_OK)
                return state;
            continue;
        }
        cursor->step++;
        if (step->action == UD_SEND) {
            if (!send(op, step))
                return UD_NO_MEMORY;
            continue;
        }
        char *to = address_of(op, step, step->to);
        const char *from = address_of(op, step, step->from);
        if (step->action == UD_COPY && to != from)
            ud_copy_bytes(ud_collective_of(op), to, from, length_of(op, step));
        else if (step->action != UD_COPY && op->task.size)
            add(op, step, to, from, ud_bytes_of(cursor->sent));
    }
    return UD_OK;
}

/* Does what ud_conclude and ud_update_lane would for a lane's only unfinished operation, whose
 * script has run to its end. */
static UD_INLINE void finish_alone(struct ud_op *op)
{
    struct ud_lane *lane = op->lane;
    TAILQ_REMOVE(&lane->collective->running, op, in_running);
    op->phase = UD_RESTING;
    op->is_plain = false;
    op->ended = true;
    if (op->task.goes_on)
        op->missing = ud_deaths_in(lane->team->roster);
    if (op->result)
        ud_move_result(op, false);
    if (ud_is_rooted(op))
        op->behind = UD_FAR_BEHIND;
    ud_count_finished(lane, op);
    ud_detach_receipt(op, UD_OK);
}

/* Ends the operation unless `state` is UD_GOING. True if the caller must still update the lane. */
static UD_INLINE bool conclude(struct ud_op *op, int state)
{
    const struct ud_lane *lane = op->lane;
    if (state == UD_GOING)
        return false;
    op->complete = state == UD_OK;
    if (state != UD_OK || !op->is_plain || op->work || lane->next - lane->finished > 1 ||
        lane->closing)
        return ud_conclude(op, state);
    finish_alone(op);
    return false;
}

static UD_NOINLINE bool take_room(struct ud_op *op, const struct ud_recipe *recipe)
{
    struct ud_collective *collective = ud_collective_of(op);
    const struct ud_task *task = &op->task;
    if (!ud_take_room_for_result(op) ||
        (op->script->work_count && !(op->work = ud_pool_take(&collective->pool, task->size))))
        return false;
    if (recipe->saves_input_in_place &&
        (recipe->always_saves_input || task->input.start == task->output.start)) {
        if (!(op->saved = ud_pool_take(&collective->pool, task->size)))
            return false;
        ud_copy_bytes(collective, op->saved, task->input.start, task->size);
        op->saved_slices = 1;
    }
    return true;
}

void ud_lane_start(struct ud_lane *lane, const struct ud_task *task, struct ud_receipt *receipt)
{
    const struct ud_recipe *recipe = ud_recipe_for(lane, task);
    struct ud_op *op = recipe && !lane->fault ? ud_take_op(lane) : NULL;
    if (!op) {
        ud_start_afresh(lane, task, receipt);
        return;
    }
    memcpy(&op->lane, &recipe->op.lane,
           offsetof(struct ud_op, cursors[1]) - offsetof(struct ud_op, lane));
    op->task = *task;
    op->script->users++;
    ud_number_op(lane, op);
    ud_attach_receipt(op, receipt);
    TAILQ_INSERT_TAIL(&lane->collective->running, op, in_running);
    int state = !recipe->needs_room || take_room(op, recipe) ? run(op) : UD_NO_MEMORY;
    ud_tidy_lane(lane, task, conclude(op, state) ? op : NULL);
}

static UD_NOINLINE int run_on(struct ud_op *op)
{
    return run(op);
}

UD_INLINE bool ud_take_plain_part(struct ud_op *op, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_collective *collective = ud_collective_of(op);
    const struct ud_step *step = op->cursors->step;
    if (!op->is_plain || header->kind != UD_PART || header->sender != step->peer ||
        header->step != step->tag || header->view != op->view || header->slice ||
        !take(op, step, frame))
        return false;
    if (conclude(op, ud_is_through(op, 0) ? UD_OK : run_on(op)))
        ud_update_lane(op->lane, op);
    if (!TAILQ_EMPTY(&collective->with_losses))
        ud_ask_for_losses(collective);
    return true;
}

UD_INLINE bool ud_offer(struct ud_receipt *receipt, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_op *op = receipt->op;
    return header->number == op->number && header->communicator == op->lane->key.communicator &&
           header->request == op->lane->key.request && ud_take_plain_part(op, frame);
}
