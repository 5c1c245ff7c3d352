/* The scripts of reductions and the barrier. A job on several nodes reduces each node to its
 * leader, then across the leaders, and writes the result once for each node. */
#include "src/plan/writer.h"

static const struct ud_range whole = {0, 1, 1};

static void send_to(struct ud_writer *writer, const struct ud_cohort *cohort, uint32_t member,
                    uint16_t tag, struct ud_range range)
{
    ud_put_send(writer, cohort, &member, 1, tag, writer->value, range);
}

/* Takes or adds a member's message. What this rank has is in the area for sums from then on. */
static void get(struct ud_writer *writer, enum ud_action action, const struct ud_cohort *cohort,
                uint32_t member, uint16_t tag, struct ud_range range)
{
    ud_put(writer, (struct ud_step){action, writer->value, writer->sum, tag, .range = range},
           member == cohort->self ? UD_NOBODY : ud_rank_in(writer, cohort, member));
    writer->value = writer->sum;
}

static void copy(struct ud_writer *writer, uint8_t from, uint8_t to, struct ud_range range)
{
    if (from != to)
        ud_put(writer, (struct ud_step){UD_COPY, from, to, .range = range}, UD_NOBODY);
}

/* All of a group combine its values from left to right, so that they get the same bits. */
static void swap_in_group(struct ud_writer *writer, const struct ud_cohort *cohort,
                          const uint32_t *members, uint32_t size, uint32_t own, uint16_t tag)
{
    uint32_t others[UD_WIDEST_ROUND];
    for (uint32_t i = 1; i < size; i++) /* in turn, so that no member is everybody's last */
        others[i - 1] = members[(own + i) % size];
    ud_put_send(writer, cohort, others, size - 1, tag, writer->value, whole);
    if (own > 0)
        get(writer, own == 1 ? UD_ADD_BEFORE : UD_TAKE, cohort, members[0], tag, whole);
    for (uint32_t i = 1; i < size; i++)
        if (i != own || own > 1)
            get(writer, UD_ADD_AFTER, cohort, members[i], tag, whole);
}

static void exchange(struct ud_writer *writer, const struct ud_cohort *cohort,
                     enum ud_stage_tag stage)
{
    enum { INTO_CORE = 30, OUT_OF_CORE };
    struct ud_exchange rounds = ud_exchange_in(writer, cohort);
    uint32_t pairs = cohort->size - rounds.core; /* the first members, of which the even stay */
    bool is_paired = cohort->self < 2 * pairs;
    if (is_paired && cohort->self % 2) {
        send_to(writer, cohort, cohort->self - 1, ud_tag(stage, INTO_CORE), whole);
        get(writer, UD_TAKE, cohort, cohort->self - 1, ud_tag(stage, OUT_OF_CORE), whole);
        return;
    }
    if (is_paired)
        get(writer, UD_ADD_AFTER, cohort, cohort->self + 1, ud_tag(stage, INTO_CORE), whole);
    uint32_t index = is_paired ? cohort->self / 2 : cohort->self - pairs;
    for (uint32_t round = 0, stride = 1; stride < rounds.core; round++) {
        uint32_t radix = round < rounds.even ? rounds.radix : rounds.last[round - rounds.even];
        uint32_t own = index / stride % radix;
        uint32_t members[UD_WIDEST_ROUND];
        for (uint32_t i = 0; i < radix; i++) {
            uint32_t other = index + (i - own) * stride;
            members[i] = other < pairs ? 2 * other : other + pairs;
        }
        swap_in_group(writer, cohort, members, radix, own, ud_tag(stage, round));
        stride *= radix;
    }
    if (is_paired)
        send_to(writer, cohort, cohort->self + 1, ud_tag(stage, OUT_OF_CORE), whole);
}

static void collect(struct ud_writer *writer, const struct ud_cohort *cohort,
                    enum ud_stage_tag stage)
{
    struct ud_edges edges;
    ud_edges_in(writer, cohort, &edges);
    for (const struct ud_edge *child = edges.children; child < edges.children + edges.child_count;
         child++)
        get(writer, child->first > cohort->self ? UD_ADD_AFTER : UD_ADD_BEFORE, cohort,
            child->member, ud_tag(stage, child->round), whole);
    if (edges.parent.member != UD_NOBODY)
        send_to(writer, cohort, edges.parent.member, ud_tag(stage, edges.parent.round), whole);
}

