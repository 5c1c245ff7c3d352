/* Correction: sends along the ring that close the gaps which dead ranks leave in the tree. */
#include "src/engine/steps.h"

/* A small payload rides along. Of a large one, the neighbour hears only that it is to be had. */
static struct ud_frame correction_for(const struct ud_stream *stream, const struct ud_chunk *chunk)
{
    struct ud_frame frame = {.header = ud_header_for(stream, UD_NOTICE, chunk->position)};
    if (chunk->length <= UD_SMALL_PAYLOAD && (uint32_t)chunk->position == 0)
        frame = ud_frame_for(stream, chunk);
    frame.header.flags |= UD_CORRECTION;
    return frame;
}

/* A rank walks for the latest chunk that it has heard of. False if `position` is older. */
static bool turn_to(struct ud_walk *walk, ud_position position)
{
    if (ud_before(walk->position, position))
        *walk = (struct ud_walk){.position = position};
    return walk->position == position;
}

void ud_correct(struct ud_stream *stream, const struct ud_schedule *schedule,
                const struct ud_chunk *chunk, const struct ud_header *cause)
{
    if (!(chunk->flags & UD_LAST))
        return;
    struct ud_frame frame = correction_for(stream, chunk);
    for (uint32_t i = 0; i < schedule->corrections.count; i++)
        if (!cause || schedule->corrections.process[i] != cause->sender)
            ud_send(stream->engine, schedule->corrections.process[i], &frame);

    /* A rank that got the chunk by checked correction sends none itself: its sender is already
     * covering this gap. */
    if (schedule->walks && turn_to(&stream->walk, chunk->position) &&
        !(cause && cause->flags & UD_CORRECTION)) {
        stream->walk.active = true;
        ud_note_progress(stream);
    }
}

/* A walker is a rank that sends checked corrections. Its one message may come before the chunk
 * does, so its distance is noted at once. */
void ud_hear_walker(struct ud_stream *stream, const struct ud_header *header)
{
    struct ud_walk *walk = &stream->walk;
    uint32_t *limit = &walk->limit[header->flags & UD_LEFTWARD ? 0 : 1];
    if (turn_to(walk, header->position) && (!*limit || header->hops < *limit))
        *limit = header->hops;
}

ud_time ud_walk(struct ud_stream *stream, ud_time now)
{
    struct ud_walk *walk = &stream->walk;
    if (now < walk->due)
        return walk->due;
    bool open[2];
    for (int side = 0; side < 2; side++)
        open[side] = !walk->limit[side] || walk->sent[side] < walk->limit[side];
    const struct ud_chunk *chunk = ud_find_chunk(&stream->shelf, walk->position);
    walk->active = chunk && (open[0] || open[1]) &&
                   walk->sent[0] + walk->sent[1] + 1 < stream->schedule->ring_size;
    if (!walk->active)
        return UD_NEVER;

    bool left = !open[0] || (open[1] && walk->sent[1] < walk->sent[0]);
    int64_t distance = ++walk->sent[left];
    struct ud_frame frame = correction_for(stream, chunk);
    frame.header.flags |= left ? UD_LEFTWARD : 0;
    frame.header.hops = (uint8_t)(distance < UINT8_MAX ? distance : UINT8_MAX);
    ud_send(stream->engine, ud_ring_neighbour(stream->schedule, left ? -distance : distance),
            &frame);
    return walk->due = now + stream->schedule->pace;
}
