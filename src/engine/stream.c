/* A stream's life: it opens, takes its turns, is planned anew at a death, and closes or retires. */
#include <stdlib.h>

#include "src/engine/express.h"

void ud_finish_transfers(struct ud_stream *stream)
{
    struct ud_transfer *transfer = NULL;
    while ((transfer = stream->oldest) != stream->current &&
           !(transfer->waits_until_stable && !stream->frozen &&
             ud_before(stream->stable, transfer->end))) {
        stream->oldest = transfer->next;
        transfer->done = true;
    }
}

/* Node-mates of an evicted rank may still rely on its window, as on that of any dead rank. */
static void abandon_labels(struct ud_stream *stream)
{
    struct ud_chunk *chunk = NULL;
    TAILQ_FOREACH (chunk, &stream->shelf.chunks, on_shelf)
        chunk->label = NULL;
}

void ud_fail(struct ud_stream *stream, enum ud_fault fault)
{
    if (!stream->fault)
        stream->fault = (uint8_t)fault;
    stream->is_express = stream->walk.active = false;
    ud_stop_squeezing(stream);
    ud_stop_starving(stream);
    bool whole = !stream->schedule->is_root;
    for (struct ud_transfer *transfer = stream->oldest; transfer; transfer = transfer->next) {
        whole &= transfer != stream->current;
        if (!whole)
            transfer->fault = stream->fault;
        transfer->done = true;
    }
    stream->oldest = stream->current = NULL;

    if (fault == UD_REVOKED) { /* later calls fail even if their chunks are here */
        ud_drop_all(stream->engine, &stream->shelf);
        stream->received = stream->delivered;
        stream->ahead = 0;
    }
    if (fault == UD_EVICTED)
        abandon_labels(stream);
    struct ud_chunk *chunk = NULL;
    while ((chunk = TAILQ_FIRST(&stream->shelf.chunks)) &&
           ud_before(chunk->position, stream->delivered))
        ud_drop(stream->engine, chunk);
}

bool ud_is_at_rest(const struct ud_stream *stream)
{
    return !stream->oldest && !stream->fault && !stream->frozen && !stream->shelf.count &&
           stream->stable == stream->received && stream->covered == stream->turn &&
           (uint32_t)stream->received == 0;
}

static bool may_close(const struct ud_stream *stream)
{
    if (stream->oldest)
        return false;
    /* Until all have voted, node-mates may be copying from the window. */
    if (stream->frozen && stream->fault != UD_EVICTED)
        return !stream->engine->rescue.is_deciding || !stream->shelf.count;
    return stream->fault || stream->engine->no_repair ||
           (stream->stable == stream->delivered && !ud_is_owed_chunks(stream));
}

static bool retires(struct ud_stream *stream)
{
    const struct ud_engine *engine = stream->engine;
    struct ud_bookmark bookmark = {(uint32_t)((stream->stable - engine->first_position) >> 32),
                                   stream->turn};
    return stream->retiring && ud_is_at_rest(stream) && engine->host->retire &&
           engine->host->retire(stream, bookmark);
}

/* Ends a stream that is to go, if nobody needs it any more. The caller may not touch it again. */
void ud_depart(struct ud_stream *stream)
{
    struct ud_engine *engine = stream->engine;
    if (stream->closing ? !may_close(stream) : !retires(stream))
        return;
    if (!stream->fault && !stream->frozen)
        ud_announce(stream);
    ud_drop_all(engine, &stream->shelf);
    ud_set_timing(stream, UD_UNTIMED);
    if (stream->is_holding)
        TAILQ_REMOVE(&engine->holders, stream, holder);
    if (stream->key.request & UD_ONE_SHOT) {
        TAILQ_REMOVE(&engine->one_shots, stream, one_shot);
        engine->one_shot_count--;
    }
    ud_map_remove(&engine->streams, &stream->entry);
    free(stream->child_acks);
    engine->host->closed(stream);
}

/* Acknowledgements given under another schedule spoke for other ranks, so they start over. */
static void adopt(struct ud_stream *stream, const struct ud_schedule *schedule)
{
    uint32_t children = schedule->children.count;
    stream->schedule = schedule;
    stream->acknowledged = stream->awaited = stream->stable;
    stream->silent[0] = stream->silent[1] = UD_NOBODY;
    stream->is_measured = stream->walk.active = false;
    stream->is_express = schedule->is_root && schedule->casts && schedule->ring_size == 1 &&
                         !stream->fault && !stream->engine->unattended &&
                         !stream->engine->no_repair;
    free(stream->child_acks);
    stream->child_acks = children ? malloc(children * sizeof *stream->child_acks) : NULL;
    for (uint32_t i = 0; stream->child_acks && i < children; i++)
        stream->child_acks[i] = stream->stable;
    if (children && !stream->child_acks)
        ud_fail(stream, UD_NO_MEMORY);
    if (schedule->root_dead && !stream->frozen) /* it plays dead, and has sent nothing */
        ud_fail(stream, UD_ROOT_DEAD);
}

