/* undying map */
#include <stdlib.h>
#include <string.h>

#include "src/cli/cli.h"
#include "src/cli/commands.h"
#include "src/map/map.h"
#include "src/topology/topology.h"

struct arguments {
    const char *matrix, *loads, *topology, *hosts;
    int64_t imbalance, ratio, print, format;
};

enum { ALL, PLACEMENT, COSTS, BIND_TO, HOSTFILE, RANKFILE };

#define AT(field) .offset = offsetof(struct arguments, field)

static const struct ud_usage usage = {
    .name = "map",
    .synopsis = "MATRIX [OPTIONS]",
    .description =
        "Places an application's tasks on cores. It gives the heaviest task to the least loaded\n"
        "core, and so on down; then, within that balance, it keeps traffic close. MATRIX is the\n"
        "traffic between tasks: a square CSV, a CSV headed from,to,traffic, or Matrix Market.",
    .flags =
        (const struct ud_flag_spec[]){
            {'m',
             {"matrix", AT(matrix), .type = UD_PATH, .fallback = "",
              .help = "The same as the operand."}},
            {'l',
             {"loads", AT(loads), .type = UD_PATH, .fallback = "",
              .help = "Each task's load, one a line. Without it, the loads are equal."}},
            {'t',
             {"topology", AT(topology), .type = UD_TEXT, .fallback = "",
              .help = "One node: an XML file from lstopo, or a synthetic description such as "
                      "\"package:2 l3:4 core:8\". Without it, this machine."}},
            {.option = {"hosts", AT(hosts), .type = UD_TEXT, .fallback = "localhost",
                        .help = "The nodes, each with that topology, as in node[01-16],big7."}},
            {.option = {"imbalance", AT(imbalance), .type = UD_NUMBER, .fallback = "0", .max = 1000,
                        .help = "The percentage by which a core's load may leave the range of the "
                                "greedy balance, to save traffic."}},
            {.option = {"ratio", AT(ratio), .type = UD_NUMBER, .fallback = "10", .min = 1,
                        .max = 100,
                        .help = "Traffic between neighbouring cores costs 1, and at each level "
                                "further out this many times more."}},
            {.option = {"print", AT(print), .type = UD_CHOICE, .fallback = "all",
                        .choices =
                            (const char *const[]){"all", "placement",
                                                  "costs", "bind_to", "hostfile", "rankfile", NULL},
                        .help = "One table, or one binding: the value for MPICH's -bind-to on one "
                                "node, a file for its -f, or a rankfile for Open MPI. As CSV, all "
                                "is the placement."}},
            {.option = {"format", AT(format), .type = UD_CHOICE, .fallback = "table",
                        .choices = ud_format_names,
                        .help = "Tables for people, or CSV for scripts."}},
            {0}},
    .settings = (const char *const[]){"switches", NULL},
    .takes_operands = true,
};

struct job {
    struct ud_mapping_problem problem;
    struct ud_hosts hosts;
    uint32_t *core_of;
};

static uint32_t core_in_node(const struct job *job, uint32_t task)
{
    return job->core_of[task] % job->problem.hardware->node_cores;
}

static const char *cpus_of(const struct job *job, uint32_t task)
{
    return job->problem.hardware->cpus[core_in_node(job, task)];
}

static const char *host_of(const struct job *job, uint32_t task)
{
    const struct ud_hardware *hardware = job->problem.hardware;
    return job->hosts.names[hardware->host_of[job->core_of[task] / hardware->node_cores]];
}

static void print_placement(const struct job *job, enum ud_format format)
{
    struct ud_table table = {
        .columns = (const char *const[]){"task", "load", "host", "core", "cpus", NULL}};
    for (uint32_t task = 0; task < job->problem.graph->size; task++) {
        ud_table_add(&table, "%u", task);
        ud_table_add(&table, "%.12g", job->problem.loads[task]);
        ud_table_add(&table, "%s", host_of(job, task));
        ud_table_add(&table, "%u", core_in_node(job, task));
        ud_table_add(&table, "%s", cpus_of(job, task));
    }
    ud_table_print(&table, format, stdout);
}

