/* The steps of a placement. */
#ifndef UNDYING_MAP_STEPS_H
#define UNDYING_MAP_STEPS_H

#include <stdlib.h>

#include "src/map/map.h"
#include "src/plan/tree.h"

/* Prints the reason and ends the process. */
_Noreturn void ud_give_up(const char *reason);

static inline void ud_need_memory(bool granted)
{
    if (!granted)
        ud_give_up("out of memory");
}

static inline void *ud_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    ud_need_memory(memory);
    return memory;
}

static inline double *ud_filled(uint32_t count, double value)
{
    double *values = ud_zeroed(count, sizeof *values);
    for (uint32_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

/* A pseudo-random number below `bound`. */
static inline uint32_t ud_draw(uint64_t *seed, uint32_t bound)
{
    return (uint32_t)((ud_mix(++*seed) >> 32) * bound >> 32);
}

static inline size_t ud_edges(const struct ud_graph *graph)
{
    return graph->first[graph->size];
}

/* The graph whose vertex g merges the tasks with group_of[task] == g. UD_NOBODY drops a task. */
struct ud_graph ud_contract(const struct ud_graph *graph, const uint32_t *group_of,
                            uint32_t groups);

struct ud_bounds {
    double low, high;
};

/* How far `weight` lies outside the bounds. */
static inline double ud_excess(struct ud_bounds bounds, double weight)
{
    return weight > bounds.high  ? weight - bounds.high
           : weight < bounds.low ? bounds.low - weight
                                 : 0;
}

/* Cuts little traffic, with the weight of side 0 as near to `wanted` as can be found. Keeps the
 * best of several tries. */
void ud_bisect(const struct ud_graph *graph, const double *weights, struct ud_bounds wanted,
               uint32_t tries, uint64_t *seed, uint8_t *side);

/* Brings every core's load within `allowed`, then anneals for about `work` visits to edges.
 * False if it finds no way into the bounds. */
bool ud_refine(const struct ud_mapping_problem *problem, struct ud_bounds allowed, uint64_t work,
               uint64_t *seed, uint32_t *core_of);

#endif
