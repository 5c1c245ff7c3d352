/* What the patterns write their scripts with. writer.c has the tools, reductions.c and gathers.c
 * the patterns, and script.c puts a script together. */
#ifndef UNDYING_PLAN_WRITER_H
#define UNDYING_PLAN_WRITER_H

#include "src/base/array.h"
#include "src/plan/roster.h"
#include "src/plan/rounds.h"
#include "src/plan/script.h"

/* Ranks that take part in one stage of a pattern: a node's ranks, one leader of each node, or all
 * ranks in their order. */
struct ud_cohort {
    const uint32_t *ranks;    /* by member, or by seat if there are `seats`; NULL: in rank order */
    const uint32_t *seats;    /* leaders: where each one's node begins, and the last one ends */
    uint32_t size, self;      /* `self` is UD_NOBODY for a rank that is no member */
    uint32_t head, head_rank; /* the member toward which a rooted pattern flows */
    bool shares_memory;
};

struct ud_writer {
    struct ud_outline outline;
    const struct ud_network *network;
    const struct ud_roster *roster;
    uint32_t rank;
    struct ud_cohort node, leaders;
    uint32_t node_seat, node_index; /* of this rank's node: its first seat, and its leader */

    uint8_t value; /* in a reduction, the area of what this rank has so far */
    uint8_t sum;   /* and the area that takes what it adds up */
    uint32_t work_first, work_count;
    UD_ARRAY(struct ud_step) steps;
    UD_ARRAY(struct ud_partner) readers, writers;
    bool broken; /* out of memory */
};

/* A message is named by its stage of the pattern, its round, and which piece of a range it is. */
enum ud_stage_tag { UD_NODE_IN, UD_NODE_SHARES, UD_ACROSS, UD_ACROSS_SHARES, UD_NODE_OUT };
static inline uint16_t ud_tag(enum ud_stage_tag stage, uint32_t round)
{
    return (uint16_t)(stage << 13 | round << 8);
}

uint32_t ud_rank_in(const struct ud_writer *writer, const struct ud_cohort *cohort,
                    uint32_t member);
/* All live ranks, for an operator that is not commutative. */
struct ud_cohort ud_cohort_in_rank_order(const struct ud_writer *writer);

/* Sends a range, which may wrap round, to several members of a cohort. If those share memory, it is
 * written once for all. */
void ud_put_send(struct ud_writer *writer, const struct ud_cohort *cohort, const uint32_t *members,
                 uint32_t count, uint16_t tag, uint8_t from, struct ud_range range);
void ud_put_send_to_node(struct ud_writer *writer, uint16_t tag, uint8_t from,
                         struct ud_range range);

/* Any other step. `rank` sends its message; it is UD_NOBODY for a copy or this rank's own. */
void ud_put(struct ud_writer *writer, struct ud_step step, uint32_t rank);

/* The rounds that suit the cohort's network and the outline's slices. */
struct ud_exchange ud_exchange_in(const struct ud_writer *writer, const struct ud_cohort *cohort);
void ud_edges_in(const struct ud_writer *writer, const struct ud_cohort *cohort,
                 struct ud_edges *edges);

void ud_write_reduction(struct ud_writer *writer);
void ud_write_gather(struct ud_writer *writer);

#endif
