/* A cell's buffers, and the values by which its results are checked. */
#ifndef UNDYING_BENCH_DATA_H
#define UNDYING_BENCH_DATA_H

#include "src/bench/interface.h"

/* Blocks that follow each other in memory. A block's values are those of a common sequence, times
 * `weight`, plus a number that stands for the rank that the block comes from or goes to. */
struct ud_bench_blocks {
    char *start;
    int count;
    int weight, first_mark;
};

struct ud_bench_data {
    struct ud_bench_cell cell;
    int rank, ranks;
    size_t elements, extent, span; /* A block has `elements`, `extent` apart, in `span` bytes. */
    char *send, *receive;
    struct ud_bench_arguments common;
};

/* What one rank passes, writes and expects in a call with one root. */
struct ud_bench_role {
    struct ud_bench_arguments arguments;
    struct ud_bench_blocks input, output;
};

/* The bytes of a rank's two buffers together; SIZE_MAX if MPI's int counts cannot describe them. */
size_t ud_bench_data_size(const struct ud_bench_cell *cell, int ranks);

/* Takes `memory` of that size, aligned to a page. False if out of memory; close it either way. */
bool ud_bench_data_open(struct ud_bench_data *data, const struct ud_bench_cell *cell, int rank,
                        int ranks, char *memory);
void ud_bench_data_close(struct ud_bench_data *data);

struct ud_bench_role ud_bench_role_for(const struct ud_bench_data *data, int root);

/* Write and check every element. */
void ud_bench_data_fill(const struct ud_bench_data *data, const struct ud_bench_role *role);
bool ud_bench_data_is_right(const struct ud_bench_data *data, const struct ud_bench_role *role);

/* Write and check one element in each page, with a value that changes from call to call. Doing so
 * to all elements would time the benchmark instead of the operation. */
void ud_bench_data_stamp(const struct ud_bench_data *data, const struct ud_bench_role *role,
                         long call);
bool ud_bench_data_has_stamps(const struct ud_bench_data *data, const struct ud_bench_role *role,
                              long call);

#endif
