/* The backstop: pulls fetch what a rank lacks. They are harmless to repeat, so none of this needs a
 * verdict on who is dead.
 *
 * A chunk that is only slow must not be sent twice, since the copy would slow the link further. So
 * a pull without proof of a loss only asks about a large chunk. Its source answers with a notice,
 * which travels behind the data: if the notice comes and the chunk has not, it is lost. Other ranks
 * are asked for large chunks only while the source does not answer at all. */
#include "src/engine/steps.h"

bool ud_expects_bulk(const struct ud_stream *stream)
{
    return stream->current && stream->current->size > UD_SMALL_PAYLOAD;
}

uint32_t ud_expected_source(struct ud_stream *stream)
{
    return ud_source_of(ud_schedule_for(stream, stream->size_class), stream->received);
}

static bool is_source_silent(struct ud_stream *stream)
{
    return stream->silent[stream->received % 2] == ud_expected_source(stream) ||
           stream->silent[!(stream->received % 2)] == ud_expected_source(stream);
}

/* Takes a large chunk, a notice or a UD_PENDING as a sign that its sender is alive. */
void ud_hear_source(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->kind == UD_DATA && header->flags & UD_REPAIR)
        stream->is_measured = false;
    else if (header->kind != UD_DATA || header->position != stream->received)
        stream->reassured |= header->sender == ud_expected_source(stream);
    for (int parity = 0; parity < 2; parity++) {
        if (stream->silent[parity] != header->sender)
            continue;
        stream->silent[parity] = UD_NOBODY;
        if (header->kind == UD_DATA && ud_before(header->position, stream->received))
            ud_note_false_suspicion(stream->engine);
    }
}

/* Ever further neighbours, and every third time the parent: it is likely dead, but the one way that
 * is sure to lead to the root once deaths are known. */
static uint32_t next_donor(const struct ud_stream *stream)
{
    const struct ud_peers *donors = &stream->schedule->donors;
    if (stream->donor != UD_NOBODY)
        return stream->donor;
    /* Now and then ask the root itself: a rank that was passing its message on may have died. */
    if (stream->schedule->view && stream->retries % 32 == 31)
        return stream->schedule->root;
    if (stream->retries % 3 && donors->count)
        return donors->process[(stream->retries * 2U - 1) / 3 % donors->count];
    return stream->schedule->parent;
}

/* The chunks that are worth asking for: those up to the first of this tree that is here already.
 * A silent source may only be slow, so what is asked of others starts small. */
static uint32_t batch_for(struct ud_stream *stream)
{
    uint32_t batch = UD_PULL_BATCH;
    if (ud_expects_bulk(stream) && is_source_silent(stream))
        batch = stream->batch = (uint8_t)ud_min(ud_max(1, UINT64_C(2) * stream->batch), batch);
    uint32_t stride = ud_schedule_for(stream, stream->size_class)->alternates ? 2 : 1;
    for (uint32_t count = 1; count < batch && stream->ahead; count++)
        if (ud_find_chunk(&stream->shelf, stream->received + (ud_position)count * stride))
            return count;
    return batch;
}

static void pull(struct ud_stream *stream, uint32_t from, bool is_lost)
{
    struct ud_frame frame = {.header = ud_header_for(stream, UD_PULL, stream->received)};
    if (is_lost) {
        frame.header.flags = UD_MORE;
        frame.header.in_flight = (stream->crowded ? 1 : batch_for(stream)) & UD_IN_FLIGHT_MASK;
    } else if (ud_expects_bulk(stream)) {
        frame.header.flags = UD_PLEASE_ACK;
    }
    stream->donor = UD_NOBODY;
    stream->asked = true;
    if (!stream->engine->no_repair)
        ud_send(stream->engine, from, &frame);
}

/* With `has_seen_gap`, the donor has sent something that came after the missing chunk. */
void ud_ask(struct ud_stream *stream, bool has_seen_gap)
{
    uint32_t donor = next_donor(stream);
    if (ud_expects_bulk(stream) && !is_source_silent(stream)) {
        has_seen_gap &= donor == ud_expected_source(stream);
        if (!stream->dropped || stream->donor == UD_NOBODY)
            donor = ud_expected_source(stream);
    }
    pull(stream, donor, has_seen_gap || stream->dropped);
}