/* Where every rank is a root in turn, each stream would otherwise stay until it had rested long. */
static void retire_oldest(struct ud_engine *engine)
{
    struct ud_stream *oldest = TAILQ_FIRST(&engine->one_shots);
    TAILQ_REMOVE(&engine->one_shots, oldest, one_shot);
    TAILQ_INSERT_TAIL(&engine->one_shots, oldest, one_shot);
    oldest->retiring = true;
    ud_hurry(oldest, oldest->delivered);
    ud_depart(oldest);
}

void ud_stream_open(struct ud_stream *stream, struct ud_engine *engine, struct ud_key key,
                    const struct ud_schedule *schedule, struct ud_bookmark bookmark)
{
    ud_position first = engine->first_position + ((ud_position)bookmark.epoch << 32);
    *stream = (struct ud_stream){.engine = engine,
                                 .key = key,
                                 .stable = first,
                                 .delivered = first,
                                 .received = first,
                                 .offered = first,
                                 .requested = first,
                                 .announced = first,
                                 .turn = bookmark.turn,
                                 .covered = bookmark.turn,
                                 .frozen = ud_has_lost_root(engine, key),
                                 .donor = UD_NOBODY,
                                 .walk.position = first,
                                 .filler.done = true};
    TAILQ_INIT(&stream->shelf.chunks);
    ud_map_add(&engine->streams, &stream->entry, key.communicator, key.request);
    if (key.request & UD_ONE_SHOT) {
        if (engine->one_shot_count >= engine->most_one_shots && !engine->rescue.newly_dead)
            retire_oldest(engine);
        TAILQ_INSERT_TAIL(&engine->one_shots, stream, one_shot);
        engine->one_shot_count++;
        ud_note_progress(stream);
    }
    adopt(stream, schedule);
    if (!stream->frozen)
        ud_replay_archive(stream);
}

void ud_enqueue(struct ud_stream *stream, struct ud_transfer *transfer, uint32_t turn)
{
    transfer->done = false;
    transfer->waits_until_stable = stream->engine->unattended;
    transfer->fault = UD_OK;
    transfer->arrival = 0;
    transfer->turn = turn;
    transfer->moved = 0;
    transfer->next = NULL;
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = transfer;
    stream->newest = transfer;
    if (!stream->current)
        stream->current = transfer;
}

/* A call has taken a turn, and no earlier one has bytes left to move. */
static inline void go_on(struct ud_stream *stream)
{
    stream->retiring = false;
    ud_note_progress(stream);
    if (stream->frozen && stream->fault != UD_REVOKED) {
        ud_resume(stream);
        return;
    }
    if (stream->delivered != stream->received)
        ud_deliver_early(stream);
    if (stream->fault)
        ud_fail(stream, stream->fault);
    else if (stream->schedule->is_root)
        ud_issue(stream);
    else if (stream->donor != UD_NOBODY && ud_is_owed_chunks(stream))
        ud_ask(stream, !ud_expects_bulk(stream));
}

void ud_stream_skip(struct ud_stream *stream)
{
    stream->turn++;
    if (stream->current)
        return;
    go_on(stream);
    if (stream->engine->unattended) /* no timer will do it */
        ud_cover_skipped_turns(stream);
}

/* A broadcast without bytes sends nothing and waits for nobody, as in any MPI. */
void ud_stream_start(struct ud_stream *stream, struct ud_transfer *transfer)
{
    if (ud_issue_express(stream, transfer))
        return;
    if (!transfer->size && !stream->engine->unattended && stream->fault != UD_REVOKED) {
        transfer->done = true;
        transfer->fault = UD_OK;
        ud_stream_skip(stream);
        return;
    }
    ud_enqueue(stream, transfer, stream->turn++);
    if (stream->current == transfer) {
        stream->size_class = transfer->size_class;
        go_on(stream);
    }
}

void ud_stream_replan(struct ud_stream *stream, const struct ud_schedule *schedule)
{
    adopt(stream, schedule);
    if (!stream->fault && !stream->frozen) {
        ud_note_progress(stream);
        stream->offered = stream->delivered;
        stream->donor = schedule->parent; /* what was under way may have died with its sender */
        ud_acknowledge(stream);
        if (schedule->is_root) {
            ud_probe(stream);
            ud_issue(stream);
        } else if (ud_is_owed_chunks(stream)) {
            ud_ask(stream, false);
        }
    }
    ud_depart(stream);
}

void ud_stream_fail(struct ud_stream *stream, enum ud_fault fault)
{
    ud_fail(stream, fault);
    ud_depart(stream);
}

void ud_stream_close(struct ud_stream *stream)
{
    stream->closing = true;
    ud_cover_skipped_turns(stream);
    if (!stream->frozen && !stream->schedule->is_root) {
        stream->offered = stream->delivered;
        ud_acknowledge(stream);
    }
    ud_note_progress(stream);
    ud_depart(stream);
}
