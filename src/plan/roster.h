/* The inside of a roster: the live ranks, sorted by place and cut into nested groups. */
#ifndef UNDYING_PLAN_ROSTER_H
#define UNDYING_PLAN_ROSTER_H

#include "src/plan/plan.h"

/* The groups of one level. Group g holds the seats from first[g] up to first[g + 1]. */
struct ud_groups {
    uint32_t *first;
    uint32_t count;
};

struct ud_roster {
    uint32_t size, live, view;
    const uint32_t *processes;
    uint32_t *rank_at; /* by seat; from `live` up to `size` it lists the dead, ascending */
    uint32_t *seat_of; /* by rank; UD_NOBODY for the dead */
    struct ud_groups level[UD_LEVELS];
};

uint32_t ud_group_of(const struct ud_groups *groups, uint32_t seat);

static inline uint32_t ud_process_of(const struct ud_roster *roster, uint32_t rank)
{
    return roster->processes ? roster->processes[rank] : rank;
}

static inline bool ud_is_dead(const struct ud_roster *roster, uint32_t rank)
{
    return roster->seat_of[rank] == UD_NOBODY;
}

#endif