static struct ud_range shares_of(const struct ud_cohort *cohort, uint32_t first, uint32_t count)
{
    return (struct ud_range){first % cohort->size, count, cohort->size};
}

/* Each sharer reads a message from every other member, and passes over those for the other sharers.
 * So a small slice is not worth a share for everybody. */
static uint32_t sharers_among(const struct ud_writer *writer, uint32_t members)
{
    enum { LEAST_SHARE = 16 * 1024, FEW = 4 };
    uint64_t slice = UINT64_C(1) << writer->outline.size_class;
    return (uint32_t)ud_min(members, ud_max(slice / LEAST_SHARE, FEW));
}

/* On a node, all write each other's shares at once: one trip, and each byte is copied once. So many
 * `members` take part, from `first` on, and the first of them are the sharers. Returns this rank's
 * share, which is empty if it is no sharer. */
static struct ud_range scatter_sums_on_node(struct ud_writer *writer, uint32_t first,
                                            uint32_t members)
{
    const struct ud_cohort *node = &writer->node;
    uint16_t tag = ud_tag(UD_NODE_IN, 0);
    uint32_t sharers = sharers_among(writer, members);
    uint32_t index = (node->self + node->size - first) % node->size;
    struct ud_range own = {index, index < sharers, sharers};
    for (uint32_t i = own.count; i < sharers; i++) {
        uint32_t share = (index + i) % sharers;
        send_to(writer, node, (first + share) % node->size, tag,
                (struct ud_range){share, 1, sharers});
    }
    for (uint32_t i = members - 1; i && own.count; i--)
        get(writer, UD_ADD_AFTER, node, (first + (index + i) % members) % node->size, tag, own);
    return own;
}

/* The leader has the network to serve, so it takes no share. It only adds its mates' sums. */
static void reduce_node(struct ud_writer *writer, bool splits)
{
    const struct ud_cohort *node = &writer->node;
    if (!splits || node->size <= 2) {
        collect(writer, node, UD_NODE_IN);
        return;
    }
    uint16_t tag = ud_tag(UD_NODE_SHARES, 0);
    uint32_t first = (node->head + 1) % node->size;
    uint32_t sharers = sharers_among(writer, node->size - 1);
    if (node->self != node->head) {
        struct ud_range share = scatter_sums_on_node(writer, first, node->size - 1);
        if (share.count)
            send_to(writer, node, node->head, tag, share);
        return;
    }
    uint8_t own = writer->value;
    for (uint32_t share = 0; share < sharers; share++) {
        writer->value = own; /* nothing has been added to this share yet */
        get(writer, UD_ADD_AFTER, node, (first + share) % node->size, tag,
            (struct ud_range){share, 1, sharers});
    }
}

static void allreduce_node(struct ud_writer *writer, bool splits)
{
    const struct ud_cohort *node = &writer->node;
    if (!splits || node->size <= 2) {
        exchange(writer, node, UD_NODE_IN);
        return;
    }
    uint16_t tag = ud_tag(UD_NODE_SHARES, 0);
    struct ud_range own = scatter_sums_on_node(writer, 0, node->size);
    if (own.count)
        ud_put_send_to_node(writer, tag, writer->value, own);
    for (uint32_t i = own.count; i < own.shares; i++) {
        uint32_t share = (node->self + i) % own.shares;
        get(writer, UD_TAKE, node, share, tag, (struct ud_range){share, 1, own.shares});
    }
}

/* A circulation run backward, after which each leader has the sum of its own share. */
static void scatter_sums_across(struct ud_writer *writer, const struct ud_pass *rounds,
                                uint32_t count)
{
    const struct ud_cohort *cohort = &writer->leaders;
    if (cohort->size % 2) /* the first round adds to all of this rank's half but one share */
        copy(writer, writer->value, writer->sum,
             shares_of(cohort, cohort->self + cohort->size / 2, 1));
    for (uint32_t round = count; round--;) {
        const struct ud_pass *pass = &rounds[round];
        uint16_t tag = ud_tag(UD_ACROSS, round);
        send_to(writer, cohort, pass->from, tag, shares_of(cohort, pass->taken, pass->count));
        get(writer, UD_ADD_AFTER, cohort, pass->to, tag,
            shares_of(cohort, pass->sent, pass->count));
    }
}

/* The same in a ring. It sends the same way as the circulation that follows, so that the
 * confirmations, which go the other way, never wait behind data. */
