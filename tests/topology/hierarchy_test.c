/* From hwloc's synthetic machines and a file of switches, through the planner, to schedules. */
#include <stdlib.h>

#include "src/topology/topology.h"
#include "tests/topology/files.h"

enum { MAX_NODES = 12, MAX_CPUS = 24, MAX_RANKS = MAX_NODES * MAX_CPUS };

static cpu_set_t cpus(size_t first, size_t count)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    while (count--)
        CPU_SET(first++, &set);
    return set;
}

static int parting_level(const struct ud_place *a, const struct ud_place *b)
{
    int level = 0;
    while (level < UD_LEVELS && a->domain[level] == b->domain[level])
        level++;
    return level;
}

Test(locate, bindings_that_span_domains_share_an_id)
{
    setenv("HWLOC_SYNTHETIC", "pack:2 numa:2 l3:2 l2:2(size=524288) l1:1(size=49152) pu:1", 1);
    cpu_set_t bindings[] = {cpus(0, 1),  cpus(0, 2),  cpus(2, 1),  cpus(4, 1),
                            cpus(8, 1),  cpus(0, 4),  cpus(1, 2),  cpus(0, 8),
                            cpus(0, 16), cpus(7, 99), cpus(500, 1)};
    struct ud_place places[11] = {{{7, 9}}};
    struct ud_machine machine;
    cr_assert(ud_locate(11, bindings, places, &machine));
    cr_assert(machine.l1_cache == 49152 && machine.l2_cache == 524288);
    cr_assert(places[0].domain[UD_SWITCH] == 7 && places[0].domain[UD_NODE] == 9);
    places[0].domain[UD_SWITCH] = places[0].domain[UD_NODE] = 0;

    static const int from_first[] = {UD_LEVELS, UD_LEVELS, UD_CACHE, UD_NUMA,   UD_PACKAGE,
                                     UD_CACHE,  UD_CACHE,  UD_NUMA,  UD_PACKAGE};
    for (size_t i = 0; i < sizeof from_first / sizeof *from_first; i++)
        cr_assert_eq(parting_level(&places[0], &places[i]), from_first[i], "binding %zu", i);
    cr_assert_eq(parting_level(&places[5], &places[6]), UD_LEVELS);
    cr_assert_eq(parting_level(&places[8], &places[9]), UD_LEVELS);
    cr_assert_eq(parting_level(&places[8], &places[10]), UD_LEVELS);
}

Test(locate, the_narrowest_numa_node_counts)
{
    setenv("HWLOC_SYNTHETIC", "[numa] pack:1 [numa] group:2 [numa] [numa] pu:2", 1);
    cpu_set_t bindings[] = {cpus(0, 1), cpus(1, 1), cpus(2, 1)};
    struct ud_place places[3] = {0};
    cr_assert(ud_locate(3, bindings, places, &(struct ud_machine){0}));
    cr_assert_eq(parting_level(&places[0], &places[1]), UD_LEVELS);
    cr_assert_eq(parting_level(&places[0], &places[2]), UD_NUMA);
}

Test(locate, this_machine_leaves_binding_and_environment_alone)
{
    cpu_set_t before;
    cpu_set_t after;
    unsetenv("HWLOC_PLUGINS_PATH");
    sched_getaffinity(0, sizeof before, &before);
    cr_assert(ud_locate(1, &before, &(struct ud_place){0}, &(struct ud_machine){0}));
    sched_getaffinity(0, sizeof after, &after);
    cr_assert(CPU_EQUAL(&before, &after));
    cr_assert_null(getenv("HWLOC_PLUGINS_PATH"));
}

/* `truth` comes from arithmetic on the description, and `found` from the code under test. */
struct cluster {
    uint32_t ranks;
    struct ud_place truth[MAX_RANKS], found[MAX_RANKS];
    bool dead[MAX_RANKS];
};

static void add_node(struct cluster *cluster, uint32_t node, const uint32_t switches[2],
                     uint64_t *seed)
{
    uint32_t packages = 1 + below(seed, 2);
    uint32_t numas = 1 + below(seed, 2);
    uint32_t caches = 1 + below(seed, 3);
    char description[64];
    snprintf(description, sizeof description, "pack:%u numa:%u l3:%u core:2 pu:1", packages, numas,
             caches);
    setenv("HWLOC_SYNTHETIC", description, 1);

    cpu_set_t bindings[MAX_CPUS];
    uint32_t count = 1 + below(seed, MAX_CPUS);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t cpu = below(seed, packages * numas * caches * 2);
        bindings[i] = cpus(cpu, 1);
        cluster->truth[cluster->ranks + i] = (struct ud_place){
            {switches[0], node, cpu / 2 / caches / numas, cpu / 2 / caches, cpu / 2}};
        cluster->found[cluster->ranks + i] = (struct ud_place){{switches[1], node}};
    }
    cr_assert(ud_locate(count, bindings, cluster->found + cluster->ranks, &(struct ud_machine){0}));
    cluster->ranks += count;
}

