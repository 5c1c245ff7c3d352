/* The events of a stream's life, and its timer. */
#include <stdlib.h>

#include "src/engine/steps.h"
#include "src/plan/tree.h"

/* A root that nothing waits on collects its last acknowledgements after this many patiences. */
enum { IDLE_PATIENCES = 16 };

static uint8_t *missed(struct ud_engine *engine, uint64_t communicator, uint32_t request)
{
    return &engine->missed[ud_mix(communicator + request) % sizeof engine->missed];
}

void ud_fail(struct ud_stream *stream, enum ud_fault fault)
{
    if (!stream->fault)
        stream->fault = (uint8_t)fault;
    stream->walk.active = false;
    stream->loose = 0;
    bool whole = !stream->schedule->is_root;
    for (struct ud_transfer *transfer = stream->oldest; transfer; transfer = transfer->next) {
        whole &= transfer != stream->current;
        if (!whole)
            transfer->fault = stream->fault;
        transfer->done = true;
    }
    stream->oldest = stream->current = NULL;

    struct ud_chunk *next = TAILQ_FIRST(&stream->shelf.chunks);
    for (struct ud_chunk *chunk = next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, on_shelf);
        if (ud_before(chunk->position, stream->delivered))
            ud_store_release(&stream->engine->store, chunk);
    }
}

/* Ends a closing stream that nobody needs any more. Every event ends here, and may not touch the
 * stream afterwards. */
static void depart(struct ud_stream *stream)
{
    if (!stream->closing || stream->oldest ||
        !(stream->fault || stream->stable == stream->delivered || stream->engine->no_repair))
        return;
    const struct ud_peers *children = &stream->schedule->children;
    bool has_told = stream->engine->unattended || stream->stable == stream->engine->first_position;
    for (uint32_t i = 0; !stream->fault && !has_told && i < children->count; i++)
        ud_signal(stream, children->process[i], UD_STABLE, stream->stable);
    while (stream->shelf.count)
        ud_store_release(&stream->engine->store, TAILQ_FIRST(&stream->shelf.chunks));
    if (stream->timed)
        LIST_REMOVE(stream, timer);
    free(stream->child_acks);
    stream->engine->host->closed(stream);
}

/* Acknowledgements given under another schedule spoke for other ranks, so they start over. */
static void adopt(struct ud_stream *stream, const struct ud_schedule *schedule)
{
    uint32_t children = schedule->children.count;
    stream->schedule = schedule;
    stream->acknowledged = stream->stable;
    stream->walk.active = false;
    free(stream->child_acks);
    stream->child_acks = children ? malloc(children * sizeof *stream->child_acks) : NULL;
    for (uint32_t i = 0; stream->child_acks && i < children; i++)
        stream->child_acks[i] = stream->stable;
    if (children && !stream->child_acks)
        ud_fail(stream, UD_NO_MEMORY);
    if (schedule->root_dead)
        ud_fail(stream, UD_ROOT_DEAD);
}

void ud_stream_open(struct ud_stream *stream, struct ud_engine *engine, struct ud_key key,
                    const struct ud_schedule *schedule)
{
    ud_position first = engine->first_position;
    *stream = (struct ud_stream){.engine = engine,
                                 .key = key,
                                 .stable = first,
                                 .delivered = first,
                                 .received = first,
                                 .offered = first,
                                 .requested = first,
                                 .donor = UD_NOBODY,
                                 .walk.position = first};
    TAILQ_INIT(&stream->shelf.chunks);
    adopt(stream, schedule);
    uint8_t *count = missed(engine, key.communicator, key.request);
    if (*count && !schedule->is_root) {
        --*count;
        stream->donor = schedule->source;
    }
    ud_recall_dispute(stream);
}

void ud_stream_start(struct ud_stream *stream, struct ud_transfer *transfer)
{
    transfer->done = false;
    transfer->settles = stream->engine->unattended;
    transfer->fault = UD_OK;
    transfer->route = 0;
    transfer->moved = 0;
    transfer->next = NULL;
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = transfer;
    stream->newest = transfer;
    if (stream->current)
        return;
    stream->current = transfer;
    ud_note_progress(stream);

    if (!stream->schedule->is_root)
        ud_deliver_early(stream);
    if (stream->fault)
        ud_fail(stream, stream->fault);
    else if (stream->schedule->is_root)
        ud_issue(stream);
    else if (stream->current && stream->donor != UD_NOBODY)
        ud_ask(stream, true);
}

