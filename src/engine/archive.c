/* What a process knows of a stream apart from the stream itself, which may not be open.
 *
 * Chunks that come before it opens are strays. They are set aside, since the root would repeat them
 * only once it is asked. Late copies for a stream that has closed look the same, so the oldest
 * strays give way to new ones. A stray that stays in a node-mate's window is not copied: a
 * reference to it will do. */
#include <stdlib.h>

#include "src/engine/steps.h"

enum { MOST_STRAY_STREAMS = 1024 };

static struct ud_archive *archive_of(const struct ud_entry *entry)
{
    return entry ? UD_OWNER(entry, struct ud_archive, entry) : NULL;
}

struct ud_archive *ud_archive_with(const struct ud_engine *engine, struct ud_key key)
{
    return archive_of(ud_map_find(&engine->archives, key.communicator, key.request));
}

struct ud_archive *ud_next_archive(const struct ud_engine *engine, const struct ud_archive *after)
{
    return archive_of(ud_map_next(&engine->archives, after ? &after->entry : NULL));
}

/* Makes the archive if there is none. NULL if out of memory. */
struct ud_archive *ud_archive_for(struct ud_engine *engine, struct ud_key key)
{
    struct ud_archive *archive = ud_archive_with(engine, key);
    if (!archive && (archive = malloc(sizeof *archive))) {
        *archive = (struct ud_archive){.key = key, .holder = UD_NOBODY};
        TAILQ_INIT(&archive->shelf.chunks);
        ud_map_add(&engine->archives, &archive->entry, key.communicator, key.request);
    }
    return archive;
}

/* From now on the archive does not give way to other strays. */
void ud_adopt_stray(struct ud_engine *engine, struct ud_archive *archive)
{
    if (!archive->is_stray)
        return;
    archive->is_stray = false;
    TAILQ_REMOVE(&engine->strays, archive, stray);
    engine->stray_count--;
    const struct ud_chunk *chunk = NULL;
    TAILQ_FOREACH (chunk, &archive->shelf.chunks, on_shelf)
        engine->stray_bytes -= ud_heap_cost(chunk->length);
}

void ud_discard_archive(struct ud_engine *engine, struct ud_archive *archive)
{
    ud_adopt_stray(engine, archive);
    ud_drop_all(engine, &archive->shelf);
    ud_map_remove(&engine->archives, &archive->entry);
    free(archive);
}

static void keep_stray(struct ud_engine *engine, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    while (engine->stray_count &&
           (engine->stray_count >= MOST_STRAY_STREAMS ||
            engine->stray_bytes + ud_heap_cost(header->length) > engine->heap_limit / 2))
        ud_discard_archive(engine, TAILQ_FIRST(&engine->strays));
    struct ud_archive *archive = ud_archive_for(engine, ud_key_of(header));
    if (!archive || archive->is_disputed || ud_find_chunk(&archive->shelf, header->position))
        return;
    if (!archive->is_stray) {
        archive->is_stray = true;
        TAILQ_INSERT_TAIL(&engine->strays, archive, stray);
        engine->stray_count++;
    }
    if (ud_copy_to_heap(engine, &archive->shelf, frame))
        engine->stray_bytes += ud_heap_cost(header->length);
}

void ud_set_aside(struct ud_engine *engine, const struct ud_frame *frame)
{
    struct ud_archive *archive = NULL;
    if (frame->header.kind == UD_DATA && frame->header.flags & UD_LABELLED && frame->payload.seal &&
        engine->references) {
        struct ud_frame *reference = &engine->references[engine->next_reference++ % UD_REFERENCES];
        engine->reference_count += !reference->payload.seal;
        *reference = *frame;
    } else if (frame->header.kind == UD_DATA) {
        keep_stray(engine, frame);
    } else if (frame->header.kind == UD_CONFLICT &&
               (archive = ud_archive_for(engine, ud_key_of(&frame->header)))) {
        ud_adopt_stray(engine, archive);
        ud_drop_all(engine, &archive->shelf);
        archive->is_disputed = true;
        archive->conflict = frame->header;
    }
}

static void replay_references(struct ud_stream *stream)
{
    struct ud_engine *engine = stream->engine;
    for (uint32_t i = 0; i < UD_REFERENCES && engine->reference_count; i++) {
        struct ud_frame *frame = &engine->references[(engine->next_reference + i) % UD_REFERENCES];
        if (!frame->payload.seal || frame->header.communicator != stream->key.communicator ||
            frame->header.request != stream->key.request)
            continue;
        ud_stream_receive(stream, frame);
        frame->payload.seal = NULL;
        engine->reference_count--;
    }
}

/* Gives a stream that has just opened what came for it before. */
void ud_replay_archive(struct ud_stream *stream)
{
    struct ud_engine *engine = stream->engine;
    replay_references(stream);
    struct ud_archive *archive = ud_archive_with(engine, stream->key);
    if (!archive)
        return;
    ud_adopt_stray(engine, archive);
    if (archive->is_disputed)
        ud_on_conflict(stream, &archive->conflict);
    for (struct ud_chunk *next, *chunk = TAILQ_FIRST(&archive->shelf.chunks); chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, on_shelf);
        ud_stream_receive(stream,
                          &(struct ud_frame){*ud_header_on_heap(chunk), {.bytes = chunk->bytes}});
        ud_drop(engine, chunk);
    }
    ud_discard_archive(engine, archive);
}
