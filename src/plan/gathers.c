/* The scripts of the gathers and the scatter. A node's ranks sit side by side in the roster, so
 * their parts are one range and travel in one message. */
#include "src/plan/writer.h"

static struct ud_range one_part(uint32_t index)
{
    return (struct ud_range){index, 1, 0};
}

/* The parts of a run of nodes, which may wrap round. */
static struct ud_range parts_of_nodes(const struct ud_cohort *leaders, uint32_t first,
                                      uint32_t count)
{
    const uint32_t *seats = leaders->seats;
    uint32_t end = first + count <= leaders->size
                       ? seats[first + count]
                       : seats[leaders->size] + seats[first + count - leaders->size];
    return (struct ud_range){seats[first], end - seats[first], 0};
}

static void take(struct ud_writer *writer, uint32_t rank, uint16_t tag, uint8_t to,
                 struct ud_range range)
{
    ud_put(writer, (struct ud_step){UD_TAKE, .to = to, .tag = tag, .range = range}, rank);
}

static void copy_own(struct ud_writer *writer, uint8_t from, uint8_t to, uint32_t index)
{
    ud_put(writer, (struct ud_step){UD_COPY, from, to, .range = one_part(index)}, UD_NOBODY);
}

static void take_from_mates(struct ud_writer *writer, uint8_t to)
{
    const struct ud_cohort *node = &writer->node;
    for (uint32_t i = 1; i < node->size; i++) {
        uint32_t mate = (node->self + i) % node->size;
        take(writer, ud_rank_in(writer, node, mate), ud_tag(UD_NODE_IN, 0), to,
             one_part(writer->node_seat + mate));
    }
}

/* Mates read each other's parts. Their leader swaps ever longer runs of nodes with other leaders,
 * and writes what it gets once for all of them. */
static void circulate(struct ud_writer *writer)
{
    const struct ud_cohort *node = &writer->node;
    const struct ud_cohort *leaders = &writer->leaders;
    uint32_t seat = writer->node_seat + node->self;
    ud_put_send_to_node(writer, ud_tag(UD_NODE_IN, 0), UD_INPUT, one_part(seat));
    copy_own(writer, UD_INPUT, UD_OUTPUT, seat);
    take_from_mates(writer, UD_OUTPUT);

    struct ud_pass rounds[UD_MOST_PASSES];
    uint32_t count =
        ud_circulation(leaders->size, writer->node_index, writer->outline.in_ring, rounds);
    for (uint32_t round = 0; round < count; round++) {
        const struct ud_pass *pass = &rounds[round];
        struct ud_range coming = parts_of_nodes(leaders, pass->taken, pass->count);
        if (leaders->self == UD_NOBODY) {
            take(writer, node->head_rank, ud_tag(UD_NODE_OUT, round), UD_OUTPUT, coming);
            continue;
        }
        ud_put_send(writer, leaders, &pass->to, 1, ud_tag(UD_ACROSS, round), UD_OUTPUT,
                    parts_of_nodes(leaders, pass->sent, pass->count));
        take(writer, ud_rank_in(writer, leaders, pass->from), ud_tag(UD_ACROSS, round), UD_OUTPUT,
             coming);
        ud_put_send_to_node(writer, ud_tag(UD_NODE_OUT, round), UD_OUTPUT, coming);
    }
}

/* A leader's edges. Returns the area for the parts that pass through it: at the root `at_root`. */
static uint8_t join_tree(struct ud_writer *writer, struct ud_edges *edges, uint8_t at_root)
{
    ud_edges_in(writer, &writer->leaders, edges);
    if (edges->parent.member == UD_NOBODY)
        return at_root;
    struct ud_range below =
        parts_of_nodes(&writer->leaders, edges->parent.first, edges->parent.count);
    writer->work_first = below.first;
    writer->work_count = below.count;
    return UD_WORK;
}

