/* From hwloc's picture of one node to the tree of all the cores. */
#include <ctype.h>
#include <hwloc.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "src/map/steps.h"

/* Beyond these, hwloc takes many seconds over a synthetic node. */
enum { MAX_SYNTHETIC = 8192, MAX_ARITY = 1024 };

static bool fail(char *message, const char *topology, const char *reason)
{
    snprintf(message, UD_TEXT_MESSAGE_SIZE, "topology \"%.200s\": %s", topology, reason);
    return false;
}

/* Attributes stand in brackets, and digits occur in names (l3). */
static bool is_too_large(const char *text)
{
    double product = 1;
    int depth = 0;
    for (const char *c = text; *c; c++) {
        depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
        if (depth <= 0 && (c == text || c[-1] == ':' || isspace((unsigned char)c[-1])) &&
            strchr("+-0123456789", *c)) {
            double arity = (double)strtoul(c, NULL, 0);
            product *= arity > MAX_ARITY ? INFINITY : arity;
        }
    }
    return product > MAX_SYNTHETIC;
}

static bool choose_source(hwloc_topology_t node, const char *topology, char *message)
{
    if (!*topology)
        return true;
    if (access(topology, F_OK) == 0)
        return hwloc_topology_set_xml(node, topology) == 0 ||
               fail(message, topology, "not an XML file from hwloc's lstopo");
    if (is_too_large(topology))
        return fail(message, topology,
                    "more than 8192 CPUs, or 1024 in a level; describe one node, and give --hosts");
    char *completed = NULL; /* hwloc insists on the last level, which people leave out */
    if (asprintf(&completed, "%s pu:1", topology) < 0)
        ud_need_memory(false);
    bool valid = hwloc_topology_set_synthetic(node, topology) == 0 ||
                 hwloc_topology_set_synthetic(node, completed) == 0;
    free(completed);
    return valid ||
           fail(message, topology, "neither a file nor a description such as \"package:2 core:8\"");
}

/* Adds a level whose domains are the runs of equal ids, if it parts cores that were together. */
static void add_tier(struct ud_hardware *hardware, const char *name, const uint64_t *ids)
{
    const struct ud_interval *outer =
        hardware->tiers ? hardware->tier[hardware->tiers - 1].domain : NULL;
    struct ud_interval *domain = ud_zeroed(hardware->cores, sizeof *domain);
    bool branches = false;
    for (uint32_t first = 0, end = 0; first < hardware->cores; first = end) {
        uint32_t limit = outer ? outer[first].end : hardware->cores;
        while (end < limit && ids[end] == ids[first])
            end++;
        branches |= end < limit;
        for (uint32_t core = first; core < end; core++)
            domain[core] = (struct ud_interval){first, end};
    }
    if (!branches) {
        free(domain);
        return;
    }
    struct ud_tier *tier = &hardware->tier[hardware->tiers++];
    *tier = (struct ud_tier){.domain = domain};
    for (size_t i = 0; name[i] && i + 1 < sizeof tier->name; i++)
        tier->name[i] = (char)tolower((unsigned char)name[i]);
}

static int by_switch(const void *left, const void *right, void *switch_of)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const uint32_t *of = switch_of;
    return of[a] != of[b] ? (of[a] > of[b]) - (of[a] < of[b]) : (a > b) - (a < b);
}

static void add_network(struct ud_hardware *hardware, uint32_t hosts, const uint32_t *switch_of,
                        uint64_t *ids)
{
    hardware->host_of = ud_zeroed(hosts, sizeof *hardware->host_of);
    for (uint32_t host = 0; host < hosts; host++)
        hardware->host_of[host] = host;
    if (switch_of) {
        qsort_r(hardware->host_of, hosts, sizeof(uint32_t), by_switch, (void *)switch_of);
        for (uint32_t core = 0; core < hardware->cores; core++)
            ids[core] = switch_of[hardware->host_of[core / hardware->node_cores]];
        add_tier(hardware, "switch", ids);
    }
    for (uint32_t core = 0; core < hardware->cores; core++)
        ids[core] = core / hardware->node_cores;
    add_tier(hardware, "node", ids);
}

