/* undying wireup: how long does a job take from its launch to its first message? */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "src/cli/commands.h"
#include "src/cli/echo.h"
#include "src/cli/launcher.h"

#define PATIENCE (60000 * UD_MILLISECOND)

struct arguments {
    const char *mpiexec;
    int64_t format;
};

static const struct ud_usage usage = {
    .name = "wireup",
    .synopsis = "-n RANKS [OPTIONS] [LAUNCHER OPTIONS]",
    .description =
        "Launches a job, and times it until every rank has exchanged a message with its twin:\n"
        "the rank in its place on the next node, or the next rank if there is one node.",
    .flags = (const struct ud_flag_spec[]){UD_LAUNCHER_FLAG(struct arguments, mpiexec),
                                           UD_FORMAT_FLAG(struct arguments, format),
                                           {0}},
    .settings = (const char *const[]){"*", NULL},
};

enum { LAUNCH, MPI_INIT, SET_UP, EXCHANGE, PHASES };

struct timing {
    int64_t end[PHASES]; /* by the rank's own clock */
    int64_t skew, doubt; /* how far that clock is ahead of rank 0's, give or take */
    uint32_t twin;
    bool answered;
    char host[HOST_NAME_MAX + 1];
};

static int64_t wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* A node is named by its first rank. */
static uint32_t node_of(uint32_t rank)
{
    return ud_runtime()->places[rank].domain[UD_NODE];
}

/* On a node with fewer ranks, the places wrap round. */
static uint32_t find_twin(void)
{
    uint32_t own = node_of(ud_runtime()->self);
    uint32_t next = (own + 1) % ud_runtime()->size;
    while (node_of(next) != next)
        next = (next + 1) % ud_runtime()->size;
    if (next == own)
        return (ud_runtime()->self + 1) % ud_runtime()->size;
    uint32_t twin = next;
    for (uint32_t rank = 0; rank < ud_runtime()->self; rank++)
        if (node_of(rank) == own)
            while (node_of(twin = (twin + 1) % ud_runtime()->size) != next)
                continue;
    return twin;
}