static struct ud_score add_costs(struct ud_table *table, const struct ud_mapping_problem *problem,
                                 const char *name, const uint32_t *core_of)
{
    struct ud_score score = ud_score_of(problem, core_of);
    ud_table_add(table, "%s", name);
    ud_table_add(table, "%.12g", score.cost);
    ud_table_add(table, "%.12g", score.heaviest);
    for (uint32_t t = 0; t < problem->hardware->tiers; t++)
        ud_table_add(table, "%.12g", score.crossing[t]);
    return score;
}

static void print_costs(const struct job *job, bool with_loads, enum ud_format format)
{
    static const struct {
        const char *name;
        void (*place)(const struct ud_mapping_problem *problem, uint32_t *core_of);
    } baselines[] = {{"block", ud_place_block},
                     {"round-robin", ud_place_round_robin},
                     {"greedy", ud_place_greedy}};
    const struct ud_mapping_problem *problem = &job->problem;
    const char *columns[3 + UD_MAX_TIERS + 1] = {"placement", "cost", "peak_load"};
    char names[UD_MAX_TIERS][64];
    for (uint32_t t = 0; t < problem->hardware->tiers; t++) {
        const struct ud_tier *tier = &problem->hardware->tier[t];
        snprintf(names[t], sizeof names[t], "%s_x%.0f", tier->name, tier->cost);
        columns[3 + t] = names[t];
    }
    struct ud_table table = {.columns = columns};
    double cost = add_costs(&table, problem, "mapped", job->core_of).cost;
    const char *cheaper = NULL;
    uint32_t *core_of = ud_need(calloc(problem->graph->size, sizeof *core_of));
    for (int i = 0; i < 2 + with_loads; i++) {
        baselines[i].place(problem, core_of);
        if (add_costs(&table, problem, baselines[i].name, core_of).cost < cost)
            cheaper = baselines[i].name;
    }
    free(core_of);
    ud_table_print(&table, format, stdout);
    if (cheaper && format == UD_TABLE)
        printf("%s is cheaper only by overloading a core; --imbalance allows that.\n", cheaper);
}

static void print_bind_to(const struct job *job, struct ud_interval tasks)
{
    for (uint32_t task = tasks.first; task < tasks.end; task++)
        printf(task == tasks.first ? "user:%s" : ",%s", cpus_of(job, task));
}

/* Hydra hands out ranks line by line, and counts each line's bindings from its first rank. */
static void print_hostfile(const struct job *job)
{
    uint32_t tasks = job->problem.graph->size;
    for (struct ud_interval run = {0, 0}; run.first < tasks; run.first = run.end) {
        while (run.end < tasks && host_of(job, run.end) == host_of(job, run.first))
            run.end++;
        printf("%s:%u binding=", host_of(job, run.first), run.end - run.first);
        print_bind_to(job, run);
        putchar('\n');
    }
}

static void print_rankfile(const struct job *job)
{
    for (uint32_t task = 0; task < job->problem.graph->size; task++)
        printf("rank %u=%s slot=%u\n", task, host_of(job, task), core_in_node(job, task));
}

static void print_commands(const struct job *job)
{
    uint32_t tasks = job->problem.graph->size;
    bool shared = tasks > job->problem.hardware->cores;
    printf("MPICH:     mpiexec -n %u ", tasks);
    if (job->hosts.count == 1) {
        fputs("-bind-to ", stdout);
        print_bind_to(job, (struct ud_interval){0, tasks});
        puts(" PROGRAM");
    } else {
        puts("-f FILE PROGRAM    # FILE: --print hostfile");
    }
    printf("Open MPI:  mpiexec -n %u --map-by rankfile:file=FILE%s PROGRAM"
           "    # FILE: --print rankfile\n",
           tasks, shared ? ":oversubscribe --bind-to core:overload-allowed" : "");
}

