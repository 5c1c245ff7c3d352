/* Planning: from a shape, a roster and a root to one rank's immutable schedule.
 * Nothing here knows MPI, a clock or the environment. */
#ifndef UNDYING_PLAN_PLAN_H
#define UNDYING_PLAN_PLAN_H

#include "src/wire/wire.h"

enum {
    UD_MAX_RANKS = 1 << 26,
    UD_MAX_K = 64,
    UD_MAX_DISTANCE = 64,
    UD_MAX_ROUNDS = 128,
    UD_SIZE_CLASSES = 32,
};

enum ud_dissemination {
    UD_AUTO,
    UD_GOSSIP,
    UD_BINOMIAL,
    UD_BINOMIAL_IN_ORDER,
    UD_LAME,
    UD_KARY,
    UD_OPTIMAL,
    UD_GIVEN,     /* the user's own tree */
    UD_TWO_TREES, /* chosen by `auto` only: even chunks go down one binary tree, odd ones another */
};

enum ud_correction { UD_OPPORTUNISTIC, UD_CHECKED, UD_UNCORRECTED };

/* LogP's parameters between nodes, and the bandwidth that large payloads see. */
struct ud_network {
    ud_time latency, overhead, gap;
    uint64_t bytes_per_second;
};

/* What the user asks for. UD_CHOOSE leaves a number to the planner. */
#define UD_CHOOSE (-1)
struct ud_wishes {
    int64_t dissemination, correction; /* the enums above */
    int64_t k, distance, gossip_seed, gossip_rounds, chunk;
    struct ud_network network;
};

/* A tree over positions, of which 0 is the root. */
struct ud_tree {
    enum ud_dissemination kind;
    uint32_t k;              /* arity, the time from a send to the child's first, or tree 1 or 2 */
    uint32_t gap;            /* UD_OPTIMAL: the time between two sends, in k's unit */
    const uint32_t *parents; /* UD_GIVEN: by rank, UD_NOBODY at the root */
};

/* The wishes with every choice made. All ranks derive the same shape. */
struct ud_shape {
    struct ud_tree tree; /* under gossip, the tree that acknowledgements climb */
    enum ud_correction correction;
    uint32_t distance;
    uint32_t gossip_rounds; /* 0: no gossip */
    uint64_t gossip_seed;
    bool named;         /* run rank to rank as given: no hierarchy, no planning around deaths */
    ud_time patience;   /* a rank that hears nothing for this long asks for repair */
    ud_time pace;       /* between two steps of checked correction */
    uint16_t signature; /* see ud_signature_conflict */
};

/* Where a process runs, outermost domain first. Processes share a domain if they agree on its id
 * and on all ids before it. Inside a node, they share memory. */
enum ud_level { UD_SWITCH, UD_NODE, UD_PACKAGE, UD_NUMA, UD_CACHE, UD_LEVELS };
struct ud_place {
    uint32_t domain[UD_LEVELS];
};

/* A communicator's ranks, with their places and known deaths. The only O(P) input to planning;
 * every schedule of the communicator, and in the simulator every rank, shares one. */
struct ud_roster;

struct ud_members {
    uint32_t size;
    const uint32_t *processes;     /* by rank; NULL: rank r is process r */
    const struct ud_place *places; /* by process; NULL: every process is a node of its own */
    const bool *dead;              /* by process; NULL: none */
};

/* Copies the deaths; `processes` must outlive the roster. NULL if out of memory. */
struct ud_roster *ud_roster_new(const struct ud_members *members);

/* A roster whose columns lie in a table of the caller's, which one process fills and many may read.
 * The table must outlive the roster, whose ranks are the processes. NULL if out of memory. */
size_t ud_roster_table_size(uint32_t size);
void ud_roster_fill_table(uint32_t *table, const struct ud_members *members);
struct ud_roster *ud_roster_from_table(const uint32_t *table, uint32_t size);

/* The same roster with further deaths. It takes linear time, with no sorting. Returns `roster`
 * itself if none of its live members is dead, and NULL if out of memory. */
