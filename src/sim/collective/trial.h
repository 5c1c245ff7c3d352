/* Trials of the barriers, reductions and gathers: the shipped code moves real bytes, against a
 * seeded adversary that loses, repeats, delays and reorders frames, kills or evicts ranks, and cuts
 * the network in two. Ranks learn of deaths from the shipped membership.
 *
 * A trial checks that each result holds exactly the parts that it claims, that survivors end alike,
 * that an error is due, that nobody hangs or is stranded at the end, and that all memory returns.
 */
#ifndef UNDYING_SIM_COLLECTIVE_TRIAL_H
#define UNDYING_SIM_COLLECTIVE_TRIAL_H

#include <stdio.h>

#include "src/collective/collective.h"

enum { UD_TRIAL_RANKS = 24, UD_TRIAL_LANES = 3, UD_TRIAL_CALLS = 80, UD_TRIAL_SHOWN = 16384 };

enum ud_trial_operator {
    UD_TRIAL_SUM,
    UD_TRIAL_CHAIN,    /* is not commutative */
    UD_TRIAL_ROUNDING, /* is not associative, so that only equal bits can be checked */
};

/* What one rank gets wrong in a call. */
enum ud_blunder { UD_NO_BLUNDER, UD_WRONG_SIZE, UD_WRONG_MODE, UD_REFUSES, UD_WRONG_OPERATION };

/* A correct MPI program but for its blunders, its machine and its adversary. */
struct ud_trial {
    uint64_t seed;
    uint32_t ranks;
    uint32_t processes[UD_TRIAL_RANKS];     /* by rank */
    struct ud_place places[UD_TRIAL_RANKS]; /* by process */
    struct ud_network network;
    uint32_t shown_size;     /* bytes */
    uint16_t store_capacity; /* chunks a class */
    uint32_t early_limit;
    bool drains; /* ranks wait for their lanes to close before the finale */

    /* Ranks wait for these in order, but start those of different lanes in any order. */
    uint32_t lanes, calls;
    struct ud_trial_call {
        uint8_t lane, operation, combiner, blunder;
        bool goes_on, uneven, in_place, has_gaps, by_caller;
        uint32_t root, words; /* in a part, or in the largest */
        uint32_t blunderer;
    } call[UD_TRIAL_CALLS];
    struct ud_trial_call stray; /* what the blunderer calls instead, with UD_WRONG_OPERATION */

    uint32_t eagerness, loss, repetition, lateness, drowsiness; /* percentages */
    uint32_t detection;                                         /* the longest delay, in ns */
    uint32_t lifetime[UD_TRIAL_RANKS]; /* by process: its events and sends; UINT32_MAX: immortal */
    uint32_t evictees;    /* a bit for each process that goes on for a while after its death */
    uint32_t unwitnessed; /* a bit for each process whose death shows only as silence */
    uint32_t cut_off;     /* a bit for each process on the far side of a cut */
    ud_time cut_from, cut_until;
};

struct ud_trial ud_draw_trial(uint64_t seed);

/* A short program on few ranks, none of which dies, for ud_try_every_death. */
struct ud_trial ud_draw_short_trial(uint64_t seed, uint32_t ranks);

/* Totals over any number of runs. Starts zeroed. */
struct ud_findings {
    uint64_t runs, events, deaths, evictions;
    uint64_t results, partial, errors; /* calls; the partial are the results that lack a part */
    uint64_t reruns, resent;
    char broken[256]; /* the first broken promise, or empty */
};

/* Returns a bit for each process that has died. `trace` gets a line for each event, or is NULL. */
uint32_t ud_run_trial(const struct ud_trial *trial, FILE *trace, struct ud_findings *findings);

/* Kills every one or two ranks at every point of their lives. At a broken promise it stops, and
 * leaves those deaths in the trial. */
void ud_try_every_death(struct ud_trial *trial, struct ud_findings *findings);

#endif
