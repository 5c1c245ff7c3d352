/* Times a process's first call of ud_locate, as in MPI_Init, for 64 ranks on this node. */
#include <stdio.h>
#include <time.h>

#include "src/topology/topology.h"

enum { RANKS = 64 };

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(void)
{
    static cpu_set_t bindings[RANKS];
    struct ud_place places[RANKS];
    struct ud_machine machine;
    for (size_t rank = 0; rank < RANKS; rank++)
        CPU_SET(rank % 2, &bindings[rank]);
    double start = milliseconds();
    bool found = ud_locate(RANKS, bindings, places, &machine);
    printf("%.2f ms; L1 %u, L2 %u\n", milliseconds() - start, machine.l1_cache, machine.l2_cache);
    return !found;
}
