/* The backstop: pulls fetch what a rank lacks, and acknowledgements tell the root what it may drop.
 * All of it is harmless to repeat, so none of it needs a verdict on who is dead. */
#include "src/engine/steps.h"

enum { PULL_BATCH = 16 }; /* chunks in the answer to one pull */

void ud_signal(struct ud_stream *stream, uint32_t to, enum ud_kind kind, ud_position position)
{
    struct ud_frame frame = {.header = ud_header_for(stream, kind, position)};
    if (kind == UD_CONFLICT || (kind == UD_STABLE && stream->engine->unattended))
        frame.header.flags = UD_FINAL;
    if (!stream->engine->no_repair)
        ud_send(stream, to, &frame);
}

/* The likely donor first. Then ever further neighbours, and every third time the parent: it is
 * likely dead, but the one way that is sure to lead to the root once deaths are known.
 *
 * Without proof of a gap the chunks may only be late, and more copies would make them later still.
 * So such a pull is for one chunk; if that was needed, the answer's UD_MORE is the proof. */
void ud_ask(struct ud_stream *stream, bool proven)
{
    const struct ud_schedule *schedule = stream->schedule;
    uint32_t target = schedule->parent;
    if (stream->donor != UD_NOBODY)
        target = stream->donor;
    else if (stream->retries % 3 && schedule->donors.count)
        target = schedule->donors.process[(stream->retries * 2U - 1) / 3 % schedule->donors.count];
    stream->donor = UD_NOBODY;
    stream->asked = true;
    struct ud_frame pull = {.header = ud_header_for(stream, UD_PULL, stream->received)};
    pull.header.turn = stream->current->turn;
    pull.header.flags = proven ? UD_MORE : 0;
    if (!stream->engine->no_repair)
        ud_send(stream, target, &pull);
}

/* `donor` has sent something beyond what came so far, so the rest will not come unasked. */
void ud_note_gap(struct ud_stream *stream, uint32_t donor)
{
    if (stream->asked && stream->current)
        return;
    stream->donor = donor;
    if (stream->current)
        ud_ask(stream, true);
}

void ud_on_pull(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->sender == stream->engine->self || /* passed round a loop of views that differ */
        !ud_before(header->position, stream->received) ||
        ud_before(header->position, stream->stable))
        return;
    struct ud_chunk *chunk = ud_find_chunk(stream, header->position);
    if (!chunk && !stream->schedule->is_root) {
        struct ud_frame passed = {.header = *header};
        if (++passed.header.hops < UINT8_MAX) /* views that differ may form a loop */
            ud_send(stream, stream->schedule->parent, &passed);
    }
    for (int left = header->flags & UD_MORE ? PULL_BATCH : 1; chunk;) {
        struct ud_frame frame = ud_frame_for(stream, chunk);
        ud_position next = ud_after(chunk->position, chunk->flags);
        chunk = TAILQ_NEXT(chunk, on_shelf);
        if (!--left || (chunk && chunk->position != next))
            chunk = NULL;
        frame.header.flags |= !chunk && next != stream->received ? UD_REPAIR | UD_MORE : UD_REPAIR;
        ud_send(stream, header->sender, &frame);
    }
}

/* Positions compare by difference, so none may be left 2^31 epochs behind. */
static void catch_up(ud_position *position, ud_position stable)
{
    if (ud_before(*position, stable))
        *position = stable;
}

void ud_stabilize(struct ud_stream *stream, ud_position position)
{
    if (!ud_before(stream->stable, position) || ud_before(stream->delivered, position))
        return;
    stream->stable = position;
    catch_up(&stream->acknowledged, position);
    catch_up(&stream->offered, position);
    catch_up(&stream->requested, position);
    if (position == stream->received)
        stream->loose = 0;
    struct ud_chunk *chunk = NULL;
    while ((chunk = TAILQ_FIRST(&stream->shelf.chunks)) && ud_before(chunk->position, position))
        ud_store_release(&stream->engine->store, chunk);

    /* Others wait for this news only to finish a transfer unattended. See also `depart`. */
    const struct ud_peers *children = &stream->schedule->children;
    for (uint32_t i = 0; stream->engine->unattended && i < children->count; i++)
        ud_signal(stream, children->process[i], UD_STABLE, position);
    ud_note_progress(stream);
    ud_finish_transfers(stream);
}

void ud_acknowledge(struct ud_stream *stream)
{
    const struct ud_schedule *schedule = stream->schedule;
    if (stream->fault)
        return;
    ud_position all = schedule->is_root ? stream->received : stream->offered;
    for (uint32_t i = 0; i < schedule->children.count; i++)
        if (ud_before(stream->child_acks[i], all))
            all = stream->child_acks[i];
    if (!ud_before(stream->acknowledged, all))
        return;
    stream->acknowledged = all;
    if (schedule->is_root)
        ud_stabilize(stream, all);
    else
        ud_signal(stream, schedule->parent, UD_ACK, all);
}

void ud_on_ack(struct ud_stream *stream, const struct ud_header *header)
{
    const struct ud_peers *children = &stream->schedule->children;
    if (!ud_before(stream->stable, header->position)) {
        ud_signal(stream, header->sender, UD_STABLE, stream->stable);
        return;
    }
    /* In another view the sender speaks for other ranks. It repeats itself once the views agree. */
    if (header->view != stream->schedule->view)
        return;
    for (uint32_t i = 0; i < children->count; i++)
        if (children->process[i] == header->sender &&
            ud_before(stream->child_acks[i], header->position))
            stream->child_acks[i] = header->position;
    ud_acknowledge(stream);
}

static void probe_children(struct ud_stream *stream, ud_position position)
{
    const struct ud_peers *children = &stream->schedule->children;
    for (uint32_t i = 0; i < children->count; i++)
        if (ud_before(stream->child_acks[i], position))
            ud_signal(stream, children->process[i], UD_PROBE, position);
}

void ud_probe(struct ud_stream *stream)
{
    stream->requested = stream->received;
    probe_children(stream, stream->received);
}

void ud_on_probe(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->sender != stream->schedule->parent)
        return;
    if (ud_before(stream->requested, header->position))
        stream->requested = header->position;
    if (!stream->current && ud_before(stream->received, header->position))
        ud_note_gap(stream, header->sender);
    ud_position before = stream->acknowledged;
    stream->offered = stream->delivered;
    ud_acknowledge(stream);
    if (stream->acknowledged == before && before != stream->stable)
        ud_signal(stream, header->sender, UD_ACK, before); /* the last one may have been lost */
    probe_children(stream, header->position);
}
