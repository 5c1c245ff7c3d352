/* undying sim */
#include "src/cli/sim/sim.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/cli/commands.h"

#define FLAG(...) UD_FLAG(struct ud_sim_arguments, __VA_ARGS__)
#define MICROSECONDS .unit = 1000, .max = INT64_C(3600000000000)

static const struct ud_flag_spec flags[] = {
    {FLAG(collective, UD_CHOICE, "bcast",
          .choices = (const char *const[]){UD_OPERATION_NAMES, "agree", NULL},
          .help = "The operation to time. Rank 0 is the root of those that have one.")},
    {FLAG(uneven, UD_SWITCH_ON_OFF, "off",
          .help =
              "Time a gather or scatter as its v form, in which only the root knows all sizes.")},
    {'n', FLAG(ranks, UD_TEXT, "",
               .help = "The number of ranks, or a list to sweep, such as 64,4096. Default 1024.")},
    {FLAG(bytes, UD_TEXT, "8",
          .help =
              "The size of the payload or of one rank's part, or a list, such as 8,4KiB,1MiB.")},
    {FLAG(broadcasts, UD_NUMBER, "1", .min = 1, .max = 1000000,
          .help = "How many broadcasts, or other operations, run back to back.")},
    {FLAG(late, UD_DURATION, "0", MICROSECONDS,
          .help = "Rank 0 starts this much later than the others. Not for the broadcast.")},
    {FLAG(runs, UD_NUMBER, "1", .min = 1, .max = 1000000000,
          .help = "Runs of each case, with consecutive seeds.")},
    {FLAG(seed, UD_NUMBER, "1", .max = INT64_MAX, .help = "The first run's seed.")},
    {FLAG(dead, UD_TEXT, "0",
          .help = "How many ranks die, at random and never the root: a number, a share such as 1%, "
                  "or a list. --dying-list names ranks instead.")},
    {FLAG(dead_nodes, UD_NUMBER, "0", .max = UD_SIM_RANKS,
          .help = "How many whole nodes die, at random and never the root's.")},
    {FLAG(death_time, UD_DURATION, "0", MICROSECONDS,
          .help = "When they die. The deaths are found --detection-delay later.")},
    {FLAG(known, UD_SWITCH_ON_OFF, "off", .help = "All ranks know of the deaths at once.")},
    {FLAG(repair, UD_SWITCH_ON_OFF, "on",
          .help = "Off leaves a broadcast's bare schedule: no pulls and no acknowledgements.")},
    {FLAG(min_patience, UD_DURATION, "0", MICROSECONDS,
          .help = "A rank waits at least this long before it asks for repair, as it must on a "
                  "machine with noise. Operations other than the broadcast take 0 for 1ms.")},
    {FLAG(ranks_per_node, UD_NUMBER, "1", .min = 1, .max = 4096,
          .help = "Ranks that share memory.")},
    {FLAG(scattered, UD_SWITCH_ON_OFF, "off",
          .help = "Deal the ranks to the nodes at random, not in blocks.")},
    {FLAG(placement, UD_SWITCH_ON_OFF, "on", .help = "Off hides the nodes from the planner.")},
    {FLAG(node_latency, UD_DURATION, "200ns", MICROSECONDS, .help = "L inside a node.")},
    {FLAG(node_overhead, UD_DURATION, "50ns", MICROSECONDS, .help = "o inside a node.")},
    {FLAG(node_bandwidth, UD_BYTES, "0", .is_rate = true, .max = INT64_C(1) << 50,
          .help = "What a rank writes to its node's memory in a second; 0 for --bandwidth.")},
    {FLAG(test, UD_CHOICE, "none",
          .choices = (const char *const[]){"none", "adversary", "every_death", "collectives",
                                           "collectives_every_death", "membership", NULL},
          .help = "Check a protocol instead of timing it; the first two check the broadcast. Each "
                  "seed draws its own program, settings and faults. The every_death tests kill "
                  "every one or two of --ranks (2 to 5) at every point.")},
    {FLAG(trace, UD_SWITCH_ON_OFF, "off", .help = "With --test: print every event of one run.")},
    {FLAG(format, UD_CHOICE, "table",
          .choices = (const char *const[]){"table", "csv", "timeline", NULL},
          .help = "A table for people, CSV for scripts, or a gnuplot script that draws one small "
                  "run as SVG.")},
    {0},
};

static const struct ud_usage usage = {
    .name = "sim",
    .synopsis = "[--ranks N] [--dead N] [OPTIONS]",
    .description =
        "Runs the library's planners and protocols under a LogP clock. Times are printed in "
        "microseconds.",
    .flags = flags,
    .settings =
        (const char *const[]){UD_PLANNING_SETTINGS, "window", "detection_delay", "on_death", NULL},
};

int64_t ud_number_in(const char *text, const char *option, enum ud_option_type type, int64_t min,
                     int64_t max)
{
    struct ud_option item = {option, .type = type, .fallback = "", .min = min, .max = max};
    char message[UD_MESSAGE_SIZE];
    int64_t value = 0;
    if (!ud_option_parse(&item, option, text, &value, message))
        ud_die(UD_EXIT_USAGE, "%s", message);
    return value;
}

bool *ud_listed_dead(const struct ud_settings *settings, uint32_t ranks)
{
    bool *dead = ud_need(calloc(ranks, sizeof *dead));
    if (!ud_parse_ranks(settings->dying_list, ranks, dead))
        ud_die(UD_EXIT_USAGE, "--dying-list=\"%.100s\" names a rank beyond the last, %u",
               settings->dying_list, ranks - 1);
    return dead;
}

void ud_show_progress(uint64_t done, uint64_t total)
{
    if (total == 1 || (done < total && done % (total / 1000 + 1)) || !isatty(STDERR_FILENO))
        return;
    if (done < total)
        fprintf(stderr, "\r%" PRIu64 " of %" PRIu64 " runs", done, total);
    else
        fputs("\r\033[K", stderr);
}

int ud_sim_command(int argc, char **argv)
{
    struct ud_sim_arguments arguments;
    ud_parse_command_line(&usage, argc, argv, &arguments, &arguments.settings);
    if (arguments.trace && (!arguments.test || arguments.runs > 1))
        ud_die(UD_EXIT_USAGE, "--trace is for a single run of a --test");
    if (arguments.test && arguments.format == UD_TIMELINE)
        ud_die(UD_EXIT_USAGE, "a --test has no timeline; --trace prints its events");
    if (arguments.collective != UD_BCAST && arguments.test)
        ud_die(UD_EXIT_USAGE, "--collective is for timed runs; a --test draws its own operations");
    if (arguments.uneven && arguments.collective != UD_GATHER && arguments.collective != UD_SCATTER)
        ud_die(UD_EXIT_USAGE, "--uneven is for --collective gather or scatter");
    if (arguments.late && arguments.collective == UD_BCAST)
        ud_die(UD_EXIT_USAGE, "--late is for a --collective other than bcast");
    if (arguments.collective != UD_BCAST && !arguments.repair)
        ud_die(UD_EXIT_USAGE, "--repair off is for --collective bcast; the others have no choice");
    return arguments.test ? ud_test_protocol(&arguments) : ud_sweep(&arguments);
}
