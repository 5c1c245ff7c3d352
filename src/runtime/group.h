/* The members of a communicator, which it shares with its duplicates. */
#ifndef UNDYING_RUNTIME_GROUP_H
#define UNDYING_RUNTIME_GROUP_H

#include <stdatomic.h>

#include "src/collective/collective.h"

#pragma GCC visibility push(hidden)

struct ud_runtime;

/* A group's team, and what it takes to bring that up to date. */
struct ud_crew {
    struct ud_team team;
    struct ud_group *group;
    /* Ranks that only play dead take part in all but agreements, unlike in the group's roster. */
    struct ud_roster *own_roster;
    bool has_own_roster;
    bool is_current; /* false if there was no memory to follow the latest death */
    uint32_t view;
    uint32_t lanes;
    LIST_ENTRY(ud_crew) in_use;
};

struct ud_group {
    _Atomic uint32_t users;
    uint32_t size, rank;
    uint32_t nodes;       /* before any death, so that all ranks choose alike */
    uint32_t absent_seen; /* the length of the log of the absent when the roster was checked */
    struct ud_roster *roster;
    struct ud_shared_plan *recent; /* the last broadcast's that had the job's own settings */
    struct ud_crew *crews[2];      /* without and with a roster of its own; made on first use */
    const uint32_t *processes;     /* by rank; NULL if rank r is process r */
};

static inline uint32_t ud_member(const struct ud_group *group, uint32_t rank)
{
    return group->processes ? group->processes[rank] : rank;
}

/* UD_NOBODY for a process that is no member. */
uint32_t ud_rank_in_group(const struct ud_group *group, uint32_t process);

/* Drops one user, and frees the group after the last. Needs no lock. */
void ud_group_release(struct ud_group *group);

bool ud_is_on_one_node(const struct ud_runtime *runtime, const struct ud_group *group);

/* A new roster of all members. NULL if out of memory. */
struct ud_roster *ud_first_roster(const struct ud_runtime *runtime, const struct ud_group *group);

/* The roster without the processes that are known to be absent. NULL if out of memory. */
const struct ud_roster *ud_group_roster(struct ud_runtime *runtime, struct ud_group *group);

#pragma GCC visibility pop

#endif
