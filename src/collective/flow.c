/* An operation's run in one view: an opening barrier if one is needed, the slices, and a closing
 * barrier if it is committed. A slice begins once the readers have taken the one UD_DEPTH before
 * it, which bounds the messages that are kept. */
#include <string.h>

#include "src/collective/op.h"

enum { CONFIRM_EVERY = UD_DEPTH / 2 };

uint32_t ud_slices_to_confirm(const struct ud_op *op, uint32_t rank)
{
    if (!ud_is_direct(op->course.pattern)) /* the commit confirms the last ones */
        return op->slices > UD_DEPTH ? op->slices - UD_DEPTH : 0;
    uint64_t size = ud_part_size(op, rank);
    return size > op->course.small_part && !ud_is_dead(op->lane->team->roster, rank)
               ? ud_slices_in(op, size)
               : 0;
}

UD_NOINLINE void ud_release_slices(struct ud_op *op)
{
    for (uint32_t slice = 0; slice < ud_min(op->begun, UD_DEPTH); slice++)
        ud_release_messages(ud_collective_of(op), &op->cursors[slice].sent);
}

void ud_begin_phase(struct ud_op *op, enum ud_op_phase phase)
{
    op->phase = (uint8_t)phase;
    op->complete = 0;
    /* A barrier borrows the first cursor, and leaves the data's messages where they are. */
    if (phase == UD_OPENING)
        op->cursors[0] = (struct ud_cursor){0};
    if (phase != UD_MOVING)
        op->cursors[0].step = op->barrier->steps;
}

static bool have_readers_taken(const struct ud_op *op, uint32_t slices)
{
    for (uint32_t i = 0; op->taken && i < op->script->reader_count; i++)
        if (op->taken[i] < ud_min(slices, ud_slices_to_confirm(op, op->script->readers[i].rank)))
            return false;
    return true;
}

static void confirm(const struct ud_op *op)
{
    for (uint32_t i = 0; i < op->script->writer_count; i++) {
        const struct ud_partner *writer = &op->script->writers[i];
        uint32_t wanted = ud_slices_to_confirm(op, writer->rank);
        bool is_due = op->complete % CONFIRM_EVERY == 0 && op->complete < wanted + CONFIRM_EVERY;
        if (ud_is_direct(op->course.pattern)
                ? op->complete == wanted || (is_due && op->complete < wanted)
                : is_due)
            ud_post_signal(ud_collective_of(op), writer->process,
                           ud_op_header(op, UD_TAKEN, op->complete, 0));
    }
}

static inline bool may_begin_slice(const struct ud_op *op)
{
    return op->begun < op->slices &&
           (op->begun < UD_DEPTH || (op->begun - op->complete < UD_DEPTH &&
                                     have_readers_taken(op, op->begun + 1 - UD_DEPTH)));
}

static inline int begin_slice(struct ud_op *op)
{
    uint32_t slice = op->begun++;
    struct ud_cursor *cursor = &op->cursors[slice % UD_DEPTH];
    if (slice >= UD_DEPTH)
        ud_release_messages(ud_collective_of(op), &cursor->sent);
    *cursor = (struct ud_cursor){.step = op->script->steps};
    if (op->saved)
        ud_save_input(op, slice);
    return ud_run_slice(op, slice);
}

static inline bool is_paused(const struct ud_op *op)
{
    return op->operand || op->has_added_torn_bytes || op->is_held;
}

/* Counts the slices that are through, and begins new ones. UD_OK once the data has been moved. */
static inline int move_on(struct ud_op *op)
{
    for (uint32_t budget = 2 * UD_DEPTH;; budget--) {
        while (op->complete < op->begun && ud_is_through(op, op->complete)) {
            op->complete++;
            if (op->slices > UD_DEPTH || ud_is_direct(op->course.pattern))
                confirm(op);
        }
        if (!may_begin_slice(op) || is_paused(op))
            break;
        if ((op->has_more = !budget))
            return UD_GOING;
        int state = begin_slice(op);
        if (state != UD_OK && state != UD_GOING)
            return state;
    }
    return op->complete == op->slices &&
                   (!ud_is_direct(op->course.pattern) || have_readers_taken(op, op->slices))
               ? UD_OK
               : UD_GOING;
}

/* Goes on from phase to phase, once a slice has run as far as it can. */
static inline int proceed(struct ud_op *op)
{
    const struct ud_roster *roster = op->lane->team->roster;
    if (op->phase == UD_OPENING) {
        if (!ud_is_through(op, 0))
            return UD_GOING;
        if (!op->task.goes_on)
            return UD_PART_DEAD;
        ud_begin_phase(op, UD_MOVING);
    }
    if (op->phase == UD_MOVING) {
        int state = move_on(op);
        if (state != UD_OK)
            return state;
        bool has_slots = op->task.operation == UD_ALLGATHER ||
                         (op->task.operation == UD_GATHER && ud_is_root(op));
        if (roster->live < roster->size && has_slots && op->task.goes_on)
            ud_zero_missing_parts(op);
        if (!op->course.committed)
            return UD_OK;
        ud_begin_phase(op, UD_CLOSING);
        return ud_run_slice(op, 0);
    }
    return ud_is_through(op, 0) ? UD_OK : UD_GOING;
}

int ud_advance(struct ud_op *op)
{
    op->has_more = false;
    for (uint32_t slice = op->complete; slice < ud_slices_begun(op) && !is_paused(op); slice++) {
        int state = ud_run_slice(op, slice);
        if (state != UD_OK && state != UD_GOING)
            return state;
    }
    return is_paused(op) ? UD_GOING : proceed(op);
}

uint32_t ud_slice_awaiting(const struct ud_op *op, const struct ud_header *header)
{
    uint32_t slice = op->phase == UD_MOVING ? header->slice : 0;
    if (!ud_is_running(op) || header->view != op->view || is_paused(op) ||
        header->slice != ud_slice_name(op, slice) || slice < op->complete ||
        slice >= ud_slices_begun(op) || ud_is_through(op, slice))
        return UD_NOBODY;
    const struct ud_step *step = op->cursors[slice % UD_DEPTH].step;
    return step->action >= UD_TAKE && step->peer == header->sender && step->tag == header->step
               ? slice
               : UD_NOBODY;
}

int ud_on_part(struct ud_op *op, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    uint32_t slice = ud_slice_awaiting(op, header);
    if (slice == UD_NOBODY) {
        bool is_past =
            header->view == op->view &&
            (op->phase == UD_RESTING || (op->phase == UD_MOVING && header->slice < op->complete) ||
             (op->phase == UD_CLOSING && header->slice != UD_CLOSING_SLICE));
        if (!is_past)
            ud_keep_early(ud_collective_of(op), frame);
        return UD_GOING;
    }
    int state = ud_take_message(op, slice, frame);
    if (state == UD_OK)
        state = ud_run_slice(op, slice);
    return state == UD_OK ? proceed(op) : state;
}

int ud_on_taken(struct ud_op *op, const struct ud_header *header)
{
    if (op->phase != UD_MOVING || header->view != op->view || !op->taken)
        return UD_GOING;
    const struct ud_partner *readers = op->script->readers;
    const struct ud_partner *reader = ud_find_reader(op->script, header->sender);
    if (!reader || header->slice <= op->taken[reader - readers])
        return UD_GOING;
    op->taken[reader - readers] = header->slice;
    ud_note_op_progress(op);
    return is_paused(op) ? UD_GOING : proceed(op);
}
