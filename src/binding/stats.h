/* What UNDYING_STATS prints: a line from each rank, and one table for the whole job. While it is
 * off, a call pays one test of a flag. None of this wants the lock. */
#ifndef UNDYING_BINDING_STATS_H
#define UNDYING_BINDING_STATS_H

#include "src/binding/arguments.h"
#include "src/binding/library.h"

#pragma GCC visibility push(hidden)

/* 0 unless calls are counted. Pass the result to one of the functions below, if it is not 0. */
static inline ud_time ud_stats_clock(void)
{
    return __builtin_expect(ud_library.counts_calls, 0) ? ud_now() : 0;
}

/* A call has returned with `error`. The init of a served request only adds time, since its starts
 * are the calls. */
void ud_count_call(const struct ud_arguments *arguments, bool is_init, bool passed, int error,
                   ud_time began);

/* A served request has been started (1 call), or tested or waited for (0 calls). */
void ud_count_served(enum ud_operation operation, uint64_t calls, uint64_t bytes, ud_time began);

/* An agreement has returned. After a death, its time counts as recovery. */
void ud_count_agreement(ud_time began);

struct ud_totals ud_own_totals(void);

/* A ud_kernel for whole `struct ud_totals`. */
void ud_add_totals(void *result, const void *left, const void *right, size_t bytes);

/* Collective over the world, through the MPI: for a job without deaths. */
void ud_add_totals_through_mpi(struct ud_totals *totals);

void ud_print_totals(const struct ud_totals *totals);
void ud_print_rank_line(uint32_t rank, uint64_t passed, const char *remark);

#pragma GCC visibility pop

#endif
