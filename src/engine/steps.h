/* What the engine's files share. */
#ifndef UNDYING_ENGINE_STEPS_H
#define UNDYING_ENGINE_STEPS_H

#include "src/engine/engine.h"

enum { UD_PULL_BATCH = 16 }; /* the most chunks in the answer to one pull */

#define UD_IN_FLIGHT_MASK ((unsigned)UD_MAX_IN_FLIGHT)
#define UD_SIZE_CLASS_MASK 0x1fU

static inline ud_position ud_after(ud_position position, uint8_t flags)
{
    return flags & UD_LAST ? (position | UINT32_MAX) + 1 : position + 1;
}

static inline bool ud_is_earlier_turn(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Positions compare by difference, so none may be left 2^31 epochs behind. */
static inline void ud_catch_up(ud_position *position, ud_position with)
{
    if (ud_before(*position, with))
        *position = with;
}

static inline struct ud_key ud_key_of(const struct ud_header *header)
{
    return (struct ud_key){header->communicator, header->request};
}

static inline struct ud_header ud_header_of(const struct ud_engine *engine, struct ud_key key,
                                            enum ud_kind kind, ud_position position)
{
    return (struct ud_header){.version = UD_WIRE_VERSION,
                              .kind = (uint8_t)kind,
                              .sender = engine->self,
                              .communicator = key.communicator,
                              .request = key.request,
                              .position = position};
}

static inline struct ud_header ud_header_for(const struct ud_stream *stream, enum ud_kind kind,
                                             ud_position position)
{
    struct ud_header header = ud_header_of(stream->engine, stream->key, kind, position);
    header.view = stream->schedule->view;
    header.signature = stream->schedule->signature;
    return header;
}

static inline void ud_send(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame)
{
    engine->host->send(engine, to, frame);
}

static inline bool ud_is_congested(struct ud_engine *engine)
{
    return engine->host->is_congested && engine->host->is_congested(engine);
}

/* Without the memory for the right schedule, chunks go down the wrong tree and are repaired. */
static inline const struct ud_schedule *ud_schedule_for(struct ud_stream *stream,
                                                        uint32_t size_class)
{
    const struct ud_schedule *schedule =
        size_class ? stream->engine->host->schedule(stream, size_class) : NULL;
    return schedule ? schedule : stream->schedule;
}

/* Whether a call has been made whose chunks have not all come, or at the root, gone. */
static inline bool ud_is_owed_chunks(const struct ud_stream *stream)
{
    return stream->covered != stream->turn && stream->delivered == stream->received;
}

/* timer.c: when a stream that waits tries again. */
void ud_set_timing(struct ud_stream *stream, int timing);
void ud_note_false_suspicion(struct ud_engine *engine);

/* Progress restarts the stream's timer. The hot path reads no clock: the next tick does. */
static inline void ud_note_progress(struct ud_stream *stream)
{
    stream->due = 0;
    stream->retries = 0;
    if (stream->timing != UD_TIMED)
        ud_set_timing(stream, UD_TIMED);
}

/* stream.c: a stream's life. */
void ud_fail(struct ud_stream *stream, enum ud_fault fault);
void ud_enqueue(struct ud_stream *stream, struct ud_transfer *transfer, uint32_t turn);
void ud_finish_transfers(struct ud_stream *stream);
bool ud_is_at_rest(const struct ud_stream *stream);
void ud_depart(struct ud_stream *stream);

/* The current transfer has moved its last chunk. */
static inline void ud_end_transfer(struct ud_stream *stream)
{
    struct ud_transfer *transfer = stream->current;
    transfer->end = stream->delivered;
    stream->covered = transfer->turn + 1;
    stream->current = transfer->next;
    ud_finish_transfers(stream);
}

/* engine.c: which step a frame leads to. */
void ud_stream_receive(struct ud_stream *stream, const struct ud_frame *frame);

/* keep.c: where chunks stay, in the window or on the heap. */
struct ud_chunk *ud_find_chunk(const struct ud_shelf *shelf, ud_position position);
struct ud_chunk *ud_hold(struct ud_stream *stream, const struct ud_frame *frame);
struct ud_chunk *ud_copy_to_heap(struct ud_engine *engine, struct ud_shelf *shelf,
                                 const struct ud_frame *frame);
size_t ud_heap_cost(uint32_t length); /* in bytes, of one such copy */
const struct ud_header *ud_header_on_heap(const struct ud_chunk *chunk);
void ud_drop(struct ud_engine *engine, struct ud_chunk *chunk);
void ud_drop_all(struct ud_engine *engine, struct ud_shelf *shelf);
struct ud_payload ud_stage(struct ud_engine *engine, const struct ud_chunk *chunk);
uint32_t ud_most_staged(const struct ud_engine *engine, const struct ud_chunk *chunk);
void ud_make_way(struct ud_stream *stream, uint8_t size_class);

/* Call for each chunk that a stream keeps, or would. */
static inline void ud_note_keeping(struct ud_stream *stream, uint8_t size_class)
{
    const struct ud_engine *engine = stream->engine;
    bool is_sole_holder = TAILQ_FIRST(&engine->holders) == stream && !TAILQ_NEXT(stream, holder);
    if (!is_sole_holder && (!stream->is_holding || ud_store_is_tight(&engine->store, size_class)))
        ud_make_way(stream, size_class);
}

static inline bool ud_is_on_heap(const struct ud_chunk *chunk)
{
    return !chunk->seal;
}

static inline void ud_describe_chunk(struct ud_header *header, const struct ud_chunk *chunk)
{
    header->flags = chunk->flags;
    header->turn = chunk->turn;
    header->length = chunk->length;
    header->in_flight = chunk->in_flight & UD_IN_FLIGHT_MASK;
    header->size_class = chunk->broadcast_class & UD_SIZE_CLASS_MASK;
}

static inline struct ud_frame ud_frame_for(const struct ud_stream *stream,
                                           const struct ud_chunk *chunk)
{
    struct ud_frame frame = {ud_header_for(stream, UD_DATA, chunk->position),
                             ud_is_on_heap(chunk) ? ud_stage(stream->engine, chunk)
                                                  : ud_chunk_payload(chunk)};
    ud_describe_chunk(&frame.header, chunk);
    return frame;
}

/* Mates take chunks in order only, and keep no copy of one that is labelled and kept here. */
static inline void ud_cast(struct ud_engine *engine, const struct ud_chunk *chunk,
                           struct ud_frame *frame)
{
    if (chunk->kept && chunk->label) {
        chunk->label->header = frame->header;
        atomic_store_explicit(&chunk->label->is_valid, true, memory_order_release);
        frame->header.flags |= UD_LABELLED;
    }
    ud_send(engine, UD_NODE_MATES, frame);
    frame->header.flags &= (uint8_t)~UD_LABELLED;
}

/* Counts a chunk of the root's. It asks for an acknowledgement at least every 32: rarer would save
 * messages, but every rank's copies reach back as far. */
static inline bool ud_is_ack_due(struct ud_stream *stream, uint8_t size_class)
{
    return ++stream->unrequested >=
           ud_min(32, ud_store_share(&stream->engine->store, size_class) / 4);
}

/* issue.c: the root's side. */
void ud_issue(struct ud_stream *stream);
void ud_cover_skipped_turns(struct ud_stream *stream);
struct ud_chunk *ud_retake_loose(struct ud_stream *stream, ud_position position);
void ud_stop_squeezing(struct ud_stream *stream);
void ud_stop_starving(struct ud_stream *stream);
void ud_favour_starved(struct ud_stream *stream);
void ud_feed_starved(struct ud_engine *engine);

/* data.c: the other ranks' side. `cause` is the frame that brought a chunk, or NULL at the root. */
void ud_forward(struct ud_stream *stream, const struct ud_chunk *chunk,
                const struct ud_header *cause);
void ud_on_data(struct ud_stream *stream, const struct ud_frame *frame);
bool ud_deliver_chunk(struct ud_stream *stream, const struct ud_chunk *chunk);
void ud_deliver_early(struct ud_stream *stream);

/* correct.c: sends along the ring. */
void ud_correct(struct ud_stream *stream, const struct ud_schedule *schedule,
                const struct ud_chunk *chunk, const struct ud_header *cause);
void ud_hear_walker(struct ud_stream *stream, const struct ud_header *header);
ud_time ud_walk(struct ud_stream *stream, ud_time now);

/* repair.c: pulls. */
bool ud_expects_bulk(const struct ud_stream *stream);
uint32_t ud_expected_source(struct ud_stream *stream);
void ud_note_gap(struct ud_stream *stream, uint32_t donor);
void ud_ask(struct ud_stream *stream, bool has_seen_gap);
void ud_on_pull(struct ud_stream *stream, const struct ud_header *header);
void ud_on_notice(struct ud_stream *stream, const struct ud_header *header);
void ud_hear_source(struct ud_stream *stream, const struct ud_header *header);

/* stability.c: acknowledgements up the tree, and the news down. */
void ud_signal(struct ud_stream *stream, uint32_t to, enum ud_kind kind, ud_position position);
void ud_acknowledge(struct ud_stream *stream);
void ud_probe(struct ud_stream *stream);
void ud_stabilize(struct ud_stream *stream, ud_position position);
void ud_announce(struct ud_stream *stream);
void ud_hurry(struct ud_stream *stream, ud_position position);
void ud_hurry_again(struct ud_stream *stream, uint32_t whom);
void ud_on_ack(struct ud_stream *stream, const struct ud_header *header);
void ud_on_probe(struct ud_stream *stream, const struct ud_header *header);
void ud_on_hurry(struct ud_stream *stream, const struct ud_header *header);

/* dispute.c: streams that ranks have planned differently. */
void ud_on_conflict(struct ud_stream *stream, const struct ud_header *header);
void ud_answer_as_deserter(struct ud_engine *engine, const struct ud_header *header);
void ud_on_desertion(struct ud_stream *stream, const struct ud_header *header);

/* archive.c: what is known of a stream that is not open, or whose root has died. */
struct ud_archive {
    struct ud_entry entry;
    struct ud_key key;
    struct ud_shelf shelf; /* on the heap */

    bool is_stray;
    TAILQ_ENTRY(ud_archive) stray;
    bool is_disputed;
    struct ud_header conflict;

    bool has_reach;
    ud_position reach; /* every chunk before it is here, or stable */
    uint32_t holder;   /* UD_NOBODY without a cut */
    ud_position cut;
};

struct ud_archive *ud_archive_with(const struct ud_engine *engine, struct ud_key key);
struct ud_archive *ud_archive_for(struct ud_engine *engine, struct ud_key key);
struct ud_archive *ud_next_archive(const struct ud_engine *engine, const struct ud_archive *after);
void ud_discard_archive(struct ud_engine *engine, struct ud_archive *archive);
void ud_adopt_stray(struct ud_engine *engine, struct ud_archive *archive);
void ud_set_aside(struct ud_engine *engine, const struct ud_frame *frame);
void ud_replay_archive(struct ud_stream *stream);

/* fetch.c: frozen streams. */
void ud_resume(struct ud_stream *stream);
void ud_fetch(struct ud_stream *stream);
void ud_on_frozen_frame(struct ud_engine *engine, const struct ud_frame *frame);

static inline bool ud_has_lost_root(struct ud_engine *engine, struct ud_key key)
{
    return engine->rescue.has_begun && engine->host->is_gone(engine, ud_root_of(key));
}

#endif
