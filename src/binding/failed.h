/* Which members of a group have really died. Ranks that only play dead do not count here. Unless it
 * says otherwise, a function wants the lock held. */
#ifndef UNDYING_BINDING_FAILED_H
#define UNDYING_BINDING_FAILED_H

#include "src/binding/library.h"

#pragma GCC visibility push(hidden)

/* These two need no lock. An evicted process counts itself among the dead. */
static inline uint32_t ud_known_deaths(void)
{
    return atomic_load_explicit(&ud_runtime()->deaths.dead_count, memory_order_relaxed);
}

/* Grows with each death and each revocation that this process learns of, and is 0 until then. */
static inline uint32_t ud_troubles(void)
{
    return ud_known_deaths() +
           atomic_load_explicit(&ud_runtime()->deaths.revocations, memory_order_relaxed);
}

bool ud_is_evicted(void);
bool ud_has_died(uint32_t process);

/* The first death that this process learnt of, or UD_NOBODY. */
uint32_t ud_first_dead(void);

uint32_t ud_count_failed(const struct ud_group *group);

/* Writes the ud_count_failed ranks, in the order in which this process learnt of their deaths. */
void ud_list_failed(const struct ud_group *group, int ranks[]);

#pragma GCC visibility pop

#endif
