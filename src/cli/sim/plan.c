/* undying plan */
#include <inttypes.h>
#include <stdlib.h>

#include "src/cli/commands.h"
#include "src/cli/sim/sim.h"

enum { GRAPHVIZ = UD_CSV + 1, MOST_PRINTED = 1 << 17 };

struct arguments {
    int64_t ranks, root, rank, bytes, ranks_per_node, format;
};

#define FLAG(...) UD_FLAG(struct arguments, __VA_ARGS__)

static const struct ud_usage usage = {
    .name = "plan",
    .synopsis = "[--ranks N] [OPTIONS]",
    .description =
        "Prints what each rank does in a broadcast. Ranks in --dying-list count as known "
        "dead.",
    .flags =
        (const struct ud_flag_spec[]){
            {'n', FLAG(ranks, UD_NUMBER, "16", .min = 1, .max = UD_SIM_RANKS,
                       .help = "The communicator's size.")},
            {FLAG(root, UD_NUMBER, "0", .max = UD_SIM_RANKS, .help = "The rank with the data.")},
            {FLAG(rank, UD_NUMBER, "auto", .max = UD_SIM_RANKS,
                  .help = "Print only this rank's part; auto prints all.")},
            {FLAG(bytes, UD_BYTES, "8", .max = INT64_C(1) << 40, .help = "The payload's size.")},
            {FLAG(ranks_per_node, UD_NUMBER, "1", .min = 1, .max = 4096,
                  .help = "Ranks that share memory, in blocks.")},
            {FLAG(format, UD_CHOICE, "table",
                  .choices = (const char *const[]){"table", "csv", "dot", NULL},
                  .help = "A table for people, CSV for scripts, or a graph for Graphviz.")},
            {0}},
    .settings = (const char *const[]){UD_PLANNING_SETTINGS, NULL},
};

static void add_peers(struct ud_table *table, struct ud_peers peers, const char *last)
{
    char *text = NULL;
    size_t size = 0;
    FILE *cell = ud_need(open_memstream(&text, &size));
    for (uint32_t i = 0; i < peers.count; i++)
        fprintf(cell, " %u", peers.process[i]);
    if (last)
        fprintf(cell, " %s", last);
    fclose(cell);
    ud_table_add(table, "%s", size ? text + 1 : "");
    free(text);
}

/* `control` is the schedule of the smallest payloads, which acknowledgements always follow. */
static void add_row(struct ud_table *table, uint32_t rank, const struct ud_schedule *schedule,
                    const struct ud_schedule *control, bool is_doubled)
{
    ud_table_add(table, "%u", rank);
    add_peers(table, (struct ud_peers){&schedule->source, !schedule->is_root}, NULL);
    add_peers(table, schedule->sends, schedule->casts ? "node" : NULL);
    add_peers(table, schedule->corrections, schedule->walks ? "checked" : NULL);
    add_peers(table, schedule->orphans, NULL);
    add_peers(table, (struct ud_peers){&control->parent, !schedule->is_root}, NULL);
    add_peers(table, control->donors, NULL);
    if (!is_doubled)
        return;
    uint32_t odd_source = ud_source_of(schedule, 1);
    add_peers(table, (struct ud_peers){&odd_source, !schedule->is_root}, NULL);
    add_peers(table, *ud_sends_of(schedule, 1), schedule->casts ? "node" : NULL);
}

static void print_edges(uint32_t rank, const struct ud_schedule *schedule, bool reads)
{
    printf("  %u%s;\n", rank, schedule->is_root ? " [shape=doublecircle]" : "");
    if (reads)
        printf("  %u -> %u [color=\"#009e73\"];\n", schedule->source, rank);
    for (uint32_t i = 0; i < schedule->sends.count; i++)
        printf("  %u -> %u [label=\" %u\"];\n", rank, schedule->sends.process[i], i + 1);
    for (uint32_t i = 0; i < schedule->odd_sends.count; i++)
        printf("  %u -> %u [color=\"#0072b2\", constraint=false];\n", rank,
               schedule->odd_sends.process[i]);
    for (uint32_t i = 0; i < schedule->orphans.count; i++)
        printf("  %u -> %u [color=\"#d55e00\"];\n", rank, schedule->orphans.process[i]);
    for (uint32_t i = 0; i < schedule->corrections.count; i++)
        printf("  %u -> %u [style=dashed, color=\"#e69f00\", constraint=false];\n", rank,
               schedule->corrections.process[i]);
}