static void scatter_sums_in_ring(struct ud_writer *writer, const struct ud_pass *rounds,
                                 uint32_t count)
{
    const struct ud_cohort *cohort = &writer->leaders;
    uint8_t own = writer->value;
    for (uint32_t round = 0; round < count; round++) {
        const struct ud_pass *pass = &rounds[round];
        uint16_t tag = ud_tag(UD_ACROSS, round);
        send_to(writer, cohort, pass->to, tag, shares_of(cohort, pass->sent + 1, 1));
        writer->value = own; /* nothing has been added to the next share yet */
        get(writer, UD_ADD_AFTER, cohort, pass->from, tag, shares_of(cohort, pass->taken + 1, 1));
    }
}

static void circulate_shares(struct ud_writer *writer, const struct ud_pass *rounds, uint32_t count)
{
    const struct ud_cohort *cohort = &writer->leaders;
    for (uint32_t round = 0; round < count; round++) {
        const struct ud_pass *pass = &rounds[round];
        uint16_t tag = ud_tag(UD_ACROSS_SHARES, round);
        send_to(writer, cohort, pass->to, tag, shares_of(cohort, pass->sent, pass->count));
        get(writer, UD_TAKE, cohort, pass->from, tag, shares_of(cohort, pass->taken, pass->count));
    }
}

static void collect_shares(struct ud_writer *writer)
{
    const struct ud_cohort *cohort = &writer->leaders;
    struct ud_edges edges;
    ud_tree_edges(cohort->size, 2, cohort->head, cohort->self, &edges);
    for (const struct ud_edge *child = edges.children; child < edges.children + edges.child_count;
         child++)
        get(writer, UD_TAKE, cohort, child->member, ud_tag(UD_ACROSS_SHARES, child->round),
            shares_of(cohort, child->first, child->count));
    if (edges.parent.member != UD_NOBODY)
        send_to(writer, cohort, edges.parent.member, ud_tag(UD_ACROSS_SHARES, edges.parent.round),
                shares_of(cohort, edges.parent.first, edges.parent.count));
}

static void reduce_across(struct ud_writer *writer, bool rooted, bool splits)
{
    if (!splits || writer->leaders.size <= 2) {
        (rooted ? collect : exchange)(writer, &writer->leaders, UD_ACROSS);
        return;
    }
    struct ud_pass rounds[UD_MOST_PASSES];
    uint32_t count =
        ud_circulation(writer->leaders.size, writer->leaders.self, writer->outline.in_ring, rounds);
    (writer->outline.in_ring ? scatter_sums_in_ring : scatter_sums_across)(writer, rounds, count);
    if (rooted)
        collect_shares(writer);
    else
        circulate_shares(writer, rounds, count);
}

static void reduce_by_place(struct ud_writer *writer, bool rooted, bool splits)
{
    if (!rooted && writer->leaders.size == 1) {
        allreduce_node(writer, splits);
        return;
    }
    bool leads = writer->leaders.self != UD_NOBODY;
    reduce_node(writer, splits);
    if (leads)
        reduce_across(writer, rooted, splits);
    if (!rooted && leads)
        ud_put_send_to_node(writer, ud_tag(UD_NODE_OUT, 0), writer->value, whole);
    else if (!rooted)
        get(writer, UD_TAKE, &writer->node, writer->node.head, ud_tag(UD_NODE_OUT, 0), whole);
}

/* An operator that is not commutative leaves no freedom to follow the placement. */
static void reduce_in_rank_order(struct ud_writer *writer, bool rooted)
{
    struct ud_cohort cohort = ud_cohort_in_rank_order(writer);
    (rooted ? collect : exchange)(writer, &cohort, UD_ACROSS);
}

void ud_write_reduction(struct ud_writer *writer)
{
    uint8_t pattern = writer->outline.pattern;
    bool rooted = pattern >= UD_COLLECT;
    bool has_output = !rooted || writer->rank == writer->outline.root;
    writer->sum = has_output && !writer->outline.staged ? UD_OUTPUT : UD_WORK;
    writer->value = writer->outline.staged ? UD_WORK : UD_INPUT;
    copy(writer, UD_INPUT, writer->value, whole);
    if (writer->outline.ordered)
        reduce_in_rank_order(writer, rooted);
    else
        reduce_by_place(writer, rooted,
                        pattern == UD_SPLIT_EXCHANGE || pattern == UD_SPLIT_COLLECT);
    if (has_output)
        copy(writer, writer->value, UD_OUTPUT, whole);
    writer->work_count = writer->value == UD_WORK;
}
