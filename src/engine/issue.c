/* The root's side: it copies each chunk into the window and sends it, as fast as room allows.
 *
 * The window may be full of chunks that wait for a rank which itself waits for this stream. So a
 * stream that finds no room is squeezed through, one small chunk at a time. Thousands of those at
 * once would displace each other's chunks, so most of them starve in a queue until their turn. */
#include <string.h>

#include "src/engine/steps.h"

/* Inside a node, acknowledgements cost little, and the fewer chunks go round, the fewer pages each
 * reader has to map and to cache. There the root asks every so many bytes. With a payload so large
 * that it has to wait for the readers anyway, it also stays only a few chunks ahead: each is an
 * eighth of its second-level cache, and more would push the payload out of the last level. */
enum { NODE_ACK_BYTES = UD_MAX_CHUNK / 2, NODE_LEAD = 4 };

static bool stays_on_node(const struct ud_stream *stream)
{
    return stream->schedule->casts && !stream->schedule->sends.count;
}

static void gather(const struct ud_stream *stream, const struct ud_transfer *transfer,
                   uint64_t offset, struct ud_chunk *chunk)
{
    chunk->turn = transfer->turn;
    chunk->broadcast_class = transfer->size_class;
    if (transfer->layout)
        stream->engine->host->gather(transfer, offset, chunk->bytes, chunk->length);
    else if (chunk->length > UD_SMALL_PAYLOAD && stream->engine->host->fill &&
             stays_on_node(stream))
        stream->engine->host->fill(stream->engine, chunk->bytes,
                                   (const char *)transfer->buffer + offset, chunk->length);
    else if (chunk->length)
        memcpy(chunk->bytes, (const char *)transfer->buffer + offset, chunk->length);
}

static bool is_far_ahead(const struct ud_stream *stream, uint8_t size_class)
{
    const struct ud_transfer *transfer = stream->current;
    return stream->shelf.count > UD_MAX_IN_FLIGHT ||
           (size_class == UD_CLASSES - 1 && stream->shelf.kept[size_class] >= NODE_LEAD &&
            stays_on_node(stream) &&
            transfer->size / transfer->chunk / 2 >
                stream->engine->store.classes[size_class].keepable);
}

static uint32_t next_length(const struct ud_transfer *transfer)
{
    return (uint32_t)ud_min(transfer->size - transfer->moved, transfer->chunk);
}

static bool may_squeeze(const struct ud_engine *engine)
{
    return engine->squeezed < engine->most_squeezed + engine->also_squeezed;
}

void ud_stop_squeezing(struct ud_stream *stream)
{
    if (stream->squeezed) {
        stream->engine->squeezed--;
        stream->engine->also_squeezed = 0;
    }
    stream->squeezed = false;
    stream->loose = 0;
}

void ud_stop_starving(struct ud_stream *stream)
{
    struct ud_engine *engine = stream->engine;
    if (!stream->is_starved)
        return;
    stream->is_starved = false;
    TAILQ_REMOVE(&engine->starved, stream, starved);
    engine->starved_due = 0;
    ud_note_progress(stream);
}

/* If not even a small chunk can be kept, the application's buffer stands in for it. A stream whose
 * earlier chunk has been taken is being waited for, and goes on unless the link is busy anyway. */
static struct ud_chunk *squeeze(struct ud_stream *stream, uint32_t length)
{
    struct ud_engine *engine = stream->engine;
    if (!may_squeeze(engine) && (!stream->current->moved || ud_is_congested(engine))) {
        stream->is_starved = true;
        TAILQ_INSERT_TAIL(&engine->starved, stream, starved);
        return NULL;
    }
    stream->squeezed = true;
    engine->squeezed++;
    uint8_t size_class = ud_class_of(length);
    while (size_class > 1 && !ud_store_can_keep(&engine->store, &stream->shelf, size_class))
        length = ud_class_size[--size_class];
    bool keep = ud_store_can_keep(&engine->store, &stream->shelf, size_class);
    if (!keep) {
        stream->loose = length + 1;
        stream->current->waits_until_stable = true;
    }
    return ud_store_take(&engine->store, &stream->shelf, length, keep);
}