static void print_choices(const struct ud_shape *shape, uint32_t chunk)
{
    const char *const *kinds = ud_option_named("dissemination")->choices;
    const struct ud_tree *tree = &shape->tree;
    if (tree->kind == UD_TWO_TREES) {
        printf("two binary trees, for the even and the odd chunks of %u bytes\n\n", chunk);
        return;
    }
    if (shape->gossip_rounds)
        printf("gossip of %u rounds", shape->gossip_rounds);
    else if (tree->kind == UD_OPTIMAL)
        printf("%s with a hop of %g gaps", kinds[tree->kind], (double)tree->k / tree->gap);
    else
        printf(tree->kind >= UD_LAME ? "%s with k = %u" : "%s", kinds[tree->kind], tree->k);
    printf(", correction %s", ud_option_named("correction")->choices[shape->correction]);
    if (shape->correction == UD_OPPORTUNISTIC)
        printf(" at distance %u", shape->distance);
    printf(", chunks of %u bytes\n\n", chunk);
}

static void check(const struct arguments *arguments, const bool *dead)
{
    const struct {
        const char *option;
        int64_t rank;
    } named[] = {{"--root", arguments->root}, {"--rank", arguments->rank}};
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        if (named[i].rank >= arguments->ranks || (named[i].rank >= 0 && dead[named[i].rank]))
            ud_die(UD_EXIT_USAGE, "%s=%" PRId64 " is not a live rank of the %" PRId64,
                   named[i].option, named[i].rank, arguments->ranks);
    if (arguments->rank == UD_CHOOSE && arguments->ranks > MOST_PRINTED)
        ud_die(UD_EXIT_USAGE, "more than %d ranks are too many to print; pick one with --rank",
               MOST_PRINTED);
}

static void print_schedules(const struct arguments *arguments, const struct ud_shape *shape,
                            const struct ud_shape *smallest, const struct ud_members *members)
{
    struct ud_roster *roster = ud_need(ud_roster_new(members));
    bool is_doubled = shape->tree.kind == UD_TWO_TREES;
    struct ud_table table = {.columns = (const char *const[]){
                                 "rank", "source", "sends", "corrects", "adopts", "acks_to", "asks",
                                 is_doubled ? "odd_source" : NULL, "odd_sends", NULL}};
    if (arguments->format == GRAPHVIZ)
        puts("digraph plan {\n  node [shape=circle, fontname=sans];\n"
             "  edge [fontname=sans, fontsize=10, arrowsize=0.7];");
    for (uint32_t rank = 0; rank < members->size; rank++) {
        if (members->dead[rank] || (arguments->rank != UD_CHOOSE && rank != arguments->rank))
            continue;
        struct ud_schedule *schedule =
            ud_need(ud_plan(shape, roster, (uint32_t)arguments->root, rank));
        struct ud_schedule *control =
            ud_need(ud_plan(smallest, roster, (uint32_t)arguments->root, rank));
        if (arguments->format == GRAPHVIZ)
            print_edges(rank, schedule,
                        !shape->named && !schedule->is_root &&
                            members->places[rank].domain[UD_NODE] ==
                                members->places[schedule->source].domain[UD_NODE]);
        else
            add_row(&table, rank, schedule, control, is_doubled);
        free(control);
        free(schedule);
    }
    if (arguments->format == GRAPHVIZ)
        puts("}");
    else
        ud_table_print(&table, (enum ud_format)arguments->format, stdout);
    ud_roster_free(roster);
}

int ud_plan_command(int argc, char **argv)
{
    struct arguments arguments;
    struct ud_settings settings;
    ud_parse_command_line(&usage, argc, argv, &arguments, &settings);
    uint32_t ranks = (uint32_t)arguments.ranks;
    uint32_t per_node = (uint32_t)arguments.ranks_per_node;
    uint32_t nodes = (ranks + per_node - 1) / per_node;
    uint64_t bytes = (uint64_t)arguments.bytes;
    bool *dead = ud_listed_dead(&settings, ranks);
    check(&arguments, dead);

    struct ud_shape shape = ud_choose_shape(&settings.wishes, ranks, nodes,
                                            ud_size_class(&settings.wishes, nodes, bytes));
    if (arguments.format == UD_TABLE)
        print_choices(&shape,
                      ud_choose_chunk(&settings.wishes, nodes, bytes, UD_SIM_L1, UD_SIM_L2));
    struct ud_place *places = ud_lay_out(ranks, per_node, NULL);
    struct ud_shape smallest = ud_choose_shape(&settings.wishes, ranks, nodes, 0);
    print_schedules(&arguments, &shape, &smallest, &(struct ud_members){ranks, NULL, places, dead});
    free(places);
    free(dead);
    return EXIT_SUCCESS;
}
