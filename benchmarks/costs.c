#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#include "benchmarks/methods.h"
#include "src/bench/data.h"

enum { IN_FLIGHT = 64 };

/* Requests for one cell, each with its own buffers, all from root 0. */
struct batch {
    struct ud_bench_cell cell;
    int count;
    long rounds;
    struct ud_bench_data data[IN_FLIGHT];
    struct ud_bench_role roles[IN_FLIGHT];
    union ud_bench_request requests[IN_FLIGHT];
};

static struct batch batch;

static void call(int i)
{
    ud_bench_call(&linked, batch.cell.operation, batch.cell.form, &batch.roles[i].arguments,
                  &batch.requests[i]);
}

static void open_batch(const struct ud_bench_cell *cell, int count)
{
    batch = (struct batch){.cell = *cell, .count = count};
    size_t size = ud_bench_data_size(cell, bench.ranks);
    char *memory = ud_bench_memory(&bench, size == SIZE_MAX ? size : size * (size_t)count);
    for (int i = 0; i < count; i++) {
        if (!ud_bench_data_open(&batch.data[i], cell, bench.rank, bench.ranks,
                                memory + size * (size_t)i))
            MPI_Abort(MPI_COMM_WORLD, 1);
        batch.roles[i] = ud_bench_role_for(&batch.data[i], 0);
        ud_bench_data_fill(&batch.data[i], &batch.roles[i]);
        if (cell->form == UD_BENCH_PERSISTENT)
            call(i);
    }
}

static struct ud_bench_timing close_batch(struct ud_bench_timing timing)
{
    for (int i = 0; i < batch.count; i++) {
        if (batch.cell.form == UD_BENCH_PERSISTENT)
            linked.request_free(&batch.requests[i]);
        ud_bench_data_close(&batch.data[i]);
    }
    return timing;
}

static void start_batch(void)
{
    batch.rounds++;
    for (int i = 0; i < batch.count; i++) {
        ud_bench_data_stamp(&batch.data[i], &batch.roles[i], batch.rounds + i);
        if (batch.cell.form == UD_BENCH_PERSISTENT)
            linked.start(&batch.requests[i]);
        else
            call(i);
    }
}

static bool finish_batch(void)
{
    bool right = true;
    for (int i = 0; i < batch.count; i++) {
        if (batch.cell.form != UD_BENCH_BLOCKING)
            linked.wait(&batch.requests[i], MPI_STATUS_IGNORE);
        right &= ud_bench_data_has_stamps(&batch.data[i], &batch.roles[i], batch.rounds + i);
    }
    return right;
}

static bool run_batches(void *context, long count)
{
    (void)context;
    bool right = true;
    for (; count; count -= batch.count) {
        start_batch();
        right &= finish_batch();
    }
    return right;
}

struct ud_bench_timing time_in_flight(const struct ud_bench_cell *cell)
{
    open_batch(cell, IN_FLIGHT);
    return close_batch(ud_measure_steps(&bench, &linked, run_batches, NULL, IN_FLIGHT));
}

static bool free_and_init(void *context, long count)
{
    (void)context;
    while (count--) {
        linked.request_free(batch.requests);
        call(0);
    }
    return true;
}

struct ud_bench_timing time_init_and_free(const struct ud_bench_cell *cell)
{
    if (cell->form != UD_BENCH_PERSISTENT)
        return (struct ud_bench_timing){.outcome = UD_BENCH_NO_SUCH_CALL};
    open_batch(cell, 1);
    return close_batch(ud_measure_steps(&bench, &linked, free_and_init, NULL, 1));
}

static bool dup_and_free(void *context, long count)
{
    bool reduces = *(const enum ud_bench_operation *)context != UD_BENCH_BCAST;
    while (count--) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (reduces)
            MPI_Allreduce(MPI_IN_PLACE, &(double){0}, 1, MPI_DOUBLE, MPI_SUM, comm);
        else
            MPI_Bcast(&(double){0}, 1, MPI_DOUBLE, 0, comm);
        MPI_Comm_free(&comm);
    }
    return true;
}

struct ud_bench_timing time_dup_and_free(const struct ud_bench_cell *cell)
{
    enum ud_bench_operation operation = cell->operation;
    return ud_measure_steps(&bench, &linked, dup_and_free, &operation, 1);
}

static void sleep_for(double time)
{
    nanosleep(&(struct timespec){(time_t)time, (long)((time - (double)(time_t)time) * 1e9)}, NULL);
}

/* All ranks sleep for twice the transfer, and the one that spends longest in the calls counts. */
struct ud_bench_timing exposed_percent(const struct ud_bench_cell *cell)
{
    enum { ROUNDS = 10 };
    open_batch(cell, 1);
    struct ud_bench_timing timing = ud_measure_steps(&bench, &linked, run_batches, NULL, 1);
    double transfer = timing.microseconds / 1e6;
    double own[2] = {0}, worst[2]; /* the time in calls, and the wrong results */
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = ud_bench_now();
        start_batch();
        own[0] += ud_bench_now() - start;
        sleep_for(2 * transfer);
        double woken = ud_bench_now();
        own[1] += !finish_batch();
        own[0] += ud_bench_now() - woken;
    }
    MPI_Allreduce(own, worst, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    timing.microseconds = 100 * worst[0] / ROUNDS / transfer;
    timing.outcome = worst[1] > 0 ? UD_BENCH_WRONG_RESULT : timing.outcome;
    return close_batch(timing);
}

struct ud_bench_timing peak_mib(const struct ud_bench_cell *cell)
{
    struct ud_bench_timing timing = {0};
    for (struct ud_bench_cell part = *cell; part.bytes >= 8 && !timing.outcome; part.bytes /= 4)
        timing = ud_measure_cell(&bench, &linked, &part);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    timing.microseconds = (double)usage.ru_maxrss / 1024;
    return timing;
}

static bool wait_inactive(void *request, long count)
{
    while (count--)
        MPI_Wait(request, MPI_STATUS_IGNORE);
    return true;
}

static bool test_unmatched(void *request, long count)
{
    int done = 0;
    while (count-- && !done)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return !done;
}

static struct ud_bench_timing time_own_request(ud_bench_steps *steps, bool started)
{
    MPI_Request request;
    MPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
    if (started)
        MPI_Start(&request);
    struct ud_bench_timing timing = ud_measure_steps(&bench, &linked, steps, &request, 1);
    if (started)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    timing.microseconds *= 1e3;
    return timing;
}

struct ud_bench_timing own_wait_ns(const struct ud_bench_cell *cell)
{
    (void)cell;
    return time_own_request(wait_inactive, false);
}

struct ud_bench_timing own_test_ns(const struct ud_bench_cell *cell)
{
    (void)cell;
    return time_own_request(test_unmatched, true);
}

struct ud_bench_timing idle_core_percent(const struct ud_bench_cell *cell)
{
    (void)cell;
    const double pause = 0.5;
    clock_t used = clock();
    sleep_for(pause);
    return (struct ud_bench_timing){.microseconds =
                                        100 * (double)(clock() - used) / CLOCKS_PER_SEC / pause};
}
