#include <hwloc.h>
#include <math.h>
#include <stdlib.h>

#include "src/map/map.h"
#include "tests/topology/files.h"

enum { MAX_TASKS = 4096, MAX_SMALL = 12 };

static struct ud_graph graph;
static struct ud_hardware hardware;
static double loads[MAX_TASKS];
static uint32_t core_of[MAX_TASKS];
static struct ud_mapping_problem problem = {&graph, &hardware, loads, 0};
static double ratio = 2;
static char message[UD_TEXT_MESSAGE_SIZE];

static void use_hardware(const char *topology, uint32_t hosts, const uint32_t *switch_of)
{
    ud_hardware_free(&hardware);
    cr_assert(ud_hardware_load(topology, hosts, switch_of, &hardware, message), "%s", message);
    ud_hardware_price(&hardware, ratio);
}

static void use_flows(uint32_t tasks, struct ud_flows *flows, uint32_t max_load, uint64_t *seed)
{
    ud_graph_free(&graph);
    graph = ud_graph_of(tasks, flows);
    for (uint32_t task = 0; task < tasks; task++)
        loads[task] = 1 + below(seed, max_load);
}

static void use_random_traffic(uint32_t tasks, uint32_t max_load, uint64_t *seed)
{
    struct ud_flows flows = {0};
    for (uint32_t i = tasks * (1 + below(seed, 6)); i--;) {
        uint32_t from = below(seed, tasks);
        uint32_t to = below(seed, tasks);
        uint32_t scale = 1U << below(seed, 10);
        ud_flows_add(&flows, from, to, 1 + below(seed, scale));
    }
    use_flows(tasks, &flows, max_load, seed);
}

static void use_stencil(uint32_t side, bool shuffled, uint32_t max_load, uint64_t *seed)
{
    uint32_t tasks = side * side * side;
    uint32_t task_at[MAX_TASKS] = {0};
    for (uint32_t point = 0; point < tasks; point++) {
        uint32_t other = shuffled ? below(seed, point + 1) : point;
        task_at[point] = task_at[other];
        task_at[other] = point;
    }
    struct ud_flows flows = {0};
    for (uint32_t point = 0; point < tasks; point++)
        for (uint32_t stride = 1; stride < tasks; stride *= side)
            if (point / stride % side + 1 < side)
                ud_flows_add(&flows, task_at[point], task_at[point + stride], 1);
    use_flows(tasks, &flows, max_load, seed);
}

static struct ud_score score(void (*place)(const struct ud_mapping_problem *, uint32_t *))
{
    place(&problem, core_of);
    return ud_score_of(&problem, core_of);
}

Test(hardware, tiers_are_the_levels_that_branch)
{
    use_hardware("pack:2 numa:2 l3:1 l2:2 core:1 pu:2", 3, (uint32_t[]){1, 0, 1});
    static const char *const names[] = {"switch", "node", "package", "l3", "core"};
    cr_assert(hardware.tiers == 5 && hardware.cores == 24);
    for (uint32_t t = 0; t < hardware.tiers; t++)
        cr_assert_str_eq(hardware.tier[t].name, names[t]);
    cr_assert_arr_eq(hardware.host_of, ((uint32_t[]){1, 0, 2}), 3 * sizeof(uint32_t));
    static const double from_core_8[][2] = {{8, 0}, {9, 1}, {10, 2}, {12, 4}, {16, 8}, {7, 16}};
    for (size_t i = 0; i < 6; i++)
        cr_assert_eq(ud_distance(&hardware, 8, (uint32_t)from_core_8[i][0]), from_core_8[i][1]);
    cr_assert_str_eq(hardware.cpus[3], "6+7");
}

Test(hardware, xml_may_be_lopsided)
{
    hwloc_topology_t node;
    hwloc_bitmap_t kept = hwloc_bitmap_alloc();
    char *xml = NULL;
    int length = 0;
    hwloc_bitmap_list_sscanf(kept, "1,4-7");
    hwloc_topology_init(&node);
    hwloc_topology_set_synthetic(node, "pack:2 core:4 pu:1");
    cr_assert(!hwloc_topology_load(node) && !hwloc_topology_restrict(node, kept, 0) &&
              !hwloc_topology_export_xmlbuffer(node, &xml, &length, 0));
    use_hardware(file_of(xml), 1, NULL);
    hwloc_free_xmlbuffer(node, xml);
    hwloc_topology_destroy(node);
    hwloc_bitmap_free(kept);

    use_random_traffic(4, 1, &(uint64_t){0});
    ud_place_round_robin(&problem, core_of);
    cr_assert_arr_eq(core_of, ((uint32_t[]){0, 1, 2, 3}), 4 * sizeof *core_of);
    cr_assert_eq(score(ud_place_by_traffic).crossing[0], 0, "all four fit the larger package");
    cr_assert_str_eq(hardware.cpus[1], "4");
}

Test(place, baselines_and_score_on_a_worked_case)
{
    use_hardware("pack:2 core:2", 1, NULL);
    struct ud_flows flows = {0};
    ud_flows_add(&flows, 0, 1, 1000);
    ud_flows_add(&flows, 0, 2, 60);
    ud_flows_add(&flows, 2, 0, 40);
    ud_flows_add(&flows, 1, 5, 1);
    use_flows(6, &flows, 1, &(uint64_t){0});
    memcpy(loads, (double[]){2, 7, 3, 5, 4, 1}, 6 * sizeof *loads);
    cr_assert_eq(score(ud_place_block).cost, 100 + 2);
    cr_assert_arr_eq(core_of, ((uint32_t[]){0, 0, 1, 2, 2, 3}), 6 * sizeof *core_of);
    cr_assert_eq(score(ud_place_round_robin).cost, 2000 + 100);
    cr_assert_arr_eq(core_of, ((uint32_t[]){0, 2, 1, 3, 0, 2}), 6 * sizeof *core_of);
    cr_assert_eq(score(ud_place_greedy).heaviest, 7);
    cr_assert_arr_eq(core_of, ((uint32_t[]){3, 0, 3, 1, 2, 2}), 6 * sizeof *core_of);

    cr_assert_eq(score(ud_place_by_traffic).cost, 1000 + 2);
    problem.slack = 1;
    cr_assert_eq(score(ud_place_by_traffic).cost, 0);
}

