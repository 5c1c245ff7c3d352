/* What `auto` means: the choice of tree, distance and chunk size from a LogP cost model. */
#include "src/plan/plan.h"

enum {
    DEFAULT_K = 2,
    DEFAULT_DISTANCE = 2,
    SMALLEST_CHUNK = 4096,
    TIME_STEPS = 4, /* the optimal tree tells times apart down to this part of a gap */
};

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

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
    return (struct step){max(1, max(network->gap, network->overhead) + wire),
                         max(1, network->latency + 2 * network->overhead + wire)};
}

static struct ud_tree optimal_tree(struct step step)
{
    uint64_t hop = (step.hop * TIME_STEPS + step.gap / 2) / step.gap;
    struct ud_tree tree = {.kind = UD_OPTIMAL,
                           .k = (uint32_t)max(1, min(hop, (uint64_t)TIME_STEPS * UD_MAX_K)),
                           .gap = TIME_STEPS};
    while (tree.k % 2 == 0 && tree.gap % 2 == 0) {
        tree.k /= 2;
        tree.gap /= 2;
    }
    return tree;
}

/* An upper bound on the time at which the last of `nodes` has a first chunk, and the number of
 * sends that the busiest one makes for each chunk. */
static ud_time first_chunk_time(const struct ud_tree *tree, struct step step, uint32_t nodes,
                                uint32_t *fan_out)
{
    if (tree->kind == UD_KARY) {
        uint64_t depth = tree->k == 1 ? nodes - 1 : 0;
        for (uint64_t reached = 1, width = 1; tree->k > 1 && reached < nodes; reached += width) {
            width *= tree->k;
            depth++;
        }
        *fan_out = (uint32_t)min(tree->k, nodes - 1);
        return depth * (step.hop + (*fan_out - 1) * step.gap);
    }
    if (tree->kind != UD_OPTIMAL) {
        *fan_out = (uint32_t)min(nodes - 1, log2_up(nodes) * (tree->kind == UD_LAME ? tree->k : 1));
        return log2_up(nodes) * step.hop + *fan_out * step.gap;
    }
    /* Count the reached nodes gap by gap, with the hop rounded up to whole gaps. */
    uint32_t hop = (tree->k + tree->gap - 1) / tree->gap;
    uint64_t reached[UD_MAX_K + 1] = {0};
    uint32_t t = 0;
    for (uint64_t now = 1; now < nodes; t++) {
        reached[t % hop] = now;
        now += t + 1 >= hop ? reached[(t + 1) % hop] : 0;
    }
    *fan_out = t >= hop ? t - hop + 1 : 0;
    return *fan_out ? step.hop + (*fan_out - 1) * step.gap : 0;
}

struct choice {
    struct ud_tree tree;
    uint32_t chunk;
    ud_time first, total;
};

static void consider(struct choice *best, struct ud_tree tree, const struct ud_wishes *wishes,
                     uint32_t nodes, uint64_t bytes)
{
    for (uint32_t size = UD_MAX_CHUNK; size >= SMALLEST_CHUNK; size /= 2) {
        uint32_t chunk = wished(wishes->chunk, size);
        struct step step = step_for(&wishes->network, min(chunk, bytes));
        if (tree.kind == UD_OPTIMAL)
            tree = optimal_tree(step);
        uint32_t fan_out = 0;
        ud_time first = first_chunk_time(&tree, step, nodes, &fan_out);
        ud_time turn = fan_out * step.gap + (nodes > 2 ? wishes->network.overhead : 0);
        ud_time total = first + (max(bytes, 1) - 1) / chunk * turn;
        if (!best->chunk || total < best->total)
            *best = (struct choice){tree, chunk, first, total};
    }
}

static struct choice choose(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes)
{
    struct choice best = {0};
    struct ud_tree tree = {.kind = (enum ud_dissemination)wishes->dissemination,
                           .k = wished(wishes->k, DEFAULT_K)};
    if (tree.kind == UD_GOSSIP || tree.kind == UD_AUTO)
        tree.kind = tree.kind == UD_GOSSIP ? UD_BINOMIAL : UD_OPTIMAL;
    consider(&best, tree, wishes, nodes, bytes);
    for (uint32_t k = 1; wishes->dissemination == UD_AUTO && bytes > SMALLEST_CHUNK && k <= 4; k++)
        consider(&best, (struct ud_tree){.kind = UD_KARY, .k = k}, wishes, nodes, bytes);
    return best;
}

uint32_t ud_size_class(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes)
{
    bool one_shape = wishes->dissemination == UD_AUTO && nodes <= 2;
    return one_shape || bytes <= UD_SMALL_PAYLOAD ? 0 : (uint32_t)min(log2_up(bytes), 31);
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
        signature |= (int64_t)min((uint64_t)values[i], (1U << signed_fields[i].bits) - 1)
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
    uint32_t peers = named ? ranks : nodes;
    /* The chunk size is the root's own affair, so the tree may not depend on a wish for one. */
    struct ud_wishes common = *wishes;
    common.chunk = UD_CHOOSE;
    struct choice choice = choose(&common, peers, (uint64_t)1 << size_class);
    struct step step = step_for(&wishes->network, 0);
    struct ud_shape shape = {
        .tree = choice.tree,
        .correction = (enum ud_correction)wishes->correction,
        .distance = wished(wishes->distance, DEFAULT_DISTANCE),
        .gossip_seed = (uint64_t)wishes->gossip_seed,
        .named = named,
        /* Later than any fault-free copy: an early ask for a large payload fetches it twice. */
        .patience = (size_class ? 2 * choice.first : choice.first) + step.hop,
        .pace = step.gap,
    };
    if (wishes->dissemination == UD_GOSSIP)
        shape.gossip_rounds = wished(wishes->gossip_rounds, log2_up(ranks) + 2);
    shape.signature = sign((int64_t[]){wishes->dissemination, wished(wishes->k, DEFAULT_K),
                                       shape.correction, shape.distance});
    return shape;
}

uint32_t ud_choose_chunk(const struct ud_wishes *wishes, uint32_t nodes, uint64_t bytes,
                         uint32_t cache)
{
    if (wishes->chunk != UD_CHOOSE || bytes <= SMALLEST_CHUNK)
        return wished(wishes->chunk, SMALLEST_CHUNK);
    if (nodes > 1)
        return choose(wishes, nodes, bytes).chunk;
    /* Inside a node the reader should start early, and a chunk should fit the first-level cache. */
    uint64_t largest = (uint64_t)1 << log2_up(cache / 2 + 1);
    return (uint32_t)max(SMALLEST_CHUNK, min((uint64_t)1 << log2_up(bytes / 8), largest));
}
