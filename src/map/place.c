/* The greedy balance sets the range of loads that a core may carry. Within it, several starting
 * points compete on traffic: the baselines, recursive bisections of the tasks and of the greedy
 * bundles, and for small problems many random ones. */
#include <math.h>
#include <string.h>

#include "src/map/steps.h"

/* Effort is counted in visits to edges. */
enum {
    BISECT_WORK = 400000,
    MAX_TRIES = 12,
    MAX_REFINE_WORK = 12000000,
    REFINE_SWEEPS = 400,
    SMALL = 24, /* tasks */
    RESTARTS = 300,
    RESTART_SWEEPS = 60,
};

static const double rounding = 1e-9; /* the same loads sum differently in another order */

struct ud_score ud_score_of(const struct ud_mapping_problem *problem, const uint32_t *core_of)
{
    const struct ud_graph *graph = problem->graph;
    const struct ud_hardware *hardware = problem->hardware;
    struct ud_score score = {.lightest = INFINITY};
    double *loads = ud_zeroed(hardware->cores, sizeof *loads);
    for (uint32_t task = 0; task < graph->size; task++) {
        loads[core_of[task]] += problem->loads[task];
        for (size_t edge = graph->first[task]; edge < graph->first[task + 1]; edge++) {
            uint32_t peer = graph->peer[edge];
            if (peer > task && core_of[peer] != core_of[task])
                score.crossing[ud_parting_tier(hardware, core_of[task], core_of[peer])] +=
                    graph->traffic[edge];
        }
    }
    for (uint32_t t = 0; t < hardware->tiers; t++)
        score.cost += score.crossing[t] * hardware->tier[t].cost;
    for (uint32_t core = 0; core < hardware->cores; core++) {
        score.lightest = fmin(score.lightest, loads[core]);
        score.heaviest = fmax(score.heaviest, loads[core]);
    }
    free(loads);
    return score;
}

void ud_place_block(const struct ud_mapping_problem *problem, uint32_t *core_of)
{
    uint64_t tasks = problem->graph->size;
    uint64_t cores = problem->hardware->cores;
    for (uint64_t task = 0; task < tasks; task++)
        core_of[task] = (uint32_t)(tasks > cores ? task * cores / tasks : task);
}

/* Deals to the nodes in turn, or on one node to its outermost domains, as launchers do. */
void ud_place_round_robin(const struct ud_mapping_problem *problem, uint32_t *core_of)
{
    const struct ud_hardware *hardware = problem->hardware;
    uint32_t tasks = problem->graph->size;
    bool by_node = hardware->node_cores < hardware->cores || !hardware->tiers;
    uint32_t task = 0;
    for (uint32_t round = 0; task < tasks && task < hardware->cores; round++) {
        for (uint32_t first = 0, end = 0; first < hardware->cores && task < tasks; first = end) {
            end = by_node ? first + hardware->node_cores : hardware->tier[0].domain[first].end;
            if (first + round < end)
                core_of[task++] = first + round;
        }
    }
    for (; task < tasks; task++)
        core_of[task] = core_of[task - hardware->cores];
}

static int heaviest_first(const void *left, const void *right, void *loads)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const double *load = loads;
    return load[a] != load[b] ? (load[a] < load[b]) - (load[a] > load[b]) : (a > b) - (a < b);
}

struct bundle {
    double load;
    uint32_t tasks, core;
};

static bool lighter(struct bundle a, struct bundle b)
{
    return a.load != b.load ? a.load < b.load
                            : a.tasks < b.tasks || (a.tasks == b.tasks && a.core < b.core);
}

void ud_place_greedy(const struct ud_mapping_problem *problem, uint32_t *core_of)
{
    uint32_t tasks = problem->graph->size;
    uint32_t cores = problem->hardware->cores;
    uint32_t *order = ud_zeroed(tasks, sizeof *order);
    for (uint32_t task = 0; task < tasks; task++)
        order[task] = task;
    qsort_r(order, tasks, sizeof *order, heaviest_first, (void *)problem->loads);

    struct bundle *heap = ud_zeroed(cores, sizeof *heap);
    for (uint32_t core = 0; core < cores; core++)
        heap[core].core = core;
    for (uint32_t i = 0; i < tasks; i++) {
        struct bundle least = heap[0];
        core_of[order[i]] = least.core;
        least.load += problem->loads[order[i]];
        least.tasks++;
        uint32_t slot = 0;
        for (uint32_t child; (child = 2 * slot + 1) < cores; slot = child) {
            child += child + 1 < cores && lighter(heap[child + 1], heap[child]);
            if (!lighter(heap[child], least))
                break;
            heap[slot] = heap[child];
        }
        heap[slot] = least;
    }
    free(heap);
    free(order);
}