void ud_note_gap(struct ud_stream *stream, uint32_t donor)
{
    if (stream->asked && ud_is_owed_chunks(stream))
        return;
    stream->donor = donor;
    if (ud_is_owed_chunks(stream) && !stream->crowded)
        ud_ask(stream, true);
}

void ud_on_notice(struct ud_stream *stream, const struct ud_header *header)
{
    if (ud_before(header->position, stream->received) || !ud_is_owed_chunks(stream))
        return;
    if (header->flags & UD_CORRECTION) { /* the tree's copy is likely on its way */
        stream->donor = header->sender;
        if (stream->retries > 1) /* the wait has grown while the root was late */
            ud_note_progress(stream);
        return;
    }
    stream->size_class = header->size_class;
    bool was_passed_on = header->hops;
    bool is_lost = !ud_expects_bulk(stream) || was_passed_on || is_source_silent(stream) ||
                   header->sender == ud_expected_source(stream);
    ud_hear_source(stream, header);
    if (is_lost)
        pull(stream, header->sender, true);
}

/* The chunk that follows in the same tree, if it is here. */
static struct ud_chunk *next_in_tree(struct ud_stream *stream, struct ud_chunk *chunk)
{
    if (ud_schedule_for(stream, chunk->broadcast_class)->alternates)
        return ud_find_chunk(&stream->shelf, chunk->position + 2);
    struct ud_chunk *next = TAILQ_NEXT(chunk, on_shelf);
    return next && next->position == ud_after(chunk->position, chunk->flags) ? next : NULL;
}

static void send_batch(struct ud_stream *stream, uint32_t to, struct ud_chunk *chunk,
                       uint32_t count)
{
    while (chunk) {
        if (ud_is_on_heap(chunk))
            count = (uint32_t)ud_min(count, ud_most_staged(stream->engine, chunk));
        struct ud_frame frame = ud_frame_for(stream, chunk);
        bool has_more = ud_before(ud_after(chunk->position, chunk->flags), stream->received);
        chunk = count-- > 1 ? next_in_tree(stream, chunk) : NULL;
        frame.header.flags |= !chunk && has_more ? UD_REPAIR | UD_MORE : UD_REPAIR;
        ud_send(stream->engine, to, &frame);
    }
}

/* A rank that has had the chunk passes the pull toward the root, which still has it. */
static void answer_without(struct ud_stream *stream, const struct ud_header *header)
{
    bool is_root = stream->schedule->is_root;
    struct ud_frame passed = {.header = *header};
    if (ud_before(header->position, stream->received)) {
        if (!is_root && ++passed.header.hops < UINT8_MAX) /* views that differ may form a loop */
            ud_send(stream->engine, stream->schedule->parent, &passed);
    } else if (header->flags & UD_PLEASE_ACK && !stream->crowded) {
        ud_signal(stream, header->sender, UD_PENDING, header->position);
    }
}

void ud_on_pull(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->sender == stream->engine->self || /* passed round a loop of views that differ */
        ud_before(header->position, stream->stable))
        return;
    if (stream->is_starved)
        ud_favour_starved(stream);
    struct ud_chunk *chunk = ud_find_chunk(&stream->shelf, header->position);
    if (!chunk && !(chunk = ud_retake_loose(stream, header->position))) {
        answer_without(stream, header);
    } else if (header->flags & UD_MORE) {
        send_batch(stream, header->sender, chunk, header->in_flight);
    } else if (chunk->length <= UD_SMALL_PAYLOAD) {
        send_batch(stream, header->sender, chunk, 1);
    } else {
        struct ud_frame notice = {.header = ud_header_for(stream, UD_NOTICE, chunk->position)};
        notice.header.hops = header->hops;
        notice.header.size_class = chunk->broadcast_class & UD_SIZE_CLASS_MASK;
        ud_send(stream->engine, header->sender, &notice);
    }
}
