/* The way of a chunk: from the root's buffer, through each rank's schedule, into the buffers. */
#include <string.h>

#include "src/engine/steps.h"

/* The root asks for an acknowledgement this often at least. Rarer would save messages, but a rank's
 * copies for repair reach back as far. */
enum { ACK_INTERVAL = 32 };

/* Inside a node, acknowledgements cost little, and the fewer chunks go round, the fewer pages each
 * reader has to map and to cache. There the root asks every so many bytes. With a payload so large
 * that it has to wait for the readers anyway, it also stays only a few chunks ahead: each is an
 * eighth of its second-level cache, and more would push the payload out of the last level. */
enum { NODE_ACK_BYTES = UD_MAX_CHUNK / 2, NODE_LEAD = 4 };

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void gather(const struct ud_stream *stream, const struct ud_transfer *transfer,
                   uint64_t offset, struct ud_chunk *chunk)
{
    chunk->turn = transfer->turn;
    if (transfer->layout)
        stream->engine->host->gather(transfer, offset, chunk->bytes, chunk->length);
    else if (chunk->length)
        memcpy(chunk->bytes, (const char *)transfer->buffer + offset, chunk->length);
}

/* `cause` is the message that brought the chunk, or NULL at the root. */
static void forward(struct ud_stream *stream, const struct ud_chunk *chunk,
                    const struct ud_header *cause)
{
    const struct ud_schedule *schedule = stream->schedule;
    struct ud_frame frame = ud_frame_for(stream, chunk);
    uint32_t sends = schedule->sends.count;
    if (schedule->gossip_rounds) {
        uint8_t hops = !cause                         ? schedule->gossip_rounds
                       : cause->flags & UD_CORRECTION ? 0
                                                      : cause->hops;
        sends = (uint32_t)min(sends, hops);
        frame.header.hops = hops;
    }
    for (uint32_t i = 0; i < sends; i++) {
        if (frame.header.hops)
            frame.header.hops--;
        ud_send(stream, schedule->sends.process[i], &frame);
    }
    if (schedule->casts)
        ud_send(stream, UD_NODE_MATES, &frame);
    if (schedule->corrections.count || schedule->walks)
        ud_correct(stream, chunk, cause);
    frame.header.flags |= UD_REPAIR;
    for (uint32_t i = 0; i < schedule->orphans.count && !stream->engine->no_repair; i++)
        ud_send(stream, schedule->orphans.process[i], &frame);
}

void ud_finish_transfers(struct ud_stream *stream)
{
    struct ud_transfer *transfer = NULL;
    while ((transfer = stream->oldest) != stream->current &&
           !(transfer->settles && ud_before(stream->stable, transfer->end))) {
        stream->oldest = transfer->next;
        transfer->done = true;
    }
}

/* The current transfer has moved the chunk at `delivered`. */
static void advance(struct ud_stream *stream, uint32_t length, uint8_t flags)
{
    struct ud_transfer *transfer = stream->current;
    transfer->moved += length;
    stream->delivered = ud_after(stream->delivered, flags);
    ud_note_progress(stream);
    if (flags & UD_LAST) {
        transfer->end = stream->delivered;
        stream->current = transfer->next;
        ud_finish_transfers(stream);
    }
}

static bool stays_on_node(const struct ud_stream *stream)
{
    return stream->schedule->casts && !stream->schedule->sends.count;
}

static bool is_far_ahead(const struct ud_stream *stream, uint8_t size_class)
{
    const struct ud_transfer *transfer = stream->current;
    return size_class == UD_CLASSES - 1 && stream->shelf.kept[size_class] >= NODE_LEAD &&
           stays_on_node(stream) &&
           transfer->size / transfer->chunk / 2 >
               stream->engine->store.classes[size_class].keepable;
}

