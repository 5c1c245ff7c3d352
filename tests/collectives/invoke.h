/* Makes a collective call through any interface, in any mode. */
#ifndef UNDYING_TESTS_COLLECTIVES_INVOKE_H
#define UNDYING_TESTS_COLLECTIVES_INVOKE_H

#include "tests/collectives/call.h"

enum { MAX_RANKS = 16 };

/* The arguments for one of the two buffers. A broadcast and a reduction take their count and type
 * from the receiving side. */
struct side {
    void *address;
    MPI_Count count;
    MPI_Datatype type;
    int *counts, *displacements;
    MPI_Count *wide_counts;
    MPI_Aint *wide_displacements;
};

struct request {
    MPI_Request mpi;
    undying_request api;
};

int invoke(const struct call *call, const struct side *send, const struct side *receive, MPI_Op op,
           struct request *request);

#endif
