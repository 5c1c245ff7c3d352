#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>

#include "src/topology/topology.h"

enum { SPANNING = 0 }; /* the id of those that no single domain holds */

static const hwloc_obj_type_t domain_types[UD_LEVELS] = {[UD_PACKAGE] = HWLOC_OBJ_PACKAGE,
                                                         [UD_NUMA] = HWLOC_OBJ_NUMANODE,
                                                         [UD_CACHE] = HWLOC_OBJ_L3CACHE};

/* The plugins only find devices, and loading their libraries takes longer than all the rest. The
 * environment is hwloc's only switch for them. */
static int init_without_plugins(hwloc_topology_t *topology)
{
    static const char variable[] = "HWLOC_PLUGINS_PATH";
    bool ours = !getenv(variable) && setenv(variable, "", 0) == 0;
    int status = hwloc_topology_init(topology);
    if (ours)
        unsetenv(variable);
    return status;
}

static int load(hwloc_topology_t topology)
{
    /* Without groups, NUMA nodes inside a package would grow to the whole of it. */
    static const hwloc_obj_type_t kept[] = {HWLOC_OBJ_GROUP, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_L3CACHE,
                                            HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L1CACHE};
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        hwloc_topology_set_type_filter(topology, kept[i],
                                       kept[i] == HWLOC_OBJ_GROUP ? HWLOC_TYPE_FILTER_KEEP_STRUCTURE
                                                                  : HWLOC_TYPE_FILTER_KEEP_ALL);

    /* A node-mate may run in another cgroup, on CPUs that the caller is not allowed. */
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
    hwloc_topology_set_flags(topology, flags);
#if HWLOC_API_VERSION >= 0x20800
    hwloc_topology_set_flags(topology, flags | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                           HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                                           HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
#endif
    /* The x86 component would move the caller to every CPU in turn. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    return hwloc_topology_load(topology);
}

/* NUMA nodes can overlap (on-package and expansion memory), so the narrowest one counts. */
static uint32_t domain_of(hwloc_topology_t topology, hwloc_obj_type_t type, hwloc_cpuset_t cpus)
{
    hwloc_obj_t best = NULL;
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));)
        if (hwloc_bitmap_isincluded(cpus, object->cpuset) &&
            (!best || hwloc_bitmap_weight(object->cpuset) < hwloc_bitmap_weight(best->cpuset)))
            best = object;
    return best ? best->logical_index + 1 : SPANNING;
}

static uint32_t cache_size(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    hwloc_obj_t cache = hwloc_get_obj_by_type(topology, type, 0);
    uint64_t size = cache ? cache->attr->cache.size : 0;
    return size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

bool ud_locate(size_t count, const cpu_set_t *bindings, struct ud_place *places,
               struct ud_machine *machine)
{
    *machine = (struct ud_machine){0};
    for (size_t i = 0; i < count; i++)
        for (int level = UD_PACKAGE; level < UD_LEVELS; level++)
            places[i].domain[level] = SPANNING;

    hwloc_topology_t topology;
    if (init_without_plugins(&topology))
        return false;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    bool loaded = cpus && load(topology) == 0;
    for (size_t i = 0; loaded && i < count; i++) {
        hwloc_cpuset_from_glibc_sched_affinity(topology, cpus, &bindings[i], sizeof *bindings);
        hwloc_bitmap_and(cpus, cpus, hwloc_topology_get_topology_cpuset(topology));
        for (int level = UD_PACKAGE; level < UD_LEVELS && !hwloc_bitmap_iszero(cpus); level++)
            places[i].domain[level] = domain_of(topology, domain_types[level], cpus);
    }
    if (loaded)
        *machine = (struct ud_machine){cache_size(topology, HWLOC_OBJ_L1CACHE),
                                       cache_size(topology, HWLOC_OBJ_L2CACHE)};
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
    return loaded;
}
