#include "src/plan/rounds.h"

/* How long `radix` members take to swap their bytes: the last message arrives, or else the
 * processor is through with all of them. */
static ud_time round_time(const struct ud_network *network, uint64_t bytes, uint32_t radix)
{
    if (radix < 2)
        return 0;
    ud_time gap = ud_max(network->gap, network->overhead);
    ud_time time = (radix - 1) * ud_wire_time(network, bytes) +
                   ud_max(network->latency + 2 * network->overhead + (radix - 2) * gap,
                          2 * network->overhead * (radix - 1));
    return ud_max(time, 1); /* a network that costs nothing should still get few rounds */
}

uint32_t ud_best_radix(const struct ud_network *network, uint64_t bytes)
{
    static const uint32_t thousandths_of_log2[UD_MAX_RADIX + 1] = {0,    0,    1000, 1585, 2000,
                                                                   2322, 2585, 2807, 3000};
    uint32_t best = 2;
    for (uint32_t radix = 3; radix <= UD_MAX_RADIX; radix++)
        if (round_time(network, bytes, radix) * thousandths_of_log2[best] <
            round_time(network, bytes, best) * thousandths_of_log2[radix])
            best = radix;
    return best;
}

struct ud_exchange ud_choose_exchange(const struct ud_network *network, uint64_t bytes,
                                      uint32_t size)
{
    uint32_t radix = ud_best_radix(network, bytes);
    ud_time time[UD_WIDEST_ROUND + 1];
    for (uint32_t i = 1; i <= UD_WIDEST_ROUND; i++)
        time[i] = round_time(network, bytes, i);
    struct ud_exchange best = {.time = UD_NEVER};
    for (uint32_t even = 0, power = 1; power <= size; even++, power *= radix) {
        uint32_t rest = size / power;
        if (rest > 2 * UD_WIDEST_ROUND * UD_WIDEST_ROUND)
            continue;
        for (uint32_t a = 1; a <= ud_min(rest, UD_WIDEST_ROUND); a++) {
            for (uint32_t b = 1; b <= a && a * b <= rest; b++) {
                uint32_t core = power * a * b;
                ud_time total =
                    even * time[radix] + time[a] + time[b] + (core < size ? 2 * time[2] : 0);
                if (2 * core >= size && total < best.time)
                    best = (struct ud_exchange){radix, even, {a, b}, core, total};
            }
        }
    }
    return best;
}

/* The tree cuts the members into `radix` nearly equal runs, and each of those again. A member's
 * digits say in which of the pieces it lies at each depth. */
enum { DEEPEST = 32 };

struct run {
    uint32_t first, count;
};

static struct run piece_of(struct run run, uint32_t radix, uint32_t digit)
{
    uint32_t from = run.count * digit / radix;
    return (struct run){run.first + from, run.count * (digit + 1) / radix - from};
}

static uint32_t digit_of(struct run run, uint32_t radix, uint32_t member)
{
    return ((member - run.first + 1) * radix - 1) / run.count;
}

/* The member that stands for a run lies in it where the head lies in its own. So the two ends of an
 * edge lie alike in their runs, whichever the head is. */
static uint32_t delegate_of(struct run run, uint32_t radix, const uint8_t *head_digits)
{
    while (run.count > 1)
        run = piece_of(run, radix, *head_digits++);
    return run.first;
}

static void add_child(struct ud_edges *edges, struct run run, uint32_t radix, uint32_t depth,
                      const uint8_t *head_digits)
{
    if (run.count)
        edges->children[edges->child_count++] = (struct ud_edge){
            delegate_of(run, radix, head_digits + depth + 1), depth, run.first, run.count};
}

void ud_tree_edges(uint32_t size, uint32_t radix, uint32_t head, uint32_t self,
                   struct ud_edges *edges)
{
    uint8_t head_digits[DEEPEST] = {0};
    struct run run = {0, size};
    for (uint32_t depth = 0; run.count > 1; depth++) {
        head_digits[depth] = (uint8_t)digit_of(run, radix, head);
        run = piece_of(run, radix, head_digits[depth]);
    }
    struct run runs[DEEPEST] = {{0, size}}; /* that hold `self` */
    uint32_t depth = 0;
    for (; runs[depth].count > 1; depth++)
        runs[depth + 1] = piece_of(runs[depth], radix, digit_of(runs[depth], radix, self));

    edges->child_count = 0;
    edges->parent = (struct ud_edge){UD_NOBODY, 0, 0, size};
    while (depth--) {
        uint32_t delegate = delegate_of(runs[depth], radix, head_digits + depth);
        if (delegate != self) {
            edges->parent =
                (struct ud_edge){delegate, depth, runs[depth + 1].first, runs[depth + 1].count};
            return;
        }
        uint32_t own = digit_of(runs[depth], radix, self);
        for (uint32_t digit = own + 1; digit < radix; digit++)
            add_child(edges, piece_of(runs[depth], radix, digit), radix, depth, head_digits);
        for (uint32_t digit = own; digit--;)
            add_child(edges, piece_of(runs[depth], radix, digit), radix, depth, head_digits);
    }
}

uint32_t ud_circulation(uint32_t size, uint32_t self, bool in_ring,
                        struct ud_pass rounds[UD_MOST_PASSES])
{
    uint32_t count = 0;
    for (uint32_t held = 1, goal = 0; held < size; held = goal) {
        for (goal = size; (goal + 1) / 2 > held;)
            goal = (goal + 1) / 2;
        goal = in_ring ? held + 1 : goal;
        uint32_t skip = in_ring ? 1 : held;
        rounds[count++] = (struct ud_pass){.to = (self + size - skip) % size,
                                           .sent = (self + held - skip) % size,
                                           .from = (self + skip) % size,
                                           .taken = (self + held) % size,
                                           .count = goal - held};
    }
    return count;
}
