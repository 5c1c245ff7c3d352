/* Asking for what has not come, and answering. A question is harmless to repeat, and to ask of a
 * rank that is only slow. */
#include "src/collective/op.h"

/* More answers at once would overwrite each other in the store before they are read. For the same
 * reason an operation asks for one lost message at a time. */
enum { MOST_ASKING = 8 };

static bool is_waiting(const struct ud_op *op, uint32_t slice)
{
    const struct ud_step *step = op->cursors[slice % UD_DEPTH].step;
    return !ud_is_through(op, slice) && step->action >= UD_TAKE && step->peer != UD_NOBODY &&
           !op->operand;
}

void ud_ask_again(struct ud_op *op)
{
    bool moves = op->phase == UD_MOVING;
    if ((!moves || op->complete < op->begun) && is_waiting(op, op->complete)) {
        ud_post_want(op, op->complete);
        return;
    }
    for (uint32_t i = 0; moves && op->taken && i < op->script->reader_count; i++) {
        const struct ud_partner *reader = &op->script->readers[i];
        if (op->taken[i] < ud_min(op->begun, ud_slices_to_confirm(op, reader->rank)))
            ud_post_signal(ud_collective_of(op), reader->process,
                           ud_op_header(op, UD_REMIND, op->taken[i], 0));
    }
}

void ud_ask_for_losses(struct ud_collective *collective)
{
    struct ud_op *op = NULL;
    while (collective->asking < MOST_ASKING && (op = TAILQ_FIRST(&collective->with_losses))) {
        TAILQ_REMOVE(&collective->with_losses, op, in_with_losses);
        op->has_lost_message = false;
        collective->asking += !op->is_asking;
        op->is_asking = true;
        uint32_t slice = ud_first_loss(op);
        if (slice != UD_NOBODY && is_waiting(op, slice))
            ud_post_want(op, slice);
    }
}

static const struct ud_message *find_in(const struct ud_message *message,
                                        const struct ud_header *want)
{
    while (message && (message->slice != want->slice || message->tag != want->step ||
                       (message->to != want->sender && message->to != UD_NOBODY)))
        message = message->next;
    return message;
}

/* A large message may only be late, and a second copy would make it later still. So the answer is a
 * notice, which follows it on the same way. False if this rank has no such message. */
static bool send_again(struct ud_op *op, const struct ud_header *want)
{
    const struct ud_message *message = find_in(op->kept_until_stable, want);
    if (!message && want->slice < op->begun)
        message = find_in(op->cursors[want->slice % UD_DEPTH].sent, want);
    if (message && (message->length <= UD_SMALL_PAYLOAD || want->flags & UD_LOST)) {
        ud_post_message(op, want->sender, message);
        ud_collective_of(op)->resent++;
    } else if (message) {
        ud_post_signal(ud_collective_of(op), want->sender,
                       ud_op_header(op, UD_SENT, want->slice, want->step));
    }
    return message;
}

static void answer_with_fault(struct ud_collective *collective, struct ud_header question,
                              int fault)
{
    uint32_t asker = question.sender;
    question.kind = UD_OUTCOME;
    question.flags = 0;
    question.sender = question.slice = collective->self;
    question.step = (uint16_t)fault;
    ud_post_signal(collective, asker, question);
}

static void answer_reminder(const struct ud_op *op, const struct ud_header *header)
{
    bool is_through = op->phase == UD_CLOSING || op->phase == UD_RESTING;
    uint32_t taken = is_through ? UINT32_MAX : op->phase == UD_MOVING ? op->complete : 0;
    if (taken > header->slice)
        ud_post_signal(ud_collective_of(op), header->sender, ud_op_header(op, UD_TAKEN, taken, 0));
}

int ud_on_question(struct ud_op *op, const struct ud_header *header)
{
    struct ud_collective *collective = ud_collective_of(op);
    uint32_t view = op->lane->team->roster->view;
    if (header->signature != op->signature && (!op->fault || op->fault == UD_ROOT_DEAD)) {
        int fault = ud_fault_of_signature(op, header->signature);
        answer_with_fault(collective, *header, fault);
        return op->phase == UD_RESTING ? UD_GOING : fault;
    }
    if (header->view != view && !ud_is_direct(op->course.pattern))
        collective->host->views_differ(collective, header->sender);

    bool is_same_run = op->phase != UD_GATED && header->view == op->view && !op->fault;
    if (header->kind == UD_WANT && is_same_run && send_again(op, header))
        return UD_GOING;
    bool has_outcome = op->ended && (op->fault || !ud_is_rooted(op) || op->course.committed);
    if (has_outcome && op->fault != UD_ROOT_DEAD)
        ud_post_outcome(op, header->sender);
    else if (header->kind == UD_REMIND && is_same_run)
        answer_reminder(op, header);
    return UD_GOING;
}

void ud_answer_without_op(struct ud_collective *collective, const struct ud_lane *lane,
                          const struct ud_header *header)
{
    bool is_past = lane && (int32_t)(header->number - lane->stable) < 0;
    bool will_never_start = collective->finalizing && header->request != UD_RESCUE_LANE &&
                            header->request != UD_FINALE_LANE && !(header->flags & UD_PARTING);
    if (lane && (lane->fault == UD_EVICTED || lane->fault == UD_REVOKED))
        return; /* the asker learns of the cause by itself */
    if (lane && lane->fault) {
        struct ud_header question = *header;
        question.view = lane->team->roster->view; /* a direct operation's question names none */
        answer_with_fault(collective, question, lane->fault);
    } else if (will_never_start && !is_past) {
        answer_with_fault(collective, *header, UD_DESERTED);
    } else if (header->flags & UD_DOUBTS) {
        struct ud_header absent = *header;
        absent.kind = UD_ABSENT;
        absent.flags = is_past ? UD_LONG_PAST : lane ? 0 : UD_NO_LANE;
        absent.sender = collective->self;
        absent.view = collective->job_view;
        ud_post_signal(collective, header->sender, absent);
    }
}

int ud_on_absent(struct ud_op *op, const struct ud_header *header)
{
    struct ud_collective *collective = ud_collective_of(op);
    if (!ud_is_running(op))
        return UD_GOING;
    if (op->task.parting) /* that rank was in the first parting, so it has left */
        return op->task.parting == UD_SECOND_PARTING && header->flags & UD_NO_LANE ? UD_OK
                                                                                   : UD_GOING;
    if (op->ended) /* nobody needs this rerun */
        return header->flags & UD_LONG_PAST ? UD_OK : UD_GOING;
    if (op->phase != UD_OPENING || op->task.goes_on || header->flags & UD_LONG_PAST)
        return UD_GOING;
    /* A rank that knows of the death before it starts will never give its part. */
    if (header->view == collective->job_view)
        return UD_PART_DEAD;
    collective->host->views_differ(collective, header->sender);
    return UD_GOING;
}
