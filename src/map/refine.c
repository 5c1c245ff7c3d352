/* Local search over whole placements, by moves and swaps. */
#include <math.h>
#include <string.h>
#include <sys/queue.h>

#include "src/map/steps.h"

enum {
    STEP_WORK = 16, /* what a step costs beside its visits to edges */
    SHAKES = 16,
    TRADE_WORK = 50000, /* between two cores, for one move */
    REBALANCE_WORK = 6, /* in units of the work that annealing gets */
};

/* Annealing starts at this part of an edge's mean cost, and cools until the innermost tier sets. */
static const double warmth = 0.06;

struct task {
    TAILQ_ENTRY(task) link;
};

struct core {
    TAILQ_HEAD(, task) tasks;
    double load;
};

struct search {
    const struct ud_graph *graph;
    const struct ud_hardware *hardware;
    const double *loads;
    struct ud_bounds allowed;
    uint32_t *core_of;
    struct task *tasks;
    struct core *cores;
    uint32_t crowding; /* tasks on a core, on average */
    double edge_cost;  /* the mean over the edges, at the start */
    uint64_t *seed;
    uint64_t work; /* done so far; it stands in for a clock, so that results repeat */
};

/* `task` goes to `core`, and `partner`, unless that is UD_NOBODY, goes from there the other way. */
struct move {
    uint32_t task, core, partner;
};

static uint32_t number_of(const struct search *search, const struct task *task)
{
    return task ? (uint32_t)(task - search->tasks) : UD_NOBODY;
}

static void relocate(struct search *search, uint32_t task, uint32_t core)
{
    struct core *from = &search->cores[search->core_of[task]];
    TAILQ_REMOVE(&from->tasks, &search->tasks[task], link);
    from->load -= search->loads[task];
    TAILQ_INSERT_TAIL(&search->cores[core].tasks, &search->tasks[task], link);
    search->cores[core].load += search->loads[task];
    search->core_of[task] = core;
}

static void make_move(struct search *search, struct move move)
{
    if (move.partner != UD_NOBODY)
        relocate(search, move.partner, search->core_of[move.task]);
    relocate(search, move.task, move.core);
}

/* The rise in cost if `task` went to `core`, on all its edges but that to `ignored`. */
static double rise_for(struct search *search, uint32_t task, uint32_t core, uint32_t ignored)
{
    const struct ud_graph *graph = search->graph;
    double rise = 0;
    for (size_t edge = graph->first[task]; edge < graph->first[task + 1]; edge++) {
        uint32_t there = search->core_of[graph->peer[edge]];
        if (graph->peer[edge] != ignored)
            rise += graph->traffic[edge] *
                    (ud_distance(search->hardware, core, there) -
                     ud_distance(search->hardware, search->core_of[task], there));
    }
    search->work += graph->first[task + 1] - graph->first[task];
    return rise;
}

static double rise_of(struct search *search, struct move move)
{
    double rise = rise_for(search, move.task, move.core, move.partner);
    if (move.partner != UD_NOBODY)
        rise += rise_for(search, move.partner, search->core_of[move.task], move.task);
    return rise;
}

/* By how much the move brings the two cores' loads nearer to their bounds. */
static double relief_of(const struct search *search, struct move move)
{
    double shift =
        search->loads[move.task] - (move.partner == UD_NOBODY ? 0 : search->loads[move.partner]);
    double from = search->cores[search->core_of[move.task]].load;
    double to = search->cores[move.core].load;
    return ud_excess(search->allowed, from) + ud_excess(search->allowed, to) -
           ud_excess(search->allowed, from - shift) - ud_excess(search->allowed, to + shift);
}

struct choice {
    struct move move;
    double price;  /* the rise in cost for each unit of relief */
    double relief; /* the most that any move has offered */
};