/* Unlike nodes, dealt to switches in turn, with the ranks scattered over them all. */
static void make_cluster(struct cluster *cluster, uint64_t *seed)
{
    *cluster = (struct cluster){0};
    const char *path = file_of("a n[0,3,6,9]\nb n[1,4,7,10]\n");
    for (uint32_t node = 1 + below(seed, MAX_NODES); node--;) {
        char host[16];
        char message[512];
        uint32_t switches[2] = {node % 3};
        snprintf(host, sizeof host, "n%u.lab", node);
        cr_assert(ud_read_switches(path, 1, (const char *[]){host}, &switches[1], message));
        add_node(cluster, node, switches, seed);
    }
    for (uint32_t rank = 1; rank < cluster->ranks; rank++) {
        uint32_t other = below(seed, rank + 1);
        struct ud_place held[] = {cluster->truth[rank], cluster->found[rank]};
        cluster->truth[rank] = cluster->truth[other];
        cluster->found[rank] = cluster->found[other];
        cluster->truth[other] = held[0];
        cluster->found[other] = held[1];
    }
}

/* To reach the domains of a level, all but the root's must be entered once. */
static void count_entries(const struct cluster *cluster, uint32_t needed[UD_LEVELS + 1])
{
    for (uint32_t rank = 0, seen = 0; rank < cluster->ranks; rank++) {
        int nearest = 0;
        for (uint32_t other = 0; other < rank; other++) {
            int level = parting_level(&cluster->truth[rank], &cluster->truth[other]);
            nearest = !cluster->dead[other] && level > nearest ? level : nearest;
        }
        if (!cluster->dead[rank] && seen++)
            needed[nearest]++;
    }
}

static bool all_elsewhere(const struct cluster *cluster, uint32_t rank, struct ud_peers peers)
{
    for (uint32_t i = 0; i < peers.count; i++)
        if (parting_level(&cluster->truth[rank], &cluster->truth[peers.process[i]]) > UD_NODE)
            return false;
    return true;
}

/* Returns the number of correction neighbours that it has checked. */
static uint32_t check_plans(const struct cluster *cluster, uint32_t root, uint64_t bytes,
                            enum ud_correction correction)
{
    struct ud_roster *roster = ud_roster_new(&(struct ud_members){
        .size = cluster->ranks, .places = cluster->found, .dead = cluster->dead});
    struct ud_wishes wishes = {
        .dissemination = UD_AUTO,
        .correction = correction,
        .k = UD_CHOOSE,
        .distance = 2,
        .gossip_rounds = UD_CHOOSE,
        .chunk = UD_CHOOSE,
        .network = {0, 0, 500, 1000000000}}; /* deep trees, which need correction */
    uint32_t nodes = ud_roster_nodes(roster);
    struct ud_shape shape =
        ud_choose_shape(&wishes, cluster->ranks, nodes, ud_size_class(&wishes, nodes, bytes));
    uint32_t crossed[UD_LEVELS + 1] = {0};
    uint32_t sent = 0;
    uint32_t neighbours = 0;
    bool apart = true;
    for (uint32_t rank = 0; rank < cluster->ranks; rank++) {
        if (cluster->dead[rank])
            continue;
        struct ud_schedule *plan = ud_plan(&shape, roster, root, rank);
        if (rank != root)
            crossed[parting_level(&cluster->truth[rank], &cluster->truth[plan->source])]++;
        sent += plan->sends.count;
        neighbours += plan->corrections.count + (plan->walks);
        apart &= all_elsewhere(cluster, rank, plan->corrections) &&
                 all_elsewhere(cluster, rank, plan->donors);
        for (int side = -1; plan->walks && side <= 1; side += 2)
            apart &= all_elsewhere(
                cluster, rank, (struct ud_peers){(uint32_t[]){ud_ring_neighbour(plan, side)}, 1});
        free(plan);
    }
    uint32_t needed[UD_LEVELS + 1] = {0};
    count_entries(cluster, needed);
    /* Two trees pass over the switches, and still enter each node once. */
    for (int level = 0; shape.tree.kind == UD_TWO_TREES && level < UD_NODE; level++) {
        crossed[UD_NODE] += crossed[level];
        needed[UD_NODE] += needed[level];
        crossed[level] = needed[level] = 0;
    }
    cr_assert_arr_eq(crossed, needed, sizeof needed);
    cr_assert_eq(sent, nodes - 1);
    cr_assert(apart);
    ud_roster_free(roster);
    return neighbours;
}

Test(hierarchy, plans_enter_each_domain_once_and_correct_across_nodes)
{
    static struct cluster cluster;
    uint64_t seed = 1;
    uint32_t neighbours[2] = {0};
    for (int i = 0; i < 80; i++) {
        make_cluster(&cluster, &seed);
        uint32_t root = below(&seed, cluster.ranks);
        for (uint32_t rank = 0; i % 2 && rank < cluster.ranks; rank++)
            cluster.dead[rank] = rank != root && below(&seed, 4) == 0;
        neighbours[0] += check_plans(&cluster, root, 8, UD_OPPORTUNISTIC);
        neighbours[1] += check_plans(&cluster, root, 8, UD_CHECKED);
        check_plans(&cluster, root, 1 << 24, UD_OPPORTUNISTIC);
    }
    cr_assert(neighbours[0] > 100 && neighbours[1] > 100);
}
