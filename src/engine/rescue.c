/* Freezing the streams of dead roots, and the table of their cuts. */
#include "src/engine/rescue.h"

#include <string.h>

#include "src/engine/steps.h"

static struct ud_stream *next_stream(const struct ud_engine *engine, const struct ud_stream *after)
{
    struct ud_entry *entry = ud_map_next(&engine->streams, after ? &after->entry : NULL);
    return entry ? UD_OWNER(entry, struct ud_stream, entry) : NULL;
}

/* A root's chunks are collected once. Any that turned up later could lead past an agreed cut. */
static bool has_just_lost_root(struct ud_engine *engine, struct ud_key key)
{
    if (!ud_has_lost_root(engine, key))
        return false;
    for (uint32_t i = 0; i < engine->rescue.newly_dead_count; i++)
        if (engine->rescue.newly_dead[i] == ud_root_of(key))
            return true;
    return false;
}

/* A rank's source changes only when that source dies. */
bool ud_engine_relies_on(struct ud_engine *engine, uint32_t mate)
{
    if (engine->host->is_gone(engine, mate))
        return true;
    for (const struct ud_stream *stream = NULL; (stream = next_stream(engine, stream));)
        if (stream->schedule->source == mate && has_just_lost_root(engine, stream->key))
            return true;
    return false;
}

/* Without the memory for a copy, the stream fails here and this process offers nothing of it. */
static void preserve(struct ud_engine *engine, const struct ud_frame *frame)
{
    struct ud_key key = ud_key_of(&frame->header);
    struct ud_stream *stream = ud_stream_with(engine, key);
    if (stream && ud_before(frame->header.position, stream->stable))
        return;
    struct ud_archive *archive = ud_archive_for(engine, key);
    if (archive)
        ud_adopt_stray(engine, archive);
    bool is_safe = archive && (ud_find_chunk(&archive->shelf, frame->header.position) ||
                               ud_copy_to_heap(engine, &archive->shelf, frame));
    if (!is_safe && stream && ud_intact(&frame->payload))
        stream->fault = UD_NO_MEMORY;
}

void ud_engine_salvage(struct ud_engine *engine, const struct ud_label *label, const void *bytes)
{
    uint64_t sealed = atomic_load_explicit(&label->seal, memory_order_acquire);
    if (!atomic_load_explicit(&label->is_valid, memory_order_acquire))
        return;
    struct ud_frame frame = {label->header, {bytes, &label->seal, sealed, NULL}};
    if (ud_intact(&frame.payload) && has_just_lost_root(engine, ud_key_of(&frame.header)))
        preserve(engine, &frame);
}

static void freeze(struct ud_stream *stream)
{
    stream->frozen = true;
    stream->walk.active = false;
    const struct ud_chunk *chunk = NULL;
    TAILQ_FOREACH (chunk, &stream->shelf.chunks, on_shelf) {
        struct ud_frame frame = {ud_header_for(stream, UD_DATA, chunk->position),
                                 {.bytes = chunk->bytes}};
        ud_describe_chunk(&frame.header, chunk);
        preserve(stream->engine, &frame);
    }
}

/* Extends the reach over the chunks that follow without a gap, and drops all beyond. */
static void find_reach(struct ud_engine *engine, struct ud_archive *archive)
{
    const struct ud_stream *stream = ud_stream_with(engine, archive->key);
    ud_adopt_stray(engine, archive);
    if (stream && stream->fault)
        ud_drop_all(engine, &archive->shelf);
    archive->reach = stream ? stream->received : engine->first_position;
    for (struct ud_chunk *next, *chunk = TAILQ_FIRST(&archive->shelf.chunks); chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, on_shelf);
        if (chunk->position == archive->reach)
            archive->reach = ud_after(chunk->position, chunk->flags);
        else if (!stream || ud_before(archive->reach, chunk->position))
            ud_drop(engine, chunk);
    }
    archive->has_reach = stream || archive->shelf.count;
}

