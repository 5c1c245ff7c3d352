/* Times broadcasts. This is a plain MPI program: preloading the interposer makes it time Undying.
 *
 *     bcast CASE BYTES...      prints case,form,pattern,bytes,microseconds
 *
 * Only the broadcast under test passes between the ranks, even to line them up. The MPI's other
 * collectives would add their own noise, and do not work after a death. */
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "undying.h"

#pragma weak undying_bcast
#pragma weak undying_ibcast
#pragma weak undying_bcast_init
#pragma weak undying_start
#pragma weak undying_wait
#pragma weak undying_request_free

enum { MAX_RANKS = 256, IN_FLIGHT = 64, PAGE = 4096 };
enum form { BCAST, IBCAST, PERSISTENT, API_BCAST, API_IBCAST, API_PERSISTENT, FORMS };
static const char *const form_names[] = {"bcast",     "ibcast",     "persistent",
                                         "api-bcast", "api-ibcast", "api-persistent"};

struct cell {
    const char *name;
    enum form form;
    bool chain; /* the root rotates, so each broadcast waits for the last */
    size_t bytes, span;
    int count;
    MPI_Datatype type;
    char *buffer;
    MPI_Request requests[MAX_RANKS];
    undying_request own[MAX_RANKS];
    void (*step)(struct cell *cell, int root);
};

static int rank, live; /* ranks from `live` on have died */
static uint64_t epoch;
static double budget = 0.01; /* seconds for one measurement */

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "bcast: rank %d: %s\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

/* Every broadcast changes and checks a word in each page. Doing that to all bytes would time the
 * benchmark instead of the broadcast. */
static void stamp(char *buffer, size_t span, bool check)
{
    for (size_t at = 0; at + sizeof epoch <= span; at += PAGE) {
        uint64_t word = epoch + at;
        if (check)
            require(memcmp(buffer + at, &word, sizeof word) == 0, "wrong data");
        else
            memcpy(buffer + at, &word, sizeof word);
    }
}

static void move(struct cell *cell, int root)
{
    MPI_Request request = MPI_REQUEST_NULL;
    undying_request own = UNDYING_REQUEST_NULL;
    switch (cell->form) {
    case BCAST:
        MPI_Bcast(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD);
        break;
    case IBCAST:
        MPI_Ibcast(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case PERSISTENT:
        MPI_Start(&cell->requests[root]);
        MPI_Wait(&cell->requests[root], MPI_STATUS_IGNORE);
        break;
    case API_BCAST:
        undying_bcast(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD);
        break;
    case API_IBCAST:
        undying_ibcast(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD, &own);
        undying_wait(&own, MPI_STATUS_IGNORE);
        break;
    default:
        undying_start(&cell->own[root]);
        undying_wait(&cell->own[root], MPI_STATUS_IGNORE);
    }
}

static void one_broadcast(struct cell *cell, int root)
{
    epoch++;
    if (rank == root)
        stamp(cell->buffer, cell->span, false);
    move(cell, root);
    if (rank != root)
        stamp(cell->buffer, cell->span, true);
}

static void many_broadcasts(struct cell *cell, int root)
{
    epoch++;
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        char *buffer = cell->buffer + i * cell->span;
        if (rank == root)
            stamp(buffer, cell->span, false);
        if (cell->form == IBCAST)
            MPI_Ibcast(buffer, cell->count, cell->type, root, MPI_COMM_WORLD, &cell->requests[i]);
        else
            MPI_Start(&cell->requests[i]);
    }
    MPI_Status statuses[IN_FLIGHT];
    MPI_Waitall(IN_FLIGHT, cell->requests, statuses);
    for (size_t i = 0; i < IN_FLIGHT && rank != root; i++)
        stamp(cell->buffer + i * cell->span, cell->span, true);
}

static void init_and_free(struct cell *cell, int root)
{
    MPI_Bcast_init(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD, MPI_INFO_NULL,
                   cell->requests);
    MPI_Request_free(cell->requests);
}

