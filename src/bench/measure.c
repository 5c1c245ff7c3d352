#include "src/bench/measure.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/bench/data.h"

/* The persistent form needs a request for each root, so a large job takes a sample of them. */
enum { MAX_ROOTS = 64, PAGE = 4096 };

struct trial {
    const struct ud_interface *interface;
    struct ud_bench_data data;
    int roots;
    struct ud_bench_role roles[MAX_ROOTS];
    union ud_bench_request requests[MAX_ROOTS];
    long calls;
};

static _Noreturn void run_out_of_memory(void)
{
    fputs("undying: the benchmark is out of memory; try smaller sizes\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

char *ud_bench_memory(struct ud_bench *bench, size_t size)
{
    if (size <= bench->size)
        return bench->memory;
    free(bench->memory);
    if (size == SIZE_MAX || posix_memalign((void **)&bench->memory, PAGE, size))
        run_out_of_memory();
    bench->size = size;
    return memset(bench->memory, 0, size);
}

double ud_bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void line_up(const struct ud_interface *interface)
{
    ud_bench_call(interface, UD_BENCH_BARRIER, UD_BENCH_BLOCKING, &(struct ud_bench_arguments){0},
                  NULL);
}

/* The mean of the ranks' times between two barriers. Only the interface under test is used, since
 * the MPI's own calls fail after a death, and may spin on a crowded machine. */
static double run_once(const struct ud_bench *bench, const struct ud_interface *interface,
                       ud_bench_steps *steps, void *context, long count,
                       struct ud_bench_timing *timing)
{
    line_up(interface);
    double start = ud_bench_now();
    bool right = steps(context, count);
    line_up(interface);
    double own[] = {ud_bench_now() - start, !right}, sums[2] = {0};
    ud_bench_call(
        interface, UD_BENCH_ALLREDUCE, UD_BENCH_BLOCKING,
        &(struct ud_bench_arguments){.send = own, .receive = sums, .count = 2, .type = MPI_DOUBLE},
        NULL);
    timing->calls += count;
    if (sums[1] > 0)
        timing->outcome = UD_BENCH_WRONG_RESULT;
    return sums[0] / bench->ranks;
}

/* The shorter runs that find the count are the warm-up too. Of two full runs the better counts,
 * since noise only ever adds time; one run that is far too long is left at that. */
struct ud_bench_timing ud_measure_steps(const struct ud_bench *bench,
                                        const struct ud_interface *interface, ud_bench_steps *steps,
                                        void *context, long unit)
{
    struct ud_bench_timing timing = {UD_BENCH_TIMED, 0, 0};
    double goal = bench->seconds / 2, time = 0;
    long count = unit;
    while ((time = run_once(bench, interface, steps, context, count, &timing)) < 0.7 * goal)
        count =
            time < goal / 16 ? 8 * count : ((long)((double)count * goal / time) / unit + 1) * unit;
    if (time < 8 * goal || count > unit) {
        double again = run_once(bench, interface, steps, context, count, &timing);
        time = again < time ? again : time;
    }
    timing.microseconds = 1e6 * time / (double)count;
    return timing;
}

static void call(struct trial *trial, int turn)
{
    const struct ud_bench_cell *cell = &trial->data.cell;
    union ud_bench_request *request = &trial->requests[turn];
    if (cell->form == UD_BENCH_PERSISTENT)
        trial->interface->start(request);
    else
        ud_bench_call(trial->interface, cell->operation, cell->form, &trial->roles[turn].arguments,
                      request);
    if (cell->form != UD_BENCH_BLOCKING)
        trial->interface->wait(request, MPI_STATUS_IGNORE);
}

static bool stamped_calls(void *context, long count)
{
    struct trial *trial = context;
    bool right = true;
    for (int turn = 0; count--; turn = turn + 1 < trial->roots ? turn + 1 : 0) {
        ud_bench_data_stamp(&trial->data, &trial->roles[turn], ++trial->calls);
        call(trial, turn);
        right &= ud_bench_data_has_stamps(&trial->data, &trial->roles[turn], trial->calls);
    }
    return right;
}

/* One call is checked in every element. Each further persistent request runs once, since an MPI may
 * map its buffers only then. */
static bool first_calls(void *context, long count)
{
    struct trial *trial = context;
    bool right = true;
    for (int turn = trial->roots - 1; count--; turn--) {
        const struct ud_bench_role *role = &trial->roles[turn];
        bool is_checked = turn == trial->roots - 1;
        if (is_checked)
            ud_bench_data_fill(&trial->data, role);
        call(trial, turn);
        right &= !is_checked || ud_bench_data_is_right(&trial->data, role);
    }
    return right;
}

static bool is_possible(const struct ud_interface *interface, const struct ud_bench_cell *cell)
{
    bool reduces = cell->operation == UD_BENCH_REDUCE || cell->operation == UD_BENCH_ALLREDUCE;
    return !(reduces && cell->type >= UD_BENCH_STRIDED) &&
           interface->calls[cell->operation][cell->form] &&
           interface->calls[UD_BENCH_BARRIER][UD_BENCH_BLOCKING] &&
           interface->calls[UD_BENCH_ALLREDUCE][UD_BENCH_BLOCKING];
}

static int roots_for(const struct ud_bench_cell *cell, int ranks)
{
    enum ud_bench_operation base = ud_bench_base(cell->operation);
    if (!cell->rotating || base == UD_BENCH_BARRIER || base == UD_BENCH_ALLREDUCE ||
        base == UD_BENCH_ALLGATHER)
        return 1;
    return ranks < MAX_ROOTS ? ranks : MAX_ROOTS;
}

struct ud_bench_timing ud_measure_cell(struct ud_bench *bench, const struct ud_interface *interface,
                                       const struct ud_bench_cell *cell)
{
    if (!is_possible(interface, cell))
        return (struct ud_bench_timing){UD_BENCH_NO_SUCH_CALL, 0, 0};
    struct trial trial = {.interface = interface, .roots = roots_for(cell, bench->ranks)};
    char *memory = ud_bench_memory(bench, ud_bench_data_size(cell, bench->ranks));
    if (!ud_bench_data_open(&trial.data, cell, bench->rank, bench->ranks, memory))
        run_out_of_memory();
    int requests = cell->form == UD_BENCH_PERSISTENT ? trial.roots : 0;
    for (int turn = 0; turn < trial.roots; turn++)
        trial.roles[turn] = ud_bench_role_for(&trial.data, turn * bench->ranks / trial.roots);
    for (int turn = 0; turn < requests; turn++)
        ud_bench_call(interface, cell->operation, cell->form, &trial.roles[turn].arguments,
                      &trial.requests[turn]);

    struct ud_bench_timing first = {UD_BENCH_TIMED, 0, 0}, timing = {UD_BENCH_WRONG_RESULT, 0, 0};
    run_once(bench, interface, first_calls, &trial, requests ? requests : 1, &first);
    if (first.outcome == UD_BENCH_TIMED)
        timing = ud_measure_steps(bench, interface, stamped_calls, &trial, trial.roots);
    timing.calls += first.calls;

    for (int turn = 0; turn < requests; turn++)
        interface->request_free(&trial.requests[turn]);
    ud_bench_data_close(&trial.data);
    return timing;
}
