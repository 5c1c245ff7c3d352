/* The protocol's test bench: real engines that move real bytes, against a seeded adversary.
 *
 * The adversary loses, repeats, delays and reorders frames, puts ranks to sleep and kills them. The
 * bench checks that every transfer ends with the root's bytes or with an error that is due, that
 * nobody hangs, and that every stream closes and gives its memory back. */
#ifndef UNDYING_SIM_BENCH_H
#define UNDYING_SIM_BENCH_H

#include <stdio.h>

#include "src/engine/engine.h"

enum { UD_BENCH_RANKS = 32, UD_BENCH_STREAMS = 4, UD_BENCH_BROADCASTS = 96 };
#define UD_IMMORTAL UINT32_MAX

/* A correct MPI program, its machine and its adversary. A set of processes is a bit mask. */
struct ud_script {
    uint64_t seed;
    uint32_t ranks;
    uint32_t processes[UD_BENCH_RANKS]; /* by rank */
    struct ud_place places[UD_BENCH_RANKS];
    bool unattended;
    ud_position first_position;
    uint16_t store_capacity; /* chunks a class; 0: those of the smallest window */

    uint32_t streams;
    struct ud_script_stream {
        uint32_t root, size_class;
        struct ud_wishes wishes[2];
        uint32_t dissenters; /* plan with the second wishes */
    } stream[UD_BENCH_STREAMS];

    /* Ranks wait for these in order, but start them as early as they like. */
    uint32_t broadcasts;
    struct ud_script_broadcast {
        uint32_t stream, size, chunk;
        uint32_t cramped; /* offer half the room that the payload needs */
        bool barrier;     /* follows */
    } broadcast[UD_BENCH_BROADCASTS];

    uint32_t eagerness, loss, repetition, lateness, drowsiness; /* percentages */
    uint32_t detection;                                         /* the longest delay, in ns */
    uint32_t lifetime[UD_BENCH_RANKS]; /* by process: the events and sends before it dies */
};

struct ud_script ud_draw_script(uint64_t seed);

/* A short program on few ranks, none of which dies, for ud_bench_every_death. */
struct ud_script ud_draw_short_script(uint64_t seed, uint32_t ranks);

/* Totals over any number of runs. Starts zeroed. */
struct ud_verdict {
    uint64_t runs, events, deaths;
    uint64_t delivered, corrected, repaired, refused; /* transfers; the last ended in due errors */
    char broken[256];                                 /* the first broken promise, or empty */
};

/* Returns the processes that died. `trace` gets a line for each event, unless it is NULL. */
uint32_t ud_bench_run(const struct ud_script *script, FILE *trace, struct ud_verdict *verdict);

/* Kills every one or two ranks at every point of their lives. At a broken promise it stops, and
 * leaves those deaths in the script. */
void ud_bench_every_death(struct ud_script *script, struct ud_verdict *verdict);

#endif
