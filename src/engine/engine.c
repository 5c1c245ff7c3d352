/* The engine's beginning and end, and the step that each frame leads to. */
#include "src/engine/express.h"
#include "src/engine/rescue.h"

enum {
    MOST_ONE_SHOTS = 1024, /* more than a node has ranks, which may all be roots in turn */
    MOST_SQUEEZED = 32,    /* the smallest window has as many spare chunks for them */
};

void ud_engine_init(struct ud_engine *engine, uint64_t window,
                    struct ud_chunk *(*grow)(struct ud_store *, uint32_t))
{
    engine->heap_limit = window;
    engine->most_one_shots = MOST_ONE_SHOTS;
    engine->page_size = UD_PAGE_CUTS;
    engine->most_squeezed = MOST_SQUEEZED;
    ud_store_init(&engine->store, window, grow);
    TAILQ_INIT(&engine->staged.chunks);
    TAILQ_INIT(&engine->timers);
    TAILQ_INIT(&engine->resting);
    TAILQ_INIT(&engine->holders);
    TAILQ_INIT(&engine->starved);
    TAILQ_INIT(&engine->one_shots);
    TAILQ_INIT(&engine->strays);
}

void ud_engine_finish(struct ud_engine *engine)
{
    for (struct ud_archive *next, *archive = ud_next_archive(engine, NULL); archive;
         archive = next) {
        next = ud_next_archive(engine, archive);
        ud_discard_archive(engine, archive);
    }
    ud_drop_all(engine, &engine->staged);
    ud_map_free(&engine->archives);
    ud_map_free(&engine->streams);
}

/* A root had the stream open before anyone could ask about its chunks. If it has none now, it has
 * seen them all stable. */
static void on_unknown(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->sender == stream->schedule->root)
        ud_stabilize(stream, header->position);
    else
        ud_hurry_again(stream, stream->schedule->root);
}

static void on_control(struct ud_stream *stream, const struct ud_header *header)
{
    bool is_root = stream->schedule->is_root;
    if (header->kind == UD_ACK) {
        ud_on_ack(stream, header);
    } else if (header->kind == UD_PULL) {
        ud_on_pull(stream, header);
    } else if (header->kind == UD_HURRY) {
        ud_on_hurry(stream, header);
    } else if (header->kind == UD_UNKNOWN && header->flags & UD_LAST) {
        ud_on_desertion(stream, header);
    } else if (is_root) {
        return;
    } else if (header->kind == UD_PROBE) {
        ud_on_probe(stream, header);
    } else if (header->kind == UD_STABLE) {
        ud_stabilize(stream, header->position);
        ud_announce(stream);
    } else if (header->kind == UD_NOTICE) {
        ud_on_notice(stream, header);
    } else if (header->kind == UD_PENDING) {
        ud_hear_source(stream, header);
    } else if (header->kind == UD_UNKNOWN) {
        on_unknown(stream, header);
    }
    if (is_root)
        ud_issue(stream);
}

void ud_stream_receive(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (header->signature != stream->schedule->signature || header->kind == UD_CONFLICT)
        ud_on_conflict(stream, header);
    else if (!stream->fault && header->kind != UD_DATA)
        on_control(stream, header);
    else if (!stream->fault && !stream->schedule->is_root)
        ud_on_data(stream, frame);
    else if (stream->fault == UD_DESERTED && header->kind == UD_PULL)
        ud_answer_as_deserter(stream->engine, header);
    if (header->flags & UD_CORRECTION && stream->schedule->walks)
        ud_hear_walker(stream, header);
}

static struct ud_stream *open_for(struct ud_engine *engine, const struct ud_header *header)
{
    bool is_worth_it = header->kind == UD_DATA || header->kind == UD_ACK || header->kind == UD_PULL;
    return is_worth_it && header->request & UD_ONE_SHOT && engine->host->open
               ? engine->host->open(engine, ud_key_of(header))
               : NULL;
}

static void on_stray(struct ud_engine *engine, const struct ud_frame *frame)
{
    if (frame->header.kind == UD_HURRY) {
        struct ud_frame reply = {.header = frame->header};
        reply.header.kind = UD_UNKNOWN;
        reply.header.sender = engine->self;
        ud_send(engine, frame->header.sender, &reply);
    } else if (engine->finalizing) {
        ud_answer_as_deserter(engine, &frame->header);
    } else {
        ud_set_aside(engine, frame);
    }
}

/* `stream` is NULL unless it is open. */
static UD_NOINLINE void receive(struct ud_engine *engine, struct ud_stream *stream,
                                const struct ud_frame *frame)
{
    if (ud_has_lost_root(engine, ud_key_of(&frame->header))) {
        ud_on_frozen_frame(engine, frame);
    } else if (stream || (stream = open_for(engine, &frame->header))) {
        ud_stream_receive(stream, frame);
        if (stream->closing || stream->retiring)
            ud_depart(stream);
    } else {
        on_stray(engine, frame);
    }
    if (!TAILQ_EMPTY(&engine->starved))
        ud_feed_starved(engine);
}

void ud_engine_receive(struct ud_engine *engine, const struct ud_frame *frame)
{
    struct ud_stream *stream = ud_stream_with(engine, ud_key_of(&frame->header));
    if (!stream || !ud_take_express(stream, frame))
        receive(engine, stream, frame);
}
