/* A cell is one thing to time: an operation, its form, and its data. */
#ifndef UNDYING_BENCH_CELL_H
#define UNDYING_BENCH_CELL_H

#include <stdbool.h>
#include <stddef.h>

enum ud_bench_operation {
    UD_BENCH_BCAST,
    UD_BENCH_BARRIER,
    UD_BENCH_REDUCE,
    UD_BENCH_ALLREDUCE,
    UD_BENCH_ALLGATHER,
    UD_BENCH_GATHER,
    UD_BENCH_SCATTER,
    UD_BENCH_ALLGATHERV,
    UD_BENCH_GATHERV,
    UD_BENCH_SCATTERV,
    UD_BENCH_OPERATIONS
};

enum ud_bench_form { UD_BENCH_BLOCKING, UD_BENCH_NONBLOCKING, UD_BENCH_PERSISTENT, UD_BENCH_FORMS };

/* Strided is every other double. A struct has a double, an int and four chars in 32 bytes. */
enum ud_bench_type {
    UD_BENCH_DOUBLE,
    UD_BENCH_FLOAT,
    UD_BENCH_INT,
    UD_BENCH_STRIDED,
    UD_BENCH_STRUCT
};

/* By value, and ended by NULL. */
extern const char *const ud_bench_operation_names[], *const ud_bench_form_names[],
                                                         *const ud_bench_type_names[];

struct ud_bench_cell {
    enum ud_bench_operation operation;
    enum ud_bench_form form;
    enum ud_bench_type type;
    size_t bytes;  /* of one rank's share, rounded up to whole elements */
    bool rotating; /* The root moves on with each call, so that no rank can run ahead. */
    bool in_place;
};

/* Reads "allreduce,blocking,double,4096,fixed,apart". The last two may also be "rotating" and
 * "in-place". */
bool ud_parse_cell(const char *text, struct ud_bench_cell *cell);

/* The operation itself, or the one of which it is the v form. */
static inline enum ud_bench_operation ud_bench_base(enum ud_bench_operation operation)
{
    return operation < UD_BENCH_ALLGATHERV ? operation
                                           : operation - UD_BENCH_ALLGATHERV + UD_BENCH_ALLGATHER;
}

#endif
