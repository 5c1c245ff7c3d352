/* An uneven gather or scatter among many ranks on several nodes, as a pair of operations.
 *
 * Only the root knows all sizes, so no rank between could tell how long a relayed message is. But
 * both ends of a part know its size. So a small part travels in a *cell* of a fixed size, which an
 * even operation relays along its tree. A larger one goes straight to its place, in a direct
 * operation that leaves the small ones out. Each part takes one way, and so arrives wholly or not
 * at all. Every rank has a cell, which begins with its part's size; by that the two ends find out
 * if they differ on the way. */
#include <string.h>

#include "src/collective/op.h"

typedef uint16_t size_mark; /* the size of a small part, and one value for all larger ones */

static bool is_root(const struct ud_pair *pair)
{
    return pair->task.root == pair->lane->team->rank;
}

static size_t cell_size(const struct ud_pair *pair)
{
    return sizeof(size_mark) + pair->relayed_below - 1;
}

/* The root has all cells, and any other rank its own. */
static char *cell_of(struct ud_pair *pair, uint32_t rank)
{
    return pair->cells + (is_root(pair) ? rank * cell_size(pair) : 0);
}

static size_t bytes_of_cells(const struct ud_pair *pair)
{
    return cell_size(pair) * (is_root(pair) ? pair->lane->team->roster->size : 1);
}

static bool is_missing(const struct ud_pair *pair, uint32_t rank)
{
    return pair->task.goes_on && ud_is_dead(pair->lane->team->roster, rank);
}

/* False if the part that has come is not of the size that this rank expects. */
static bool move_part(struct ud_pair *pair, const struct ud_op *whole, uint32_t rank, bool fills)
{
    char *cell = cell_of(pair, rank);
    size_mark mark = (size_mark)ud_min(ud_part_size(whole, rank), pair->relayed_below);
    if (fills)
        memcpy(cell, &mark, sizeof mark);
    else if (memcmp(cell, &mark, sizeof mark) != 0)
        return false;
    if (mark < pair->relayed_below)
        ud_move_part(whole, rank, cell + sizeof mark, !fills);
    return true;
}

/* Fills or empties this rank's cells. The root's own part is left to the direct half. */
static bool move_parts(struct ud_pair *pair, bool fills)
{
    const struct ud_team *team = pair->lane->team;
    const struct ud_op whole = {.task = pair->task, .lane = pair->lane};
    if (pair->lane->collective->weightless)
        return true;
    if (!is_root(pair))
        return move_part(pair, &whole, team->rank, fills);
    for (uint32_t rank = 0; rank < team->roster->size; rank++)
        if (rank != team->rank && !is_missing(pair, rank) && !move_part(pair, &whole, rank, fills))
            return false;
    return true;
}

static bool sends(const struct ud_pair *pair)
{
    return is_root(pair) == (pair->task.operation == UD_SCATTER);
}

static struct ud_pair pair_for(struct ud_lane *lane, const struct ud_task *task)
{
    return (struct ud_pair){.task = *task,
                            .lane = lane,
                            .relayed_below =
                                ud_relayed_below(lane->team->roster->size, lane->team->nodes,
                                                 lane->collective->miniature)};
}

static void halve(const struct ud_pair *pair, struct ud_task halves[2])
{
    const struct ud_task *task = &pair->task;
    halves[0] = (struct ud_task){.operation = task->operation,
                                 .goes_on = task->goes_on,
                                 .half = UD_RELAYED_HALF,
                                 .root = task->root,
                                 .size = cell_size(pair),
                                 .stride = (int64_t)cell_size(pair)};
    halves[1] = *task;
    halves[1].half = UD_DIRECT_HALF;
}

size_t ud_plan_pair(struct ud_lane *lane, const struct ud_task *task, struct ud_task halves[2])
{
    struct ud_pair pair = pair_for(lane, task);
    halve(&pair, halves);
    return sizeof pair + (lane->collective->weightless ? 0 : bytes_of_cells(&pair));
}

struct ud_pair *ud_new_pair(struct ud_lane *lane, const struct ud_task *task,
                            struct ud_task halves[2])
{
    size_t size = ud_plan_pair(lane, task, halves);
    struct ud_pair *pair = ud_pool_take(&lane->collective->pool, size);
    if (!pair)
        return NULL;
    *pair = pair_for(lane, task);
    struct ud_buffer all = {pair->cells, NULL};
    struct ud_buffer own = {cell_of(pair, lane->team->rank), NULL};
    halves[0].input = task->operation == UD_SCATTER ? all : own;
    halves[0].output = task->operation == UD_SCATTER ? own : all;
    if (sends(pair)) {
        memset(pair->cells, 0, size - sizeof *pair); /* no stale bytes leave this process */
        move_parts(pair, true);
    }
    return pair;
}

struct ud_pair *ud_pair_of(const struct ud_op *op)
{
    return UD_OWNER(op->receipt - (op->task.half == UD_DIRECT_HALF), struct ud_pair, receipts);
}

static void finish(struct ud_pair *pair)
{
    const struct ud_roster *roster = pair->lane->team->roster;
    struct ud_receipt outcome = pair->receipts[!pair->receipts[0].fault];
    /* The halves may have ended in different views, so the pair lacks what is missing by now. */
    if (!outcome.fault && pair->task.goes_on)
        outcome.missing = roster->size - roster->live;
    if (!outcome.fault && outcome.missing && is_root(pair) && !sends(pair))
        ud_zero_missing_parts(&(struct ud_op){.task = pair->task, .lane = pair->lane});
    *pair->receipt = outcome;
    ud_pool_give(&pair->lane->collective->pool, pair);
}

struct ud_op *ud_join_halves(struct ud_pair *pair)
{
    struct ud_receipt *relayed = &pair->receipts[0];
    const struct ud_receipt *direct = &pair->receipts[1];
    if (!pair->receipt)
        return NULL;
    if (relayed->done && !relayed->fault && !pair->is_emptied && !sends(pair)) {
        pair->is_emptied = true;
        relayed->fault = move_parts(pair, false) ? UD_OK : UD_TRUNCATED;
    }
    if (relayed->done && direct->done) {
        finish(pair);
        return NULL;
    }
    *pair->receipt = (struct ud_receipt){.op = relayed->done ? direct->op : relayed->op};
    return relayed->fault && !direct->op->ended ? direct->op : NULL;
}

void ud_abandon_half(const struct ud_op *op)
{
    struct ud_pair *pair = ud_pair_of(op);
    op->receipt->done = true;
    if (pair->receipts[0].done && pair->receipts[1].done)
        ud_pool_give(&pair->lane->collective->pool, pair);
}
