/* Times collectives. This is a plain MPI program: preloading the interposer makes it time Undying.
 *
 *     collectives [--seconds S] [--method METHOD] CELL...
 *
 * prints CELL,microseconds,calls for each cell, such as allreduce,blocking,double,4096,fixed,apart.
 *
 *     collectives [--deaths N] --serve FOLDER
 *
 * lets compare.sh alternate between jobs within milliseconds. Each rank sleeps until the named pipe
 * FOLDER/<rank> brings it "METHOD SECONDS CELL", and rank 0 answers in FOLDER/answers. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "benchmarks/methods.h"

struct ud_bench bench = {.seconds = 0.02};
struct ud_interface linked;

static double init_seconds;

static void require(bool condition, const char *problem, const char *subject)
{
    if (condition)
        return;
    fprintf(stderr, "collectives: %s: %s\n", problem, subject);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

static struct ud_bench_timing time_linked(const struct ud_bench_cell *cell)
{
    return ud_measure_cell(&bench, &linked, cell);
}

static struct ud_bench_timing time_through(enum ud_interface_kind kind,
                                           const struct ud_bench_cell *cell)
{
    struct ud_interface interface;
    if (!ud_find_interface(kind, &interface))
        return (struct ud_bench_timing){.outcome = UD_BENCH_NO_SUCH_CALL};
    return ud_measure_cell(&bench, &interface, cell);
}

static struct ud_bench_timing time_api(const struct ud_bench_cell *cell)
{
    return time_through(UD_C_API, cell);
}

static struct ud_bench_timing time_own(const struct ud_bench_cell *cell)
{
    return time_through(UD_MPI_OWN, cell);
}

static struct ud_bench_timing init_ms(const struct ud_bench_cell *cell)
{
    (void)cell;
    return (struct ud_bench_timing){.microseconds = 1e3 * init_seconds};
}

static const struct {
    const char *name;
    method *run;
} methods[] = {
    {"call", time_linked},
    {"api", time_api},
    {"own", time_own},
    {"flags", time_flags},
    {"copy", time_copy},
    {"in-flight", time_in_flight},
    {"init+free", time_init_and_free},
    {"dup+call+free", time_dup_and_free},
    {"exposed-%", exposed_percent},
    {"peak-MiB", peak_mib},
    {"MPI_Init-ms", init_ms},
    {"own-wait-ns", own_wait_ns},
    {"own-test-ns", own_test_ns},
    {"idle-core-%", idle_core_percent},
};

static bool measure(const char *name, const char *text, FILE *out)
{
    size_t which = 0;
    while (strcmp(methods[which].name, name) != 0)
        require(++which < sizeof methods / sizeof *methods, "no such method", name);
    struct ud_bench_cell cell;
    require(ud_parse_cell(text, &cell),
            "not a cell such as allreduce,blocking,double,4096,fixed,apart", text);
    struct ud_bench_timing timing = methods[which].run(&cell);
    MPI_Barrier(MPI_COMM_WORLD); /* No rank may still be at work when another job's turn begins. */
    if (bench.rank == 0 && timing.outcome == UD_BENCH_TIMED)
        fprintf(out, "%s,%.4f,%ld\n", text, timing.microseconds, timing.calls);
    else if (bench.rank == 0)
        fprintf(out, "%s,%s,0\n", text,
                timing.outcome == UD_BENCH_WRONG_RESULT ? "wrong" : "absent");
    fflush(out);
    return timing.outcome == UD_BENCH_TIMED;
}

static void serve(const char *folder)
{
    char name[64], seconds[64], cell[128];
    snprintf(name, sizeof name, "%d", bench.rank);
    require(chdir(folder) == 0, "cannot enter", folder);
    FILE *requests = fopen(name, "r+"), *answers = fopen("answers", "r+");
    require(requests && answers, "cannot open the named pipes in", folder);
    MPI_Barrier(MPI_COMM_WORLD);
    if (bench.rank == 0)
        fputs("ready\n", answers);
    fflush(answers);
    while (fscanf(requests, "%63s", name) == 1 && strcmp(name, "quit") != 0 &&
           fscanf(requests, "%63s %127s", seconds, cell) == 2) {
        bench.seconds = strtod(seconds, NULL);
        measure(name, cell, answers);
    }
    fclose(requests);
    fclose(answers);
}

int main(int argc, char **argv)
{
    init_seconds = ud_bench_now();
    MPI_Init(&argc, &argv);
    init_seconds = ud_bench_now() - init_seconds;
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.ranks);
    require(argc > 1 && bench.ranks > 1 && ud_find_interface(UD_AS_LINKED, &linked), "usage",
            "mpiexec -n 2 collectives [--seconds S] [--method METHOD] CELL...");
    const char *name = "call";
    bool all_timed = true;
    for (char **word = argv + 1; *word; word++) {
        if (word[1] && strcmp(*word, "--seconds") == 0)
            bench.seconds = strtod(*++word, NULL);
        else if (word[1] && strcmp(*word, "--method") == 0)
            name = *++word;
        else if (word[1] && strcmp(*word, "--deaths") == 0)
            bench.ranks -= (int)strtol(*++word, NULL, 10);
        else if (word[1] && strcmp(*word, "--serve") == 0)
            serve(*++word);
        else
            all_timed &= measure(name, *word, stdout);
        if (bench.rank >= bench.ranks)
            raise(SIGKILL);
    }
    free(bench.memory);
    alarm(5); /* MPICH 4 over UCX's TCP often hangs in MPI_Finalize. */
    MPI_Finalize();
    return all_timed ? EXIT_SUCCESS : EXIT_FAILURE;
}
