/* The way of a chunk past the root: on through the schedule, and into the application's buffer. */
#include <string.h>

#include "src/engine/steps.h"

void ud_forward(struct ud_stream *stream, const struct ud_chunk *chunk,
                const struct ud_header *cause)
{
    struct ud_engine *engine = stream->engine;
    const struct ud_schedule *schedule = ud_schedule_for(stream, chunk->broadcast_class);
    const struct ud_peers *children = ud_sends_of(schedule, chunk->position);
    struct ud_frame frame = ud_frame_for(stream, chunk);
    uint32_t sends = children->count;
    if (schedule->gossip_rounds) {
        uint8_t hops = !cause                         ? schedule->gossip_rounds
                       : cause->flags & UD_CORRECTION ? 0
                                                      : cause->hops;
        sends = (uint32_t)ud_min(sends, hops);
        frame.header.hops = hops;
    }
    for (uint32_t i = 0; i < sends; i++) {
        if (frame.header.hops)
            frame.header.hops--;
        ud_send(engine, children->process[i], &frame);
    }
    if (schedule->casts && chunk->position == stream->received)
        ud_cast(stream->engine, chunk, &frame);
    frame.header.flags |= UD_REPAIR;
    if (schedule->corrections.count || schedule->walks)
        ud_correct(stream, schedule, chunk, cause);
    for (uint32_t i = 0; i < schedule->orphans.count && !engine->no_repair; i++)
        ud_send(engine, schedule->orphans.process[i], &frame);
}

/* Whether this rank has made the call of that turn. Calls of earlier turns that still wait were
 * skipped by the root, and end here. */
static inline bool is_due(struct ud_stream *stream, uint32_t turn)
{
    while (stream->current && ud_is_earlier_turn(stream->current->turn, turn)) {
        stream->current->fault = UD_SHORT;
        ud_end_transfer(stream);
    }
    return ud_is_earlier_turn(turn, stream->turn);
}

/* False if the sender reused the bytes meanwhile. They will be written again. */
static inline bool scatter(const struct ud_stream *stream, const struct ud_payload *payload,
                           uint32_t length)
{
    const struct ud_transfer *transfer = stream->current;
    size_t fitting = ud_min(length, transfer->size - ud_min(transfer->moved, transfer->size));
    if (fitting && transfer->layout)
        stream->engine->host->scatter(transfer, transfer->moved, payload->bytes, fitting);
    else if (fitting)
        memcpy((char *)transfer->buffer + transfer->moved, payload->bytes, fitting);
    return ud_intact(payload);
}

static inline void end_delivery(struct ud_stream *stream)
{
    struct ud_transfer *transfer = stream->current;
    if (transfer->moved != transfer->size)
        transfer->fault = transfer->moved > transfer->size ? UD_TRUNCATED : UD_SHORT;
    if (transfer->arrival)
        ++*(transfer->arrival & UD_REPAIR ? &stream->engine->repaired : &stream->engine->corrected);
    ud_end_transfer(stream);
    if (stream->current)
        stream->size_class = stream->current->size_class;
}

/* Delivers the chunk at `delivered`, whose turn is due, or throws it away if this rank has skipped
 * that turn. False if the sender reused the bytes meanwhile. */
static inline bool deliver(struct ud_stream *stream, const struct ud_header *header,
                           const struct ud_payload *payload)
{
    struct ud_transfer *transfer = stream->current;
    bool is_wanted = transfer && transfer->turn == header->turn;
    if (is_wanted && !scatter(stream, payload, header->length))
        return false;
    bool was_probed = ud_before(stream->delivered, stream->requested);
    stream->delivered = ud_after(stream->delivered, header->flags);
    ud_catch_up(&stream->received, stream->delivered);
    ud_note_progress(stream);
    if (is_wanted) {
        transfer->moved += header->length;
        transfer->arrival |= header->flags & (UD_CORRECTION | UD_REPAIR);
    }
    if (header->flags & UD_LAST && is_wanted)
        end_delivery(stream);
    else if (header->flags & UD_LAST)
        stream->covered = header->turn + 1;
    if (header->flags & UD_PLEASE_ACK || (was_probed && stream->delivered == stream->requested) ||
        (stream->closing && !stream->current)) {
        stream->offered = stream->delivered;
        ud_acknowledge(stream);
    }
    return true;
}

/* False if the call that the chunk belongs to has not been made yet. */
bool ud_deliver_chunk(struct ud_stream *stream, const struct ud_chunk *chunk)
{
    struct ud_header header = {
        .flags = chunk->flags | chunk->arrival, .length = chunk->length, .turn = chunk->turn};
    return is_due(stream, chunk->turn) &&
           deliver(stream, &header, &(struct ud_payload){.bytes = chunk->bytes});
}

