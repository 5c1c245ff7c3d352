/* What `auto` means: the choice of tree, distance and chunk size from a LogP cost model. */
#include "src/plan/tree.h"

enum {
    DEFAULT_K = 2,
    DEFAULT_DISTANCE = 2,
    SMALLEST_CHUNK = 4096,
    IP_PACKET = 65536,
    LARGEST_WINDOW = 256 << 20,
    MOST_PIPELINED_K = 8,
    TIME_STEPS = 4, /* the optimal tree tells times apart down to this part of a gap */
};

static uint32_t log2_up(uint64_t n)
{
    return n > 1 ? 64 - (uint32_t)__builtin_clzll(n - 1) : 0;
}

static uint32_t wished(int64_t wish, uint32_t otherwise)
{
    return wish == UD_CHOOSE ? otherwise : (uint32_t)wish;
}

ud_time ud_wire_time(const struct ud_network *network, uint64_t bytes)
{
    if (bytes <= UD_SMALL_PAYLOAD)
        return 0;
    return (ud_time)((double)(bytes - UD_SMALL_PAYLOAD) * 1e9 / (double)network->bytes_per_second);
}

/* The times between two sends, and from a send to the receiver's first. */
struct step {
    ud_time gap, hop;
};

static struct step step_for(const struct ud_network *network, uint64_t bytes)
{
    ud_time wire = ud_wire_time(network, bytes);
    return (struct step){ud_max(1, ud_max(network->gap, network->overhead) + wire),
                         ud_max(1, network->latency + 2 * network->overhead + wire)};
}

static struct ud_tree optimal_tree(struct step step)
{
    uint64_t hop = (step.hop * TIME_STEPS + step.gap / 2) / step.gap;
    struct ud_tree tree = {.kind = UD_OPTIMAL,
                           .k = (uint32_t)ud_max(1, ud_min(hop, (uint64_t)TIME_STEPS * UD_MAX_K)),
                           .gap = TIME_STEPS};
    while (tree.k % 2 == 0 && tree.gap % 2 == 0) {
        tree.k /= 2;
        tree.gap /= 2;
    }
    return tree;
}

/* The time at which the last peer has a message that each passes on at once. */
static ud_time crossing_time(struct ud_extent extent, struct step step)
{
    return ud_max(extent.deep.hops * step.hop + extent.deep.waits * step.gap,
                  extent.wide.hops * step.hop + extent.wide.waits * step.gap);
}

uint64_t ud_window_for(uint64_t window, uint32_t nodes)
{
    return ud_min(window * ud_max(1, (2 * log2_up(nodes) + 1) / 3), ud_max(window, LARGEST_WINDOW));
}

struct problem {
    const struct ud_network *network;
    uint32_t peers;
    uint64_t bytes;
    bool named;
};

/* The chunks that a root can have unacknowledged in a window of the default size. */
static double chunks_in_flight(const struct problem *problem, uint32_t chunk)
{
    uint64_t chunks = chunk <= 4096 ? 128 : chunk <= 32768 ? 44 : 8;
    return (double)(problem->named ? chunks : ud_window_for(chunks, problem->peers));
}

struct choice {
    struct ud_tree tree;
    struct ud_extent extent;
    uint32_t chunk;
    double total; /* the time until all have the last chunk */
};

static struct choice with_tree(const struct problem *problem, struct ud_tree tree)
{
    return (struct choice){tree,
                           .extent = ud_tree_extent(&(struct ud_span){&tree, problem->peers, 0})};
}

static ud_time first_chunk_time(const struct problem *problem, const struct choice *choice)
{
    return crossing_time(choice->extent,
                         step_for(problem->network, ud_min(choice->chunk, problem->bytes)));
}

static double positive(double x)
{
    return x > 0 ? x : 0;
}

