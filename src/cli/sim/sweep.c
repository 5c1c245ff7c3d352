/* The timed runs of `undying sim`: every combination of ranks, bytes and deaths, a row a run. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "src/cli/sim/sim.h"
#include "src/plan/script.h"

enum { MAX_ROWS = 1000000, TIMELINE_RANKS = 128 };
static const double max_messages = 1e10; /* about an hour */

struct sample {
    uint32_t ranks, dead;
    uint64_t bytes;
};

static uint32_t dead_among(const char *text, uint32_t ranks)
{
    if (!strchr(text, '%'))
        return (uint32_t)ud_number_in(text, "--dead", UD_NUMBER, 0, ranks - 1);
    char *rest = NULL;
    double percent = strtod(text, &rest);
    if (rest == text || !(percent >= 0 && percent <= 100) || rest[strspn(rest, " %\t\r\n")])
        ud_die(UD_EXIT_USAGE, "--dead=\"%.100s\" is not valid; allowed: 0%% to 100%%", text);
    return MIN((uint32_t)(percent * ranks / 100 + 0.5), ranks - 1);
}

static enum ud_operation operation_of(const struct ud_sim_arguments *arguments)
{
    return arguments->collective == UD_AGREEMENT ? UD_ALLREDUCE
                                                 : (enum ud_operation)arguments->collective;
}

/* Rough figures for one rank: its bytes of memory, and its work for an operation, in messages. */
struct cost {
    double memory, work;
};

static struct cost cost_of_broadcast(const struct ud_sim_arguments *arguments, struct sample sample,
                                     uint32_t nodes)
{
    const struct ud_wishes *wishes = &arguments->settings.wishes;
    struct ud_shape shape = ud_choose_shape(wishes, sample.ranks, nodes, 0);
    uint64_t chunks =
        1 + sample.bytes / ud_choose_chunk(wishes, nodes, sample.bytes, UD_SIM_L1, UD_SIM_L2);
    double in_flight = MIN((double)chunks * (double)arguments->broadcasts, 512);
    double fan_out = 1 + shape.distance + shape.gossip_rounds;
    double copying = (double)sample.bytes / 8192;
    return (struct cost){800 + 100 * (in_flight + fan_out),
                         (double)chunks * (1 + shape.gossip_rounds) + fan_out + copying};
}

static struct cost cost_of_collective(const struct ud_sim_arguments *arguments,
                                      struct sample sample, uint32_t nodes)
{
    enum ud_operation operation = operation_of(arguments);
    struct ud_course course = ud_choose_course((struct ud_problem){
        operation, .element = 1, .largest = sample.bytes, .total = sample.bytes * sample.ranks,
        .ranks = sample.ranks, .nodes = nodes});
    double slices = (double)sample.bytes / MAX(course.slice, 1) + 1;
    double messages = ud_is_direct(course.pattern)
                          ? 2
                          : 2 * (32 - __builtin_clz(nodes)) + (double)arguments->ranks_per_node;
    double parts = operation == UD_ALLGATHER ? sample.ranks / 64.0 : 0;
    double news = sample.dead || arguments->dead_nodes || *arguments->settings.dying_list ? 10 : 1;
    return (struct cost){4000 * news + 300 * messages * MIN(slices, UD_DEPTH),
                         slices * (messages + parts) * news};
}

/* Exits if the sample cannot be had. Returns an estimate of its work, in messages. */
static double check(const struct ud_sim_arguments *arguments, struct sample sample)
{
    uint32_t nodes = howmany(sample.ranks, (uint32_t)arguments->ranks_per_node);
    if (arguments->dead_nodes >= nodes)
        ud_die(UD_EXIT_USAGE, "--dead-nodes=%" PRId64 " leaves none of the %u nodes for the root",
               arguments->dead_nodes, nodes);
    free(ud_listed_dead(&arguments->settings, sample.ranks));

    bool broadcasts = arguments->collective == UD_BCAST;
    if (!broadcasts && sample.ranks > UD_MAX_TEAM)
        ud_die(UD_EXIT_USAGE, "only the broadcast is planned for more than %d ranks", UD_MAX_TEAM);
    struct cost cost =
        (broadcasts ? cost_of_broadcast : cost_of_collective)(arguments, sample, nodes);
    double memory = sample.ranks * cost.memory;
    double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (memory > present)
        ud_die(UD_EXIT_USAGE, "%u ranks would take about %.0f GB, and this machine has %.0f",
               sample.ranks, memory / 1e9, present / 1e9);
    return sample.ranks * (double)arguments->broadcasts * cost.work;
}