static void dup_and_free(struct cell *cell, int root)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Bcast(cell->buffer, cell->count, cell->type, root, comm);
    MPI_Comm_free(&comm);
}

static void test_own(struct cell *cell, int root)
{
    MPI_Test(cell->requests, &root, MPI_STATUS_IGNORE);
}

static void wait_own(struct cell *cell, int root)
{
    (void)root;
    MPI_Wait(cell->requests, MPI_STATUS_IGNORE);
}

static void line_up(void)
{
    for (int root = 0; root < live; root++)
        MPI_Bcast(&(int){0}, 1, MPI_INT, root, MPI_COMM_WORLD);
}

/* Rank 0's time for `steps`, until every rank has done them. */
static double time_steps(struct cell *cell, long steps)
{
    line_up();
    double start = seconds(CLOCK_MONOTONIC);
    for (long i = 0, root = 0; i < steps; i++) {
        cell->step(cell, (int)root);
        root = cell->chain && root + 1 < live ? root + 1 : 0;
    }
    line_up();
    double time = seconds(CLOCK_MONOTONIC) - start;
    MPI_Bcast(&time, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return time;
}

static void print(const struct cell *cell, const char *pattern, double value)
{
    if (rank == 0)
        printf("%s,%s,%s,%zu,%.4f\n", cell->name, form_names[cell->form], pattern, cell->bytes,
               value);
}

/* The shorter runs that find the number of steps are the warm-up too. Of two full runs the better
 * counts, since noise only ever adds time. */
static double measure(struct cell *cell)
{
    long steps = cell->chain ? live : 2;
    double time = 0;
    while ((time = time_steps(cell, steps)) < budget)
        steps *= time < budget / 8 ? 4 : 2;
    double again = time_steps(cell, steps);
    return 1e6 * (again < time ? again : time) / (double)steps;
}

static bool is_wanted(enum form form)
{
    const char *forms = getenv("BENCH_FORMS"); /* digits, by enum form */
    return (form < API_BCAST || undying_bcast) && (!forms || strchr(forms, '0' + (int)form));
}

static void time_forms(struct cell *cell)
{
    for (cell->form = BCAST; cell->form < FORMS; cell->form++) {
        for (int root = 0; root < live && is_wanted(cell->form); root++) {
            if (cell->form == PERSISTENT)
                MPI_Bcast_init(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD,
                               MPI_INFO_NULL, &cell->requests[root]);
            if (cell->form == API_PERSISTENT)
                undying_bcast_init(cell->buffer, cell->count, cell->type, root, MPI_COMM_WORLD,
                                   MPI_INFO_NULL, &cell->own[root]);
        }
        for (int chain = 1; chain >= 0 && is_wanted(cell->form); chain--) {
            cell->chain = chain;
            print(cell, chain ? "chain" : "stream", measure(cell));
        }
        for (int root = 0; root < live && is_wanted(cell->form); root++) {
            if (cell->form == PERSISTENT)
                MPI_Request_free(&cell->requests[root]);
            if (cell->form == API_PERSISTENT)
                undying_request_free(&cell->own[root]);
        }
    }
}

/* Once, outside the timing, every byte is checked. */
static void time_dense(struct cell *cell)
{
    for (size_t i = 0; i < cell->bytes; i++)
        cell->buffer[i] = (char)(rank ? 0 : i % 251);
    MPI_Bcast(cell->buffer, cell->count, cell->type, 0, MPI_COMM_WORLD);
    bool same = true;
    for (size_t i = 0; i < cell->bytes; i++)
        same &= cell->buffer[i] == (char)(i % 251);
    require(same, "wrong data");
    time_forms(cell);
}

/* Both types take 16 bytes of every 32, the first 8 among them. */
static void time_datatype(struct cell *cell)
{
    int elements = (int)(cell->bytes / 16);
    if (strcmp(cell->name, "strided") == 0) {
        MPI_Type_vector(2 * elements, 1, 2, MPI_DOUBLE, &cell->type);
        cell->count = 1;
    } else {
        MPI_Datatype fields = MPI_DATATYPE_NULL;
        MPI_Type_create_struct(3, (int[]){1, 1, 4}, (MPI_Aint[]){0, 12, 20},
                               (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_CHAR}, &fields);
        MPI_Type_create_resized(fields, 0, 32, &cell->type);
        MPI_Type_free(&fields);
        cell->count = elements;
    }
    cell->span = 32 * (size_t)elements;
    MPI_Type_commit(&cell->type);
    time_forms(cell);
    MPI_Type_free(&cell->type);
}

static void time_in_flight(struct cell *cell)
{
    cell->step = many_broadcasts;
    cell->form = IBCAST;
    print(cell, "stream", measure(cell) / IN_FLIGHT);
    cell->form = PERSISTENT;
    for (size_t i = 0; i < IN_FLIGHT; i++)
        MPI_Bcast_init(cell->buffer + i * cell->span, cell->count, cell->type, 0, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &cell->requests[i]);
    print(cell, "stream", measure(cell) / IN_FLIGHT);
    for (int i = 0; i < IN_FLIGHT; i++)
        MPI_Request_free(&cell->requests[i]);
}

static _Atomic uint64_t *flag;

static void pass_flag(struct cell *cell, int root)
{
    (void)cell;
    static long cores;
    cores = cores ? cores : sysconf(_SC_NPROCESSORS_ONLN);
    epoch++;
    if (rank == root)
        *flag = epoch;
    while (*flag < epoch)
        if (live > cores)
            sched_yield();
}

/* The floor of a chain on one node: no library, no payload, one word that all ranks watch. */
static void time_flag(struct cell *cell)
{
    MPI_Win window = MPI_WIN_NULL;
    MPI_Aint size = 0;
    int unit = 0;
    MPI_Win_allocate_shared(rank ? 0 : PAGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &flag);
    *flag = epoch;
    cell->step = pass_flag;
    cell->chain = true;
    print(cell, "floor", measure(cell));
    MPI_Win_free(&window);
}

static void copy(struct cell *cell, int root)
{
    if (rank == root)
        memcpy(cell->buffer + cell->span, cell->buffer, cell->span);
}

/* The floor of a large broadcast in which one core has to write every byte. */
static void time_copy(struct cell *cell)
{
    cell->step = copy;
    print(cell, "floor", measure(cell));
}

static void time_lifetimes(struct cell *cell)
{
    cell->step = init_and_free;
    cell->form = PERSISTENT;
    print(cell, "init+free", measure(cell));
    cell->step = dup_and_free;
    cell->form = BCAST;
    print(cell, "dup+bcast+free", measure(cell));
}

static void sleep_for(double time)
{
    nanosleep(&(struct timespec){(time_t)time, (long)((time - (double)(time_t)time) * 1e9)}, NULL);
}

/* The time that the last rank spends in calls, if all sleep in between for twice the transfer. */
static void time_overlap(struct cell *cell)
{
    enum { ROUNDS = 20 };
    cell->form = IBCAST;
    double transfer = measure(cell);
    double exposed = 0;
    for (int i = 0; i < ROUNDS; i++) {
        line_up();
        epoch++;
        if (rank == 0)
            stamp(cell->buffer, cell->span, false);
        line_up();
        double start = seconds(CLOCK_MONOTONIC);
        MPI_Ibcast(cell->buffer, cell->count, cell->type, 0, MPI_COMM_WORLD, cell->requests);
        double started = seconds(CLOCK_MONOTONIC);
        sleep_for(2 * transfer / 1e6);
        double woken = seconds(CLOCK_MONOTONIC);
        MPI_Wait(cell->requests, MPI_STATUS_IGNORE);
        exposed += 1e6 * (started - start + seconds(CLOCK_MONOTONIC) - woken) / ROUNDS;
        stamp(cell->buffer, cell->span, true);
    }
    double others = exposed;
    MPI_Bcast(&others, 1, MPI_DOUBLE, live - 1, MPI_COMM_WORLD);
    print(cell, "exposed %", 100 * (others > exposed ? others : exposed) / transfer);
}

static double init_time;

static double peak_mib(void)
{
    char line[256];
    double kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kib = strtod(line + 6, NULL);
    require(status && !fclose(status), "cannot read /proc/self/status");
    return kib / 1024;
}

/* What a program pays for having the library there. Read these as differences. */
static void time_costs(struct cell *cell)
{
    print(cell, "MPI_Init ms", 1e3 * init_time);
    cell->form = IBCAST;
    cell->chain = true;
    for (size_t bytes = cell->span; bytes >= 8; bytes /= 4) {
        cell->span = bytes;
        cell->count = (int)bytes;
        cell->chain = !cell->chain;
        measure(cell);
        cell->chain = !cell->chain;
        measure(cell);
    }
    cell->form = BCAST;
    print(cell, "peak MiB", peak_mib());

    MPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, cell->requests);
    cell->step = wait_own;
    print(cell, "own Wait ns", 1e3 * measure(cell));
    MPI_Start(cell->requests);
    cell->step = test_own;
    print(cell, "own Test ns", 1e3 * measure(cell));
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    MPI_Wait(cell->requests, MPI_STATUS_IGNORE);
    MPI_Request_free(cell->requests);

    double used = seconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep_for(0.5);
    print(cell, "idle core %", 100 * (seconds(CLOCK_PROCESS_CPUTIME_ID) - used) / 0.5);
}

