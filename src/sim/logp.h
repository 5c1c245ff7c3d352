/* The shipped planners and protocols under a LogP clock.
 *
 * A send holds its processor for o and the payload's time on the wire, and sends are at least g
 * apart; a node's ranks share its bandwidth in each direction. The message arrives L later, waits
 * for the processor, and holds it for o. Rank 0 is the root, and each rank starts an operation as
 * soon as it has finished the one before. */
#ifndef UNDYING_SIM_LOGP_H
#define UNDYING_SIM_LOGP_H

#include "src/engine/engine.h"
#include "src/plan/operation.h"

enum { UD_SIM_L1 = 32 << 10, UD_SIM_L2 = 1 << 20 }; /* a simulated core's caches */

/* A stretch of a run's timeline. */
struct ud_moment {
    enum { UD_SENDING, UD_FLYING, UD_RECEIVING, UD_COLOURED } what;
    uint32_t rank, to;
    ud_time from, until;
    const struct ud_header *header; /* NULL for UD_COLOURED */
};

struct ud_study {
    enum ud_operation operation;
    bool goes_on; /* without the parts of the dead */
    bool uneven;  /* as in the v forms, no rank assumes that the parts are equal */
    uint32_t ranks, operations;
    uint64_t bytes, window; /* the former of one rank's part */
    ud_time lateness;       /* of rank 0, in all but a broadcast */
    struct ud_wishes wishes;
    bool no_repair;
    ud_time min_patience; /* 0: a broadcast asks when its data is overdue, the others after 1 ms */

    /* By rank, or NULL for a rank a node. The planner sees them unless `unplaced`. */
    const struct ud_place *places;
    bool unplaced;
    ud_time node_latency, node_overhead;
    uint64_t node_bandwidth; /* 0: the same as between nodes */

    const bool *dead; /* by rank, or NULL */
    ud_time death_time;
    /* From then until all know, in a broadcast, and otherwise until one survivor does and spreads
     * the news. With 0 all know at once, and beforehand if the deaths come at 0. */
    ud_time detection_delay;

    void (*observe)(void *context, const struct ud_moment *moment); /* may be NULL */
    void *context;
};

/* Times and `unreached` are about the ranks that do not die. */
struct ud_outcome {
    ud_time colouring_time; /* until the last rank to end the first operation has its result */
    ud_time total_time;     /* the same for the last operation */
    uint32_t unreached;     /* ranks that lack some result */
    uint64_t messages, payload_bytes;
    uint64_t busiest; /* the most messages that one rank sent and received */
    /* Broadcasts that reached a rank that way. The other operations count as repairs their reruns
     * and the messages that they send again. */
    uint64_t corrected, repaired;
    uint64_t most_untaken; /* messages that one rank still holds for a step at the end */
};

/* Runs until nothing is in flight, and a broadcast's root has seen everything acknowledged. */
struct ud_outcome ud_simulate(const struct ud_study *study);

/* The place of each rank, `per_node` to a node: in blocks, or scattered by `dice`. Free it. */
struct ud_place *ud_lay_out(uint32_t ranks, uint32_t per_node, uint64_t *dice);

/* Marks up to `count` more ranks dead at random, never the root. With `places` it counts whole
 * nodes, never the root's. */
void ud_kill_at_random(bool *dead, uint32_t ranks, const struct ud_place *places, uint32_t count,
                       uint64_t *dice);

#endif
