/* Tests of the broadcast's protocol: real engines that move real bytes, against a seeded adversary.
 *
 * The adversary loses, repeats, delays and reorders frames, puts ranks to sleep and kills them.
 * Every transfer must end with the root's bytes or with an error that is due, and alike on all
 * survivors. Nobody may hang, and every stream must close and give its memory back. */
#ifndef UNDYING_SIM_BROADCAST_SCENARIO_H
#define UNDYING_SIM_BROADCAST_SCENARIO_H

#include <stdio.h>

#include "src/engine/engine.h"

enum { UD_SCENARIO_RANKS = 32, UD_SCENARIO_STREAMS = 4, UD_SCENARIO_BROADCASTS = 96 };
#define UD_IMMORTAL UINT32_MAX
#define UD_REFUSED_CALL UINT32_MAX /* as an odd size */
enum { UD_TWO_TREES_CLASS = 26 };  /* with `auto`, this size class always gets them */

/* An MPI program, its machine and its adversary. A set of processes is a bit mask. */
struct ud_scenario {
    uint64_t seed;
    uint32_t ranks;
    uint32_t processes[UD_SCENARIO_RANKS]; /* by rank */
    struct ud_place places[UD_SCENARIO_RANKS];
    bool unattended;
    ud_position first_position;
    uint16_t store_capacity; /* chunks a class; 0: those of the smallest window */
    bool is_frugal;          /* little heap, one stream of one-shots, and short pages */

    uint32_t streams;
    struct ud_scenario_stream {
        uint32_t root;
        bool one_shot;
        struct ud_wishes wishes[2];
        uint32_t dissenters; /* plan with the second wishes */
        uint32_t refusers;   /* fail to make the persistent request */
    } stream[UD_SCENARIO_STREAMS];

    /* Ranks wait for these in order, but start them as early as they like. */
    uint32_t broadcasts;
    struct ud_scenario_broadcast {
        uint32_t stream, size, chunk, size_class;
        uint32_t erring; /* pass `odd_size`, or make a call that is refused */
        uint32_t odd_size;
        bool barrier; /* follows */
    } broadcast[UD_SCENARIO_BROADCASTS];
    uint32_t deserters, desertion; /* finalize instead of making that broadcast */

    uint32_t eagerness, loss, repetition, lateness, drowsiness; /* percentages */
    uint32_t detection;                                         /* the longest delay, in ns */
    uint32_t lifetime[UD_SCENARIO_RANKS]; /* by process: the events and sends before it dies */
    uint32_t entangled;                   /* die at their first action after any other's death */
};

struct ud_scenario ud_draw_scenario(uint64_t seed);

/* A short program on few ranks, none of which dies, for ud_run_every_death. */
struct ud_scenario ud_draw_short_scenario(uint64_t seed, uint32_t ranks);

/* Totals over any number of runs. Starts zeroed. */
struct ud_verdict {
    uint64_t runs, events, deaths;
    uint64_t delivered, corrected, repaired, refused; /* transfers; the last ended in due errors */
    uint64_t rescued; /* transfers that succeeded after their root was known dead */
    uint64_t retired; /* streams */
    char broken[256]; /* the first broken promise, or empty */
};

/* Returns the processes that died. `trace` gets a line for each event, unless it is NULL. */
uint32_t ud_run_scenario(const struct ud_scenario *scenario, FILE *trace,
                         struct ud_verdict *verdict);

/* Kills every one or two ranks at every point of their lives. At a broken promise it stops, and
 * leaves those deaths in the scenario. */
void ud_run_every_death(struct ud_scenario *scenario, struct ud_verdict *verdict);

#endif
