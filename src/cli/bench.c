/* undying bench: which operations does Undying make faster on this machine? */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/bench/data.h"
#include "src/bench/measure.h"
#include "src/cli/cli.h"
#include "src/cli/commands.h"
#include "src/cli/launcher.h"

enum { MAX_ROUNDS = 99 };

/* A gather's buffer grows with the job. */
static const size_t memory_limit = (size_t)512 << 20;

/* Below this gain, an operation is better left to the MPI. It is less than 1 since a smaller loss
 * is within the noise, and a served operation also survives a death. */
static const double least_gain = 0.95;

struct arguments {
    int64_t operations, forms, rounds, format;
    ud_time time;
    const char *sizes;
};

#define AT(field) .offset = offsetof(struct arguments, field)
static const struct ud_usage usage = {
    .name = "bench",
    .synopsis = "[OPTIONS]    (under mpiexec)",
    .description =
        "Times each operation as Undying serves it and as the MPI does, by turns, and checks the\n"
        "results. Prints a table, and the UNDYING_COLLECTIVES that suits this machine and layout.",
    .flags =
        (const struct ud_flag_spec[]){
            {.option = {"operations", AT(operations), .type = UD_CHOICES,
                        .choices = ud_bench_operation_names,
                        .fallback = "bcast,barrier,reduce,allreduce,allgather,gather,scatter",
                        .help = "The operations to time."}},
            {.option = {"forms", AT(forms), .type = UD_CHOICES, .choices = ud_bench_form_names,
                        .fallback = "blocking", .help = "Their forms."}},
            {.option = {"sizes", AT(sizes), .type = UD_TEXT, .fallback = "8,256,4KiB,64KiB,1MiB",
                        .help = "One rank's share, in bytes. The data are doubles."}},
            {.option = {"rounds", AT(rounds), .type = UD_NUMBER, .min = 1, .max = MAX_ROUNDS,
                        .fallback = "5", .help = "Each figure is the median of this many."}},
            {.option = {"time", AT(time), .type = UD_DURATION, .unit = 1000000000, .min = 1000,
                        .max = INT64_C(60000000000), .fallback = "10ms",
                        .help = "The time to spend on one measurement."}},
            UD_FORMAT_FLAG(struct arguments, format),
            {0}},
};

struct session {
    struct arguments arguments;
    int64_t sizes[UD_LONGEST_LIST];
    int size_count;
    struct ud_bench bench;
    struct ud_interface served, passed;
    struct ud_table table;
    double log_gain[UD_OPERATIONS]; /* summed over `cells` */
    int cells[UD_OPERATIONS];
    bool mpi_is_wrong[UD_OPERATIONS], undying_is_wrong;
};

static void read_sizes(struct session *session)
{
    static const struct ud_option size = {"sizes", .type = UD_BYTES, .min = 1, .max = 1 << 30,
                                          .fallback = "8"};
    char message[UD_MESSAGE_SIZE];
    struct ud_list list = ud_split_list("--sizes", session->arguments.sizes);
    for (size_t i = 0; i < list.count; i++)
        if (!ud_option_parse(&size, "--sizes", list.item[i], &session->sizes[session->size_count++],
                             message))
            ud_die(UD_EXIT_USAGE, "%s", message);
    free(list.text);
    if (!session->arguments.operations || !session->arguments.forms)
        ud_die(UD_EXIT_USAGE, "there is nothing to time; see `undying bench --help`");
}

