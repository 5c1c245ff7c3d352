/* Eviction of processes that are stopped or cut off.
 *
 * Each process pings the next on the ring. If that one falls silent, it calls the roll of all
 * processes for a whole silence limit. Those who answer are its side. A side that is the majority
 * evicts the silent; any other evicts itself. */
#include <stdlib.h>
#include <string.h>

#include "src/runtime/membership.h"

enum { PINGS_PER_LIMIT = 8 };

static struct {
    bool *answered;   /* by process, during a roll call */
    uint32_t *pulses; /* by mate, as last seen */
    uint32_t watched;
    /* The times count only while this process runs, so a suspended job evicts nobody. */
    ud_time last_tick, awake, next_ping, heard;
    ud_time calling; /* since when; 0 outside a roll call */
} silence;

bool ud_silence_open(void)
{
    silence.watched = UD_NOBODY;
    silence.answered = calloc(ud_job.size, sizeof *silence.answered);
    silence.pulses = calloc(ud_job.mate_count + 1, sizeof *silence.pulses);
    return silence.answered && silence.pulses;
}

void ud_silence_close(void)
{
    free(silence.answered);
    free(silence.pulses);
    silence.answered = NULL;
    silence.pulses = NULL;
}

void ud_silence_heard(uint32_t process)
{
    if (silence.answered)
        silence.answered[process] = true;
    if (process == silence.watched) {
        silence.heard = silence.awake;
        silence.calling = 0;
    }
}

static bool has_beaten(uint16_t mate)
{
    uint32_t before = silence.pulses[mate];
    return (silence.pulses[mate] = ud_shm_pulse(ud_job.shm, mate)) != before;
}

/* A mate that broadcasts a lot overwrites its answer before it is read, so its pulse counts too. */
static void ping(uint32_t process)
{
    if (ud_job.mate_of[process] != UD_NO_MATE && has_beaten(ud_job.mate_of[process]))
        ud_silence_heard(process);
    ud_post_news(process, (struct ud_header){.kind = UD_PING, .view = ud_deaths.gone_view});
}

/* A tie goes to the side of the lowest rank. */
static bool is_majority(void)
{
    int64_t lead = 0;
    uint32_t lowest = UD_NOBODY;
    for (uint32_t process = ud_job.size; process--;) {
        if (!ud_deaths.gone[process]) {
            lead += silence.answered[process] ? 1 : -1;
            lowest = process;
        }
    }
    return lead > 0 || (lead == 0 && silence.answered[lowest]);
}

static void pass_verdict(void)
{
    bool majority = is_majority();
    double seconds = (double)ud_job.settings.silence_limit / 1e9;
    for (uint32_t process = 0; process < ud_job.size; process++) {
        if (ud_deaths.gone[process] || silence.answered[process] == majority)
            continue;
        ud_say(majority ? "rank %u is evicted: it has been silent for %g s"
                        : "rank %u is evicted: it has not reached most ranks for %g s",
               process, seconds);
        if (process != ud_job.self)
            ud_post_news(process, (struct ud_header){.kind = UD_DEATH, .request = process});
        if (majority)
            ud_bury(process);
    }
    if (!majority)
        ud_bury(ud_job.self);
    silence.calling = 0;
}

static void watch_next(void)
{
    uint32_t next = (ud_job.self + 1) % ud_job.size;
    while (ud_deaths.gone[next])
        next = (next + 1) % ud_job.size;
    if (next != silence.watched || next == ud_job.self) {
        silence.watched = next;
        ud_silence_heard(next);
    }
}

void ud_silence_tick(ud_time now)
{
    ud_time limit = ud_job.settings.silence_limit;
    ud_time interval = limit / PINGS_PER_LIMIT;
    ud_time elapsed = now - silence.last_tick < interval ? now - silence.last_tick : interval;
    silence.last_tick = now;
    silence.awake += elapsed;
    ud_guards_tick(elapsed);
    if (silence.awake < silence.next_ping || ud_job.evicted || ud_job.record->stage == UD_FINALIZED)
        return;
    silence.next_ping = silence.awake + interval;
    if (ud_job.shm)
        ud_shm_beat(ud_job.shm);

    watch_next();
    if (!silence.calling && silence.awake - silence.heard > 2 * interval) {
        silence.calling = silence.awake;
        memset(silence.answered, false, ud_job.size);
        silence.answered[ud_job.self] = true;
        for (uint32_t mate = 0; mate < ud_job.mate_count; mate++)
            has_beaten((uint16_t)mate);
    }
    if (silence.calling && silence.awake - silence.calling >= limit)
        pass_verdict();
    else if (!silence.calling && silence.watched != ud_job.self)
        ping(silence.watched);
    for (uint32_t process = 0; silence.calling && process < ud_job.size; process++)
        if (!ud_deaths.gone[process] && !silence.answered[process])
            ping(process);
}