static void resume_all(struct ud_engine *engine)
{
    for (struct ud_stream *next, *stream = next_stream(engine, NULL); stream; stream = next) {
        next = next_stream(engine, stream);
        if (!stream->frozen)
            continue;
        if (!engine->rescue.is_deciding) /* all have voted, so no mate reads the window any more */
            ud_drop_all(engine, &stream->shelf);
        ud_note_progress(stream);
        ud_resume(stream);
        ud_depart(stream);
    }
}

void ud_engine_freeze(struct ud_engine *engine, const uint32_t *dead, uint32_t count)
{
    const struct ud_host *host = engine->host;
    engine->rescue = (struct ud_rescue){
        .has_begun = true, .is_deciding = true, .newly_dead = dead, .newly_dead_count = count};
    if (host->read_windows)
        host->read_windows(engine);
    for (struct ud_stream *stream = NULL; (stream = next_stream(engine, stream));)
        if (has_just_lost_root(engine, stream->key))
            freeze(stream);
    for (struct ud_archive *archive = NULL; (archive = ud_next_archive(engine, archive));) {
        struct ud_key key = archive->key;
        archive->holder = UD_NOBODY;
        if (!has_just_lost_root(engine, key))
            continue;
        if (key.request & UD_ONE_SHOT && host->open && !ud_stream_with(engine, key))
            host->open(engine, key); /* only the host knows where a retired stream stood */
        find_reach(engine, archive);
    }
    engine->rescue.newly_dead = NULL;
    engine->rescue.newly_dead_count = 0;
    resume_all(engine);
}

static int compare(const struct ud_cut *cut, struct ud_key key)
{
    if (cut->communicator != key.communicator)
        return cut->communicator < key.communicator ? -1 : 1;
    return (cut->request > key.request) - (cut->request < key.request);
}

static void add_cut(struct ud_page *page, const struct ud_cut *cut)
{
    struct ud_key key = {cut->communicator, cut->request};
    uint32_t at = page->count;
    while (at && compare(&page->cuts[at - 1], key) > 0)
        at--;
    struct ud_cut *same = at && compare(&page->cuts[at - 1], key) == 0 ? &page->cuts[at - 1] : NULL;
    if (same) {
        if (ud_before(same->position, cut->position) ||
            (same->position == cut->position && cut->holder < same->holder))
            *same = *cut;
    } else if (at < page->size) {
        page->count += page->count < page->size;
        memmove(&page->cuts[at + 1], &page->cuts[at], (page->count - at - 1) * sizeof *cut);
        page->cuts[at] = *cut;
    }
}

void ud_merge_pages(struct ud_page *into, const struct ud_page *other)
{
    for (uint32_t i = 0; i < other->count; i++)
        add_cut(into, &other->cuts[i]);
}

/* With an empty archive, all within reach is stable, so every survivor has it already. */
void ud_engine_vote(const struct ud_engine *engine, struct ud_page *page)
{
    *page = (struct ud_page){.size = engine->page_size};
    for (const struct ud_archive *archive = NULL; (archive = ud_next_archive(engine, archive));) {
        struct ud_cut cut = {archive->key.communicator, archive->key.request, engine->self,
                             archive->reach >> 32 << 32};
        if (archive->has_reach && archive->shelf.count &&
            (!engine->rescue.pages || compare(&cut, engine->rescue.last_key) > 0))
            add_cut(page, &cut);
    }
}

bool ud_engine_decide(struct ud_engine *engine, const struct ud_page *page)
{
    engine->rescue.pages++;
    for (const struct ud_cut *cut = page->cuts; cut < page->cuts + page->count; cut++) {
        struct ud_key key = engine->rescue.last_key =
            (struct ud_key){cut->communicator, cut->request};
        struct ud_archive *archive = ud_archive_for(engine, key);
        struct ud_stream *stream = ud_stream_with(engine, key);
        if (archive) {
            archive->cut = cut->position;
            archive->holder = cut->holder;
        } else if (stream) {
            ud_fail(stream, UD_NO_MEMORY);
        }
    }
    if (page->count == page->size)
        return true;
    engine->rescue.is_deciding = false;
    resume_all(engine);
    return false;
}
