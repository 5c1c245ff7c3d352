/* What can be measured for a cell, besides the time of its call. */
#ifndef UNDYING_BENCHMARKS_METHODS_H
#define UNDYING_BENCHMARKS_METHODS_H

#include "src/bench/measure.h"

extern struct ud_bench bench;
extern struct ud_interface linked;

/* A method's figure goes in the field `microseconds`, whatever its unit. */
typedef struct ud_bench_timing method(const struct ud_bench_cell *cell);

/* The floors on one node, with no library: one flag's trip, and one core's memcpy. */
method time_flags, time_copy;

/* Microseconds for each of 64 requests in flight, for a request's life, and for a communicator's.
 */
method time_in_flight, time_init_and_free, time_dup_and_free;

/* The share of a nonblocking call's time that sleeping between start and wait does not hide. */
method exposed_percent;

/* What a program pays for having the library there. Read these as differences. */
method peak_mib, own_wait_ns, own_test_ns, idle_core_percent;

#endif