static char *cpus_of(hwloc_obj_t core)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    ud_need_memory(out);
    int first = hwloc_bitmap_first(core->cpuset);
    for (int cpu = first; cpu >= 0; cpu = hwloc_bitmap_next(core->cpuset, cpu))
        fprintf(out, cpu == first ? "%d" : "+%d", cpu);
    fclose(out);
    ud_need_memory(text);
    return text;
}

static void add_node(struct ud_hardware *hardware, hwloc_topology_t node, int core_depth,
                     uint64_t *ids)
{
    for (int depth = 1; depth <= core_depth; depth++) {
        if (depth < core_depth && hardware->tiers == UD_MAX_TIERS - 1)
            continue;
        /* Where a core has no ancestor at this depth, hwloc gives the next one up. */
        for (uint32_t core = 0; core < hardware->cores; core++) {
            hwloc_obj_t own = hwloc_get_obj_by_depth(node, core_depth, core % hardware->node_cores);
            ids[core] = (uintptr_t)hwloc_get_ancestor_obj_by_depth(node, depth, own);
        }
        hwloc_obj_t first = hwloc_get_obj_by_depth(node, depth, 0);
        char type[32];
        hwloc_obj_type_snprintf(type, sizeof type, first, 0);
        bool numa = first->type == HWLOC_OBJ_GROUP && first->memory_arity;
        bool private = hwloc_obj_type_is_cache(first->type) &&
                       hwloc_get_nbobjs_by_depth(node, depth) == hardware->node_cores;
        add_tier(hardware, depth == core_depth || private ? "core" : numa ? "numa" : type, ids);
    }
    hardware->cpus = ud_zeroed(hardware->node_cores, sizeof *hardware->cpus);
    for (uint32_t core = 0; core < hardware->node_cores; core++)
        hardware->cpus[core] = cpus_of(hwloc_get_obj_by_depth(node, core_depth, core));
}

static bool build(struct ud_hardware *hardware, hwloc_topology_t node, uint32_t hosts,
                  const uint32_t *switch_of)
{
    int core_depth = hwloc_get_type_or_below_depth(node, HWLOC_OBJ_CORE);
    uint32_t node_cores = hwloc_get_nbobjs_by_depth(node, core_depth);
    if (!node_cores || (uint64_t)node_cores * hosts > UD_MAX_CORES)
        return false;
    *hardware = (struct ud_hardware){.cores = node_cores * hosts, .node_cores = node_cores};
    uint64_t *ids = ud_zeroed(hardware->cores, sizeof *ids);
    add_network(hardware, hosts, switch_of, ids);
    add_node(hardware, node, core_depth, ids);
    free(ids);
    return true;
}

bool ud_hardware_load(const char *topology, uint32_t hosts, const uint32_t *switch_of,
                      struct ud_hardware *hardware, char message[UD_TEXT_MESSAGE_SIZE])
{
    hwloc_topology_t node;
    if (hwloc_topology_init(&node))
        ud_need_memory(false);
    bool valid = choose_source(node, topology, message) &&
                 (hwloc_topology_load(node) == 0 ||
                  fail(message, *topology ? topology : "this machine", "hwloc cannot load it")) &&
                 (build(hardware, node, hosts, switch_of) ||
                  fail(message, topology, "the hosts must have from 1 to 4194304 cores in all"));
    hwloc_topology_destroy(node);
    return valid;
}

void ud_hardware_price(struct ud_hardware *hardware, double ratio)
{
    for (uint32_t t = 0; t < hardware->tiers; t++)
        hardware->tier[t].cost = pow(ratio, hardware->tiers - 1 - t);
}

void ud_hardware_free(struct ud_hardware *hardware)
{
    for (uint32_t t = 0; t < hardware->tiers; t++)
        free(hardware->tier[t].domain);
    for (uint32_t core = 0; core < hardware->node_cores; core++)
        free(hardware->cpus[core]);
    free(hardware->cpus);
    free(hardware->host_of);
}