/* Room for the next chunk, or NULL while acknowledgements are due that will make some. */
static struct ud_chunk *admit(struct ud_stream *stream)
{
    struct ud_store *store = &stream->engine->store;
    uint32_t length = next_length(stream->current);
    uint8_t size_class = ud_class_of(length);
    if (stream->squeezed || stream->is_starved || is_far_ahead(stream, size_class))
        return NULL;
    ud_note_keeping(stream, size_class);
    if (ud_store_can_keep(store, &stream->shelf, size_class))
        return ud_store_take(store, &stream->shelf, length, true);
    return stream->stable == stream->received ? squeeze(stream, length) : NULL;
}

static bool wants_ack(struct ud_stream *stream, const struct ud_chunk *chunk)
{
    bool due = ud_is_ack_due(stream, chunk->size_class) || stream->squeezed;
    due |= stays_on_node(stream) && stream->unrequested * chunk->length >= NODE_ACK_BYTES;
    if (!due && !(chunk->flags & UD_LAST && stream->current->waits_until_stable))
        return false;
    stream->unrequested = 0;
    return true;
}

void ud_issue(struct ud_stream *stream)
{
    struct ud_transfer *transfer = NULL;
    while ((transfer = stream->current)) {
        struct ud_chunk *chunk = admit(stream);
        if (!chunk) {
            if (!ud_before(stream->stable, stream->requested))
                ud_probe(stream);
            return;
        }
        chunk->position = stream->received;
        chunk->in_flight = (uint16_t)(stream->shelf.count - 1);
        chunk->flags = chunk->length == transfer->size - transfer->moved ? UD_LAST : 0;
        ud_position end = ud_after(chunk->position, chunk->flags);
        if (wants_ack(stream, chunk)) {
            chunk->flags |= UD_PLEASE_ACK;
            stream->requested = end;
        }
        gather(stream, transfer, transfer->moved, chunk);
        ud_forward(stream, chunk, NULL);
        transfer->moved += chunk->length;
        stream->delivered = stream->received = end;
        ud_note_progress(stream);
        if (chunk->flags & UD_LAST)
            ud_end_transfer(stream);
        if (!stream->schedule->children.count)
            ud_stabilize(stream, end);
        else if (stream->engine->no_repair) /* checked correction still needs the last chunk */
            ud_stabilize(stream, chunk->position);
    }
}

/* A rank that expects bytes in a turn without any finds out when a later turn's chunk comes. If the
 * root has none to send, one empty broadcast stands for all the turns that it has skipped. */
void ud_cover_skipped_turns(struct ud_stream *stream)
{
    if (!stream->schedule->is_root || stream->fault || !stream->filler.done ||
        stream->turn == (stream->current ? stream->newest->turn + 1 : stream->covered))
        return;
    ud_enqueue(stream, &stream->filler, stream->turn - 1);
    ud_issue(stream);
}

/* The loose chunk may have given way to another. Its transfer waits for it, so take it anew. */
struct ud_chunk *ud_retake_loose(struct ud_stream *stream, ud_position position)
{
    if (!stream->loose || position != stream->stable)
        return NULL;
    const struct ud_transfer *transfer = stream->oldest;
    struct ud_chunk *chunk =
        ud_store_take(&stream->engine->store, &stream->shelf, stream->loose - 1, false);
    chunk->position = position;
    chunk->in_flight = 0;
    chunk->flags = transfer == stream->current ? UD_PLEASE_ACK : UD_PLEASE_ACK | UD_LAST;
    gather(stream, transfer, transfer->moved - chunk->length, chunk);
    return chunk;
}

/* A rank has asked for the stream, so it is next, and the timer's waits stop growing. */
void ud_favour_starved(struct ud_stream *stream)
{
    struct ud_engine *engine = stream->engine;
    TAILQ_REMOVE(&engine->starved, stream, starved);
    TAILQ_INSERT_HEAD(&engine->starved, stream, starved);
    if (engine->starved_due && engine->starved_wait > engine->min_patience) {
        engine->starved_due -= engine->starved_wait - engine->min_patience;
        engine->starved_wait = engine->min_patience / 2;
    }
}

void ud_feed_starved(struct ud_engine *engine)
{
    struct ud_stream *stream = NULL;
    while ((stream = TAILQ_FIRST(&engine->starved)) &&
           (may_squeeze(engine) || ud_store_can_keep(&engine->store, &stream->shelf,
                                                     ud_class_of(next_length(stream->current))))) {
        ud_stop_starving(stream);
        ud_issue(stream);
        ud_depart(stream);
    }
}
