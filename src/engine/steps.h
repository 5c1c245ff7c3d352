/* What the engine's files share: data.c moves chunks, correct.c corrects, repair.c pulls and
 * acknowledges, dispute.c ends streams that ranks disagree on, and engine.c takes the events. */
#ifndef UNDYING_ENGINE_STEPS_H
#define UNDYING_ENGINE_STEPS_H

#include "src/engine/engine.h"

static inline ud_position ud_after(ud_position position, uint8_t flags)
{
    return flags & UD_LAST ? (position | UINT32_MAX) + 1 : position + 1;
}

static inline struct ud_header ud_header_for(const struct ud_stream *stream, enum ud_kind kind,
                                             ud_position position)
{
    return (struct ud_header){.version = UD_WIRE_VERSION,
                              .kind = (uint8_t)kind,
                              .sender = stream->engine->self,
                              .communicator = stream->key.communicator,
                              .request = stream->key.request,
                              .view = stream->schedule->view,
                              .position = position,
                              .signature = stream->schedule->signature};
}

static inline struct ud_frame ud_frame_for(const struct ud_stream *stream,
                                           const struct ud_chunk *chunk)
{
    struct ud_frame frame = {ud_header_for(stream, UD_DATA, chunk->position),
                             ud_chunk_payload(chunk)};
    frame.header.flags = chunk->flags;
    frame.header.turn = chunk->turn;
    frame.header.length = chunk->length;
    frame.header.in_flight = chunk->in_flight;
    return frame;
}

static inline void ud_send(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame)
{
    stream->engine->host->send(stream, to, frame);
}

/* Progress restarts the stream's timer. The hot path reads no clock: the next tick does. */
static inline void ud_note_progress(struct ud_stream *stream)
{
    stream->due = 0;
    stream->retries = 0;
    if (!stream->timed) {
        stream->timed = true;
        LIST_INSERT_HEAD(&stream->engine->timers, stream, timer);
    }
}

/* engine.c */
void ud_fail(struct ud_stream *stream, enum ud_fault fault);

/* dispute.c */
void ud_on_conflict(struct ud_stream *stream, const struct ud_header *header);
void ud_on_wrong_turn(struct ud_stream *stream);
void ud_on_passed(struct ud_stream *stream, const struct ud_header *header);
void ud_remember_dispute(struct ud_engine *engine, const struct ud_header *header);
void ud_recall_dispute(struct ud_stream *stream);

/* data.c */
void ud_issue(struct ud_stream *stream);
void ud_deliver_early(struct ud_stream *stream);
void ud_on_data(struct ud_stream *stream, const struct ud_frame *frame);
void ud_finish_transfers(struct ud_stream *stream);
struct ud_chunk *ud_find_chunk(struct ud_stream *stream, ud_position position);

/* correct.c */
void ud_correct(struct ud_stream *stream, const struct ud_chunk *chunk,
                const struct ud_header *cause);
void ud_hear_walker(struct ud_stream *stream, const struct ud_header *header);
ud_time ud_walk(struct ud_stream *stream, ud_time now);

/* repair.c */
void ud_signal(struct ud_stream *stream, uint32_t to, enum ud_kind kind, ud_position position);
void ud_note_gap(struct ud_stream *stream, uint32_t donor);
void ud_ask(struct ud_stream *stream, bool proven);
void ud_acknowledge(struct ud_stream *stream);
void ud_probe(struct ud_stream *stream);
void ud_stabilize(struct ud_stream *stream, ud_position position);
void ud_on_pull(struct ud_stream *stream, const struct ud_header *header);
void ud_on_ack(struct ud_stream *stream, const struct ud_header *header);
void ud_on_probe(struct ud_stream *stream, const struct ud_header *header);

#endif