/* Starts this command again with the interposer, so that it times what a program would get. */
static void ensure_interposer(int argc, char **argv)
{
    if (dlopen("libundying_pmpi.so.0", RTLD_LAZY | RTLD_NOLOAD))
        return;
    const char *others = getenv("LD_PRELOAD");
    char *own = ud_own_path();
    char *interposer = ud_interposer_path();
    if (others && strstr(others, interposer))
        ud_die(EXIT_FAILURE, "cannot load the interposer, %s", interposer);
    struct ud_words words = {0};
    ud_words_add(&words, "%s %s", others ? others : "", interposer);
    ud_words_add(&words, "%s", own);
    for (int i = 0; i < argc; i++)
        ud_words_add(&words, "%s", argv[i]);
    setenv("LD_PRELOAD", words.items[0], true);
    execv(own, words.items + 1);
    ud_die(EXIT_FAILURE, "cannot run %s: %m", own);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct side {
    enum ud_bench_outcome outcome;
    double times[MAX_ROUNDS];
};

static void add_time(struct session *session, struct side *side)
{
    if (side->outcome == UD_BENCH_TIMED)
        ud_table_add(&session->table, "%.3f", median(side->times, session->arguments.rounds));
    else
        ud_table_add(&session->table, side->outcome == UD_BENCH_WRONG_RESULT ? "wrong" : "-");
}

/* A machine's speed drifts, so the gain is the median of ratios between neighbouring runs. */
static void time_cell(struct session *session, const struct ud_bench_cell *cell)
{
    struct side served = {0}, passed = {0};
    double gains[MAX_ROUNDS];
    for (int round = 0; round < session->arguments.rounds; round++) {
        for (int turn = round; turn < round + 2; turn++) {
            struct side *side = turn % 2 ? &passed : &served;
            if (side->outcome != UD_BENCH_TIMED)
                continue;
            struct ud_bench_timing timing = ud_measure_cell(
                &session->bench, turn % 2 ? &session->passed : &session->served, cell);
            side->outcome = timing.outcome;
            side->times[round] = timing.microseconds;
        }
        gains[round] = passed.times[round] / served.times[round];
    }
    ud_table_add(&session->table, "%s", ud_bench_operation_names[cell->operation]);
    ud_table_add(&session->table, "%s", ud_bench_form_names[cell->form]);
    ud_table_add(&session->table, "%zu", cell->bytes);
    add_time(session, &served);
    add_time(session, &passed);
    int operation = (int)ud_bench_base(cell->operation);
    session->undying_is_wrong |= served.outcome == UD_BENCH_WRONG_RESULT;
    session->mpi_is_wrong[operation] |= passed.outcome == UD_BENCH_WRONG_RESULT;
    if (served.outcome != UD_BENCH_TIMED || passed.outcome != UD_BENCH_TIMED) {
        ud_table_add(&session->table, "-");
        return;
    }
    double gain = median(gains, session->arguments.rounds);
    ud_table_add(&session->table, "%.2f", gain);
    session->log_gain[operation] += log(gain);
    session->cells[operation]++;
}

static void time_operation(struct session *session, enum ud_bench_operation operation)
{
    bool has_size = operation != UD_BENCH_BARRIER;
    for (enum ud_bench_form form = 0; form < UD_BENCH_FORMS; form++) {
        for (int i = 0;
             i < (has_size ? session->size_count : 1) && session->arguments.forms >> form & 1;
             i++) {
            struct ud_bench_cell cell = {operation, form, UD_BENCH_DOUBLE,
                                         has_size ? (size_t)session->sizes[i] : 0,
                                         .rotating = true};
            if (ud_bench_data_size(&cell, session->bench.ranks) <=
                ud_max(memory_limit, 4 * cell.bytes))
                time_cell(session, &cell);
            else if (session->bench.rank == 0)
                fprintf(
                    stderr,
                    "undying: leaving out %s of %zu bytes a rank, which takes too much memory\n",
                    ud_bench_operation_names[operation], cell.bytes);
        }
    }
}

static void time_all(struct session *session)
{
    int64_t wanted = session->arguments.operations;
    int done = 0;
    for (enum ud_bench_operation operation = 0; operation < UD_BENCH_OPERATIONS; operation++) {
        if (!(wanted >> operation & 1))
            continue;
        if (session->bench.rank == 0)
            fprintf(stderr, "undying: timing %s on %d ranks (%d of %d)\n",
                    ud_bench_operation_names[operation], session->bench.ranks, ++done,
                    __builtin_popcountll((uint64_t)wanted));
        time_operation(session, operation);
    }
}

/* An operation that was not timed stays served. */
static void print_advice(const struct session *session, FILE *out)
{
    _Static_assert((int)UD_BENCH_SCATTER == UD_SCATTER && (int)UD_BENCH_ALLGATHERV == UD_OPERATIONS,
                   "the benchmark numbers operations as the setting does");
    struct ud_settings settings = ud_default_settings();
    fputs("\n# Gains in geometric mean:", out);
    for (int operation = 0; operation < UD_OPERATIONS; operation++) {
        if (!session->cells[operation])
            continue;
        double gain = exp(session->log_gain[operation] / session->cells[operation]);
        fprintf(out, " %s %.2f", ud_bench_operation_names[operation], gain);
        if (gain < least_gain && !session->mpi_is_wrong[operation])
            settings.collectives &= ~(INT64_C(1) << operation);
    }
    if (settings.collectives != ud_default_settings().collectives)
        fputs("\n# An operation that is left to the MPI does not survive a death.", out);
    char value[UD_MESSAGE_SIZE];
    ud_option_format(ud_option_named("collectives"), &settings, value, sizeof value);
    fprintf(out, "\nexport UNDYING_COLLECTIVES=%s\n", value);
}

/* The interposer's copy of the library knows the dead only of communicators that it serves. */
static bool is_served(void)
{
    void *library = dlopen("libundying.so.0", RTLD_LAZY | RTLD_NOLOAD);
    int (*list_dead)(MPI_Comm, int, int *, int *) =
        library ? dlsym(library, "undying_comm_dead") : NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    bool served = list_dead && !list_dead(MPI_COMM_WORLD, 0, NULL, &(int){0});
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    return served;
}

int ud_bench_command(int argc, char **argv)
{
    struct session session = {.table.columns =
                                  (const char *const[]){"operation", "form", "bytes", "undying_us",
                                                        "mpi_us", "gain", NULL}};
    ud_parse_command_line(&usage, argc, argv, &session.arguments, NULL);
    read_sizes(&session);
    ensure_interposer(argc, argv);
    unsetenv("UNDYING_COLLECTIVES");
    MPI_Init(NULL, NULL);
    ud_write_whole_lines();
    MPI_Comm_rank(MPI_COMM_WORLD, &session.bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &session.bench.ranks);
    session.bench.seconds = (double)session.arguments.time / 1e9;
    if (session.bench.ranks == 1) {
        MPI_Finalize();
        ud_die(UD_EXIT_USAGE, "there is only one rank; run `mpiexec -n N undying bench`, with the "
                              "launcher of the MPI that Undying was built with");
    }
    if (!is_served()) {
        MPI_Finalize();
        if (session.bench.rank == 0)
            ud_die(EXIT_FAILURE, "the library serves no call here; UNDYING_STATS=1 says why");
        return EXIT_FAILURE;
    }
    if (!ud_find_interface(UD_AS_LINKED, &session.served) ||
        !ud_find_interface(UD_MPI_OWN, &session.passed))
        ud_die(EXIT_FAILURE, "cannot find the MPI's own functions");
    time_all(&session);
    if (session.bench.rank == 0) {
        ud_table_print(&session.table, (enum ud_format)session.arguments.format, stdout);
        fflush(stdout);
        if (session.undying_is_wrong)
            fputs("undying: a served call gave a wrong result, which is a bug in Undying\n",
                  stderr);
        else
            print_advice(&session, session.arguments.format == UD_CSV ? stderr : stdout);
    }
    ud_table_free(&session.table);
    free(session.bench.memory);
    MPI_Finalize();
    return session.undying_is_wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