/* Recursive bisection. In a tree, traffic that leaves a domain costs the same from each of its
 * cores, so the two halves of a cut can be placed without regard to each other. */
struct descent {
    const struct ud_hardware *hardware;
    struct ud_bounds per_core; /* for weights of 1; high is 0 if the weights differ */
    uint32_t tries;
    uint64_t *seed;
};

/* The boundary of the outermost tier within `cores` that halves them best, rounding up. */
static uint32_t middle_of(const struct ud_hardware *hardware, struct ud_interval cores)
{
    uint32_t half = cores.first + (cores.end - cores.first) / 2;
    struct ud_interval at =
        hardware->tier[ud_parting_tier(hardware, cores.first, cores.end - 1)].domain[half];
    bool up = at.first == cores.first ||
              (at.end < cores.end && cores.end - at.end >= at.first - cores.first);
    return up ? at.end : at.first;
}

static struct ud_bounds share_of(const struct descent *descent, const double *weights,
                                 uint32_t count, double left, double right)
{
    struct ud_bounds each = descent->per_core;
    if (each.high > 0)
        return (struct ud_bounds){fmax(each.low * left, count - each.high * right),
                                  fmin(each.high * left, count - each.low * right)};
    double total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += weights[i];
    double share = total * left / (left + right);
    return (struct ud_bounds){share - total / count / 4, share + total / count / 4};
}

static void descend(const struct descent *descent, const struct ud_graph *graph,
                    const double *weights, struct ud_interval cores, uint32_t *core_of)
{
    uint32_t size = graph->size;
    if (size <= 1 || cores.end - cores.first == 1) {
        for (uint32_t i = 0; i < size; i++)
            core_of[i] = cores.first;
        return;
    }
    uint32_t middle = middle_of(descent->hardware, cores);
    struct ud_interval halves[] = {{cores.first, middle}, {middle, cores.end}};
    struct ud_bounds share =
        share_of(descent, weights, size, middle - cores.first, cores.end - middle);
    uint8_t *side = ud_zeroed(size, sizeof *side);
    /* Where cores are to spare, filling the first half leaves the fewest domains in use. */
    if (descent->per_core.high == 0 || share.high < size)
        ud_bisect(graph, weights, share, descent->tries, descent->seed, side);

    uint32_t *index = ud_zeroed(size, sizeof *index);
    uint32_t *placed = ud_zeroed(size, sizeof *placed);
    double *subset = ud_zeroed(size, sizeof *subset);
    for (int half = 0; half < 2; half++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < size; i++) {
            subset[count] = weights[i];
            index[i] = side[i] == half ? count++ : UD_NOBODY;
        }
        struct ud_graph part = ud_contract(graph, index, count);
        descend(descent, &part, subset, halves[half], placed);
        ud_graph_free(&part);
        for (uint32_t i = 0; i < size; i++)
            if (side[i] == half)
                core_of[i] = placed[index[i]];
    }
    free(subset);
    free(placed);
    free(index);
    free(side);
}

struct contest {
    const struct ud_mapping_problem *problem;
    struct ud_bounds allowed;
    uint64_t seed;
    uint32_t *entry, *winner;
    double cost; /* the winner's */
};

/* NULL weights are all 1, and those are shared out exactly. */
static void bisect_onto(struct contest *contest, const struct ud_graph *graph,
                        const double *weights, uint32_t *core_of)
{
    const struct ud_hardware *hardware = contest->problem->hardware;
    double mean = (double)graph->size / hardware->cores;
    double tries = BISECT_WORK / (double)(ud_edges(graph) + graph->size);
    struct descent descent = {hardware, .tries = (uint32_t)fmax(1, fmin(tries, MAX_TRIES)),
                              .seed = &contest->seed};
    double *ones = ud_filled(graph->size, 1);
    if (!weights)
        descent.per_core = (struct ud_bounds){floor(mean), ceil(mean)};
    descend(&descent, graph, weights ? weights : ones, (struct ud_interval){0, hardware->cores},
            core_of);
    free(ones);
}

