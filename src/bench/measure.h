/* Times collective calls on the world. All ranks call these functions alike, and get the same
 * answer. Running out of memory ends the job. */
#ifndef UNDYING_BENCH_MEASURE_H
#define UNDYING_BENCH_MEASURE_H

#include "src/bench/interface.h"

/* Start it zeroed, but for the first three fields. */
struct ud_bench {
    int rank, ranks; /* Any ranks from `ranks` on have died. */
    double seconds;  /* to spend on one figure, roughly */
    char *memory;    /* kept from cell to cell, so that no cell pays for page faults; free it */
    size_t size;
};

enum ud_bench_outcome { UD_BENCH_TIMED, UD_BENCH_WRONG_RESULT, UD_BENCH_NO_SUCH_CALL };

struct ud_bench_timing {
    enum ud_bench_outcome outcome;
    double microseconds; /* for one call, until all ranks are done */
    long calls;          /* in all, with the warm-up */
};

struct ud_bench_timing ud_measure_cell(struct ud_bench *bench, const struct ud_interface *interface,
                                       const struct ud_bench_cell *cell);

/* The pieces of that, for timing other things. */

/* Does something `count` times, and returns whether its results were right. */
typedef bool ud_bench_steps(void *context, long count);

/* Passes only multiples of `unit` as the count. `interface` serves to line the ranks up. */
struct ud_bench_timing ud_measure_steps(const struct ud_bench *bench,
                                        const struct ud_interface *interface, ud_bench_steps *steps,
                                        void *context, long unit);

/* At least `size` bytes, aligned to a page and valid until the next call. */
char *ud_bench_memory(struct ud_bench *bench, size_t size);

double ud_bench_now(void); /* in seconds */

#endif
