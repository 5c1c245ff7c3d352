/* Over 2^31 elements in one part, and over 4 GiB in one buffer. Needs 2 ranks of 7 GiB each. */
#include <stdlib.h>
#include <string.h>

#include "tests/collectives/invoke.h"

static const size_t part = ((size_t)1 << 31) + 4104;
static char *own, *all;

/* An exclusive or in place, of the root's pattern and zeros. A mark in both parts must cancel. */
static void reduce(struct call call)
{
    size_t size = 2 * part;
    bool is_root = rank == call.root, gets_result = is_root || call.operation == ALLREDUCE;
    if (is_root)
        fill(all, size, call.operation);
    else
        memset(all, 0, size);
    all[size - 5] ^= 1;
    struct side send = {.address = gets_result ? MPI_IN_PLACE : all};
    struct side receive = {gets_result ? all : NULL, (MPI_Count)size, .type = MPI_BYTE};
    CHECK(invoke(&call, &send, &receive, MPI_BXOR, NULL) == MPI_SUCCESS);
    CHECK(!gets_result || holds(all, size, call.operation));
}

/* The v forms put rank 1's block first. */
static void move(struct call call)
{
    bool is_uneven = call.operation >= ALLGATHERV,
         scatters = call.operation == SCATTER || call.operation == SCATTERV;
    bool has_all = rank == call.root || call.operation == ALLGATHER || call.operation == ALLGATHERV;
    MPI_Aint places[] = {is_uneven ? (MPI_Aint)part : 0, is_uneven ? 0 : (MPI_Aint)part};
    MPI_Count counts[] = {(MPI_Count)part, (MPI_Count)part};
    struct side one = {own, counts[0], .type = MPI_BYTE},
                both = {all, counts[0], MPI_BYTE, .wide_counts = counts,
                        .wide_displacements = places};
    uint64_t seed = 10 * (uint64_t)call.operation;
    for (int owner = 0; owner < 2 && scatters && has_all; owner++)
        fill(all + places[owner], part, seed + (uint64_t)owner);
    if (!scatters)
        fill(own, part, seed + (uint64_t)rank);
    CHECK(invoke(&call, scatters ? &both : &one, scatters ? &one : &both, MPI_OP_NULL, NULL) ==
          MPI_SUCCESS);
    CHECK(holds(own, part, seed + (uint64_t)rank));
    for (int owner = 0; owner < 2 && has_all; owner++)
        CHECK(holds(all + places[owner], part, seed + (uint64_t)owner));
}

static void run(void)
{
    own = malloc(part);
    all = malloc(2 * part);
    CHECK(ranks == 2 && own && all);
    for (enum operation operation = REDUCE; operation < OPERATIONS; operation++) {
        enum interface interface = MPI_VERSION >= 4 && operation % 2 ? LARGE_MPI : C_API;
        (reduces(operation) ? reduce : move)(
            (struct call){operation, BLOCKING, interface, MPI_COMM_WORLD, .root = 1});
    }
    free(own);
    free(all);
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv, (const struct scenario[]){{"run", run}, {0}});
}
