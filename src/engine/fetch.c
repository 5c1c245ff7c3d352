/* A stream whose root has died takes its chunks from its archive, and the archive fetches what it
 * lacks before the cut from the holder's. An archive stays until the job ends: another rank may
 * make its call at any later time. */
#include "src/engine/steps.h"

/* The stream's archive, which then reaches at least as far as the stream. NULL if it has none. */
static struct ud_archive *archive_of(struct ud_stream *stream)
{
    struct ud_archive *archive = ud_archive_with(stream->engine, stream->key);
    if (archive && (!archive->has_reach || ud_before(archive->reach, stream->received))) {
        archive->has_reach = true;
        archive->reach = stream->received;
    }
    return archive;
}

static bool lacks_chunks(const struct ud_archive *archive)
{
    return archive && archive->holder != UD_NOBODY && ud_before(archive->reach, archive->cut);
}

void ud_fetch(struct ud_stream *stream)
{
    const struct ud_archive *archive = archive_of(stream);
    if (!lacks_chunks(archive))
        return;
    struct ud_frame pull = {.header = ud_header_for(stream, UD_PULL, archive->reach)};
    pull.header.flags = UD_REPAIR;
    ud_send(stream->engine, archive->holder, &pull);
}

/* What is within this rank's own reach lies before any cut, so it need not wait for the table. */
static const struct ud_archive *deliver_archive(struct ud_stream *stream)
{
    const struct ud_archive *archive = archive_of(stream);
    const struct ud_chunk *chunk =
        archive ? ud_find_chunk(&archive->shelf, stream->delivered) : NULL;
    ud_finish_transfers(stream);
    while (chunk && chunk->position == stream->delivered && ud_deliver_chunk(stream, chunk))
        chunk = TAILQ_NEXT(chunk, on_shelf);
    return archive;
}

static void resume(struct ud_stream *stream, bool may_fetch)
{
    const struct ud_archive *archive = deliver_archive(stream);
    if (stream->fault)
        ud_fail(stream, stream->fault);
    if (!stream->current || stream->engine->rescue.is_deciding)
        return;
    if (!lacks_chunks(archive))
        ud_fail(stream, UD_ROOT_DEAD);
    else if (may_fetch)
        ud_fetch(stream);
}

void ud_resume(struct ud_stream *stream)
{
    resume(stream, true);
}

static void serve(struct ud_engine *engine, const struct ud_header *pull)
{
    const struct ud_archive *archive = ud_archive_with(engine, ud_key_of(pull));
    const struct ud_chunk *chunk = archive ? ud_find_chunk(&archive->shelf, pull->position) : NULL;
    if (!chunk) { /* the stream has failed for another cause at the mate that kept the chunk */
        struct ud_frame reply = {ud_header_of(engine, ud_key_of(pull), UD_UNKNOWN, pull->position),
                                 {0}};
        reply.header.flags = UD_REPAIR;
        ud_send(engine, pull->sender, &reply);
    }
    for (uint32_t count = UD_PULL_BATCH; chunk;) {
        struct ud_frame frame = {ud_header_of(engine, archive->key, UD_DATA, chunk->position),
                                 ud_stage(engine, chunk)};
        ud_describe_chunk(&frame.header, chunk);
        count = (uint32_t)ud_min(count, ud_most_staged(engine, chunk)) - 1;
        chunk = count ? TAILQ_NEXT(chunk, on_shelf) : NULL;
        frame.header.flags |= chunk ? UD_REPAIR : UD_REPAIR | UD_MORE;
        ud_send(engine, pull->sender, &frame);
    }
}

static void take(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_archive *archive = archive_of(stream);
    if (!lacks_chunks(archive) || header->position != archive->reach)
        return;
    if (header->kind == UD_UNKNOWN && header->flags & UD_REPAIR &&
        header->sender == archive->holder)
        archive->holder = UD_NOBODY;
    else if (header->kind == UD_DATA && ud_copy_to_heap(stream->engine, &archive->shelf, frame))
        archive->reach = ud_after(archive->reach, header->flags);
    else
        return;
    resume(stream, header->flags & UD_MORE);
    ud_depart(stream);
}

/* A vote must stay true until the table is decided, so nothing is taken meanwhile. A pull without
 * UD_REPAIR is from a rank that has yet to hear of the death. */
void ud_on_frozen_frame(struct ud_engine *engine, const struct ud_frame *frame)
{
    struct ud_stream *stream = ud_stream_with(engine, ud_key_of(&frame->header));
    if (frame->header.kind == UD_PULL && frame->header.flags & UD_REPAIR)
        serve(engine, &frame->header);
    else if (stream && !engine->rescue.is_deciding)
        take(stream, frame);
}
