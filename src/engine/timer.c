/* When a stream that waits tries again, and when an idle one goes. */
#include "src/engine/steps.h"

enum {
    /* A root that nothing waits on collects its last acknowledgements after this many patiences,
     * and announces the result. The others ask after twice as long. */
    IDLE_PATIENCES = 16,
    /* A source of large chunks is passed over after this many of the least patience, or this many
     * of the pauses that were measured between chunks, whichever is longer. */
    SILENT_PATIENCES = 16,
    SILENT_LULLS = 4,
    /* Ranks that guess at different trees can wait for each other, so one that has tried this often
     * takes the chunk from anyone. */
    MOST_TRUSTING_RETRIES = 16,
    /* With thousands of streams, a round of the timers does this much for each least patience. */
    ROUND_STREAMS = 128,
    ROUND_RETRIES = 16,
    REST_PATIENCES = 4, /* of the longest: after that, an idle stream of one-shots retires */
};

void ud_set_timing(struct ud_stream *stream, int timing)
{
    struct ud_engine *engine = stream->engine;
    struct ud_streams *lists[] = {[UD_TIMED] = &engine->timers, [UD_RESTING] = &engine->resting};
    if (stream->timing != UD_UNTIMED)
        TAILQ_REMOVE(lists[stream->timing], stream, timer);
    engine->timed -= stream->timing == UD_TIMED;
    stream->timing = timing;
    engine->timed += stream->timing == UD_TIMED;
    if (stream->timing != UD_UNTIMED)
        TAILQ_INSERT_TAIL(lists[stream->timing], stream, timer);
}

static void note_lull(struct ud_engine *engine, ud_time lull)
{
    engine->lull = ud_min(ud_max(lull, engine->lull - engine->lull / 16), 2 * engine->max_patience);
}

/* A source that was passed over has sent its chunk after all. */
void ud_note_false_suspicion(struct ud_engine *engine)
{
    note_lull(engine, ud_max(2 * engine->lull, engine->min_patience * SILENT_PATIENCES / 2));
}

static ud_time first_patience(struct ud_stream *stream)
{
    const struct ud_engine *engine = stream->engine;
    uint32_t size_class = stream->frozen ? 0 : stream->size_class;
    ud_time planned = ud_max(ud_schedule_for(stream, size_class)->patience, engine->min_patience);
    return ud_expects_bulk(stream) ? ud_max(planned, engine->lull) : planned;
}

/* How many patiences the stream waits before it tries again, or 0 if it waits for nothing. */
static uint32_t patiences(const struct ud_stream *stream)
{
    const struct ud_engine *engine = stream->engine;
    if (stream->fault || stream->is_starved || engine->no_repair)
        return 0;
    if (stream->frozen)
        return stream->current && !engine->rescue.is_deciding;
    if (stream->oldest || stream->closing)
        return 1;
    if (stream->schedule->is_root && ud_is_owed_chunks(stream))
        return 1;
    if (stream->schedule->is_root)
        return stream->announced != stream->received ? IDLE_PATIENCES : 0;
    return stream->stable != stream->delivered || ud_is_owed_chunks(stream) ? 2 * IDLE_PATIENCES
                                                                            : 0;
}

static ud_time next_wait(struct ud_stream *stream)
{
    ud_time wait = first_patience(stream) * patiences(stream);
    for (int i = 1; i < stream->retries && wait < stream->engine->max_patience; i++)
        wait += (wait + 1) / 2;
    return wait;
}

static void suspect_source(struct ud_stream *stream, ud_time now)
{
    const struct ud_engine *engine = stream->engine;
    ud_time limit = ud_max(engine->min_patience * SILENT_PATIENCES, engine->lull * SILENT_LULLS);
    bool is_silent = stream->retries > 1 && now - stream->heard >= limit;
    uint32_t *silent = &stream->silent[stream->received % 2];
    if ((is_silent || stream->retries > MOST_TRUSTING_RETRIES) &&
        *silent != ud_expected_source(stream)) {
        *silent = ud_expected_source(stream);
        stream->batch = 0;
    }
}

static void retry_as_root(struct ud_stream *stream)
{
    ud_cover_skipped_turns(stream);
    if (!stream->oldest) {
        ud_catch_up(&stream->awaited, stream->received);
        ud_announce(stream);
    }
    ud_probe(stream);
}

