/* Data that came before its stream was open. The root would send it again, but only once its thread
 * has noticed the question, which takes milliseconds. So the latest such frames are set aside. */
#include <string.h>

#include "src/runtime/comm.h"

enum { STRAYS = 64 };

static struct ud_frame strays[STRAYS];
static uint32_t next;
static struct ud_shelf shelf = {.chunks = TAILQ_HEAD_INITIALIZER(shelf.chunks)};

void ud_set_aside(const struct ud_frame *frame)
{
    struct ud_frame *stray = &strays[next++ % STRAYS];
    *stray = *frame;
    if (frame->payload.seal)
        return; /* it stays in the writer's memory */
    struct ud_chunk *copy =
        ud_store_take(&ud_job.engine.store, &shelf, frame->header.length, false);
    memcpy(copy->bytes, frame->payload.bytes, frame->header.length);
    stray->payload = ud_chunk_payload(copy);
}

void ud_replay_strays(struct ud_stream *stream)
{
    for (uint32_t i = 0; i < STRAYS; i++) {
        const struct ud_frame *stray = &strays[(next + i) % STRAYS];
        if (stray->header.communicator == stream->key.communicator &&
            stray->header.request == stream->key.request && stray->payload.seal)
            ud_stream_receive(stream, stray);
    }
}