/* Room for the root's next chunk, or NULL while acknowledgements are due that will make some. */
static struct ud_chunk *admit(struct ud_stream *stream, uint32_t length)
{
    struct ud_store *store = &stream->engine->store;
    uint8_t size_class = ud_class_of(length);
    if (stream->loose || is_far_ahead(stream, size_class))
        return NULL;
    if (ud_store_can_keep(store, &stream->shelf, size_class))
        return ud_store_take(store, &stream->shelf, length, true);
    if (stream->stable != stream->received)
        return NULL;

    /* Other streams fill the window, and may wait for this one. Go on, one smaller chunk at a time;
     * if not even that can be kept, the application's buffer stands in for it. */
    while (size_class > 1 && !ud_store_can_keep(store, &stream->shelf, size_class))
        length = ud_class_size[--size_class];
    bool keep = ud_store_can_keep(store, &stream->shelf, size_class);
    if (!keep) {
        stream->loose = length + 1;
        stream->current->settles = true;
    }
    return ud_store_take(store, &stream->shelf, length, keep);
}

static bool wants_ack(struct ud_stream *stream, const struct ud_chunk *chunk)
{
    uint32_t share = ud_store_share(&stream->engine->store, chunk->size_class);
    bool due = ++stream->unrequested >= min(ACK_INTERVAL, share / 4);
    due |= stays_on_node(stream) && stream->unrequested * chunk->length >= NODE_ACK_BYTES;
    if (!due && !(chunk->flags & UD_LAST && stream->current->settles))
        return false;
    stream->unrequested = 0;
    return true;
}

void ud_issue(struct ud_stream *stream)
{
    struct ud_transfer *transfer = NULL;
    while ((transfer = stream->current)) {
        uint64_t left = transfer->size - transfer->moved;
        struct ud_chunk *chunk = admit(stream, (uint32_t)min(left, transfer->chunk));
        if (!chunk) {
            if (!ud_before(stream->stable, stream->requested))
                ud_probe(stream);
            return;
        }
        chunk->position = stream->received;
        chunk->in_flight = (uint16_t)(stream->shelf.count - 1);
        chunk->flags = chunk->length == left ? UD_LAST : 0;
        stream->received = ud_after(chunk->position, chunk->flags);
        if (wants_ack(stream, chunk)) {
            chunk->flags |= UD_PLEASE_ACK;
            stream->requested = stream->received;
        }
        gather(stream, transfer, transfer->moved, chunk);
        forward(stream, chunk, NULL);
        advance(stream, chunk->length, chunk->flags);
        if (!stream->schedule->children.count)
            ud_stabilize(stream, stream->received);
        else if (stream->engine->no_repair) /* checked correction still needs the last chunk */
            ud_stabilize(stream, chunk->position);
    }
}

struct ud_chunk *ud_find_chunk(struct ud_stream *stream, ud_position position)
{
    struct ud_chunk *chunk = NULL;
    TAILQ_FOREACH (chunk, &stream->shelf.chunks, on_shelf)
        if (chunk->position == position)
            return chunk;
    if (!stream->loose || position != stream->stable)
        return NULL;

    /* The loose chunk has given way to another. Its transfer waits for it, so take it anew. */
    const struct ud_transfer *transfer = stream->oldest;
    chunk = ud_store_take(&stream->engine->store, &stream->shelf, stream->loose - 1, false);
    chunk->position = position;
    chunk->in_flight = 0;
    chunk->flags = transfer == stream->current ? UD_PLEASE_ACK : UD_PLEASE_ACK | UD_LAST;
    gather(stream, transfer, transfer->moved - chunk->length, chunk);
    return chunk;
}

/* False if the sender reused the bytes meanwhile. They will be written again. */
static bool scatter(const struct ud_stream *stream, const struct ud_payload *payload,
                    uint32_t length)
{
    struct ud_transfer *transfer = stream->current;
    size_t fitting = min(length, transfer->size - min(transfer->moved, transfer->size));
    if (fitting && transfer->layout)
        stream->engine->host->scatter(transfer, transfer->moved, payload->bytes, fitting);
    else if (fitting)
        memcpy((char *)transfer->buffer + transfer->moved, payload->bytes, fitting);
    if (fitting < length)
        transfer->fault = UD_TRUNCATED;
    return ud_intact(payload);
}