static void retry(struct ud_stream *stream, ud_time now)
{
    /* Past 64 the wait has long stopped growing, and the count only picks whom to ask. */
    stream->retries = stream->retries < 128 ? stream->retries + 1 : 65;
    if (stream->frozen) {
        ud_fetch(stream);
    } else if (stream->schedule->is_root) {
        retry_as_root(stream);
    } else {
        if (!stream->current || stream->crowded || ud_before(stream->stable, stream->awaited))
            ud_hurry_again(stream, stream->schedule->parent);
        if (ud_expects_bulk(stream))
            suspect_source(stream, now);
        if (ud_is_owed_chunks(stream))
            ud_ask(stream, false);
    }
}

/* The pause between two chunks of one broadcast follows the rate of the slowest link on the way. */
static void read_clock(struct ud_stream *stream, ud_time now)
{
    if (!stream->due && stream->is_measured)
        note_lull(stream->engine, now - stream->heard);
    if (!stream->due || stream->reassured) {
        stream->heard = now;
        stream->is_measured = ud_expects_bulk(stream) && (uint32_t)stream->received;
    }
    stream->reassured = false;
}

/* Moves the stream to the end of the timers, or off them. Returns its next deadline. */
static ud_time visit(struct ud_stream *stream, ud_time now, uint32_t *retries)
{
    ud_time due = stream->walk.active ? ud_walk(stream, now) : UD_NEVER;
    read_clock(stream, now);
    if (patiences(stream) && stream->due && now >= stream->due) {
        retry(stream, now);
        ++*retries;
    }
    if (patiences(stream)) {
        if (now >= stream->due)
            stream->due = now + next_wait(stream);
        due = ud_min(due, stream->due);
    }
    bool rests = due == UD_NEVER && stream->key.request & UD_ONE_SHOT && ud_is_at_rest(stream);
    if (rests)
        stream->due = now + REST_PATIENCES * stream->engine->max_patience;
    ud_set_timing(stream, due != UD_NEVER ? UD_TIMED : rests ? UD_RESTING : UD_UNTIMED);
    ud_depart(stream);
    return due;
}

static ud_time visit_timers(struct ud_engine *engine, ud_time now)
{
    bool is_crowded = engine->timed > ROUND_STREAMS;
    if (is_crowded && now < engine->next_round)
        return engine->next_round;
    ud_time earliest = UD_NEVER;
    uint32_t retries = 0;
    for (uint64_t left = ud_min(engine->timed, ROUND_STREAMS);
         left && !(is_crowded && retries == ROUND_RETRIES); left--)
        earliest = ud_min(earliest, visit(TAILQ_FIRST(&engine->timers), now, &retries));
    return is_crowded ? engine->next_round = now + ud_max(1, engine->min_patience) : earliest;
}

static ud_time retire_rested(struct ud_engine *engine, ud_time now)
{
    struct ud_stream *stream = NULL;
    while ((stream = TAILQ_FIRST(&engine->resting)) && stream->due <= now) {
        ud_set_timing(stream, UD_UNTIMED);
        stream->retiring = true;
        ud_depart(stream);
    }
    return stream ? stream->due : UD_NEVER;
}

/* If the streams that are under way get nowhere, the ranks may be waiting for a starved one. They
 * may also just be late, and would then drop what is sent, so the waits grow until one asks. */
static ud_time admit_starved(struct ud_engine *engine, ud_time now)
{
    if (!TAILQ_EMPTY(&engine->starved) && engine->starved_due && now >= engine->starved_due &&
        !ud_is_congested(engine))
        engine->also_squeezed = engine->squeezed;
    ud_feed_starved(engine);
    if (TAILQ_EMPTY(&engine->starved)) {
        engine->also_squeezed = 0;
        return UD_NEVER;
    }
    if (now >= engine->starved_due) {
        ud_time grown = engine->starved_due ? 2 * engine->starved_wait : 0;
        engine->starved_wait = ud_max(first_patience(TAILQ_FIRST(&engine->starved)),
                                      ud_min(grown, engine->max_patience));
        engine->starved_due = now + engine->starved_wait;
    }
    return engine->starved_due;
}

ud_time ud_engine_tick(struct ud_engine *engine, ud_time now)
{
    ud_time earliest = admit_starved(engine, now);
    earliest = ud_min(earliest, visit_timers(engine, now));
    if (!TAILQ_EMPTY(&engine->starved) && !engine->starved_due) /* a timer has starved the first */
        earliest = ud_min(earliest, now + engine->min_patience);
    return ud_min(earliest, retire_rested(engine, now));
}
