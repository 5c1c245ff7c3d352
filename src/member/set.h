/* A set of numbers, kept as sorted runs. The processes of a node have consecutive seats, so a set
 * of seats stays small however many whole nodes are in it. */
#ifndef UNDYING_MEMBER_SET_H
#define UNDYING_MEMBER_SET_H

#include "src/base/array.h"

/* The numbers from `first` up to, and without, `end`. */
struct ud_run {
    uint32_t first, end;
};

/* Starts zeroed. No two runs touch, so equal sets have equal runs. */
struct ud_set {
    UD_ARRAY(struct ud_run) runs;
    uint32_t size;   /* the numbers in all runs */
    uint64_t digest; /* equal for equal sets, and almost never for others */
};

bool ud_set_has(const struct ud_set *set, uint32_t number);

/* The first stretch of `within` that the set lacks. It is empty if the set has all of it. */
struct ud_run ud_set_gap(const struct ud_set *set, struct ud_run within);

/* False if out of memory, which leaves the set as it was. */
bool ud_set_add(struct ud_set *set, struct ud_run run);

void ud_set_clear(struct ud_set *set);
void ud_set_free(struct ud_set *set);

static inline bool ud_run_is_empty(struct ud_run run)
{
    return run.first >= run.end;
}

static inline bool ud_run_has(struct ud_run run, uint32_t number)
{
    return run.first <= number && number < run.end;
}

static inline struct ud_run ud_run_of(uint32_t number)
{
    return (struct ud_run){number, number + 1};
}

#endif