/* After delivery, a copy is for ranks that ask this one for repair, or that outlive the root. */
static inline bool needs_copy(const struct ud_stream *stream, bool is_kept_by_source)
{
    return stream->schedule->relays || !(is_kept_by_source || stream->schedule->is_pair);
}

void ud_deliver_early(struct ud_stream *stream)
{
    while (stream->delivered != stream->received && ud_deliver_chunk(stream, stream->early)) {
        struct ud_chunk *chunk = stream->early;
        stream->early = TAILQ_NEXT(chunk, on_shelf);
        if (!needs_copy(stream, chunk->arrival & UD_LABELLED))
            ud_drop(stream->engine, chunk);
    }
}

/* The chunk at `position` says how many before it were unstable when the root sent it. */
static void learn_stability(struct ud_stream *stream, ud_position position, uint32_t in_flight)
{
    /* A rank without copies does not know where those epochs ended. Taking each chunk for an epoch
     * never overstates what is stable. */
    uint32_t index = (uint32_t)position;
    ud_position stable =
        in_flight <= index ? position - in_flight : ((position >> 32) - (in_flight - index)) << 32;
    const struct ud_chunk *chunk = TAILQ_FIRST(&stream->shelf.chunks);
    for (uint32_t held = stream->shelf.count - stream->ahead; held > in_flight + 1; held--) {
        ud_catch_up(&stable, ud_after(chunk->position, chunk->flags));
        chunk = TAILQ_NEXT(chunk, on_shelf);
    }
    ud_stabilize(stream, stable);
}

static inline void end_repair(struct ud_stream *stream)
{
    stream->donor = UD_NOBODY;
    stream->asked = stream->dropped = stream->crowded = false;
}

/* Takes in the held chunk at `received`, and then those that came ahead of it. */
static void take_in(struct ud_stream *stream, struct ud_chunk *chunk)
{
    if (stream->delivered == stream->received)
        stream->early = chunk;
    stream->received = ud_after(chunk->position, chunk->flags);
    for (struct ud_chunk *next = NULL;
         (next = TAILQ_NEXT(chunk, on_shelf)) && next->position == stream->received; chunk = next) {
        if (stream->schedule->casts) {
            struct ud_frame frame = ud_frame_for(stream, next);
            ud_cast(stream->engine, next, &frame);
        }
        stream->ahead--;
        stream->received = ud_after(next->position, next->flags);
    }
    ud_position last = chunk->position;
    uint32_t in_flight = chunk->in_flight;
    end_repair(stream);
    ud_note_progress(stream);
    ud_deliver_early(stream);
    learn_stability(stream, last, in_flight);
}

static inline bool take_next(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    bool is_kept = header->flags & UD_LABELLED && header->sender == stream->schedule->source;
    if (!needs_copy(stream, is_kept) && !stream->ahead && stream->delivered == stream->received &&
        is_due(stream, header->turn)) {
        if (!deliver(stream, header, &frame->payload))
            return false;
        end_repair(stream);
        if (header->flags & UD_PLEASE_ACK)
            learn_stability(stream, header->position, header->in_flight);
        return true;
    }
    struct ud_chunk *chunk = ud_hold(stream, frame);
    if (!chunk) {
        is_due(stream, stream->delivered == stream->received ? header->turn : stream->covered);
        return false;
    }
    chunk->arrival |= is_kept ? UD_LABELLED : 0;
    if (stream->schedule->relays)
        ud_forward(stream, chunk, header);
    take_in(stream, chunk);
    return true;
}

/* Two trees bring their chunks in no common order. Nor does one, after a loss. */
static void take_ahead(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_chunk *chunk = NULL;
    if (stream->schedule->relays && !(header->flags & UD_LABELLED) &&
        !ud_find_chunk(&stream->shelf, header->position) && (chunk = ud_hold(stream, frame))) {
        stream->ahead++;
        ud_forward(stream, chunk, header);
    }
    if (!ud_expects_bulk(stream) || header->sender == ud_expected_source(stream))
        ud_note_gap(stream, header->sender);
}

void ud_on_data(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (header->length > UD_SMALL_PAYLOAD)
        ud_hear_source(stream, header);
    if (ud_before(header->position, stream->received)) {
        if (header->flags & UD_REPAIR) /* an answer that was not needed holds up the next chunk */
            stream->due = 0;
        return;
    }
    if (header->position >> 32 == stream->received >> 32)
        stream->size_class = header->size_class;
    if (header->position != stream->received) {
        take_ahead(stream, frame);
    } else if (!take_next(stream, frame)) {
        stream->dropped = true;
        ud_note_gap(stream, header->sender);
    } else if (header->flags & UD_MORE) {
        ud_note_gap(stream, header->sender);
    }
}
