#include <stdio.h>

#include "src/map/steps.h"

void ud_give_up(const char *reason)
{
    fprintf(stderr, "undying: %s\n", reason);
    exit(EXIT_FAILURE);
}

void ud_flows_add(struct ud_flows *flows, uint32_t from, uint32_t to, double traffic)
{
    if (from != to && traffic != 0)
        ud_need_memory(UD_APPEND(flows, (struct ud_flow){from, to, traffic}));
}

static struct ud_graph with_room(uint32_t size, size_t edges)
{
    return (struct ud_graph){size, ud_zeroed(size + 1, sizeof(size_t)),
                             ud_zeroed(edges, sizeof(uint32_t)), ud_zeroed(edges, sizeof(double))};
}

/* Appends an edge to the last vertex so far, or adds to the one that it has to that peer.
 * past[peer] is the index just past the latest edge to `peer`. */
static void merge_edge(struct ud_graph *graph, uint32_t vertex, size_t *past, uint32_t peer,
                       double traffic)
{
    if (past[peer] > graph->first[vertex]) {
        graph->traffic[past[peer] - 1] += traffic;
        return;
    }
    past[peer] = ++graph->first[vertex + 1];
    graph->peer[past[peer] - 1] = peer;
    graph->traffic[past[peer] - 1] = traffic;
}

struct ud_graph ud_graph_of(uint32_t tasks, struct ud_flows *flows)
{
    struct ud_graph graph = with_room(tasks, 2 * flows->count);
    size_t *next = ud_zeroed(tasks + 1, sizeof *next);
    for (size_t i = 0; i < flows->count; i++) {
        next[flows->items[i].from + 1]++;
        next[flows->items[i].to + 1]++;
    }
    for (uint32_t task = 0; task < tasks; task++)
        next[task + 1] += next[task];
    for (size_t i = 0; i < flows->count; i++) {
        struct ud_flow flow = flows->items[i];
        graph.peer[next[flow.from]] = flow.to;
        graph.peer[next[flow.to]] = flow.from;
        graph.traffic[next[flow.from]++] = graph.traffic[next[flow.to]++] = flow.traffic;
    }
    free(flows->items);
    *flows = (struct ud_flows){0};

    /* Merging only shortens the lists, so it can work in place. */
    size_t *past = ud_zeroed(tasks, sizeof *past);
    size_t edge = 0;
    for (uint32_t task = 0; task < tasks; task++)
        for (graph.first[task + 1] = graph.first[task]; edge < next[task]; edge++)
            merge_edge(&graph, task, past, graph.peer[edge], graph.traffic[edge]);
    free(past);
    free(next);
    return graph;
}

struct ud_graph ud_contract(const struct ud_graph *graph, const uint32_t *group_of, uint32_t groups)
{
    /* Each group's tasks, as a list that is linked by task + 1. */
    uint32_t *head = ud_zeroed(groups, sizeof *head);
    uint32_t *next = ud_zeroed(graph->size, sizeof *next);
    for (uint32_t task = 0; task < graph->size; task++) {
        if (group_of[task] != UD_NOBODY) {
            next[task] = head[group_of[task]];
            head[group_of[task]] = task + 1;
        }
    }
    size_t pairs = (size_t)groups * groups;
    struct ud_graph merged = with_room(groups, pairs < ud_edges(graph) ? pairs : ud_edges(graph));
    size_t *past = ud_zeroed(groups, sizeof *past);
    for (uint32_t group = 0; group < groups; group++) {
        merged.first[group + 1] = merged.first[group];
        for (uint32_t link = head[group]; link; link = next[link - 1]) {
            for (size_t edge = graph->first[link - 1]; edge < graph->first[link]; edge++) {
                uint32_t peer = group_of[graph->peer[edge]];
                if (peer != group && peer != UD_NOBODY)
                    merge_edge(&merged, group, past, peer, graph->traffic[edge]);
            }
        }
    }
    free(past);
    free(next);
    free(head);
    return merged;
}

void ud_graph_free(struct ud_graph *graph)
{
    free(graph->first);
    free(graph->peer);
    free(graph->traffic);
    *graph = (struct ud_graph){0};
}