/* Each node's clock is read between two readings of rank 0's; the closest pair counts. */
static void compare_clocks(struct timing *timings)
{
    enum { TRIES = 5 };
    for (uint32_t rank = 1; rank < ud_runtime()->size; rank++) {
        for (int i = 0; i < TRIES && node_of(rank) == rank; i++) {
            int64_t before = wall_clock();
            int64_t theirs = 0;
            if (ud_runtime()->self == rank) {
                MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                MPI_Send(&(int64_t){wall_clock()}, 1, MPI_INT64_T, 0, 0, MPI_COMM_WORLD);
            } else if (timings) {
                MPI_Sendrecv(NULL, 0, MPI_BYTE, (int)rank, 0, &theirs, 1, MPI_INT64_T, (int)rank, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                int64_t doubt = (wall_clock() - before) / 2;
                if (!i || doubt < timings[rank].doubt) {
                    timings[rank].doubt = doubt;
                    timings[rank].skew = theirs - before - doubt;
                }
            }
        }
    }
}

/* Says which clocks differ, and sets the times of their ranks right. */
static void correct_clocks(struct timing *timings, int64_t launched)
{
    for (uint32_t rank = 0; rank < ud_runtime()->size; rank++) {
        const struct timing *node = &timings[node_of(rank)];
        if (llabs(node->skew) <= node->doubt + (int64_t)UD_MILLISECOND)
            continue;
        if (node == &timings[rank])
            ud_say("the clock of rank %u's node (%s) differs from rank 0's by %+.1f ms; its times "
                   "are corrected",
                   rank, node->host, (double)node->skew / 1e6);
        for (int phase = 0; phase < PHASES; phase++)
            timings[rank].end[phase] -= node->skew;
    }
    if (timings->end[LAUNCH] < launched)
        ud_say("rank 0's clock is behind the launching host's, so the launch times are too short");
}

static void add_row(struct ud_table *table, const struct timing *timings, uint32_t rank,
                    int64_t launched)
{
    const struct timing *timing = &timings[rank];
    ud_table_add(table, "%u", rank);
    ud_table_add(table, "%s", timing->host);
    ud_table_add(table, "%u", timing->twin);
    for (int phase = 0; phase < PHASES; phase++)
        ud_table_add(table, "%.2f",
                     (double)(timing->end[phase] - (phase ? timing->end[phase - 1] : launched)) /
                         1e6);
    ud_table_add(table, "%.2f", (double)(timing->end[EXCHANGE] - launched) / 1e6);
}

static int report(const struct timing *timings, int64_t launched, enum ud_format format)
{
    struct ud_table table = {.columns = (const char *const[]){"rank", "host", "twin", "launch_ms",
                                                              "mpi_init_ms", "set_up_ms",
                                                              "exchange_ms", "total_ms", NULL}};
    uint32_t slowest = 0;
    uint32_t nodes = 0;
    int status = EXIT_SUCCESS;
    for (uint32_t rank = 0; rank < ud_runtime()->size; rank++) {
        slowest = timings[rank].end[EXCHANGE] > timings[slowest].end[EXCHANGE] ? rank : slowest;
        nodes += node_of(rank) == rank;
        if (format == UD_CSV)
            add_row(&table, timings, rank, launched);
        if (!timings[rank].answered) {
            ud_say("rank %u got no right answer from its twin, rank %u", rank, timings[rank].twin);
            status = EXIT_FAILURE;
        }
    }
    if (format == UD_TABLE) {
        printf("%u rank(s) on %u node(s) were wired up after %.1f ms. The slowest rank:\n\n",
               ud_runtime()->size, nodes,
               (double)(timings[slowest].end[EXCHANGE] - launched) / 1e6);
        add_row(&table, timings, slowest, launched);
    }
    ud_table_print(&table, format, stdout);
    return status;
}

/* Under the wrong launcher, each process is a world of its own. */
static void check_world(uint32_t asked)
{
    struct ud_launched task = ud_own_task();
    uint32_t expected = asked ? asked : task.ranks;
    if (!expected || expected == ud_runtime()->size)
        return;
    if (task.rank == 0)
        ud_say("%u ranks were asked for, but MPI_COMM_WORLD has %u", expected, ud_runtime()->size);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

/* `undying wireup-rank TIME FORMAT RANKS NAME=value...` */
int ud_wireup_rank_command(int argc, char **argv)
{
    struct timing own = {.end[LAUNCH] = wall_clock()};
    if (argc < 4)
        ud_die(UD_EXIT_USAGE, "`undying wireup-rank` is for `undying wireup` to call");
    for (int i = 4; i < argc; i++)
        putenv(argv[i]);
    ud_echo_init_mpi();
    own.end[MPI_INIT] = wall_clock();
    ud_echo_start();
    own.end[SET_UP] = wall_clock();
    check_world((uint32_t)strtoul(argv[3], NULL, 10));
    own.twin = find_twin();
    own.answered =
        own.twin == ud_runtime()->self ||
        ud_echo(&(struct ud_echo){
            .to = own.twin, .messages = 1, .size = 8, .patience = PATIENCE}) == UD_ECHOED;
    own.end[EXCHANGE] = wall_clock();
    ud_meet_through_mpi();

    gethostname(own.host, sizeof own.host);
    struct timing *timings =
        ud_runtime()->self == 0 ? ud_need(calloc(ud_runtime()->size, sizeof *timings)) : NULL;
    MPI_Gather(&own, sizeof own, MPI_BYTE, timings, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
    compare_clocks(timings);
    int status = EXIT_SUCCESS;
    if (timings) {
        int64_t launched = strtoll(argv[1], NULL, 10);
        correct_clocks(timings, launched);
        status = report(timings, launched, strcmp(argv[2], "csv") == 0 ? UD_CSV : UD_TABLE);
    }
    free(timings);
    MPI_Finalize();
    return status;
}

int ud_wireup_command(int argc, char **argv)
{
    struct arguments arguments;
    struct ud_settings settings;
    struct ud_launch launch;
    (void)argc;
    ud_parse_launch_line(&usage, argv, &arguments, &settings, &launch);
    if (launch.line.program.count)
        ud_die(UD_EXIT_USAGE, "unexpected \"%s\"; see `undying wireup --help`",
               launch.line.program.items[0]);
    struct ud_words command = ud_launcher_command(&launch, false);
    ud_words_add(&command, "%s", ud_own_path());
    ud_words_add(&command, "wireup-rank");
    ud_words_add(&command, "%" PRId64, wall_clock());
    ud_words_add(&command, "%s", ud_format_names[arguments.format]);
    ud_words_add(&command, "%u", launch.line.ranks);
    ud_add_settings(&command, &settings);
    execvp(*command.items, command.items);
    ud_die(EXIT_FAILURE, "cannot run %s: %m", *command.items);
}
