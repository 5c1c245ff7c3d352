/* The collective operations, as settings, plans and statistics name them. */
#ifndef UNDYING_PLAN_OPERATION_H
#define UNDYING_PLAN_OPERATION_H

#include <stdbool.h>

/* The gathers and the scatter include their forms with uneven blocks. */
enum ud_operation {
    UD_BCAST,
    UD_BARRIER,
    UD_REDUCE,
    UD_ALLREDUCE,
    UD_ALLGATHER,
    UD_GATHER,
    UD_SCATTER,
    UD_OPERATIONS
};

#define UD_OPERATION_NAMES                                                                         \
    "bcast", "barrier", "reduce", "allreduce", "allgather", "gather", "scatter"

static inline bool ud_has_root(enum ud_operation operation)
{
    return operation == UD_BCAST || operation == UD_REDUCE || operation >= UD_GATHER;
}

/* Whether a result may lack a dead rank's part. */
enum ud_on_death { UD_ON_DEATH_ERROR, UD_ON_DEATH_CONTINUE };

#endif
