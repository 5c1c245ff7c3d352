/* Eviction of processes that are stopped or cut off.
 *
 * Each process pings the next on the ring. If that one falls silent, it calls the roll of all
 * processes for a whole silence limit. Those who answer are its side. A side that is the majority
 * evicts the silent; any other evicts itself. */
#include <stdlib.h>
#include <string.h>

#include "src/runtime/post.h"
#include "src/runtime/say.h"

bool ud_silence_open(struct ud_runtime *runtime)
{
    struct ud_silence *silence = &runtime->membership.silence;
    silence->watched = UD_NOBODY;
    silence->answered = calloc(runtime->size, sizeof *silence->answered);
    silence->pulses = calloc(runtime->mate_count + 1, sizeof *silence->pulses);
    return silence->answered && silence->pulses;
}

void ud_silence_close(struct ud_silence *silence)
{
    free(silence->answered);
    free(silence->pulses);
    silence->answered = NULL;
    silence->pulses = NULL;
}

void ud_silence_heard(struct ud_silence *silence, uint32_t process)
{
    if (silence->answered)
        silence->answered[process] = true;
    if (process == silence->watched) {
        silence->heard = silence->awake;
        silence->calling = 0;
    }
}

static bool has_beaten(struct ud_runtime *runtime, uint16_t mate)
{
    struct ud_silence *silence = &runtime->membership.silence;
    uint32_t before = silence->pulses[mate];
    return (silence->pulses[mate] = ud_shm_pulse(runtime->shm, mate)) != before;
}

/* A mate that broadcasts a lot overwrites its answer before it is read, so its pulse counts too. */
static void ping(struct ud_runtime *runtime, uint32_t process)
{
    struct ud_silence *silence = &runtime->membership.silence;
    if (runtime->mate_of[process] != UD_NO_MATE && has_beaten(runtime, runtime->mate_of[process]))
        ud_silence_heard(silence, process);
    ud_post_news(runtime, process,
                 (struct ud_header){.kind = UD_PING, .view = runtime->deaths.dead_view});
}

/* A tie goes to the side of the lowest rank. */
static bool is_majority(struct ud_runtime *runtime)
{
    struct ud_silence *silence = &runtime->membership.silence;
    int64_t lead = 0;
    uint32_t lowest = UD_NOBODY;
    for (uint32_t process = runtime->size; process--;) {
        if (!runtime->deaths.dead[process]) {
            lead += silence->answered[process] ? 1 : -1;
            lowest = process;
        }
    }
    return lead > 0 || (lead == 0 && silence->answered[lowest]);
}

static void pass_verdict(struct ud_runtime *runtime)
{
    struct ud_silence *silence = &runtime->membership.silence;
    bool majority = is_majority(runtime);
    double seconds = (double)runtime->silence_limit / 1e9;
    for (uint32_t process = 0; process < runtime->size; process++) {
        if (runtime->deaths.dead[process] || silence->answered[process] == majority)
            continue;
        ud_say(majority ? "rank %u is evicted: it has been silent for %g s"
                        : "rank %u is evicted: it has not reached most ranks for %g s",
               process, seconds);
        if (process != runtime->self)
            ud_post_news(runtime, process,
                         (struct ud_header){.kind = UD_DEATH, .request = process});
        if (majority)
            ud_bury(runtime, process);
    }
    if (!majority)
        ud_bury(runtime, runtime->self);
    silence->calling = 0;
}

static void watch_next(struct ud_runtime *runtime)
{
    struct ud_silence *silence = &runtime->membership.silence;
    uint32_t next = (runtime->self + 1) % runtime->size;
    while (runtime->deaths.dead[next])
        next = (next + 1) % runtime->size;
    if (next != silence->watched || next == runtime->self) {
        silence->watched = next;
        ud_silence_heard(silence, next);
    }
}

void ud_silence_tick(struct ud_runtime *runtime, ud_time elapsed)
{
    struct ud_silence *silence = &runtime->membership.silence;
    ud_time limit = runtime->silence_limit;
    ud_time interval = limit / UD_PINGS_PER_LIMIT;
    silence->awake += elapsed;
    if (silence->awake < silence->next_ping || runtime->deaths.evicted ||
        runtime->membership.job_ended)
        return;
    silence->next_ping = silence->awake + interval;
    if (runtime->shm)
        ud_shm_beat(runtime->shm);

    watch_next(runtime);
    if (!silence->calling && silence->awake - silence->heard > 2 * interval) {
        silence->calling = silence->awake;
        memset(silence->answered, false, runtime->size);
        silence->answered[runtime->self] = true;
        for (uint32_t mate = 0; mate < runtime->mate_count; mate++)
            has_beaten(runtime, (uint16_t)mate);
    }
    if (silence->calling && silence->awake - silence->calling >= limit)
        pass_verdict(runtime);
    else if (!silence->calling && silence->watched != runtime->self)
        ping(runtime, silence->watched);
    for (uint32_t process = 0; silence->calling && process < runtime->size; process++)
        if (!runtime->deaths.dead[process] && !silence->answered[process])
            ping(runtime, process);
}
