/* Acknowledgements climb the tree and tell the root which chunks it may drop. The other ranks learn
 * that from the chunks that follow. If none follow, or a rank is short of room, the root announces
 * it down the tree. */
#include "src/engine/steps.h"

void ud_signal(struct ud_stream *stream, uint32_t to, enum ud_kind kind, ud_position position)
{
    struct ud_frame frame = {.header = ud_header_for(stream, kind, position)};
    if (kind == UD_CONFLICT || (kind == UD_STABLE && stream->engine->unattended))
        frame.header.flags = UD_FINAL;
    if (!stream->engine->no_repair)
        ud_send(stream->engine, to, &frame);
}

void ud_announce(struct ud_stream *stream)
{
    const struct ud_peers *children = &stream->schedule->children;
    for (uint32_t i = 0; stream->announced != stream->stable && i < children->count; i++)
        ud_signal(stream, children->process[i], UD_STABLE, stream->stable);
    stream->announced = stream->stable;
}

void ud_stabilize(struct ud_stream *stream, ud_position position)
{
    if (!ud_before(stream->stable, position) || ud_before(stream->delivered, position))
        return;
    bool is_awaited = ud_before(stream->stable, stream->awaited) || stream->engine->unattended;
    stream->stable = position;
    ud_catch_up(&stream->acknowledged, position);
    ud_catch_up(&stream->offered, position);
    ud_catch_up(&stream->requested, position);
    ud_catch_up(&stream->awaited, position);
    if (stream->squeezed && position == stream->received)
        ud_stop_squeezing(stream);
    struct ud_chunk *chunk = NULL;
    while ((chunk = TAILQ_FIRST(&stream->shelf.chunks)) && ud_before(chunk->position, position))
        ud_drop(stream->engine, chunk);

    if (is_awaited)
        ud_announce(stream);
    ud_note_progress(stream);
    ud_finish_transfers(stream);
    if (stream->crowded && ud_is_owed_chunks(stream))
        ud_ask(stream, true);
}

void ud_acknowledge(struct ud_stream *stream)
{
    const struct ud_schedule *schedule = stream->schedule;
    if (stream->fault || stream->frozen)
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
        if (children->process[i] == header->sender)
            ud_catch_up(&stream->child_acks[i], header->position);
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
    if (stream->stable != stream->received)
        probe_children(stream, stream->received);
}

void ud_on_probe(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->sender != stream->schedule->parent)
        return;
    ud_catch_up(&stream->requested, header->position);
    if (!stream->current && ud_before(stream->received, header->position))
        ud_note_gap(stream, header->sender);
    ud_position before = stream->acknowledged;
    stream->offered = stream->delivered;
    ud_acknowledge(stream);
    if (stream->acknowledged == before && before != stream->stable)
        ud_signal(stream, header->sender, UD_ACK, before); /* the last one may have been lost */
    probe_children(stream, header->position);
}

/* Has the root find out whether all before `position` is stable, and announce it. Each rank passes
 * a position up only once, so the root hears from its own children alone. */
void ud_hurry(struct ud_stream *stream, ud_position position)
{
    if (stream->fault || stream->frozen || !ud_before(stream->awaited, position))
        return;
    stream->awaited = position;
    if (!stream->schedule->is_root)
        ud_signal(stream, stream->schedule->parent, UD_HURRY, position);
    else if (ud_before(stream->requested, position))
        ud_probe(stream);
}

/* The request or the announcement may have been lost, so this one asks for an answer now. */
void ud_hurry_again(struct ud_stream *stream, uint32_t whom)
{
    struct ud_frame frame = {.header = ud_header_for(stream, UD_HURRY, stream->delivered)};
    frame.header.flags = UD_PLEASE_ACK;
    ud_catch_up(&stream->awaited, stream->delivered);
    if (stream->stable != stream->delivered)
        ud_send(stream->engine, whom, &frame);
}

void ud_on_hurry(struct ud_stream *stream, const struct ud_header *header)
{
    bool is_stable = !ud_before(stream->stable, header->position);
    if (is_stable || header->flags & UD_PLEASE_ACK)
        ud_signal(stream, header->sender, UD_STABLE, stream->stable);
    ud_hurry(stream, header->position);
}
