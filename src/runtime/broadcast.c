/* Frames and news of deaths on their way to the broadcast engine, and its frames on their way out.
 */
#include "src/runtime/broadcast.h"

#include "src/engine/rescue.h"
#include "src/runtime/post.h"

/* The engine visits its timers in turn, so the first few show what all are waiting for. */
enum { SAMPLED_STREAMS = 64 };

static struct ud_runtime *runtime_of(const struct ud_engine *engine)
{
    return UD_OWNER(engine, struct ud_runtime, broadcasts.engine);
}

static void send(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame)
{
    struct ud_runtime *runtime = runtime_of(engine);
    if (to == UD_NODE_MATES)
        ud_shm_send(runtime->shm, UD_ALL_MATES, frame);
    else if (ud_is_absent(runtime, to))
        return;
    else if (runtime->link && runtime->mate_of[to] == UD_NO_MATE)
        ud_post_or_bundle(runtime, to, frame);
    else
        ud_post(runtime, to, frame);
}

static void fill(struct ud_engine *engine, void *to, const void *from, size_t length)
{
    ud_shm_fill(runtime_of(engine)->shm, to, from, length);
}

static bool is_congested(struct ud_engine *engine)
{
    return ud_has_unsent(runtime_of(engine));
}

static bool is_gone(struct ud_engine *engine, uint32_t process)
{
    return process < runtime_of(engine)->size && ud_is_known_dead(runtime_of(engine), process);
}

static void read_windows(struct ud_engine *engine)
{
    struct ud_runtime *runtime = runtime_of(engine);
    for (uint16_t mate = 0; runtime->shm && mate < runtime->mate_count; mate++) {
        if (!ud_engine_relies_on(engine, runtime->mates[mate]))
            continue;
        for (const struct ud_label *label = NULL; (label = ud_next_label(runtime, mate, label));)
            ud_engine_salvage(engine, label, (const char *)label + UD_BLOCK_PREFIX);
    }
}

bool ud_broadcasts_open(struct ud_runtime *runtime)
{
    struct ud_broadcasts *broadcasts = &runtime->broadcasts;
    broadcasts->host = (struct ud_host){.send = send,
                                        .gather = runtime->hooks.gather,
                                        .scatter = runtime->hooks.scatter,
                                        .schedule = ud_channel_schedule,
                                        .closed = ud_channel_closed,
                                        .open = ud_channel_open,
                                        .retire = ud_channel_retire,
                                        .fill = fill,
                                        .is_congested = is_congested,
                                        .is_gone = is_gone,
                                        .read_windows = read_windows};
    broadcasts->engine = (struct ud_engine){.host = &broadcasts->host,
                                            .self = runtime->self,
                                            .min_patience = ud_least_patience(runtime),
                                            .max_patience = UD_MOST_PATIENCE,
                                            .references = broadcasts->references};
    ud_engine_init(&broadcasts->engine, runtime->window.nominal, ud_window_grow);
    if (runtime->link)
        runtime->bundles.open = malloc(UD_MOST_BUNDLES * sizeof *runtime->bundles.open);
    return ud_window_open(runtime) && (!runtime->link || runtime->bundles.open);
}

void ud_broadcasts_close(struct ud_runtime *runtime)
{
    ud_engine_finish(&runtime->broadcasts.engine);
    free(runtime->bundles.open);
    runtime->bundles = (struct ud_bundles){0};
}

static UD_NOINLINE void receive_bundle(struct ud_runtime *runtime, const struct ud_frame *bundle)
{
    struct ud_frame chunk;
    runtime->bundles.is_collecting = true;
    for (uint32_t offset = 0; ud_unbundle(bundle, &offset, &chunk);)
        ud_engine_receive(&runtime->broadcasts.engine, &chunk);
    runtime->bundles.is_collecting = false;
    ud_send_bundles(runtime);
}

void ud_broadcasts_receive(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_engine *engine = &runtime->broadcasts.engine;
    /* An evicted process must leave its window as it is, since its mates may yet read from it. */
    if (ud_is_known_dead(runtime, header->sender) || runtime->deaths.plays_dead ||
        runtime->deaths.evicted)
        return;
    runtime->arrivals++;
    if (header->kind == UD_BUNDLE)
        receive_bundle(runtime, frame);
    else if (runtime->hooks.stray &&
             !ud_stream_with(engine, (struct ud_key){header->communicator, header->request}))
        runtime->hooks.stray(frame);
    else
        ud_engine_receive(engine, frame);
}

void ud_broadcasts_replan(struct ud_runtime *runtime, struct ud_comm *comm)
{
    for (struct ud_channel *channel = LIST_FIRST(&comm->channels), *next = NULL; channel;
         channel = next) {
        next = LIST_NEXT(channel, siblings);
        ud_channel_replan(runtime, channel);
    }
}

void ud_broadcasts_end(struct ud_comm *comm, bool persistent_too)
{
    for (struct ud_channel *channel = LIST_FIRST(&comm->channels), *next = NULL; channel;
         channel = next) {
        next = LIST_NEXT(channel, siblings);
        if (!channel->stream.closing &&
            (persistent_too || channel->stream.key.request & UD_ONE_SHOT))
            ud_stream_close(&channel->stream);
    }
}

void ud_broadcasts_revoke(struct ud_comm *comm)
{
    for (struct ud_channel *channel = LIST_FIRST(&comm->channels), *next = NULL; channel;
         channel = next) {
        next = LIST_NEXT(channel, siblings);
        ud_stream_fail(&channel->stream, UD_REVOKED);
    }
}

bool ud_broadcasts_pending(const struct ud_runtime *runtime)
{
    const struct ud_engine *engine = &runtime->broadcasts.engine;
    const struct ud_stream *stream = TAILQ_FIRST(&engine->timers);
    for (int i = 0; stream && i < SAMPLED_STREAMS; i++, stream = TAILQ_NEXT(stream, timer))
        if (stream->oldest)
            return true;
    return !TAILQ_EMPTY(&engine->starved);
}

int ud_broadcasts_sources(const struct ud_runtime *runtime, uint16_t *mates, int capacity)
{
    int count = 0;
    const struct ud_stream *stream = TAILQ_FIRST(&runtime->broadcasts.engine.timers);
    for (int i = 0; stream && i < SAMPLED_STREAMS; i++, stream = TAILQ_NEXT(stream, timer)) {
        uint16_t source = UD_OWNER(stream, const struct ud_channel, stream)->source;
        if (stream->current && source != UD_NO_MATE && count < capacity &&
            (!count || source != mates[count - 1]))
            mates[count++] = source;
    }
    return count;
}
