/* One slice's way through its script: it runs until a step needs a message that has not come. */
#include "src/collective/op.h"

int ud_fault_of_signature(const struct ud_op *op, uint16_t signature)
{
    return (op->signature ^ signature) == UD_GOES_ON_BIT ? UD_DISAGREED : UD_TRUNCATED;
}

/* In a direct pattern only the two ends of a message know its part's size, so they compare that. */
static uint8_t end_flag(const struct ud_op *op, const struct ud_step *step, uint32_t slice)
{
    return ud_is_direct(op->course.pattern) &&
                   slice + 1 == ud_slices_in(op, ud_part_size(op, step->range.first))
               ? UD_ENDS_PART
               : 0;
}

static inline int send_step(struct ud_op *op, struct ud_cursor *cursor, uint32_t slice)
{
    const struct ud_step *step = cursor->step;
    struct ud_message **list = &cursor->sent;
    if (op->phase != UD_MOVING ||
        (ud_is_direct(op->course.pattern) && !ud_slices_to_confirm(op, step->range.first)))
        list = &op->kept_until_stable;
    struct ud_message *message = *list;
    if (step->from == UD_LAST_SENT) {
        message->to = UD_NOBODY;
    } else {
        uint32_t length = ud_step_length(op, step, slice);
        if (!(message = ud_new_message(op, step->peer, length)))
            return UD_NO_MEMORY;
        message->slice = ud_slice_name(op, slice);
        message->tag = step->tag;
        message->flags |= end_flag(op, step, slice);
        message->next = *list;
        *list = message;
        if (length)
            ud_read_area(op, step, slice, ud_bytes_of(message));
    }
    ud_post_message(op, step->peer, message);
    return UD_OK;
}

static inline void combine(const struct ud_op *op, const struct ud_step *step, uint32_t slice,
                           const void *message, uint32_t length)
{
    char *sum = ud_address_in(op, step->to, step, slice);
    const char *own = ud_address_in(op, step->from, step, slice);
    if (step->action == UD_ADD_AFTER)
        op->task.combine(sum, own, message, length);
    else
        op->task.combine(sum, message, own, length);
}

enum { BROKEN = UD_GOING + 1 }; /* the sender has reused the bytes while they were read */

/* Adding cannot be undone. So bytes that their sender may reuse are copied and checked first, and
 * so are those that wait for the caller. */
static int add_from_copy(struct ud_op *op, const struct ud_step *step, uint32_t slice,
                         const struct ud_payload *payload, uint32_t length)
{
    struct ud_pool *pool = &ud_collective_of(op)->pool;
    char *copy = ud_pool_take(pool, length);
    if (!copy)
        return UD_NO_MEMORY;
    ud_copy_bytes(ud_collective_of(op), copy, payload->bytes, length);
    bool intact = ud_intact(payload);
    if (intact && !op->task.combine) {
        op->operand = copy;
        op->chore_slice = slice;
        op->chores++;
        return UD_GOING;
    }
    if (intact)
        combine(op, step, slice, copy, length);
    ud_pool_give(pool, copy);
    return intact ? UD_OK : BROKEN;
}

static inline int apply(struct ud_op *op, const struct ud_step *step, uint32_t slice,
                        const struct ud_payload *payload, uint32_t length, bool is_kept)
{
    if (length && !payload->bytes)
        return BROKEN;
    if (!length || ud_collective_of(op)->weightless)
        return UD_OK;
    if (step->action == UD_TAKE) {
        ud_write_area(op, step, slice, payload->bytes);
        return ud_intact(payload) ? UD_OK : BROKEN;
    }
    if (!op->task.combine || (payload->seal && !is_kept))
        return add_from_copy(op, step, slice, payload, length);
    if (!ud_intact(payload))
        return BROKEN;
    combine(op, step, slice, payload->bytes, length);
    op->has_added_torn_bytes = !ud_intact(payload);
    op->is_plain &= !op->has_added_torn_bytes;
    return op->has_added_torn_bytes ? UD_GOING : UD_OK;
}