static void judge(struct contest *contest)
{
    struct ud_score score = ud_score_of(contest->problem, contest->entry);
    if (score.heaviest > contest->allowed.high || score.cost >= contest->cost)
        return;
    contest->cost = score.cost;
    memcpy(contest->winner, contest->entry, contest->problem->graph->size * sizeof(uint32_t));
}

static void refine_and_judge(struct contest *contest, uint64_t sweeps)
{
    const struct ud_graph *graph = contest->problem->graph;
    uint64_t work = sweeps * (2 * ud_edges(graph) + 16 * (uint64_t)graph->size);
    if (ud_refine(contest->problem, contest->allowed,
                  work < MAX_REFINE_WORK ? work : MAX_REFINE_WORK, &contest->seed, contest->entry))
        judge(contest);
}

/* The entry is the greedy balance. Its bundles move as wholes, which keeps that balance for
 * certain; cutting the tasks afresh saves more traffic, if it can then be balanced as well. */
static void enter_uneven(struct contest *contest, double lightest)
{
    const struct ud_mapping_problem *problem = contest->problem;
    const struct ud_graph *graph = problem->graph;
    struct ud_graph bundles = ud_contract(graph, contest->entry, problem->hardware->cores);
    uint32_t *core_of = ud_zeroed(bundles.size, sizeof *core_of);
    bisect_onto(contest, &bundles, NULL, core_of);
    for (uint32_t task = 0; task < graph->size; task++)
        contest->entry[task] = core_of[contest->entry[task]];
    free(core_of);
    ud_graph_free(&bundles);
    judge(contest);

    /* A task that outweighs the lightest core still fills only one. */
    double *weights = ud_zeroed(graph->size, sizeof *weights);
    for (uint32_t task = 0; task < graph->size; task++)
        weights[task] = lightest > 0 ? fmin(problem->loads[task], lightest) : problem->loads[task];
    bisect_onto(contest, graph, weights, contest->entry);
    free(weights);
    refine_and_judge(contest, REFINE_SWEEPS);
}

static void compete(const struct ud_mapping_problem *problem, bool even, uint32_t *core_of)
{
    uint32_t tasks = problem->graph->size;
    struct contest contest = {problem, .entry = ud_zeroed(tasks, sizeof *core_of),
                              .winner = core_of};
    ud_place_greedy(problem, core_of);
    struct ud_score greedy = ud_score_of(problem, core_of);
    contest.cost = greedy.cost;
    contest.allowed = (struct ud_bounds){greedy.lightest * (1 - problem->slack - rounding),
                                         greedy.heaviest * (1 + problem->slack + rounding)};
    ud_place_block(problem, contest.entry);
    judge(&contest);
    ud_place_round_robin(problem, contest.entry);
    judge(&contest);

    if (even) {
        bisect_onto(&contest, problem->graph, NULL, contest.entry);
        judge(&contest);
    } else {
        ud_place_greedy(problem, contest.entry);
        enter_uneven(&contest, greedy.lightest);
    }
    /* Tight bounds leave islands of placements that no single move connects. */
    for (int i = 0; tasks <= SMALL && i < RESTARTS; i++) {
        uint32_t cores = (uint32_t)fmin(problem->hardware->cores, 4 * SMALL);
        for (uint32_t task = 0; task < tasks; task++)
            contest.entry[task] = ud_draw(&contest.seed, cores);
        refine_and_judge(&contest, RESTART_SWEEPS);
    }
    memcpy(contest.entry, core_of, tasks * sizeof *core_of);
    refine_and_judge(&contest, REFINE_SWEEPS);
    free(contest.entry);
}

void ud_place_by_traffic(const struct ud_mapping_problem *problem, uint32_t *core_of)
{
    /* With cores enough, the greedy balance gives each task its own, whatever the loads. */
    uint32_t tasks = problem->graph->size;
    bool spare = tasks <= problem->hardware->cores;
    bool even = true;
    for (uint32_t task = 1; task < tasks && !spare; task++)
        even &= problem->loads[task] == problem->loads[0];
    double *ones = ud_filled(tasks, 1);
    compete(&(struct ud_mapping_problem){problem->graph, problem->hardware,
                                         even ? ones : problem->loads, spare ? 0 : problem->slack},
            even, core_of);
    free(ones);
}
