/* Multilevel bisection: merge the ends of heavy edges until the graph is tiny, cut that, and
 * improve the cut by Fiduccia and Mattheyses's method while the merges are undone. */
#include <math.h>
#include <string.h>

#include "src/map/steps.h"

enum { COARSEST = 24, SEEDS = 4, MAX_PASSES = 6, MIN_PATIENCE = 12, MAX_PATIENCE = 200 };

struct quality {
    double excess, cut;
};

struct cut {
    const struct ud_graph *graph;
    const double *weights;
    struct ud_bounds wanted;
    uint8_t *side;
    double weight, traffic; /* of side 0, and across */
    double *gain;           /* by vertex: the traffic that moving it would save */

    /* The vertices that a pass has not yet moved: for each side a heap by gain, counted from 1. */
    uint32_t *heap[2], count[2];
    uint32_t *slot; /* by vertex; 0 once it has moved */
};

static bool better(struct quality a, struct quality b)
{
    return a.excess < b.excess || (a.excess == b.excess && a.cut < b.cut);
}

static struct quality quality_of(const struct cut *cut)
{
    return (struct quality){ud_excess(cut->wanted, cut->weight), cut->traffic};
}

/* Puts `vertex` into the hole at `slot` of a heap, or wherever its gain takes it from there. */
static void sift(struct cut *cut, int side, uint32_t slot, uint32_t vertex)
{
    uint32_t *heap = cut->heap[side];
    for (; slot > 1 && cut->gain[heap[slot / 2]] < cut->gain[vertex]; slot /= 2)
        cut->slot[heap[slot] = heap[slot / 2]] = slot;
    for (uint32_t child; (child = 2 * slot) <= cut->count[side]; slot = child) {
        child += child < cut->count[side] && cut->gain[heap[child + 1]] > cut->gain[heap[child]];
        if (cut->gain[heap[child]] <= cut->gain[vertex])
            break;
        cut->slot[heap[slot] = heap[child]] = slot;
    }
    cut->slot[heap[slot] = vertex] = slot;
}

static void flip(struct cut *cut, uint32_t vertex)
{
    const struct ud_graph *graph = cut->graph;
    cut->weight += cut->side[vertex] ? cut->weights[vertex] : -cut->weights[vertex];
    cut->traffic -= cut->gain[vertex];
    cut->gain[vertex] = -cut->gain[vertex];
    cut->side[vertex] ^= 1;
    for (size_t edge = graph->first[vertex]; edge < graph->first[vertex + 1]; edge++) {
        uint32_t peer = graph->peer[edge];
        cut->gain[peer] += (cut->side[peer] == cut->side[vertex] ? -2 : 2) * graph->traffic[edge];
        if (cut->slot[peer])
            sift(cut, cut->side[peer], cut->slot[peer], peer);
    }
}

/* Takes the best vertex off the side that is too heavy, or else off either. */
static uint32_t next_to_move(struct cut *cut)
{
    int side = cut->weight < cut->wanted.low;
    if (ud_excess(cut->wanted, cut->weight) == 0)
        side = !cut->count[0] ||
               (cut->count[1] && cut->gain[cut->heap[1][1]] > cut->gain[cut->heap[0][1]]);
    if (!cut->count[side])
        return UD_NOBODY;
    uint32_t vertex = cut->heap[side][1];
    sift(cut, side, 1, cut->heap[side][cut->count[side]--]);
    cut->slot[vertex] = 0;
    return vertex;
}

/* Moves vertices once each, uphill too, and goes back to the best cut on the way. */
static bool pass(struct cut *cut, uint32_t *moved)
{
    uint32_t size = cut->graph->size;
    cut->count[0] = cut->count[1] = 0;
    for (uint32_t vertex = 0; vertex < size; vertex++)
        sift(cut, cut->side[vertex], ++cut->count[cut->side[vertex]], vertex);

    uint32_t patience = (uint32_t)fmin(MAX_PATIENCE, MIN_PATIENCE + size / 8.0);
    struct quality best = quality_of(cut);
    uint32_t moves = 0;
    uint32_t kept = 0;
    while (moves - kept < patience && (moved[moves] = next_to_move(cut)) != UD_NOBODY) {
        flip(cut, moved[moves++]);
        if (better(quality_of(cut), best)) {
            best = quality_of(cut);
            kept = moves;
        }
    }
    memset(cut->slot, 0, size * sizeof *cut->slot);
    while (moves > kept)
        flip(cut, moved[--moves]);
    return kept > 0;
}

static struct quality improve(const struct ud_graph *graph, const double *weights,
                              struct ud_bounds wanted, uint8_t *side)
{
    size_t column = (size_t)graph->size + 1;
    uint32_t *columns = ud_zeroed(4 * column, sizeof *columns);
    struct cut cut = {graph,
                      weights,
                      wanted,
                      side,
                      .gain = ud_zeroed(column, sizeof(double)),
                      .heap = {columns, columns + column},
                      .slot = columns + 2 * column};
    for (uint32_t vertex = 0; vertex < graph->size; vertex++) {
        double all = 0;
        double across = 0;
        for (size_t edge = graph->first[vertex]; edge < graph->first[vertex + 1]; edge++) {
            all += graph->traffic[edge];
            across += graph->traffic[edge] * (side[graph->peer[edge]] ^ side[vertex]);
        }
        cut.gain[vertex] = 2 * across - all;
        cut.traffic += across / 2;
        cut.weight += side[vertex] ? 0 : weights[vertex];
    }
    for (int i = 0; i < MAX_PASSES && pass(&cut, columns + 3 * column); i++)
        continue;
    free(cut.gain);
    free(columns);
    return quality_of(&cut);
}

