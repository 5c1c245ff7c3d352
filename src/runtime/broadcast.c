/* Frames and news of deaths on their way to the broadcast engine. */
#include "src/runtime/broadcast.h"

#include "src/runtime/post.h"

void ud_broadcasts_open(struct ud_runtime *runtime)
{
    struct ud_broadcasts *broadcasts = &runtime->broadcasts;
    broadcasts->host = (struct ud_host){.send = ud_channel_send,
                                        .gather = runtime->hooks.gather,
                                        .scatter = runtime->hooks.scatter,
                                        .closed = ud_channel_closed};
    broadcasts->engine =
        (struct ud_engine){.host = &broadcasts->host,
                           .self = runtime->self,
                           .min_patience = (runtime->rivals ? 4 : 1) * UD_MILLISECOND,
                           .max_patience = 100 * UD_MILLISECOND};
    TAILQ_INIT(&broadcasts->stray_shelf.chunks);
}

void ud_broadcasts_close(struct ud_runtime *runtime)
{
    ud_engine_finish(&runtime->broadcasts.engine);
    ud_map_free(&runtime->broadcasts.channels);
}

static void take_stray(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    struct ud_frame reply = {0};
    if (runtime->hooks.stray)
        runtime->hooks.stray(frame);
    else if (ud_engine_stray(&runtime->broadcasts.engine, &frame->header, &reply.header))
        ud_post(runtime, frame->header.sender, &reply);
    else if (frame->header.kind == UD_DATA)
        ud_set_aside(&runtime->broadcasts, frame);
}

void ud_broadcasts_receive(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (ud_is_known_dead(runtime, header->sender) || runtime->deaths.plays_dead)
        return;
    if ((header->kind == UD_PULL || header->kind == UD_CONFLICT) && ud_check_sizes(runtime, frame))
        return;
    struct ud_channel *channel = ud_channel_for(runtime, header);
    if (!channel) {
        take_stray(runtime, frame);
        return;
    }
    runtime->arrivals++;
    ud_stream_receive(&channel->stream, frame);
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
            (persistent_too || ud_is_one_shot(channel->stream.key.request)))
            ud_stream_close(&channel->stream);
    }
}

bool ud_broadcasts_pending(const struct ud_runtime *runtime)
{
    const struct ud_stream *stream = NULL;
    LIST_FOREACH (stream, &runtime->broadcasts.engine.timers, timer)
        if (stream->oldest)
            return true;
    return false;
}

int ud_broadcasts_sources(const struct ud_runtime *runtime, uint16_t *mates, int capacity)
{
    int count = 0;
    const struct ud_stream *stream = NULL;
    LIST_FOREACH (stream, &runtime->broadcasts.engine.timers, timer) {
        uint16_t source = ((const struct ud_channel *)stream)->source;
        if (stream->current && source != UD_NO_MATE && count < capacity &&
            (!count || source != mates[count - 1]))
            mates[count++] = source;
    }
    return count;
}