static void gather_up_tree(struct ud_writer *writer)
{
    const struct ud_cohort *node = &writer->node;
    const struct ud_cohort *leaders = &writer->leaders;
    uint32_t seat = writer->node_seat + node->self;
    if (leaders->self == UD_NOBODY) {
        ud_put_send(writer, node, &node->head, 1, ud_tag(UD_NODE_IN, 0), UD_INPUT, one_part(seat));
        return;
    }
    struct ud_edges edges;
    uint8_t area = join_tree(writer, &edges, UD_OUTPUT);
    copy_own(writer, UD_INPUT, area, seat);
    take_from_mates(writer, area);
    for (const struct ud_edge *child = edges.children; child < edges.children + edges.child_count;
         child++)
        take(writer, ud_rank_in(writer, leaders, child->member), ud_tag(UD_ACROSS, child->round),
             area, parts_of_nodes(leaders, child->first, child->count));
    if (area == UD_WORK)
        ud_put_send(writer, leaders, &edges.parent.member, 1, ud_tag(UD_ACROSS, edges.parent.round),
                    area, parts_of_nodes(leaders, edges.parent.first, edges.parent.count));
}

static void scatter_down_tree(struct ud_writer *writer)
{
    const struct ud_cohort *node = &writer->node;
    const struct ud_cohort *leaders = &writer->leaders;
    uint32_t seat = writer->node_seat + node->self;
    if (leaders->self == UD_NOBODY) {
        take(writer, node->head_rank, ud_tag(UD_NODE_OUT, 0), UD_OUTPUT, one_part(seat));
        return;
    }
    struct ud_edges edges;
    uint8_t area = join_tree(writer, &edges, UD_INPUT);
    if (area == UD_WORK)
        take(writer, ud_rank_in(writer, leaders, edges.parent.member),
             ud_tag(UD_ACROSS, edges.parent.round), area,
             parts_of_nodes(leaders, edges.parent.first, edges.parent.count));
    for (const struct ud_edge *child = edges.children + edges.child_count;
         child-- > edges.children;)
        ud_put_send(writer, leaders, &child->member, 1, ud_tag(UD_ACROSS, child->round), area,
                    parts_of_nodes(leaders, child->first, child->count));
    for (uint32_t mate = 0; mate < node->size; mate++)
        if (mate != node->self)
            ud_put_send(writer, node, &mate, 1, ud_tag(UD_NODE_OUT, 0), area,
                        one_part(writer->node_seat + mate));
    copy_own(writer, area, UD_OUTPUT, seat);
}

static void send_part(struct ud_writer *writer, uint32_t to, uint32_t part)
{
    struct ud_cohort pair = {.size = 1, .head_rank = to};
    ud_put_send(writer, &pair, &pair.head, 1, 0, UD_INPUT, one_part(part));
}

/* The root copies its own part while the others' are on their way. */
static void go_direct(struct ud_writer *writer, bool gathers)
{
    uint32_t root = writer->outline.root;
    uint32_t size = writer->roster->size;
    if (writer->rank != root) {
        if (gathers)
            send_part(writer, root, writer->rank);
        else
            take(writer, root, 0, UD_OUTPUT, one_part(writer->rank));
        return;
    }
    for (uint32_t i = 1; !gathers && i < size; i++)
        send_part(writer, (root + i) % size, (root + i) % size);
    copy_own(writer, UD_INPUT, UD_OUTPUT, root);
    for (uint32_t i = 1; gathers && i < size; i++)
        take(writer, (root + i) % size, 0, UD_OUTPUT, one_part((root + i) % size));
}

void ud_write_gather(struct ud_writer *writer)
{
    uint8_t pattern = writer->outline.pattern;
    if (pattern == UD_CIRCULATE)
        circulate(writer);
    else if (pattern == UD_TREE_GATHER)
        gather_up_tree(writer);
    else if (pattern == UD_TREE_SCATTER)
        scatter_down_tree(writer);
    else
        go_direct(writer, pattern == UD_DIRECT_GATHER);
}
