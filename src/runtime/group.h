/* The members of a communicator, which it shares with its duplicates. */
#ifndef UNDYING_RUNTIME_GROUP_H
#define UNDYING_RUNTIME_GROUP_H

#include <stdatomic.h>

#include "src/plan/plan.h"

#pragma GCC visibility push(hidden)

struct ud_runtime;

struct ud_group {
    _Atomic uint32_t users;
    uint32_t size, rank;
    uint32_t nodes;       /* before any death, so that all ranks choose alike */
    uint32_t absent_seen; /* the length of the log of the absent when the roster was checked */
    struct ud_roster *roster;
    struct ud_shared_plan *recent; /* the last broadcast's that had the job's own settings */
    const uint32_t *processes;     /* by rank; NULL if rank r is process r */
};

static inline uint32_t ud_member(const struct ud_group *group, uint32_t rank)
{
    return group->processes ? group->processes[rank] : rank;
}

/* The roster without the processes that are known to be absent. NULL if out of memory. */
const struct ud_roster *ud_group_roster(struct ud_runtime *runtime, struct ud_group *group);

#pragma GCC visibility pop

#endif