static struct sample *list_samples(const struct ud_sim_arguments *arguments, size_t *count)
{
    struct ud_list ranks = ud_split_list("--ranks", *arguments->ranks ? arguments->ranks : "1024");
    struct ud_list bytes =
        ud_split_list("--bytes", arguments->collective == UD_BARRIER     ? "0"
                                 : arguments->collective == UD_AGREEMENT ? "8"
                                                                         : arguments->bytes);
    struct ud_list dead = ud_split_list("--dead", arguments->dead);
    *count = ranks.count * bytes.count * dead.count;
    if (*count * (size_t)arguments->runs > MAX_ROWS)
        ud_die(UD_EXIT_USAGE, "that would be more than %d runs", MAX_ROWS);
    struct sample *samples = ud_need(calloc(*count, sizeof *samples));
    double messages = 0;
    for (size_t i = 0; i < *count; i++) {
        struct sample *sample = &samples[i];
        sample->ranks = (uint32_t)ud_number_in(ranks.item[i / dead.count / bytes.count], "--ranks",
                                               UD_NUMBER, 1, UD_SIM_RANKS);
        sample->bytes = (uint64_t)ud_number_in(bytes.item[i / dead.count % bytes.count], "--bytes",
                                               UD_BYTES, 0, INT64_C(1) << 34);
        sample->dead = dead_among(dead.item[i % dead.count], sample->ranks);
        messages += check(arguments, *sample) * (double)arguments->runs;
    }
    if (messages > max_messages)
        ud_die(UD_EXIT_USAGE,
               "that would take as long as %.0e messages, and the limit is %.0e; lower --ranks, "
               "--bytes, --broadcasts or --runs",
               messages, max_messages);
    free(ranks.text);
    free(bytes.text);
    free(dead.text);
    return samples;
}

static void add_row(struct ud_table *table, const struct ud_study *study, uint32_t dead,
                    uint64_t seed)
{
    struct ud_outcome outcome = ud_simulate(study);
    double receipts = (double)study->ranks * study->operations;
    ud_table_add(table, "%u", study->ranks);
    ud_table_add(table, "%" PRIu64, study->bytes);
    ud_table_add(table, "%u", dead);
    ud_table_add(table, "%" PRIu64, seed);
    ud_table_add(table, "%.15g", (double)outcome.colouring_time / 1000);
    ud_table_add(table, "%.15g", (double)outcome.total_time / 1000);
    ud_table_add(table, "%" PRIu64, outcome.messages);
    ud_table_add(table, "%.3f", (double)outcome.messages / receipts);
    ud_table_add(table, "%.1f", (double)outcome.busiest / study->operations);
    ud_table_add(table, "%.3f",
                 (double)outcome.payload_bytes / receipts / (double)MAX(study->bytes, 1));
    ud_table_add(table, "%" PRIu64, outcome.corrected);
    ud_table_add(table, "%" PRIu64, outcome.repaired);
    ud_table_add(table, "%u", outcome.unreached);
}

static void run(const struct ud_sim_arguments *arguments, struct sample sample, uint64_t seed,
                struct ud_table *table)
{
    uint64_t dice = seed;
    uint32_t per_node = (uint32_t)arguments->ranks_per_node;
    struct ud_place *places =
        per_node > 1 ? ud_lay_out(sample.ranks, per_node, arguments->scattered ? &dice : NULL)
                     : NULL;
    bool *dead = ud_listed_dead(&arguments->settings, sample.ranks);
    ud_kill_at_random(dead, sample.ranks, places, (uint32_t)arguments->dead_nodes, &dice);
    ud_kill_at_random(dead, sample.ranks, NULL, sample.dead, &dice);
    uint32_t deaths = 0;
    for (uint32_t rank = 0; rank < sample.ranks; rank++)
        deaths += dead[rank];

    struct ud_study study = {
        .operation = operation_of(arguments),
        .goes_on = arguments->collective == UD_AGREEMENT ||
                   arguments->settings.on_death == UD_ON_DEATH_CONTINUE,
        .uneven = arguments->uneven,
        .ranks = sample.ranks,
        .operations = (uint32_t)arguments->broadcasts,
        .bytes = sample.bytes,
        .window = (uint64_t)arguments->settings.window,
        .lateness = (ud_time)arguments->late,
        .wishes = arguments->settings.wishes,
        .no_repair = !arguments->repair,
        .min_patience = (ud_time)arguments->min_patience,
        .places = places,
        .unplaced = !arguments->placement,
        .node_latency = (ud_time)arguments->node_latency,
        .node_overhead = (ud_time)arguments->node_overhead,
        .node_bandwidth = (uint64_t)arguments->node_bandwidth,
        .dead = deaths ? dead : NULL,
        .death_time = (ud_time)arguments->death_time,
        .detection_delay = arguments->known ? 0 : arguments->settings.detection_delay,
    };
    if (arguments->format == UD_TIMELINE)
        ud_draw_timeline(&study);
    else
        add_row(table, &study, deaths, seed);
    free(dead);
    free(places);
}

int ud_sweep(const struct ud_sim_arguments *arguments)
{
    size_t count = 0;
    struct sample *samples = list_samples(arguments, &count);
    uint64_t runs = (uint64_t)arguments->runs;
    if (arguments->format == UD_TIMELINE && (count * runs > 1 || samples->ranks > TIMELINE_RANKS))
        ud_die(UD_EXIT_USAGE, "a timeline shows one run of at most %d --ranks", TIMELINE_RANKS);

    struct ud_table table = {.columns = (const char *const[]){
                                 "ranks", "bytes", "dead", "seed", "colouring_time", "total_time",
                                 "messages", "messages_per_rank", "busiest_messages",
                                 "copies_per_rank", "corrected", "repaired", "unreached", NULL}};
    for (uint64_t i = 0; i < count * runs; i++) {
        ud_show_progress(i, count * runs);
        run(arguments, samples[i / runs], (uint64_t)arguments->seed + i % runs, &table);
    }
    ud_show_progress(count * runs, count * runs);
    if (arguments->format != UD_TIMELINE)
        ud_table_print(&table, (enum ud_format)arguments->format, stdout);
    free(samples);
    return EXIT_SUCCESS;
}