static double total_time(const struct problem *problem, const struct choice *choice)
{
    const struct ud_network *network = problem->network;
    const struct ud_extent *extent = &choice->extent;
    double first = (double)first_chunk_time(problem, choice);
    double later = positive((double)problem->bytes / choice->chunk - 1); /* chunks */

    /* The busiest peer sets the pace. In a k-ary tree that is not the root, so it receives too. */
    double turn = extent->fan_out * (double)step_for(network, choice->chunk).gap;
    if ((choice->tree.kind == UD_KARY || choice->tree.kind == UD_TWO_TREES) &&
        extent->deep.hops > 1)
        turn += (double)network->overhead;
    double window = chunks_in_flight(problem, choice->chunk);
    if (later < window)
        return first + later * turn;

    /* The root stalls if the window does not cover an acknowledgement's round trip. It asks for the
     * first when the window is half full, and then each quarter. Each waits behind some chunks. */
    double round_trip =
        first + (double)crossing_time(*extent, step_for(network, 0)) + extent->deep.hops * turn / 4;
    return first + later * turn + positive(round_trip - window * turn / 2) +
           positive(round_trip - window * turn * 3 / 4) * (later / window - 1);
}

/* Tries `tree` with each chunk size. An optimal tree without a k is made to fit the chunk. */
static void consider(struct choice *best, const struct problem *problem, struct ud_tree tree)
{
    struct choice choice = tree.k ? with_tree(problem, tree) : (struct choice){0};
    for (uint32_t chunk = SMALLEST_CHUNK; chunk <= UD_MAX_CHUNK; chunk *= 2) {
        if (!tree.k)
            choice = with_tree(
                problem, optimal_tree(step_for(problem->network, ud_min(chunk, problem->bytes))));
        choice.chunk = chunk;
        choice.total = total_time(problem, &choice);
        if (!best->chunk || choice.total < best->total)
            *best = choice;
        if (chunk >= problem->bytes)
            break;
    }
}

/* The chunk size is the root's own affair, so the tree may not depend on a wish for one. */
static struct ud_tree choose_tree(const struct ud_wishes *wishes, uint32_t peers,
                                  uint32_t size_class)
{
    struct ud_tree tree = {.kind = (enum ud_dissemination)wishes->dissemination,
                           .k = wished(wishes->k, DEFAULT_K)};
    if (tree.kind == UD_GOSSIP)
        tree.kind = UD_BINOMIAL;
    if (tree.kind != UD_AUTO && tree.kind != UD_OPTIMAL)
        return tree;
    struct problem problem = {&wishes->network, peers, (uint64_t)1 << size_class,
                              tree.kind != UD_AUTO};
    struct choice best = {0};
    consider(&best, &problem, (struct ud_tree){.kind = UD_OPTIMAL});
    for (uint32_t k = 1; tree.kind == UD_AUTO && size_class && k <= MOST_PIPELINED_K; k++) {
        consider(&best, &problem, (struct ud_tree){.kind = UD_KARY, .k = k});
        consider(&best, &problem, (struct ud_tree){.kind = UD_LAME, .k = k});
    }
    if (tree.kind == UD_AUTO && size_class && peers > 2)
        consider(&best, &problem, (struct ud_tree){.kind = UD_TWO_TREES, .k = 1});
    return best.tree;
}

static struct choice choose(const struct ud_wishes *wishes, const struct problem *problem,
                            uint32_t size_class)
{
    struct choice best = {0};
    consider(&best, problem, choose_tree(wishes, problem->peers, size_class));
    best.chunk = wished(wishes->chunk, best.chunk);
    return best;
}

bool ud_has_one_shape(const struct ud_wishes *wishes, uint32_t nodes)
{
    return wishes->dissemination == UD_AUTO && nodes <= 2;
}

uint32_t ud_size_class(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes)
{
    if (ud_has_one_shape(wishes, nodes) || bytes <= UD_SMALL_PAYLOAD)
        return 0;
    return (uint32_t)ud_min(log2_up(bytes), UD_SIZE_CLASSES - 1);
}