static void on_control(struct ud_stream *stream, const struct ud_header *header)
{
    const struct ud_schedule *schedule = stream->schedule;
    switch (header->kind) {
    case UD_NOTICE: /* The tree's copy is likely on its way: ask only when patience runs out. */
        if (ud_before(header->position, stream->received) || !stream->current)
            break;
        stream->donor = header->sender;
        if (stream->retries > 1) /* the wait has grown while the root was late */
            ud_note_progress(stream);
        break;
    case UD_PULL:
        ud_on_pull(stream, header);
        break;
    case UD_ACK:
        ud_on_ack(stream, header);
        break;
    case UD_PROBE:
        ud_on_probe(stream, header);
        break;
    case UD_STABLE:
        if (!schedule->is_root)
            ud_stabilize(stream, header->position);
        break;
    case UD_UNKNOWN: /* A root had the stream before anyone acknowledged, so it has closed it. */
        if (header->sender == schedule->root)
            ud_stabilize(stream, stream->delivered);
        else if (stream->closing)
            ud_signal(stream, schedule->root, UD_ACK, stream->acknowledged);
        break;
    case UD_PASSED:
        ud_on_passed(stream, header);
        break;
    default:
        break;
    }
    if (schedule->is_root)
        ud_issue(stream);
}

void ud_stream_receive(struct ud_stream *stream, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (header->signature != stream->schedule->signature || header->kind == UD_CONFLICT)
        ud_on_conflict(stream, header);
    else if (!stream->fault && header->kind != UD_DATA)
        on_control(stream, header);
    else if (!stream->fault && !stream->schedule->is_root)
        ud_on_data(stream, frame);
    if (header->flags & UD_CORRECTION && stream->schedule->walks)
        ud_hear_walker(stream, header);
    depart(stream);
}

void ud_stream_replan(struct ud_stream *stream, const struct ud_schedule *schedule)
{
    adopt(stream, schedule);
    if (!stream->fault) {
        ud_note_progress(stream);
        stream->offered = stream->delivered;
        stream->donor = schedule->parent; /* what was under way may have died with its sender */
        ud_acknowledge(stream);
        if (schedule->is_root) {
            ud_probe(stream);
            ud_issue(stream);
        } else if (stream->current) {
            ud_ask(stream, false);
        }
    }
    depart(stream);
}

void ud_stream_fail(struct ud_stream *stream, enum ud_fault fault)
{
    ud_fail(stream, fault);
    depart(stream);
}

void ud_stream_close(struct ud_stream *stream)
{
    stream->closing = true;
    if (!stream->fault && !stream->schedule->is_root) {
        stream->offered = stream->delivered;
        ud_acknowledge(stream);
    }
    ud_note_progress(stream);
    depart(stream);
}

bool ud_engine_stray(struct ud_engine *engine, const struct ud_header *header,
                     struct ud_header *reply)
{
    uint8_t *count = missed(engine, header->communicator, header->request);
    if (header->kind == UD_DATA && header->position == engine->first_position && *count < UINT8_MAX)
        ++*count;
    if (header->kind == UD_CONFLICT)
        ud_remember_dispute(engine, header);
    *reply = *header;
    reply->kind = UD_UNKNOWN;
    reply->sender = engine->self;
    return header->kind == UD_ACK;
}

/* How long the stream waits before it tries again, or UD_NEVER if it waits for nothing. */
static ud_time patience(const struct ud_stream *stream)
{
    const struct ud_engine *engine = stream->engine;
    bool waited_on = stream->oldest || stream->closing;
    if (stream->fault || engine->no_repair ||
        !(waited_on || (stream->schedule->is_root && stream->stable != stream->received)))
        return UD_NEVER;
    ud_time base = stream->schedule->patience;
    if (base < engine->min_patience)
        base = engine->min_patience;
    ud_time wait = waited_on ? base : base * IDLE_PATIENCES;
    for (int i = 1; i < stream->retries && wait < engine->max_patience; i++)
        wait += (wait + 1) / 2;
    return wait;
}

static void retry(struct ud_stream *stream)
{
    /* Past 64 the wait has long stopped growing, and the count only picks whom to ask. */
    stream->retries = stream->retries < 128 ? stream->retries + 1 : 65;
    if (stream->schedule->is_root)
        ud_probe(stream);
    else if (stream->current)
        ud_ask(stream, false);
    else
        ud_signal(stream, stream->schedule->parent, UD_ACK, stream->acknowledged);
}

ud_time ud_engine_tick(struct ud_engine *engine, ud_time now)
{
    ud_time earliest = UD_NEVER;
    struct ud_stream *next = LIST_FIRST(&engine->timers);
    for (struct ud_stream *stream = next; stream; stream = next) {
        next = LIST_NEXT(stream, timer);
        ud_time due = stream->walk.active ? ud_walk(stream, now) : UD_NEVER;
        if (patience(stream) != UD_NEVER) {
            if (stream->due && now >= stream->due)
                retry(stream);
            if (now >= stream->due)
                stream->due = now + patience(stream);
            due = stream->due < due ? stream->due : due;
        }
        if (due == UD_NEVER) {
            LIST_REMOVE(stream, timer);
            stream->timed = false;
        }
        earliest = due < earliest ? due : earliest;
    }
    return earliest;
}