/* Small steps are often free, but there would be no end of them. */
static void offer(struct search *search, struct choice *choice, struct move move)
{
    double relief = relief_of(search, move);
    search->work++;
    if (relief <= search->allowed.high * 1e-12 || relief < choice->relief / 2)
        return;
    double price = (search->edge_cost + fmax(0, rise_of(search, move))) / relief;
    if (price < choice->price || relief_of(search, choice->move) < relief / 2) {
        choice->move = move;
        choice->price = price;
    }
    choice->relief = fmax(choice->relief, relief);
}

static void offer_trades(struct search *search, struct choice *choice, uint32_t from, uint32_t to)
{
    struct task *ours;
    struct task *theirs;
    uint64_t end = search->work + TRADE_WORK;
    TAILQ_FOREACH (ours, &search->cores[from].tasks, link) {
        struct move move = {number_of(search, ours), to, UD_NOBODY};
        offer(search, choice, move);
        TAILQ_FOREACH (theirs, &search->cores[to].tasks, link) {
            if (search->work > end)
                break;
            move.partner = number_of(search, theirs);
            offer(search, choice, move);
        }
    }
}

/* Makes the cheapest move that helps `core`, looking outward until one helps it enough. */
static bool relieve(struct search *search, uint32_t core)
{
    const struct ud_hardware *hardware = search->hardware;
    double load = search->cores[core].load;
    bool over = load > search->allowed.high;
    struct choice choice = {.price = INFINITY};
    struct ud_interval seen = {core, core + 1};
    double enough = ud_excess(search->allowed, load) / 2;
    for (uint32_t t = hardware->tiers; t-- && choice.relief < enough;) {
        struct ud_interval range =
            t ? hardware->tier[t - 1].domain[core] : (struct ud_interval){0, hardware->cores};
        for (uint32_t other = range.first; other < range.end; other++, search->work++) {
            double theirs = search->cores[other].load;
            if ((other < seen.first || other >= seen.end) &&
                (over ? theirs < search->allowed.high : theirs > search->allowed.low))
                offer_trades(search, &choice, over ? core : other, over ? other : core);
        }
        seen = range;
    }
    if (choice.relief > 0)
        make_move(search, choice.move);
    return choice.relief > 0;
}

/* Most good moves take a task next to one of its peers. */
static uint32_t draw_core(struct search *search, uint32_t task)
{
    const struct ud_graph *graph = search->graph;
    const struct ud_hardware *hardware = search->hardware;
    uint32_t peers = (uint32_t)(graph->first[task + 1] - graph->first[task]);
    uint32_t t = ud_draw(search->seed, hardware->tiers + 1);
    if (!peers || t == hardware->tiers)
        return ud_draw(search->seed, hardware->cores);
    uint32_t peer = graph->peer[graph->first[task] + ud_draw(search->seed, peers)];
    struct ud_interval near = hardware->tier[t].domain[search->core_of[peer]];
    return near.first + ud_draw(search->seed, near.end - near.first);
}

/* Swaps all the tasks of two cores, which no bound can forbid. Returns the rise in cost. */
static double swap_cores(struct search *search, uint32_t a, uint32_t b)
{
    struct task *first_of_a = TAILQ_FIRST(&search->cores[a].tasks);
    double rise = 0;
    for (struct task *task; (task = TAILQ_FIRST(&search->cores[a].tasks));) {
        rise += rise_for(search, number_of(search, task), b, UD_NOBODY);
        relocate(search, number_of(search, task), b);
        search->work++;
    }
    for (struct task *task; (task = TAILQ_FIRST(&search->cores[b].tasks)) != first_of_a;) {
        rise += rise_for(search, number_of(search, task), a, UD_NOBODY);
        relocate(search, number_of(search, task), a);
    }
    return rise;
}

/* Makes a random change around `task` if it raises the cost by less than `tolerated`, and returns
 * the rise. */
