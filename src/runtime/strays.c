/* Data that came before its stream was open. The root would send it again, but only once its thread
 * has noticed the question, which takes milliseconds. So the latest such frames are set aside. */
#include <string.h>

#include "src/runtime/broadcast.h"

void ud_set_aside(struct ud_broadcasts *broadcasts, const struct ud_frame *frame)
{
    struct ud_frame *stray = &broadcasts->strays[broadcasts->next_stray++ % UD_STRAYS];
    *stray = *frame;
    if (frame->payload.seal)
        return; /* it stays in the writer's memory */
    struct ud_chunk *copy = ud_store_take(&broadcasts->engine.store, &broadcasts->stray_shelf,
                                          frame->header.length, false);
    memcpy(copy->bytes, frame->payload.bytes, frame->header.length);
    stray->payload = ud_chunk_payload(copy);
}

void ud_replay_strays(struct ud_broadcasts *broadcasts, struct ud_stream *stream)
{
    for (uint32_t i = 0; i < UD_STRAYS; i++) {
        const struct ud_frame *stray =
            &broadcasts->strays[(broadcasts->next_stray + i) % UD_STRAYS];
        if (stray->header.communicator == stream->key.communicator &&
            stray->header.request == stream->key.request && stray->payload.seal)
            ud_stream_receive(stream, stray);
    }
}
