#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "benchmarks/methods.h"

/* Processors fetch cache lines in pairs. */
struct flag {
    _Alignas(128) _Atomic long turn;
};

static struct flag *flags; /* one for each rank, kept to the end */
static bool is_crowded;
static long turn;

static void await(const struct flag *flag)
{
    while (atomic_load_explicit(&flag->turn, memory_order_acquire) < turn)
        if (is_crowded)
            sched_yield();
}

/* Each rank raises its flag, and waits for all the others. */
static bool exchange(void *context, long count)
{
    (void)context;
    while (count--) {
        atomic_store_explicit(&flags[bench.rank].turn, ++turn, memory_order_release);
        for (int rank = 0; rank < bench.ranks; rank++)
            if (rank != bench.rank)
                await(&flags[rank]);
    }
    return true;
}

/* The ranks take turns to raise one flag, as rotating roots would. */
static bool pass(void *context, long count)
{
    (void)context;
    for (int root = 0; count--; root = root + 1 < bench.ranks ? root + 1 : 0) {
        turn++;
        if (root == bench.rank)
            atomic_store_explicit(&flags->turn, turn, memory_order_release);
        else
            await(flags);
    }
    return true;
}

static void share_flags(void)
{
    MPI_Win window;
    MPI_Aint size = (bench.ranks + 1) * (MPI_Aint)sizeof *flags;
    int unit = 0;
    char *memory = NULL;
    MPI_Win_allocate_shared(bench.rank ? 0 : size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                            &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &memory);
    flags = (struct flag *)(memory + -(size_t)memory % sizeof *flags);
    flags[bench.rank].turn = 0;
    is_crowded = bench.ranks > sysconf(_SC_NPROCESSORS_ONLN);
}

struct ud_bench_timing time_flags(const struct ud_bench_cell *cell)
{
    if (!flags)
        share_flags();
    return ud_measure_steps(&bench, &linked, cell->operation == UD_BENCH_BCAST ? pass : exchange,
                            NULL, bench.ranks);
}

static bool copy(void *context, long count)
{
    size_t bytes = *(size_t *)context;
    for (; count && bench.rank == 0; count--)
        memcpy(bench.memory + bytes, bench.memory, bytes);
    return true;
}

struct ud_bench_timing time_copy(const struct ud_bench_cell *cell)
{
    size_t bytes = cell->bytes;
    ud_bench_memory(&bench, 2 * bytes);
    return ud_measure_steps(&bench, &linked, copy, &bytes, 1);
}