int ud_take_message(struct ud_op *op, uint32_t slice, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_cursor *cursor = &op->cursors[slice % UD_DEPTH];
    if (header->signature != op->signature)
        return ud_fault_of_signature(op, header->signature);
    if (header->length != ud_step_length(op, cursor->step, slice) ||
        (header->flags & UD_ENDS_PART) != end_flag(op, cursor->step, slice))
        return UD_TRUNCATED;
    int state =
        apply(op, cursor->step, slice, &frame->payload, header->length, header->flags & UD_KEPT);
    ud_note_op_progress(op);
    if (state == BROKEN || cursor->lost)
        ud_note_loss(op, slice, state == BROKEN);
    if (state == BROKEN)
        return UD_GOING;
    op->behind = (uint8_t)ud_max(op->behind, header->behind);
    cursor->step += state == UD_OK;
    return state;
}

static int take_own_message(struct ud_op *op, struct ud_cursor *cursor, uint32_t slice)
{
    uint32_t length = ud_step_length(op, cursor->step, slice);
    int state = !length
                    ? UD_OK
                    : apply(op, cursor->step, slice,
                            &(struct ud_payload){.bytes = ud_bytes_of(cursor->sent)}, length, true);
    cursor->step += state == UD_OK;
    return state;
}

static inline int take_if_here(struct ud_op *op, uint32_t slice)
{
    struct ud_early *early = ud_take_awaited(op, slice);
    if (!early)
        return UD_GOING;
    int state = ud_take_message(op, slice, &early->frame);
    ud_drop_early(ud_collective_of(op), early);
    return state;
}

/* A direct script stays the same when ranks die, so the root passes over the dead here. It also
 * passes over parts that have ended in an earlier slice. */
static inline bool is_void(const struct ud_op *op, const struct ud_step *step, uint32_t slice)
{
    return ud_is_direct(op->course.pattern) &&
           (ud_is_dead(op->lane->team->roster, step->range.first) ||
            (slice && !ud_step_length(op, step, slice)));
}

/* The other half of a pair takes the small parts. */
static inline bool is_relayed(const struct ud_op *op, const struct ud_step *step)
{
    return op->course.relayed_below && step->action != UD_COPY &&
           ud_part_size(op, step->range.first) < op->course.relayed_below;
}

int ud_run_slice(struct ud_op *op, uint32_t slice)
{
    struct ud_cursor *cursor = &op->cursors[slice % UD_DEPTH];
    while (!ud_is_through(op, slice)) {
        const struct ud_step *step = cursor->step;
        int state = UD_OK;
        if (is_relayed(op, step)) {
            cursor->step++;
        } else if (is_void(op, step, slice)) {
            bool lacks = step->action == UD_TAKE && (!slice || ud_step_length(op, step, slice));
            state = lacks && !op->task.goes_on ? UD_PART_DEAD : UD_OK;
            cursor->lost = false;
            cursor->step++;
        } else if (step->action == UD_SEND) {
            state = send_step(op, cursor, slice);
            cursor->step++;
        } else if (step->action == UD_COPY) {
            ud_copy_area(op, step, slice);
            cursor->step++;
        } else {
            state = step->peer == UD_NOBODY ? take_own_message(op, cursor, slice)
                                            : take_if_here(op, slice);
        }
        if (state != UD_OK)
            return state;
    }
    return UD_OK;
}

struct ud_chore ud_chore_of(const struct ud_receipt *receipt)
{
    const struct ud_op *op = receipt->op;
    if (!op || !op->operand)
        return (struct ud_chore){0};
    const struct ud_step *step = op->cursors[op->chore_slice % UD_DEPTH].step;
    const char *own = ud_address_in(op, step->from, step, op->chore_slice);
    bool is_after = step->action == UD_ADD_AFTER;
    return (struct ud_chore){is_after ? own : op->operand, is_after ? op->operand : own,
                             ud_step_length(op, step, op->chore_slice), op->chores};
}

void ud_chore_done(struct ud_receipt *receipt, uint32_t ticket, const void *result)
{
    struct ud_op *op = receipt->op;
    if (!op || !op->operand || ticket != op->chores)
        return;
    struct ud_cursor *cursor = &op->cursors[op->chore_slice % UD_DEPTH];
    ud_write_area(op, cursor->step++, op->chore_slice, result);
    ud_pool_give(&ud_collective_of(op)->pool, op->operand);
    op->operand = NULL;
    op->has_more = true;
}
