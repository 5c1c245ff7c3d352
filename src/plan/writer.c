#include "src/plan/writer.h"

/* How many of the dead come before a rank, or else before the live rank of that index. */
static uint32_t dead_before(const struct ud_roster *roster, uint32_t bound, bool is_index)
{
    const uint32_t *dead = roster->rank_at + roster->live;
    uint32_t low = 0;
    for (uint32_t high = roster->size - roster->live; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (dead[middle] - (is_index ? middle : 0) <= bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t live_rank(const struct ud_roster *roster, uint32_t index)
{
    return index + dead_before(roster, index, true);
}

static uint32_t live_before(const struct ud_roster *roster, uint32_t rank)
{
    return rank - dead_before(roster, rank, false);
}

uint32_t ud_rank_in(const struct ud_writer *writer, const struct ud_cohort *cohort, uint32_t member)
{
    if (member == cohort->head)
        return cohort->head_rank;
    if (!cohort->ranks)
        return live_rank(writer->roster, member);
    return cohort->ranks[cohort->seats ? cohort->seats[member] : member];
}

struct ud_cohort ud_cohort_in_rank_order(const struct ud_writer *writer)
{
    const struct ud_roster *roster = writer->roster;
    uint32_t root = writer->outline.root;
    return (struct ud_cohort){.size = roster->live,
                              .self = live_before(roster, writer->rank),
                              .head = root == UD_NOBODY ? UD_NOBODY : live_before(roster, root),
                              .head_rank = root,
                              .shares_memory = writer->leaders.size == 1};
}

static uint64_t largest_slice(const struct ud_writer *writer)
{
    return UINT64_C(1) << writer->outline.size_class;
}

static struct ud_partner partner_of(const struct ud_writer *writer, uint32_t rank)
{
    return (struct ud_partner){ud_process_of(writer->roster, rank), rank};
}

/* Cuts off the start of a range, up to where it wraps round or fills a message. Sender and receiver
 * name the same range, and so get the same pieces. */
static struct ud_range next_piece(const struct ud_writer *writer, struct ud_range *range)
{
    uint32_t end = range->shares                           ? range->shares
                   : ud_is_direct(writer->outline.pattern) ? writer->roster->size
                                                           : writer->roster->live;
    uint64_t most = UD_MAX_CHUNK * ud_max(range->shares, 1) / largest_slice(writer);
    struct ud_range piece = {range->first % end, range->count, range->shares};
    piece.count = (uint32_t)ud_min(ud_min(piece.count, end - piece.first), ud_max(most, 1));
    range->first = piece.first + piece.count;
    range->count -= piece.count;
    return piece;
}

/* Where one share is more than a message, the shares are made finer. */
static struct ud_range refined(const struct ud_writer *writer, struct ud_range range)
{
    while (range.shares && largest_slice(writer) > (uint64_t)UD_MAX_CHUNK * range.shares)
        range = (struct ud_range){2 * range.first, 2 * range.count, 2 * range.shares};
    return range;
}

static void add_step(struct ud_writer *writer, struct ud_step step)
{
    writer->broken |= !UD_APPEND(&writer->steps, step);
}

static void add_reader(struct ud_writer *writer, uint32_t rank)
{
    writer->broken |= !UD_APPEND(&writer->readers, partner_of(writer, rank));
}

void ud_put(struct ud_writer *writer, struct ud_step step, uint32_t rank)
{
    step.peer = rank == UD_NOBODY ? UD_NOBODY : ud_process_of(writer->roster, rank);
    if (rank != UD_NOBODY)
        writer->broken |= !UD_APPEND(&writer->writers, partner_of(writer, rank));
    for (struct ud_range range = refined(writer, step.range); range.count; step.tag++) {
        step.range = next_piece(writer, &range);
        add_step(writer, step);
    }
}

static void put_cast(struct ud_writer *writer, uint16_t tag, uint8_t from, struct ud_range range)
{
    struct ud_step step = {UD_SEND, from, .tag = tag, .peer = UD_NODE_MATES};
    for (range = refined(writer, range); range.count; step.tag++) {
        step.range = next_piece(writer, &range);
        add_step(writer, step);
    }
}

void ud_put_send(struct ud_writer *writer, const struct ud_cohort *cohort, const uint32_t *members,
                 uint32_t count, uint16_t tag, uint8_t from, struct ud_range range)
{
    for (uint32_t i = 0; i < count; i++)
        add_reader(writer, ud_rank_in(writer, cohort, members[i]));
    if (cohort->shares_memory && count > 1) {
        put_cast(writer, tag, from, range);
        return;
    }
    for (range = refined(writer, range); range.count; tag++) {
        struct ud_range piece = next_piece(writer, &range);
        for (uint32_t i = 0; i < count; i++)
            add_step(
                writer,
                (struct ud_step){
                    UD_SEND, i ? UD_LAST_SENT : from, .tag = tag, .range = piece,
                    .peer = partner_of(writer, ud_rank_in(writer, cohort, members[i])).process});
    }
}

void ud_put_send_to_node(struct ud_writer *writer, uint16_t tag, uint8_t from,
                         struct ud_range range)
{
    const struct ud_cohort *node = &writer->node;
    if (node->size == 2)
        ud_put_send(writer, node, &(uint32_t){1 - node->self}, 1, tag, from, range);
    if (node->size <= 2)
        return;
    for (uint32_t member = 0; member < node->size; member++)
        if (member != node->self)
            add_reader(writer, ud_rank_in(writer, node, member));
    put_cast(writer, tag, from, range);
}

static const struct ud_network *network_of(const struct ud_writer *writer,
                                           const struct ud_cohort *cohort)
{
    /* A cache line's trip, and the time to read one more that is already on its way. */
    static const struct ud_network node = {260, 20, 20, UINT64_C(8) << 30};
    return cohort->shares_memory ? &node : writer->network;
}

struct ud_exchange ud_exchange_in(const struct ud_writer *writer, const struct ud_cohort *cohort)
{
    return ud_choose_exchange(network_of(writer, cohort), largest_slice(writer), cohort->size);
}

void ud_edges_in(const struct ud_writer *writer, const struct ud_cohort *cohort,
                 struct ud_edges *edges)
{
    ud_tree_edges(cohort->size, ud_best_radix(network_of(writer, cohort), largest_slice(writer)),
                  cohort->head, cohort->self, edges);
}
