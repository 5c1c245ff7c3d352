/* The machine's hierarchy, as the planner wants it. Nothing here knows MPI, prints or exits. */
#ifndef UNDYING_TOPOLOGY_TOPOLOGY_H
#define UNDYING_TOPOLOGY_TOPOLOGY_H

#include <sched.h>

#include "src/plan/plan.h"

/* The sizes in bytes of one core's data caches; 0 where hwloc does not know. */
struct ud_machine {
    uint32_t l1_cache, l2_cache;
};

/* Fills the package, NUMA node and L3 cache of `count` processes of this node from their CPU
 * bindings, and leaves their switch and node alone. Those that no single domain of a level holds
 * share one id there. If hwloc cannot load the topology, all share one place and the result is
 * false, so the outputs are usable either way.
 *
 * Like MPI_Init, it must not race with another thread's use of the environment. */
bool ud_locate(size_t count, const cpu_set_t *bindings, struct ud_place *places,
               struct ud_machine *machine);

/* Looks `count` hosts up in a file of switches (see docs/placement.md). Switches are numbered in
 * the order of the file, and the hosts that it does not list share the next number. On failure,
 * `message` names the file, the line and the cause. On success it is empty, or a warning for the
 * user. */
bool ud_read_switches(const char *path, size_t count, const char *const *hosts, uint32_t *switch_of,
                      char message[512]);

struct ud_hosts {
    char **names;
    size_t count;
};

/* Spells out a list such as "node[01-16],big7", in which no host may stand twice. */
bool ud_expand_hosts(const char *list, struct ud_hosts *hosts, char message[512]);
void ud_hosts_free(struct ud_hosts *hosts);

#endif
