/* Memory and dice for the simulators, which run only inside the command and the tests. */
#ifndef UNDYING_SIM_SUPPORT_H
#define UNDYING_SIM_SUPPORT_H

#include <err.h>
#include <stdlib.h>

#include "src/plan/tree.h"

static inline void ud_must_succeed(bool had_memory)
{
    if (!had_memory)
        errx(EXIT_FAILURE, "the simulation ran out of memory");
}

static inline void *ud_must(void *pointer)
{
    ud_must_succeed(pointer);
    return pointer;
}

static inline void ud_must_have(bool has_memory)
{
    if (!has_memory)
        ud_must(NULL);
}

/* A number below `bound`. Any value seeds the dice. */
static inline uint32_t ud_roll(uint64_t *dice, uint32_t bound)
{
    *dice = ud_mix(*dice);
    return (uint32_t)((*dice >> 32) * bound >> 32);
}

static inline bool ud_chance(uint64_t *dice, uint32_t percent)
{
    return ud_roll(dice, 100) < percent;
}

/* Fills `order` with the numbers below `count`, shuffled. */
static inline void ud_shuffle(uint64_t *dice, uint32_t *order, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = ud_roll(dice, i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

#endif
