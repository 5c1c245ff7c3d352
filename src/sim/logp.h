/* The shipped planner and engine under a LogP clock.
 *
 * A send holds its processor for o and the payload's time on the wire, and sends are at least g
 * apart; a node's ranks share its bandwidth. The message arrives L later, waits for the processor,
 * and holds it for o. Rank 0 is the root, and each rank starts a broadcast as soon as it has
 * finished the one before. */
#ifndef UNDYING_SIM_LOGP_H
#define UNDYING_SIM_LOGP_H

#include "src/engine/engine.h"

enum { UD_SIM_L1 = 32 << 10, UD_SIM_L2 = 1 << 20 }; /* a simulated core's caches */

/* A stretch of a run's timeline. */
struct ud_moment {
    enum { UD_SENDING, UD_FLYING, UD_RECEIVING, UD_COLOURED } what;
    uint32_t rank, to;
    ud_time from, until;
    const struct ud_header *header; /* NULL for UD_COLOURED */
};

struct ud_study {
    uint32_t ranks, broadcasts;
    uint64_t bytes, window;
    struct ud_wishes wishes;
    bool no_repair;
    ud_time min_patience;

    /* By rank, or NULL for a rank a node. The planner sees them unless `unplaced`. */
    const struct ud_place *places;
    bool unplaced;
    ud_time node_latency, node_overhead;

    const bool *dead; /* by rank, or NULL */
    ud_time death_time;
    ud_time detection_delay; /* from then until all know; if both are 0, they knew beforehand */

    void (*observe)(void *context, const struct ud_moment *moment); /* may be NULL */
    void *context;
};

/* Times and `unreached` are about the ranks that do not die. */
struct ud_outcome {
    ud_time colouring_time; /* until the last rank to get the first broadcast has it */
    ud_time total_time;     /* the same for the last broadcast */
    uint32_t unreached;     /* ranks that lack some broadcast */
    uint64_t messages, payload_bytes;
    uint64_t busiest;             /* the most messages that one rank sent and received */
    uint64_t corrected, repaired; /* broadcasts that reached a rank that way */
};

/* Runs until the root has seen everything acknowledged and nothing is in flight. */
struct ud_outcome ud_simulate(const struct ud_study *study);

/* The place of each rank, `per_node` to a node: in blocks, or scattered by `dice`. Free it. */
struct ud_place *ud_lay_out(uint32_t ranks, uint32_t per_node, uint64_t *dice);

/* Marks up to `count` more ranks dead at random, never the root. With `places` it counts whole
 * nodes, never the root's. */
void ud_kill_at_random(bool *dead, uint32_t ranks, const struct ud_place *places, uint32_t count,
                       uint64_t *dice);

#endif
