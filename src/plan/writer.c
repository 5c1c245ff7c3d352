#include "src/plan/writer.h"

uint32_t ud_rank_in(const struct ud_party *party, uint32_t member)
{
    return member == party->head ? party->head_rank
                                 : party->ranks[party->seats ? party->seats[member] : member];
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
    uint64_t slice = UINT64_C(1) << writer->outline.size_class;
    uint64_t most = (uint64_t)UD_MAX_CHUNK * (range->shares ? range->shares : 1) /
                    ud_max(slice, UD_SMALL_PAYLOAD);
    struct ud_range piece = {range->first % end, range->count, range->shares};
    piece.count = (uint32_t)ud_min(ud_min(piece.count, end - piece.first), ud_max(most, 1));
    range->first = piece.first + piece.count;
    range->count -= piece.count;
    return piece;
}

/* Where one share is more than a message, the shares are made finer. */
static struct ud_range refined(const struct ud_writer *writer, struct ud_range range)
{
    while (range.shares &&
           UINT64_C(1) << writer->outline.size_class > (uint64_t)UD_MAX_CHUNK * range.shares)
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

void ud_put_send(struct ud_writer *writer, const struct ud_party *party, const uint32_t *members,
                 uint32_t count, uint16_t tag, uint8_t from, struct ud_range range)
{
    for (uint32_t i = 0; i < count; i++)
        add_reader(writer, ud_rank_in(party, members[i]));
    if (party->shares_memory && count > 1) {
        put_cast(writer, tag, from, range);
        return;
    }
    for (range = refined(writer, range); range.count; tag++) {
        struct ud_range piece = next_piece(writer, &range);
        for (uint32_t i = 0; i < count; i++)
            add_step(writer,
                     (struct ud_step){
                         UD_SEND, i ? UD_LAST_SENT : from, .tag = tag, .range = piece,
                         .peer = partner_of(writer, ud_rank_in(party, members[i])).process});
    }
}

void ud_put_send_to_node(struct ud_writer *writer, uint16_t tag, uint8_t from,
                         struct ud_range range)
{
    const struct ud_party *node = &writer->node;
    if (node->size == 2)
        ud_put_send(writer, node, &(uint32_t){1 - node->self}, 1, tag, from, range);
    if (node->size <= 2)
        return;
    for (uint32_t member = 0; member < node->size; member++)
        if (member != node->self)
            add_reader(writer, ud_rank_in(node, member));
    put_cast(writer, tag, from, range);
}

ud_time ud_round_time(const struct ud_writer *writer, const struct ud_party *party, uint32_t radix)
{
    /* A cache line's trip, and the time to read one more that is already on its way. */
    static const struct ud_network node = {260, 20, 20, UINT64_C(8) << 30};
    const struct ud_network *network =
        party->shares_memory || writer->leaders.size == 1 ? &node : writer->network;
    if (radix < 2)
        return 0;
    ud_time wire = ud_wire_time(network, UINT64_C(1) << writer->outline.size_class);
    ud_time gap = ud_max(network->gap, network->overhead);
    return 1 + (radix - 1) * wire +
           ud_max(network->latency + 2 * network->overhead + (radix - 2) * gap,
                  2 * network->overhead * (radix - 1));
}

uint32_t ud_best_radix(const struct ud_writer *writer, const struct ud_party *party)
{
    static const uint32_t thousandths_of_log2[UD_MAX_RADIX + 1] = {0,    0,    1000, 1585, 2000,
                                                                   2322, 2585, 2807, 3000};
    uint32_t best = 2;
    for (uint32_t radix = 3; radix <= UD_MAX_RADIX; radix++)
        if (ud_round_time(writer, party, radix) * thousandths_of_log2[best] <
            ud_round_time(writer, party, best) * thousandths_of_log2[radix])
            best = radix;
    return best;
}

/* The member that stands for a run: the head if that is in it, or else its first. */
static struct ud_edge edge_to_run(const struct ud_party *party, uint32_t round, uint64_t first,
                                  uint64_t width)
{
    uint32_t count = (uint32_t)ud_min(width, party->size - first);
    return (struct ud_edge){party->head - first < count ? party->head : (uint32_t)first, round,
                            (uint32_t)first, count};
}

void ud_tree_edges(const struct ud_party *party, uint32_t radix, struct ud_edges *edges)
{
    edges->child_count = 0;
    edges->parent = (struct ud_edge){UD_NOBODY, 0, 0, party->size};
    uint32_t round = 0;
    for (uint64_t width = 1; width < party->size; width *= radix, round++) {
        uint64_t own = party->self / width * width;
        struct ud_edge group =
            edge_to_run(party, round, own / (width * radix) * width * radix, width * radix);
        if (group.member != party->self) {
            edges->parent = edge_to_run(party, round, own, width);
            edges->parent.member = group.member;
            return;
        }
        for (uint64_t first = own + width; first < group.first + group.count; first += width)
            edges->children[edges->child_count++] = edge_to_run(party, round, first, width);
        for (uint64_t end = own; end > group.first; end -= width)
            edges->children[edges->child_count++] = edge_to_run(party, round, end - width, width);
    }
}

uint32_t ud_circulant_rounds(uint32_t size, struct ud_skip rounds[32])
{
    uint32_t count = 0;
    for (; size > 1; size = (size + 1) / 2)
        rounds[count++] = (struct ud_skip){(size + 1) / 2, size / 2};
    return count;
}