static double step(struct search *search, uint32_t task, double tolerated)
{
    uint32_t from = search->core_of[task];
    struct move move = {task, draw_core(search, task), UD_NOBODY};
    if (move.core == from)
        return 0;
    /* Core swaps get rarer as they get dearer. */
    uint32_t kind = ud_draw(search->seed, 4 + 4 * search->crowding);
    if (kind == 0) {
        double rise = swap_cores(search, from, move.core);
        if (rise >= tolerated)
            swap_cores(search, from, move.core);
        return rise < tolerated ? rise : 0;
    }
    struct task *partner = TAILQ_FIRST(&search->cores[move.core].tasks);
    if (partner && (kind % 2 || relief_of(search, move) < 0)) {
        move.partner = number_of(search, partner);
        relocate(search, move.partner, move.core); /* to the back: a core's tasks take turns */
    }
    double rise = relief_of(search, move) < 0 ? INFINITY : rise_of(search, move);
    if (rise < tolerated)
        make_move(search, move);
    return rise < tolerated ? rise : 0;
}

/* Where no single move helps a core, moves that do no harm may open a way. */
static void shake(struct search *search, uint32_t core)
{
    for (int i = 0; i < SHAKES && !TAILQ_EMPTY(&search->cores[core].tasks); i++) {
        uint32_t task = number_of(search, TAILQ_FIRST(&search->cores[core].tasks));
        relocate(search, task, core);
        step(search, task, SHAKES * search->edge_cost);
        search->work += STEP_WORK;
    }
}

static bool rebalance(struct search *search, uint64_t work)
{
    bool balanced = false;
    while (!balanced && search->work < work) {
        balanced = true;
        for (uint32_t core = 0; core < search->hardware->cores; core++) {
            if (ud_excess(search->allowed, search->cores[core].load) == 0)
                continue;
            balanced = false;
            if (search->work < work && !relieve(search, core))
                shake(search, core);
        }
    }
    return balanced;
}

/* Leaves the cheapest placement that it has met in `best`, which starts as the present one. */
static void anneal(struct search *search, uint64_t work, uint32_t *best)
{
    double cooling = log(4 * search->hardware->tier[0].cost);
    double above_best = 0;
    for (search->work = 0; search->work < work; search->work += STEP_WORK) {
        double heat =
            warmth * search->edge_cost * exp(-cooling * (double)search->work / (double)work);
        double chance = (ud_draw(search->seed, 1 << 30) + 0.5) / (1 << 30);
        above_best += step(search, ud_draw(search->seed, search->graph->size), -heat * log(chance));
        if (above_best < 0) {
            above_best = 0;
            memcpy(best, search->core_of, search->graph->size * sizeof *best);
            search->work += search->graph->size / 32;
        }
    }
}

bool ud_refine(const struct ud_mapping_problem *problem, struct ud_bounds allowed, uint64_t work,
               uint64_t *seed, uint32_t *core_of)
{
    const struct ud_graph *graph = problem->graph;
    struct search search = {graph,
                            problem->hardware,
                            problem->loads,
                            allowed,
                            .core_of = ud_zeroed(graph->size, sizeof *core_of),
                            .tasks = ud_zeroed(graph->size, sizeof(struct task)),
                            .cores = ud_zeroed(problem->hardware->cores, sizeof(struct core)),
                            .crowding = graph->size / problem->hardware->cores,
                            .seed = seed};
    for (uint32_t core = 0; core < problem->hardware->cores; core++)
        TAILQ_INIT(&search.cores[core].tasks);
    for (uint32_t task = 0; task < graph->size; task++) {
        struct core *core = &search.cores[search.core_of[task] = core_of[task]];
        TAILQ_INSERT_TAIL(&core->tasks, &search.tasks[task], link);
        core->load += problem->loads[task];
    }
    search.edge_cost = ud_score_of(problem, core_of).cost / (double)(ud_edges(graph) + 1) * 2;
    bool balanced = rebalance(&search, REBALANCE_WORK * work);
    memcpy(core_of, search.core_of, graph->size * sizeof *core_of);
    if (balanced && search.edge_cost > 0)
        anneal(&search, work, core_of);
    free(search.cores);
    free(search.tasks);
    free(search.core_of);
    return balanced;
}