static void count_delivery(struct ud_stream *stream, uint32_t length, uint8_t flags)
{
    struct ud_transfer *transfer = stream->current;
    transfer->route |= flags & (UD_CORRECTION | UD_REPAIR);
    if (flags & UD_LAST && transfer->route)
        ++*(transfer->route & UD_REPAIR ? &stream->engine->repaired : &stream->engine->corrected);
    bool was_probed = ud_before(stream->delivered, stream->requested);
    advance(stream, length, flags);
    if (flags & UD_PLEASE_ACK || (was_probed && stream->delivered == stream->requested) ||
        (stream->closing && !stream->current)) {
        stream->offered = stream->delivered;
        ud_acknowledge(stream);
    }
}

void ud_deliver_early(struct ud_stream *stream)
{
    while (stream->current && stream->delivered != stream->received) {
        struct ud_chunk *chunk = stream->early;
        if (chunk->turn != stream->current->turn) {
            ud_on_wrong_turn(stream);
            return;
        }
        stream->early = TAILQ_NEXT(chunk, on_shelf);
        uint32_t length = chunk->length;
        uint8_t flags = chunk->flags | chunk->route;
        scatter(stream, &(struct ud_payload){.bytes = chunk->bytes}, length);
        if (stream->schedule->relays)
            ud_store_make_spare(&stream->engine->store, chunk);
        else
            ud_store_release(&stream->engine->store, chunk);
        count_delivery(stream, length, flags);
    }
}

/* Copies a frame into the store: kept if it is early, spare if it is only passing through. */
static struct ud_chunk *hold(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_store *store = &stream->engine->store;
    struct ud_chunk *chunk = NULL;
    while (stream->shelf.count > header->in_flight &&
           !(chunk = TAILQ_FIRST(&stream->shelf.chunks))->kept)
        ud_store_release(store, chunk); /* stable, so nobody will ask for it */

    bool early = !stream->current;
    if (early && !ud_store_can_keep(store, &stream->shelf, ud_class_of(header->length)))
        return NULL;
    chunk = ud_store_take(store, &stream->shelf, header->length, early);
    memcpy(chunk->bytes, frame->payload.bytes, header->length);
    if (!ud_intact(&frame->payload)) {
        ud_store_release(store, chunk);
        return NULL;
    }
    chunk->position = header->position;
    chunk->turn = header->turn;
    chunk->in_flight = header->in_flight;
    chunk->flags = header->flags & (UD_LAST | UD_PLEASE_ACK);
    chunk->route = header->flags & (UD_CORRECTION | UD_REPAIR);
    return chunk;
}

static bool accept(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_payload payload = frame->payload;
    if (stream->schedule->relays || !stream->current) {
        struct ud_chunk *chunk = hold(stream, frame);
        if (!chunk)
            return false;
        if (!stream->current && stream->delivered == stream->received)
            stream->early = chunk;
        forward(stream, chunk, header);
        payload = (struct ud_payload){.bytes = chunk->bytes};
    }
    if (stream->current && !scatter(stream, &payload, header->length))
        return false;
    stream->received = ud_after(header->position, header->flags);
    stream->donor = UD_NOBODY;
    stream->asked = false;
    if (stream->current)
        count_delivery(stream, header->length, header->flags);
    if (header->flags & UD_PLEASE_ACK) /* at worst, each chunk in flight was an epoch */
        ud_stabilize(stream, ((header->position >> 32) - header->in_flight) << 32);
    return true;
}

void ud_on_data(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (ud_before(header->position, stream->received)) {
        if (header->flags & UD_REPAIR) /* an answer that was not needed holds up the next chunk */
            stream->due = 0;
        return;
    }
    bool is_next = header->position == stream->received;
    if (is_next && stream->current && header->turn != stream->current->turn)
        ud_on_wrong_turn(stream);
    else if (!is_next || !accept(stream, frame) || header->flags & UD_MORE)
        ud_note_gap(stream, header->sender);
}