static void print(const struct job *job, const struct arguments *arguments)
{
    enum ud_format format = (enum ud_format)arguments->format;
    if (arguments->print == ALL && format == UD_TABLE) {
        print_placement(job, format);
        putchar('\n');
        print_costs(job, *arguments->loads, format);
        putchar('\n');
        print_commands(job);
    } else if (arguments->print <= PLACEMENT) {
        print_placement(job, format);
    } else if (arguments->print == COSTS) {
        print_costs(job, *arguments->loads, format);
    } else if (arguments->print == BIND_TO) {
        print_bind_to(job, (struct ud_interval){0, job->problem.graph->size});
        putchar('\n');
    } else {
        (arguments->print == HOSTFILE ? print_hostfile : print_rankfile)(job);
    }
}

/* The parser stops at an operand, so the matrix moves behind the options that follow it. */
static void parse(int argc, char **argv, struct arguments *arguments, struct ud_settings *settings)
{
    int operand = ud_parse_command_line(&usage, argc, argv, arguments, settings);
    if (operand < argc) {
        char *matrix = argv[operand];
        memmove(argv + operand, argv + operand + 1, (size_t)(argc - operand - 1) * sizeof *argv);
        operand = ud_parse_command_line(&usage, argc - 1, argv, arguments, settings);
        if (operand < argc - 1 || *arguments->matrix)
            ud_die(UD_EXIT_USAGE,
                   "unexpected \"%s\"; map takes one matrix, and a synthetic "
                   "topology needs quotes",
                   operand < argc - 1 ? argv[operand] : matrix);
        arguments->matrix = matrix;
    }
    if (!*arguments->matrix)
        ud_die(UD_EXIT_USAGE, "map needs a traffic matrix; see `undying map --help`");
}

int ud_map_command(int argc, char **argv)
{
    struct arguments arguments;
    struct ud_settings settings;
    parse(argc, argv, &arguments, &settings);

    char message[UD_MESSAGE_SIZE];
    struct ud_graph graph;
    struct ud_hardware hardware;
    struct job job = {{&graph, &hardware, .slack = (double)arguments.imbalance / 100}, {0}, NULL};
    if (!ud_expand_hosts(arguments.hosts, &job.hosts, message))
        ud_die(UD_EXIT_USAGE, "%s", message);
    if (arguments.print == BIND_TO && job.hosts.count > 1)
        ud_die(UD_EXIT_USAGE, "-bind-to cannot tell hosts apart; use --print hostfile");
    uint32_t hosts = (uint32_t)job.hosts.count;
    uint32_t *switch_of = *settings.switches ? ud_need(calloc(hosts, sizeof *switch_of)) : NULL;
    if (switch_of && !ud_read_switches(settings.switches, hosts,
                                       (const char *const *)job.hosts.names, switch_of, message))
        ud_die(UD_EXIT_USAGE, "%s", message);
    if (switch_of && *message)
        fprintf(stderr, "undying: %s\n", message);
    if (!ud_hardware_load(arguments.topology, hosts, switch_of, &hardware, message) ||
        !ud_read_traffic(arguments.matrix, &graph, message))
        ud_die(UD_EXIT_USAGE, "%s", message);
    double *loads = ud_need(calloc(graph.size, sizeof *loads));
    for (uint32_t task = 0; task < graph.size; task++)
        loads[task] = 1;
    if (*arguments.loads && !ud_read_loads(arguments.loads, graph.size, loads, message))
        ud_die(UD_EXIT_USAGE, "%s", message);

    ud_hardware_price(&hardware, (double)arguments.ratio);
    job.problem.loads = loads;
    job.core_of = ud_need(calloc(graph.size, sizeof *job.core_of));
    ud_place_by_traffic(&job.problem, job.core_of);
    print(&job, &arguments);

    free(job.core_of);
    free(loads);
    free(switch_of);
    ud_graph_free(&graph);
    ud_hardware_free(&hardware);
    ud_hosts_free(&job.hosts);
    return EXIT_SUCCESS;
}