Test(place, keeps_the_greedy_peak_and_never_loses_to_a_baseline_that_does)
{
    static const char *const nodes[] = {"core:1", "core:5", "pack:3 core:3", "pack:2 l3:3 core:2"};
    uint64_t seed = 1;
    for (uint32_t i = 0; i < 48; i++) {
        use_hardware(nodes[i % 4], 1 + below(&seed, 3), (uint32_t[]){0, 1, 0});
        uint32_t max_load = i % 3 ? 1 : 100;
        if (i % 5)
            use_random_traffic(1 + below(&seed, 50), max_load, &seed);
        else
            use_stencil(3, false, max_load, &seed);
        struct ud_score greedy = score(ud_place_greedy);
        struct ud_score rivals[] = {greedy, score(ud_place_block), score(ud_place_round_robin)};
        struct ud_score mapped = score(ud_place_by_traffic);
        cr_assert_leq(mapped.heaviest, greedy.heaviest, "case %u", i);
        if (max_load == 1)
            cr_assert_eq(mapped.lightest, greedy.lightest, "case %u", i);
        for (size_t r = 0; r < 3; r++)
            if (max_load == 1 || graph.size <= hardware.cores ||
                rivals[r].heaviest <= greedy.heaviest)
                cr_assert_leq(mapped.cost, rivals[r].cost, "case %u", i);
    }
}

/* Tries every placement within the greedy balance's range of loads. */
struct enumeration {
    struct ud_score greedy;
    double load[MAX_SMALL], best;
};

static void enumerate(struct enumeration *all, uint32_t task, double cost)
{
    if (cost >= all->best)
        return;
    if (task == graph.size) {
        for (uint32_t core = 0; core < hardware.cores; core++)
            if (all->load[core] < all->greedy.lightest)
                return;
        all->best = cost;
        return;
    }
    for (uint32_t core = 0; core < hardware.cores; core++) {
        if (all->load[core] + loads[task] > all->greedy.heaviest)
            continue;
        double added = 0;
        for (size_t edge = graph.first[task]; edge < graph.first[task + 1]; edge++)
            if (graph.peer[edge] < task)
                added +=
                    graph.traffic[edge] * ud_distance(&hardware, core, core_of[graph.peer[edge]]);
        core_of[task] = core;
        all->load[core] += loads[task];
        enumerate(all, task + 1, cost + added);
        all->load[core] -= loads[task];
    }
}

Test(place, within_five_percent_of_the_optimum)
{
    static const struct {
        const char *node;
        uint32_t hosts, tasks, max_load;
    } kinds[] = {{"pack:2 l3:2 core:2", 1, 8, 1}, {"core:3", 3, 9, 1},
                 {"pack:3 core:3", 1, 6, 1},      {"pack:2 core:2", 1, 10, 1},
                 {"pack:2 core:2", 1, 10, 9},     {"core:2", 2, 11, 1000},
                 {"core:3", 1, 12, 100},          {"pack:2 core:3", 1, 9, 50}};
    uint64_t seed = 1;
    double worst = 1;
    for (uint32_t i = 0; i < 160; i++) {
        ratio = i < 80 ? 2 : 10;
        use_hardware(kinds[i % 8].node, kinds[i % 8].hosts, NULL);
        use_random_traffic(kinds[i % 8].tasks, kinds[i % 8].max_load, &seed);
        struct enumeration all = {.greedy = score(ud_place_greedy), .best = INFINITY};
        enumerate(&all, 0, 0);
        double cost = score(ud_place_by_traffic).cost;
        cr_expect_leq(cost, 1.05 * all.best, "case %u: %g against %g", i, cost, all.best);
        worst = fmax(worst, cost / all.best);
    }
    printf("worst ratio to the optimum: %.4f\n", worst);
}

Test(place, twice_as_cheap_as_block_on_a_shuffled_stencil)
{
    static const struct {
        const char *node;
        uint32_t hosts, side, max_load;
    } cases[] = {{"pack:2 l3:4 core:8", 1, 4, 1},   {"pack:2 l3:4 core:8", 8, 8, 1},
                 {"pack:2 l3:4 core:8", 64, 16, 1}, {"pack:4 core:16", 1, 4, 1},
                 {"pack:2 core:12", 42, 10, 1},     {"pack:2 core:8", 4, 8, 1},
                 {"pack:2 core:8", 8, 12, 1000}};
    ratio = 10;
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        use_hardware(cases[i].node, cases[i].hosts, NULL);
        use_stencil(cases[i].side, true, cases[i].max_load, &seed);
        struct ud_score mapped = score(ud_place_by_traffic);
        double gain = score(ud_place_block).cost / mapped.cost;
        printf("%u tasks on %u cores: %.2fx\n", graph.size, hardware.cores, gain);
        cr_expect_geq(gain, 2, "case %zu", i);
        cr_expect_leq(mapped.heaviest, score(ud_place_greedy).heaviest);
    }
}