/* A signature packs what ranks must agree on. Trees that differ would never acknowledge. */
static const struct field {
    const char *setting;
    int shift, bits;
} signed_fields[] = {
    {"dissemination", 0, 3}, {"k", 3, 7}, {"correction", 10, 2}, {"distance", 12, 4}};

static uint16_t sign(const int64_t values[4])
{
    int64_t signature = 0;
    for (int i = 0; i < 4; i++)
        signature |= (int64_t)ud_min((uint64_t)values[i], (1U << signed_fields[i].bits) - 1)
                     << signed_fields[i].shift;
    return (uint16_t)signature;
}

const char *ud_signature_conflict(uint16_t ours, uint16_t theirs, int64_t values[2])
{
    for (int i = 0; i < 4; i++) {
        const struct field *field = &signed_fields[i];
        values[0] = ours >> field->shift & ((1 << field->bits) - 1);
        values[1] = theirs >> field->shift & ((1 << field->bits) - 1);
        if (values[0] != values[1])
            return field->setting;
    }
    return NULL;
}

struct ud_shape ud_choose_shape(const struct ud_wishes *wishes, uint32_t ranks, uint32_t nodes,
                                uint32_t size_class)
{
    bool named = wishes->dissemination != UD_AUTO;
    uint64_t bytes = ud_has_one_shape(wishes, nodes) ? UD_MAX_CHUNK : (uint64_t)1 << size_class;
    struct problem problem = {&wishes->network, named ? ranks : nodes, bytes, named};
    struct choice choice = choose(wishes, &problem, size_class);
    ud_time first = first_chunk_time(&problem, &choice);
    struct step step = step_for(&wishes->network, 0);
    struct ud_shape shape = {
        .tree = choice.tree,
        .correction = (enum ud_correction)wishes->correction,
        .distance = wished(wishes->distance, DEFAULT_DISTANCE),
        .gossip_seed = (uint64_t)wishes->gossip_seed,
        .named = named,
        /* Later than any fault-free copy: an early ask for a large payload fetches it twice. */
        .patience = (bytes > UD_SMALL_PAYLOAD ? 2 * first : first) + step.hop,
        .pace = step.gap,
    };
    if (wishes->dissemination == UD_GOSSIP)
        shape.gossip_rounds = wished(wishes->gossip_rounds, log2_up(ranks) + 2);
    shape.signature = sign((int64_t[]){wishes->dissemination, wished(wishes->k, DEFAULT_K),
                                       shape.correction, shape.distance});
    return shape;
}

uint32_t ud_choose_chunk(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes,
                         uint32_t l1_cache, uint32_t l2_cache)
{
    if (wishes->chunk != UD_CHOOSE || bytes <= SMALLEST_CHUNK)
        return wished(wishes->chunk, SMALLEST_CHUNK);
    if (nodes > 1) {
        struct problem problem = {&wishes->network, nodes, bytes, wishes->dissemination != UD_AUTO};
        uint32_t chunk = choose(wishes, &problem, ud_size_class(wishes, nodes, bytes)).chunk;
        /* Linux takes TCP through its stack in packets of a little under 64 KiB. A chunk of a power
         * of two would end with one more, nearly empty. */
        return chunk >= IP_PACKET && bytes > chunk ? chunk - chunk / 128 : chunk;
    }
    /* Between cores, each copy starts with a wait that takes as long as filling the first-level
     * cache. Beyond that size, a reader should start early and find its chunk in the second. */
    uint64_t smallest = (uint64_t)1 << log2_up(l1_cache / 2 + 1);
    uint64_t chunk = ud_max(smallest, ud_min((uint64_t)1 << log2_up(bytes / 4), l2_cache / 8));
    return (uint32_t)ud_min(ud_max(chunk, SMALLEST_CHUNK), UD_MAX_CHUNK);
}