static const struct {
    const char *name;
    void (*run)(struct cell *cell);
    size_t buffers;
} cases[] = {{"dense", time_dense, 1},
             {"strided", time_datatype, 2},
             {"struct", time_datatype, 2},
             {"in-flight", time_in_flight, IN_FLIGHT},
             {"lifetimes", time_lifetimes, 1},
             {"overlap", time_overlap, 1},
             {"costs", time_costs, 1},
             {"flag", time_flag, 1},
             {"copy", time_copy, 2}};

int main(int argc, char **argv)
{
    init_time = seconds(CLOCK_MONOTONIC);
    MPI_Init(&argc, &argv);
    init_time = seconds(CLOCK_MONOTONIC) - init_time;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &live);
    require(argc > 2 && live > 1 && live <= MAX_RANKS,
            "usage: mpiexec -n 2..256 bcast CASE BYTES...");
    const char *time = getenv("BENCH_SECONDS");
    const char *deaths = getenv("BENCH_DEATHS");
    budget = time ? strtod(time, NULL) : budget;
    live -= deaths ? (int)strtol(deaths, NULL, 10) : 0;
    if (rank >= live)
        raise(SIGKILL);

    size_t which = 0;
    while (strcmp(cases[which].name, argv[1]) != 0)
        require(++which < sizeof cases / sizeof *cases, "no such case");
    for (int i = 2; i < argc; i++) {
        size_t bytes = strtoul(argv[i], NULL, 10);
        require(bytes >= 8 && bytes <= 1 << 30, "sizes go from 8 bytes to 1 GiB");
        size_t size = (cases[which].buffers * bytes + PAGE - 1) / PAGE * PAGE;
        struct cell cell = {.name = argv[1],
                            .bytes = bytes,
                            .span = bytes,
                            .count = (int)bytes,
                            .type = MPI_BYTE,
                            .buffer = aligned_alloc(PAGE, size),
                            .step = one_broadcast};
        require(cell.buffer, "out of memory");
        memset(cell.buffer, 1, size);
        cases[which].run(&cell);
        free(cell.buffer);
    }
    fflush(stdout);
    alarm(5); /* MPICH 4 over UCX's TCP often hangs in there */
    MPI_Finalize();
    return EXIT_SUCCESS;
}
