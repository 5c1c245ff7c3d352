#include "src/member/set.h"

#include <stdlib.h>
#include <string.h>

/* The index of the first run that ends at or after `end`, or the count of runs. */
static size_t first_reaching(const struct ud_set *set, uint32_t end)
{
    size_t low = 0;
    for (size_t high = set->runs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (set->runs.items[middle].end < end)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ud_set_has(const struct ud_set *set, uint32_t number)
{
    size_t index = first_reaching(set, number + 1);
    return index < set->runs.count && ud_run_has(set->runs.items[index], number);
}

struct ud_run ud_set_gap(const struct ud_set *set, struct ud_run within)
{
    if (ud_run_is_empty(within))
        return within;
    size_t index = first_reaching(set, within.first + 1);
    if (index < set->runs.count && set->runs.items[index].first <= within.first)
        within.first = set->runs.items[index++].end;
    if (index < set->runs.count && set->runs.items[index].first < within.end)
        within.end = set->runs.items[index].first;
    return within;
}

static uint64_t digest_of(struct ud_run run)
{
    return ud_mix((uint64_t)run.first << 32 | run.end);
}

bool ud_set_add(struct ud_set *set, struct ud_run run)
{
    if (ud_run_is_empty(ud_set_gap(set, run)))
        return true;
    if (!UD_RESERVE(&set->runs, set->runs.count + 1))
        return false;
    struct ud_run *runs = set->runs.items;
    size_t from = first_reaching(set, run.first);
    size_t to = from;
    for (; to < set->runs.count && runs[to].first <= run.end; to++) {
        run.first = (uint32_t)ud_min(run.first, runs[to].first);
        run.end = (uint32_t)ud_max(run.end, runs[to].end);
        set->size -= runs[to].end - runs[to].first;
        set->digest -= digest_of(runs[to]);
    }
    if (to != from + 1)
        memmove(&runs[from + 1], &runs[to], (set->runs.count - to) * sizeof *runs);
    runs[from] = run;
    set->runs.count = set->runs.count + 1 - (to - from);
    set->size += run.end - run.first;
    set->digest += digest_of(run);
    return true;
}

void ud_set_clear(struct ud_set *set)
{
    set->runs.count = 0;
    set->size = 0;
    set->digest = 0;
}

void ud_set_free(struct ud_set *set)
{
    free(set->runs.items);
    *set = (struct ud_set){0};
}