/* Pairs each vertex with the free peer with which it has the most traffic for their weight, so that
 * the groups grow evenly. Returns the number of groups. */
static uint32_t match(const struct ud_graph *graph, const double *weights, uint64_t *seed,
                      uint32_t *group_of)
{
    uint32_t *order = ud_zeroed(graph->size, sizeof *order);
    double total = 0;
    for (uint32_t vertex = 0; vertex < graph->size; vertex++) {
        uint32_t other = ud_draw(seed, vertex + 1);
        order[vertex] = order[other];
        order[other] = vertex;
        group_of[vertex] = UD_NOBODY;
        total += weights[vertex];
    }
    uint32_t groups = 0;
    for (uint32_t i = 0; i < graph->size; i++) {
        uint32_t vertex = order[i];
        if (group_of[vertex] != UD_NOBODY)
            continue;
        uint32_t mate = vertex;
        double best = 0;
        for (size_t edge = graph->first[vertex]; edge < graph->first[vertex + 1]; edge++) {
            uint32_t peer = graph->peer[edge];
            double weight = weights[vertex] + weights[peer];
            if (group_of[peer] == UD_NOBODY && graph->traffic[edge] > best * weight &&
                weight <= 3 * total / COARSEST) {
                best = graph->traffic[edge] / weight;
                mate = peer;
            }
        }
        group_of[vertex] = group_of[mate] = groups++;
    }
    free(order);
    return groups;
}

typedef struct quality attempt(const struct ud_graph *graph, const double *weights,
                               struct ud_bounds wanted, uint64_t *seed, uint8_t *side);

static struct quality best_of(uint32_t tries, attempt *make, const struct ud_graph *graph,
                              const double *weights, struct ud_bounds wanted, uint64_t *seed,
                              uint8_t *side)
{
    struct quality best = make(graph, weights, wanted, seed, side);
    uint8_t *other = ud_zeroed(graph->size, sizeof *other);
    while (--tries) {
        struct quality quality = make(graph, weights, wanted, seed, other);
        if (better(quality, best)) {
            best = quality;
            memcpy(side, other, graph->size);
        }
    }
    free(other);
    return best;
}

/* Side 0 starts as one vertex. It is too light, so the first pass grows it. */
static struct quality grow(const struct ud_graph *graph, const double *weights,
                           struct ud_bounds wanted, uint64_t *seed, uint8_t *side)
{
    memset(side, 1, graph->size);
    side[ud_draw(seed, graph->size)] = 0;
    return improve(graph, weights, wanted, side);
}

static attempt coarsen;

/* Cuts the graph of the groups. They cannot meet the bounds more closely than their own weight. */
static void cut_groups(const struct ud_graph *graph, const double *weights, struct ud_bounds wanted,
                       const uint32_t *group_of, uint32_t groups, uint64_t *seed, uint8_t *side)
{
    struct ud_graph coarse = ud_contract(graph, group_of, groups);
    double *sums = ud_zeroed(groups, sizeof *sums);
    uint8_t *sides = ud_zeroed(groups, sizeof *sides);
    double heaviest = 0;
    for (uint32_t vertex = 0; vertex < graph->size; vertex++)
        heaviest = fmax(heaviest, sums[group_of[vertex]] += weights[vertex]);
    double margin = fmax(0, heaviest - (wanted.high - wanted.low)) / 2;
    coarsen(&coarse, sums, (struct ud_bounds){wanted.low - margin, wanted.high + margin}, seed,
            sides);
    for (uint32_t vertex = 0; vertex < graph->size; vertex++)
        side[vertex] = sides[group_of[vertex]];
    free(sides);
    free(sums);
    ud_graph_free(&coarse);
}

static struct quality coarsen(const struct ud_graph *graph, const double *weights,
                              struct ud_bounds wanted, uint64_t *seed, uint8_t *side)
{
    uint32_t *group_of = ud_zeroed(graph->size, sizeof *group_of);
    uint32_t groups = graph->size > COARSEST ? match(graph, weights, seed, group_of) : graph->size;
    bool shrinks = groups < graph->size - graph->size / 8;
    if (shrinks)
        cut_groups(graph, weights, wanted, group_of, groups, seed, side);
    free(group_of);
    return shrinks ? improve(graph, weights, wanted, side)
                   : best_of(graph->size > 2 * SEEDS ? SEEDS : 1, grow, graph, weights, wanted,
                             seed, side);
}

void ud_bisect(const struct ud_graph *graph, const double *weights, struct ud_bounds wanted,
               uint32_t tries, uint64_t *seed, uint8_t *side)
{
    best_of(graph->size > COARSEST ? tries : tries / SEEDS + 1, coarsen, graph, weights, wanted,
            seed, side);
}
