/* Short cuts for the commonest broadcast: one dense chunk between the ranks of a node, while
 * nothing else is going on in its stream. Each does exactly what the general steps would, in half
 * the instructions, or declines before it has changed the stream. */
#ifndef UNDYING_ENGINE_EXPRESS_H
#define UNDYING_ENGINE_EXPRESS_H

#include <string.h>

#include "src/engine/steps.h"

enum { UD_EXPRESS_BYTES = 4096 };

static inline bool ud_issue_express(struct ud_stream *stream, struct ud_transfer *transfer)
{
    struct ud_engine *engine = stream->engine;
    if (!stream->is_express || stream->oldest || stream->squeezed || transfer->layout ||
        transfer->size_class || transfer->size - 1 >= ud_min(transfer->chunk, UD_EXPRESS_BYTES) ||
        stream->shelf.count > UD_MAX_IN_FLIGHT)
        return false;
    uint32_t length = (uint32_t)transfer->size;
    uint8_t size_class = length > UD_SMALL_PAYLOAD;
    if (!ud_store_can_keep(&engine->store, &stream->shelf, size_class))
        return false;
    ud_note_keeping(stream, size_class);
    uint16_t in_flight = stream->shelf.count;
    struct ud_chunk *chunk = ud_store_take(&engine->store, &stream->shelf, length, true);
    if (size_class && engine->host->fill)
        engine->host->fill(engine, chunk->bytes, transfer->buffer, length);
    else
        memcpy(chunk->bytes, transfer->buffer, length);
    chunk->position = stream->received;
    chunk->in_flight = in_flight;
    chunk->turn = stream->turn;
    chunk->broadcast_class = 0;
    chunk->flags = UD_LAST;
    stream->delivered = stream->received = ud_after(stream->received, UD_LAST);
    if (ud_is_ack_due(stream, size_class)) {
        chunk->flags |= UD_PLEASE_ACK;
        stream->requested = stream->received;
        stream->unrequested = 0;
    }
    struct ud_frame frame = {ud_header_for(stream, UD_DATA, chunk->position),
                             ud_chunk_payload(chunk)};
    ud_describe_chunk(&frame.header, chunk);
    ud_cast(engine, chunk, &frame);

    stream->covered = ++stream->turn;
    stream->retiring = false;
    ud_note_progress(stream);
    transfer->fault = UD_OK;
    transfer->done = true;
    return true;
}

static inline bool ud_take_express(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    const struct ud_schedule *schedule = stream->schedule;
    struct ud_transfer *transfer = stream->current;
    if (header->flags != (UD_LAST | UD_LABELLED) || header->position != stream->received ||
        !transfer || transfer->turn != header->turn || transfer->size != header->length ||
        !header->length || transfer->moved || transfer->layout || transfer->next ||
        transfer->waits_until_stable || header->length > UD_EXPRESS_BYTES ||
        header->sender != schedule->source || header->signature != schedule->signature ||
        schedule->relays || stream->shelf.count || stream->frozen || stream->closing ||
        stream->asked || stream->dropped || ud_before(stream->delivered, stream->requested))
        return false;
    memcpy(transfer->buffer, frame->payload.bytes, header->length);
    if (!ud_intact(&frame->payload))
        return false;
    stream->delivered = stream->received = ud_after(stream->received, UD_LAST);
    stream->covered = transfer->turn + 1;
    stream->oldest = stream->current = NULL;
    stream->donor = UD_NOBODY;
    ud_note_progress(stream);
    transfer->done = true;
    return true;
}

#endif
