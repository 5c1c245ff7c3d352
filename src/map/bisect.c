/* METIS cuts the graph. It keeps the sides' weights only roughly, so single moves follow. */
#include <math.h>
#include <metis.h>

#include "src/map/steps.h"

/* METIS sums weights in 32 bits, and needs each to be at least 1. */
static idx_t *as_integers(const double *values, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i];
    idx_t *integers = ud_zeroed(count, sizeof *integers);
    for (size_t i = 0; i < count; i++)
        integers[i] = 1 + (total > 0 ? (idx_t)(values[i] / total * 0x1p28) : 0);
    return integers;
}

static void cut_roughly(const struct ud_graph *graph, const double *weights,
                        struct ud_bounds wanted, uint32_t tries, uint64_t *seed, uint8_t *side)
{
    if (ud_edges(graph) > 1U << 29)
        ud_give_up("the matrix has more entries than METIS can count");
    idx_t *first = ud_zeroed(graph->size + 1, sizeof *first);
    idx_t *peer = ud_zeroed(ud_edges(graph), sizeof *peer);
    idx_t *part = ud_zeroed(graph->size, sizeof *part);
    idx_t *loads = as_integers(weights, graph->size);
    idx_t *traffic = as_integers(graph->traffic, ud_edges(graph));
    double total = 0;
    for (uint32_t vertex = 0; vertex < graph->size; vertex++) {
        first[vertex + 1] = (idx_t)graph->first[vertex + 1];
        total += weights[vertex];
    }
    for (size_t edge = 0; edge < ud_edges(graph); edge++)
        peer[edge] = (idx_t)graph->peer[edge];

    double share = fmin(fmax((wanted.low + wanted.high) / 2 / total, 0.001), 0.999);
    real_t shares[] = {(real_t)share, (real_t)(1 - share)};
    real_t tolerance =
        (real_t)(1.001 + fmax(0, (wanted.high - wanted.low) / 2 / total / fmax(share, 1 - share)));
    idx_t options[METIS_NOPTIONS];
    METIS_SetDefaultOptions(options);
    options[METIS_OPTION_NCUTS] = (idx_t)tries;
    options[METIS_OPTION_SEED] = (idx_t)ud_draw(seed, INT32_MAX);
    idx_t size = (idx_t)graph->size, constraints = 1, parts = 2, cut = 0;
    if (METIS_PartGraphRecursive(&size, &constraints, first, peer, loads, NULL, traffic, &parts,
                                 shares, &tolerance, options, &cut, part) != METIS_OK)
        ud_give_up("METIS cannot cut the graph of traffic");
    for (uint32_t vertex = 0; vertex < graph->size; vertex++)
        side[vertex] = (uint8_t)part[vertex];
    free(traffic);
    free(loads);
    free(part);
    free(peer);
    free(first);
}

/* The traffic that moving a vertex to the other side would save. */
static double gain_of(const struct ud_graph *graph, const uint8_t *side, uint32_t vertex)
{
    double gain = 0;
    for (size_t edge = graph->first[vertex]; edge < graph->first[vertex + 1]; edge++)
        gain +=
            side[graph->peer[edge]] == side[vertex] ? -graph->traffic[edge] : graph->traffic[edge];
    return gain;
}

/* Makes the cheapest move that brings side 0 nearer to its bounds, as long as there is one. */
static void balance(const struct ud_graph *graph, const double *weights, struct ud_bounds wanted,
                    uint8_t *side)
{
    double weight = 0;
    for (uint32_t vertex = 0; vertex < graph->size; vertex++)
        weight += side[vertex] ? 0 : weights[vertex];
    while (ud_excess(wanted, weight) > 0) {
        uint32_t best = UD_NOBODY;
        double best_gain = -INFINITY;
        for (uint32_t vertex = 0; vertex < graph->size; vertex++) {
            double after = weight + (side[vertex] ? weights[vertex] : -weights[vertex]);
            double gain = ud_excess(wanted, after) < ud_excess(wanted, weight)
                              ? gain_of(graph, side, vertex)
                              : -INFINITY;
            if (gain > best_gain) {
                best = vertex;
                best_gain = gain;
            }
        }
        if (best == UD_NOBODY)
            return;
        weight += side[best] ? weights[best] : -weights[best];
        side[best] ^= 1;
    }
}

void ud_bisect(const struct ud_graph *graph, const double *weights, struct ud_bounds wanted,
               uint32_t tries, uint64_t *seed, uint8_t *side)
{
    cut_roughly(graph, weights, wanted, tries, seed, side);
    balance(graph, weights, wanted, side);
}
