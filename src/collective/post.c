/* Frames on their way out, and the copies that a rank keeps of its messages. */
#include <string.h>

#include "src/collective/op.h"

static bool is_near(const struct ud_collective *collective, uint32_t to)
{
    return to == UD_NODE_MATES || collective->host->is_mate(collective, to);
}

static inline void post(struct ud_collective *collective, uint32_t to, struct ud_frame *frame)
{
    if (collective->unattended && !is_near(collective, to))
        frame->header.flags |= UD_FINAL;
    collective->host->send(collective, to, frame);
}

void ud_post_signal(struct ud_collective *collective, uint32_t to, struct ud_header header)
{
    post(collective, to, &(struct ud_frame){.header = header});
}

/* A mate cannot read the private pool. It gets a copy in a spare chunk of the store, which may be
 * reused before it has been read; the mate then asks again. */
static inline void post_from_pool(struct ud_collective *collective, uint32_t to,
                                  struct ud_frame *frame)
{
    uint32_t length = frame->header.length;
    if (length > collective->inline_limit && !collective->weightless && is_near(collective, to)) {
        struct ud_chunk *chunk =
            ud_store_take(collective->store, &collective->shelf, length, false);
        memcpy(chunk->bytes, frame->payload.bytes, length);
        frame->payload = ud_chunk_payload(chunk);
    }
    post(collective, to, frame);
}

/* The store spares a copy: a mate reads from it, and the link sends from it. But its chunks are
 * few, and a lane that falls idle keeps its last messages, so they go only to those that a commit
 * or a UD_TAKEN soon releases. */
static bool belongs_in_store(const struct ud_op *op, uint32_t length)
{
    const struct ud_collective *collective = ud_collective_of(op);
    return (op->course.committed || (ud_is_direct(op->course.pattern) && op->taken)) &&
           ud_store_can_keep(collective->store, &collective->shelf, ud_class_of(length));
}

UD_NOINLINE struct ud_message *ud_new_message(struct ud_op *op, uint32_t to, uint32_t length)
{
    struct ud_collective *collective = ud_collective_of(op);
    uint32_t bytes = collective->weightless ? 0 : length;
    bool is_long = bytes > collective->inline_limit;
    struct ud_message *message =
        is_long && is_near(collective, to) ? ud_message_in(&collective->shown, to, bytes) : NULL;
    bool is_shown = message;
    bool in_store = is_long && !is_shown && belongs_in_store(op, length);
    if (!is_shown && !(message = ud_message_in(&collective->pool, to, in_store ? 0 : bytes)))
        return NULL;
    if (in_store)
        message->chunk = ud_store_take(collective->store, &collective->shelf, length, true);
    message->length = length;
    message->flags = is_shown || in_store ? UD_KEPT : 0;
    return message;
}

UD_NOINLINE void ud_post_message(const struct ud_op *op, uint32_t to,
                                 const struct ud_message *message)
{
    struct ud_frame frame = {ud_op_header(op, UD_PART, message->slice, message->tag),
                             message->chunk ? ud_chunk_payload(message->chunk)
                                            : ud_pool_payload(message, message->bytes)};
    frame.header.flags = message->flags;
    frame.header.length = message->length;
    (message->flags & UD_KEPT ? post : post_from_pool)(ud_collective_of(op), to, &frame);
}

void ud_release_messages(struct ud_collective *collective, struct ud_message **list)
{
    for (struct ud_message *message = *list, *next = NULL; message; message = next) {
        next = message->next;
        if (message->chunk)
            ud_store_release(collective->store, message->chunk);
        ud_pool_give(message->pool, message);
    }
    *list = NULL;
}

/* The outcome is stamped with the view that this rank is in now, whichever it has ended in. */
void ud_post_outcome(const struct ud_op *op, uint32_t to)
{
    struct ud_frame frame = {.header = ud_op_header(op, UD_OUTCOME, op->missing, op->fault)};
    frame.header.view = op->lane->team->roster->view;
    if (op->result) {
        frame.header.length = (uint32_t)op->result_size;
        frame.payload = ud_pool_payload(op->result, op->result);
    }
    post_from_pool(ud_collective_of(op), to, &frame);
}

void ud_post_want(const struct ud_op *op, uint32_t slice)
{
    const struct ud_cursor *cursor = &op->cursors[slice % UD_DEPTH];
    struct ud_header want = ud_op_header(op, UD_WANT, ud_slice_name(op, slice), cursor->step->tag);
    bool doubts = op->reruns || op->task.parting == UD_SECOND_PARTING;
    want.flags = (uint8_t)((cursor->lost ? UD_LOST : 0) | (doubts ? UD_DOUBTS : 0) |
                           (op->task.parting ? UD_PARTING : 0));
    ud_post_signal(ud_collective_of(op), cursor->step->peer, want);
}

uint32_t ud_first_loss(const struct ud_op *op)
{
    for (uint32_t slice = op->complete; slice < ud_slices_begun(op); slice++)
        if (op->cursors[slice % UD_DEPTH].lost)
            return slice;
    return UD_NOBODY;
}

void ud_note_loss(struct ud_op *op, uint32_t slice, bool is_lost)
{
    op->cursors[slice % UD_DEPTH].lost = is_lost;
    uint32_t first = ud_first_loss(op);
    if (first == UD_NOBODY || first < slice)
        return;
    if (!op->has_lost_message)
        TAILQ_INSERT_TAIL(&ud_collective_of(op)->with_losses, op, in_with_losses);
    op->has_lost_message = true;
    op->is_plain = false;
}

/* Progress restarts the timer. The hot path reads no clock: the next tick does. */
void ud_note_op_progress(struct ud_op *op)
{
    op->due = 0;
    op->retries = 0;
    if (op->is_asking)
        ud_collective_of(op)->asking--;
    op->is_asking = false;
}