struct ud_roster *ud_roster_without(struct ud_roster *roster,
                                    bool (*is_dead)(const void *context, uint32_t process),
                                    const void *context);

void ud_roster_free(struct ud_roster *roster);
uint32_t ud_roster_nodes(const struct ud_roster *roster);
/* The live processes by index, and UD_NOBODY past the last. */
uint32_t ud_roster_survivor(const struct ud_roster *roster, uint32_t index);

/* A view names a set of dead processes: it is the sum of their marks. */
uint32_t ud_death_mark(uint32_t process);
uint32_t ud_roster_view(const struct ud_roster *roster);

struct ud_peers {
    const uint32_t *process;
    uint32_t count;
};

/* What one rank does for every broadcast of one size class from one root. O(log P + distance) in
 * size, and one allocation: release it with free(). Whatever a broadcast's size, acknowledgements
 * and repair follow the schedule of class 0. */
struct ud_schedule {
    const struct ud_roster *roster;
    uint32_t root;
    uint32_t view;
    bool is_root, root_dead;

    /* On the first copy of a chunk, in this order: */
    struct ud_peers sends;       /* tree children or gossip partners */
    bool casts;                  /* one write that the ranks below on this node read */
    struct ud_peers corrections; /* opportunistic correction */
    struct ud_peers orphans;     /* named trees: the children of children known dead */
    bool relays;                 /* others may ask this rank for repair, so it keeps copies */
    bool is_pair;                /* no third rank lives that could need a copy of this one's */

    uint32_t source; /* whose copy is expected first */
    uint8_t gossip_rounds;

    /* With two trees, these replace `sends` and `source` for chunks of an odd index. */
    bool alternates;
    struct ud_peers odd_sends;
    uint32_t odd_source;

    /* Acknowledgements climb a tree of the live ranks. */
    uint32_t parent;
    struct ud_peers children;

    struct ud_peers donors; /* ring neighbours to ask for repair, in turn */

    /* Checked correction walks the ring, which a rank does not store. */
    uint32_t ring_size, ring_index, root_rank;
    bool walks, named;

    ud_time patience, pace;
    uint16_t signature;
};

static inline const struct ud_peers *ud_sends_of(const struct ud_schedule *schedule,
                                                 ud_position chunk)
{
    return schedule->alternates && chunk % 2 ? &schedule->odd_sends : &schedule->sends;
}

static inline uint32_t ud_source_of(const struct ud_schedule *schedule, ud_position chunk)
{
    return schedule->alternates && chunk % 2 ? schedule->odd_source : schedule->source;
}

/* The roster must outlive the schedule, and `rank` must be alive in it. NULL if out of memory. */
struct ud_schedule *ud_plan(const struct ud_shape *shape, const struct ud_roster *roster,
                            uint32_t root, uint32_t rank);

/* The process `offset` steps along the schedule's ring. */
uint32_t ud_ring_neighbour(const struct ud_schedule *schedule, int64_t offset);

/* Broadcasts whose sizes have the same class (0 to 31) get the same shape. With one shape, all
 * sizes have class 0. */
bool ud_has_one_shape(const struct ud_wishes *wishes, uint32_t nodes);
uint32_t ud_size_class(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes);
struct ud_shape ud_choose_shape(const struct ud_wishes *wishes, uint32_t ranks, uint32_t nodes,
                                uint32_t size_class);

/* The root alone cuts a payload into chunks. The caches are one core's, in bytes.
 * On more than two nodes this takes microseconds, so keep the answer. */
uint32_t ud_choose_chunk(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes,
                         uint32_t l1_cache, uint32_t l2_cache);

/* The window that a job on so many nodes needs, given the one that suits a few. The deeper the
 * trees, the more bytes are under way before the root hears that the first have arrived. */
uint64_t ud_window_for(uint64_t window, uint32_t nodes);

/* The time for which `bytes` hold a link beyond what a bare header does. */
ud_time ud_wire_time(const struct ud_network *network, uint64_t bytes);

/* Names the first setting in which two shapes' signatures differ, and its two values. */
const char *ud_signature_conflict(uint16_t ours, uint16_t theirs, int64_t values[2]);

#endif
