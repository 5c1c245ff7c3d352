/* Placing an application's tasks on cores: balance the load first, then keep traffic close.
 * This is the inside of `undying map`, so running out of memory ends the process. */
#ifndef UNDYING_MAP_MAP_H
#define UNDYING_MAP_MAP_H

#include "src/base/array.h"
#include "src/topology/text.h"

enum { UD_MAX_TASKS = 1 << 20, UD_MAX_CORES = 1 << 22, UD_MAX_TIERS = 16 };

/* Undirected traffic. Task t's edges are those from first[t] up to first[t + 1]. */
struct ud_graph {
    uint32_t size;
    size_t *first;
    uint32_t *peer;
    double *traffic;
};

struct ud_flows {
    struct ud_flow {
        uint32_t from, to;
        double traffic;
    } * items;
    size_t count, capacity;
};

/* Ignores a flow that is empty or stays within one task. */
void ud_flows_add(struct ud_flows *flows, uint32_t from, uint32_t to, double traffic);
/* Sums the flows of each pair of tasks, in both directions, and frees them. */
struct ud_graph ud_graph_of(uint32_t tasks, struct ud_flows *flows);
void ud_graph_free(struct ud_graph *graph);

/* On failure, `message` names the file, the line and the cause. */
bool ud_read_traffic(const char *path, struct ud_graph *graph, char message[UD_TEXT_MESSAGE_SIZE]);
bool ud_read_loads(const char *path, uint32_t tasks, double *loads,
                   char message[UD_TEXT_MESSAGE_SIZE]);

struct ud_interval {
    uint32_t first, end;
};

/* A tree of cores, numbered depth first. A tier is a level of it that branches, outermost first;
 * the last one parts single cores. */
struct ud_hardware {
    uint32_t cores, tiers;
    struct ud_tier {
        char name[32];
        double cost;                /* of a unit of traffic that crosses no tier further out */
        struct ud_interval *domain; /* by core */
    } tier[UD_MAX_TIERS];

    /* Every node is alike: core c is core c % node_cores of node c / node_cores. */
    uint32_t node_cores;
    char **cpus;       /* by core of a node: its hardware threads, as in "0+16" */
    uint32_t *host_of; /* by node: its index in the caller's list */
};

/* `topology` is an hwloc XML file, a synthetic description, or empty for this machine. It is
 * repeated for each host. `switch_of` may be NULL. */
bool ud_hardware_load(const char *topology, uint32_t hosts, const uint32_t *switch_of,
                      struct ud_hardware *hardware, char message[UD_TEXT_MESSAGE_SIZE]);
/* The innermost tier costs 1, and each further one `ratio` times the last. */
void ud_hardware_price(struct ud_hardware *hardware, double ratio);
void ud_hardware_free(struct ud_hardware *hardware);

/* The outermost tier that parts two cores, or `tiers` if they are the same. */
static inline uint32_t ud_parting_tier(const struct ud_hardware *hardware, uint32_t a, uint32_t b)
{
    uint32_t t = 0;
    while (t < hardware->tiers && hardware->tier[t].domain[a].first <= b &&
           b < hardware->tier[t].domain[a].end)
        t++;
    return t;
}

static inline double ud_distance(const struct ud_hardware *hardware, uint32_t a, uint32_t b)
{
    return a == b ? 0 : hardware->tier[ud_parting_tier(hardware, a, b)].cost;
}

struct ud_mapping_problem {
    const struct ud_graph *graph;
    const struct ud_hardware *hardware;
    const double *loads; /* by task */
    double slack;        /* the fraction by which a core's load may leave the greedy range */
};

/* Each fills `core_of`, by task, and depends on nothing but the problem. */
void ud_place_by_traffic(const struct ud_mapping_problem *problem, uint32_t *core_of);
void ud_place_greedy(const struct ud_mapping_problem *problem, uint32_t *core_of);
void ud_place_block(const struct ud_mapping_problem *problem, uint32_t *core_of);
void ud_place_round_robin(const struct ud_mapping_problem *problem, uint32_t *core_of);

struct ud_score {
    double cost;
    double lightest, heaviest;     /* of the cores' loads */
    double crossing[UD_MAX_TIERS]; /* traffic, by the outermost tier that it crosses */
};

struct ud_score ud_score_of(const struct ud_mapping_problem *problem, const uint32_t *core_of);

#endif
