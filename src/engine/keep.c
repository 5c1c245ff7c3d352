/* Where a rank keeps the chunks that it receives: in the window while the stream's share lasts, and
 * then on the heap, up to a limit. A chunk on the heap has no seal. No transport can read it there,
 * so it is staged in a spare chunk of the window each time that it is sent. */
#include <stdlib.h>
#include <string.h>

#include "src/engine/steps.h"

struct copy {
    struct ud_chunk chunk;
    struct ud_header header;
    char bytes[];
};

size_t ud_heap_cost(uint32_t length)
{
    return sizeof(struct copy) + length;
}

/* Searches from the newest, which is where a chunk that has just come belongs. */
static struct ud_chunk *last_up_to(const struct ud_shelf *shelf, ud_position position)
{
    struct ud_chunk *chunk = TAILQ_LAST(&shelf->chunks, ud_chunks);
    while (chunk && ud_before(position, chunk->position))
        chunk = TAILQ_PREV(chunk, ud_chunks, on_shelf);
    return chunk;
}

struct ud_chunk *ud_find_chunk(const struct ud_shelf *shelf, ud_position position)
{
    struct ud_chunk *chunk = last_up_to(shelf, position);
    return chunk && chunk->position == position ? chunk : NULL;
}

void ud_drop(struct ud_engine *engine, struct ud_chunk *chunk)
{
    if (ud_is_on_heap(chunk)) {
        TAILQ_REMOVE(&chunk->shelf->chunks, chunk, on_shelf);
        chunk->shelf->count--;
        engine->heap_bytes -= ud_heap_cost(chunk->length);
        free(chunk);
        return;
    }
    if (chunk->label)
        atomic_store_explicit(&chunk->label->is_valid, false, memory_order_relaxed);
    ud_store_release(&engine->store, chunk);
}

void ud_drop_all(struct ud_engine *engine, struct ud_shelf *shelf)
{
    for (struct ud_chunk *next, *chunk = TAILQ_FIRST(&shelf->chunks); chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, on_shelf);
        ud_drop(engine, chunk);
    }
}

/* Fills the chunk at the end of its shelf, and moves it to its place there. NULL if the sender has
 * reused the bytes meanwhile. */
static struct ud_chunk *fill(struct ud_engine *engine, struct ud_chunk *chunk,
                             const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    /* The LogP simulator gives all chunks one block, so source and target may be the same. */
    if (header->length && chunk->bytes != frame->payload.bytes)
        memcpy(chunk->bytes, frame->payload.bytes, header->length);
    if (!ud_intact(&frame->payload)) {
        ud_drop(engine, chunk);
        return NULL;
    }
    chunk->position = header->position;
    chunk->turn = header->turn;
    chunk->in_flight = header->in_flight;
    chunk->broadcast_class = header->size_class;
    chunk->flags = header->flags & (UD_LAST | UD_PLEASE_ACK);
    chunk->arrival = header->flags & (UD_CORRECTION | UD_REPAIR);

    struct ud_chunks *chunks = &chunk->shelf->chunks;
    TAILQ_REMOVE(chunks, chunk, on_shelf);
    struct ud_chunk *previous = last_up_to(chunk->shelf, chunk->position);
    if (previous)
        TAILQ_INSERT_AFTER(chunks, previous, chunk, on_shelf);
    else
        TAILQ_INSERT_HEAD(chunks, chunk, on_shelf);
    return chunk;
}

struct ud_chunk *ud_copy_to_heap(struct ud_engine *engine, struct ud_shelf *shelf,
                                 const struct ud_frame *frame)
{
    uint32_t length = frame->header.length;
    struct copy *copy = malloc(sizeof *copy + length);
    if (!copy)
        return NULL;
    *copy = (struct copy){{.bytes = copy->bytes, .shelf = shelf, .length = length, .kept = true},
                          frame->header};
    TAILQ_INSERT_TAIL(&shelf->chunks, &copy->chunk, on_shelf);
    shelf->count++;
    engine->heap_bytes += ud_heap_cost(length);
    return fill(engine, &copy->chunk, frame);
}

const struct ud_header *ud_header_on_heap(const struct ud_chunk *chunk)
{
    return &UD_OWNER(chunk, const struct copy, chunk)->header;
}

struct ud_payload ud_stage(struct ud_engine *engine, const struct ud_chunk *chunk)
{
    struct ud_chunk *spare = ud_store_take(&engine->store, &engine->staged, chunk->length, false);
    memcpy(spare->bytes, chunk->bytes, chunk->length);
    return ud_chunk_payload(spare);
}

/* How many chunks like this one can be staged in a row before the last may displace the first. */
uint32_t ud_most_staged(const struct ud_engine *engine, const struct ud_chunk *chunk)
{
    return (uint32_t)ud_max(1, engine->store.classes[ud_class_of(chunk->length)].capacity / 8);
}

/* An idle stream hears only late that its chunks are stable. So while room is short, each new chunk
 * makes one other stream find out now. */
void ud_make_way(struct ud_stream *stream, uint8_t size_class)
{
    struct ud_engine *engine = stream->engine;
    if (!stream->is_holding) {
        stream->is_holding = true;
        TAILQ_INSERT_TAIL(&engine->holders, stream, holder);
    }
    if (!ud_store_is_tight(&engine->store, size_class))
        return;
    struct ud_stream *other = TAILQ_FIRST(&engine->holders);
    if (other == stream && !(other = TAILQ_NEXT(other, holder)))
        return;
    other->is_holding = false;
    TAILQ_REMOVE(&engine->holders, other, holder);
    if (!other->schedule->is_root)
        ud_hurry(other, other->delivered);
    else if (!other->fault && other->requested != other->received)
        ud_probe(other);
}

/* A stream that holds nothing may always keep the chunk that a call waits for. Otherwise streams
 * that wait for a late rank could fill the heap, and block the one which that rank waits for. */
static bool has_heap_room(const struct ud_stream *stream, const struct ud_header *header)
{
    const struct ud_engine *engine = stream->engine;
    if (header->position != stream->received || !ud_is_earlier_turn(header->turn, stream->turn))
        return engine->heap_bytes - engine->stray_bytes + header->length <= engine->heap_limit / 2;
    return engine->heap_bytes - engine->stray_bytes + header->length <= engine->heap_limit ||
           stream->shelf.count == stream->ahead;
}

/* NULL if the frame has gone bad or, which `crowded` then tells, there is no room for it. */
struct ud_chunk *ud_hold(struct ud_stream *stream, const struct ud_frame *frame)
{
    struct ud_engine *engine = stream->engine;
    const struct ud_header *header = &frame->header;
    uint8_t size_class = ud_class_of(header->length);
    ud_note_keeping(stream, size_class);
    /* A receiver learns of stability after the root, so it needs more than a root's share. */
    if (stream->shelf.kept[size_class] < 2 * ud_store_share(&engine->store, size_class))
        return fill(engine, ud_store_take(&engine->store, &stream->shelf, header->length, true),
                    frame);
    struct ud_chunk *chunk =
        has_heap_room(stream, header) ? ud_copy_to_heap(engine, &stream->shelf, frame) : NULL;
    if (!chunk && header->position == stream->received && ud_intact(&frame->payload)) {
        stream->crowded = true;
        ud_hurry(stream, stream->delivered);
    }
    return chunk;
}
