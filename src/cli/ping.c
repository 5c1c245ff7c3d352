/* undying ping: does every rank answer, and how fast is the network? */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/cli/cli.h"
#include "src/cli/commands.h"
#include "src/cli/echo.h"

enum { WORD = 8, BURST = 128, BULK = 8, MAX_ROUNDS = 1001 };

struct arguments {
    int64_t rounds, format;
    ud_time timeout;
};

static const struct ud_usage usage = {
    .name = "ping",
    .synopsis = "[OPTIONS]    (under mpiexec)",
    .description =
        "Rank 0 pings every rank over each transport in use, and checks the replies. It then\n"
        "measures the network, and prints settings for `auto` and `undying sim`.",
    .flags =
        (const struct ud_flag_spec[]){
            {.option = {"rounds", .type = UD_NUMBER, .offset = offsetof(struct arguments, rounds),
                        .min = 1, .max = MAX_ROUNDS, .fallback = "21",
                        .help = "Each figure is the median of this many."}},
            {.option = {"timeout", .type = UD_DURATION,
                        .offset = offsetof(struct arguments, timeout), .unit = 1000000000,
                        .min = 1000000, .max = INT64_C(3600000000000), .fallback = "5s",
                        .help = "A rank that takes longer to answer is silent."}},
            UD_FORMAT_FLAG(struct arguments, format),
            {0}},
};

typedef char host_name[HOST_NAME_MAX + 1];

static int by_time(const void *a, const void *b)
{
    return (*(const ud_time *)a > *(const ud_time *)b) -
           (*(const ud_time *)a < *(const ud_time *)b);
}

/* Leaves the medians in `echo`. A first round, which may have to connect, is not counted. */
static enum ud_echo_result median_echo(struct ud_echo *echo, int64_t rounds)
{
    ud_time sending[MAX_ROUNDS];
    ud_time total[MAX_ROUNDS];
    enum ud_echo_result result = ud_echo(echo);
    for (int64_t i = 0; i < rounds && result == UD_ECHOED; i++) {
        result = ud_echo(echo);
        sending[i] = echo->sending;
        total[i] = echo->total;
    }
    if (result != UD_ECHOED)
        return result;
    qsort(sending, (size_t)rounds, sizeof *sending, by_time);
    qsort(total, (size_t)rounds, sizeof *total, by_time);
    echo->sending = sending[rounds / 2];
    echo->total = total[rounds / 2];
    return result;
}

static ud_time beyond(ud_time time, ud_time part)
{
    return time > part ? time - part : 0;
}

/* o is the time in one send; g is what each further message of a burst adds; and a round trip is
 * 2L + 4o. */
static bool measure(struct ud_echo single, int64_t rounds, struct ud_network *network)
{
    struct ud_echo burst = single;
    struct ud_echo bulk = single;
    burst.messages = BURST;
    bulk.messages = BULK;
    bulk.size = UD_MAX_CHUNK;
    if (median_echo(&burst, rounds) || median_echo(&bulk, rounds))
        return false;
    network->overhead = single.sending;
    network->latency = beyond(single.total / 2, 2 * single.sending);
    network->gap = beyond(burst.total, single.total) / (BURST - 1);
    /* On a busy machine the single message can have taken longer than the bulk. */
    double seconds = (double)ud_max(beyond(bulk.total, single.total), bulk.total / 4 + 1) / 1e9;
    network->bytes_per_second = (uint64_t)(BULK * UD_MAX_CHUNK / seconds);
    return true;
}

static void print_settings(const struct ud_echo *path, const struct ud_network *network, FILE *out)
{
    fprintf(out, "\n# Measured to rank %u over %s, as settings:\n", path->to,
            path->over_link ? ud_runtime()->link->name : "shm");
    fprintf(out,
            "export UNDYING_LATENCY=%" PRIu64 "ns UNDYING_OVERHEAD=%" PRIu64
            "ns UNDYING_GAP=%" PRIu64 "ns UNDYING_BANDWIDTH=%" PRIu64 "KiB\n",
            network->latency, network->overhead, network->gap,
            (network->bytes_per_second + 1023) / 1024);
}

static bool ping_all(const struct arguments *arguments, host_name *hosts)
{
    static const char *const results[] = {"ok", "silent", "wrong reply"};
    struct ud_table table = {.columns = (const char *const[]){"rank", "host", "transport",
                                                              "round_trip_us", "result", NULL}};
    struct ud_echo path = {0}; /* the first rank that answers, on another node if there is one */
    bool healthy = true;
    for (uint32_t i = 2; i < 2 * ud_runtime()->size; i++) {
        struct ud_echo echo = {i / 2, i % 2, 1, WORD, arguments->timeout, 0, 0};
        bool is_mate = ud_runtime()->mate_of[echo.to] != UD_NO_MATE;
        if (echo.over_link ? !ud_runtime()->link : !is_mate)
            continue;
        enum ud_echo_result result = median_echo(&echo, arguments->rounds);
        const char *transport = echo.over_link ? ud_runtime()->link->name : "shm";
        ud_table_add(&table, "%u", echo.to);
        ud_table_add(&table, "%s", hosts[echo.to]);
        ud_table_add(&table, "%s", transport);
        ud_table_add(&table, result ? "-" : "%.2f", (double)echo.total / 1e3);
        ud_table_add(&table, "%s", results[result]);
        if (result)
            ud_say("rank %u on %s over %s: %s", echo.to, hosts[echo.to], transport,
                   results[result]);
        else if (!path.to || (!is_mate && !path.over_link))
            path = echo;
        healthy &= !result;
    }
    ud_table_print(&table, (enum ud_format)arguments->format, stdout);
    struct ud_network network;
    if (path.to && measure(path, arguments->rounds, &network)) {
        print_settings(&path, &network, arguments->format == UD_CSV ? stderr : stdout);
    } else if (path.to) {
        ud_say("rank %u on %s stopped answering", path.to, hosts[path.to]);
        healthy = false;
    } else if (healthy) {
        ud_say("there is no other rank to ping; run `mpiexec -n N undying ping`");
    }
    return healthy;
}

int ud_ping_command(int argc, char **argv)
{
    struct arguments arguments;
    ud_parse_command_line(&usage, argc, argv, &arguments, NULL);
    ud_echo_init_mpi();
    ud_echo_start();
    host_name own = "";
    host_name *hosts =
        ud_runtime()->self == 0 ? ud_need(calloc(ud_runtime()->size, sizeof *hosts)) : NULL;
    gethostname(own, sizeof own);
    MPI_Gather(own, sizeof own, MPI_CHAR, hosts, sizeof own, MPI_CHAR, 0, MPI_COMM_WORLD);
    bool healthy = !hosts || ping_all(&arguments, hosts);
    free(hosts);
    fflush(stdout);
    if (!healthy) {
        /* A silent rank would hold MPI_Finalize up. An abort may overtake the output. */
        sleep(1);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_Finalize(); /* the other ranks answer from in here */
    return EXIT_SUCCESS;
}
