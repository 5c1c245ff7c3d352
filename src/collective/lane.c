/* A lane numbers its operations, tells their callers how they have ended, and lets go of them once
 * they are stable. */
#include <stdlib.h>
#include <string.h>

#include "src/collective/recipe.h"

/* A rooted operation tells a rank nothing of how far the others are, and neither does one that had
 * hundreds unfinished before it. So every so often a lane puts in a checkpoint: a barrier that each
 * rank enters once it has finished all before it. */
enum { CHECKPOINT_EVERY = 16, ROOTED_WEIGHT = 64 };
enum { CHECKPOINT_WEIGHT = (CHECKPOINT_EVERY - 1) * ROOTED_WEIGHT };

/* A rank may leave a rooted operation this far ahead of its first unfinished one, which bounds what
 * it keeps for a slow peer. */
enum { MOST_LEAD = 24 };

/* After a death, operations can fail at once, with nothing to hold a rank back. One that gets this
 * far ahead waits, if operations go on without the dead. Otherwise it starts no more on the lane,
 * and keeps those that it has, since a slower rank may still ask how they have ended. */
enum { MOST_FAILED_AHEAD = 4096 };

void ud_lane_open(struct ud_lane *lane, struct ud_collective *collective, struct ud_team *team,
                  struct ud_key key)
{
    *lane = (struct ud_lane){
        .collective = collective,
        .team = team,
        .key = key,
        .has_pairs = ud_relayed_below(team->roster->size, team->nodes, collective->miniature),
        .ops = lane->first_ops,
        .mask = sizeof lane->first_ops / sizeof(struct ud_op *) - 1};
    ud_map_add(&collective->lanes, &lane->entry, key.communicator, key.request);
    LIST_INSERT_HEAD(&team->lanes, lane, siblings);
}

static UD_NOINLINE bool widen(struct ud_lane *lane, uint32_t size)
{
    struct ud_op **ops = malloc(size * sizeof(struct ud_op *));
    if (!ops)
        return false;
    for (uint32_t number = lane->stable; number != lane->next; number++)
        ops[number & (size - 1)] = lane->ops[number & lane->mask];
    if (lane->ops != lane->first_ops)
        free((void *)lane->ops);
    lane->ops = ops;
    lane->mask = size - 1;
    return true;
}

UD_INLINE struct ud_op *ud_take_op(struct ud_lane *lane)
{
    if (lane->next - lane->stable > lane->mask && !widen(lane, 2 * (lane->mask + 1)))
        return NULL;
    return ud_pool_take(&lane->collective->pool, sizeof(struct ud_op));
}

/* NULL if out of memory. */
static struct ud_op *add_op(struct ud_lane *lane, const struct ud_task *task)
{
    struct ud_op *op = ud_take_op(lane);
    if (!op)
        return NULL;
    memset(&op->receipt, 0, offsetof(struct ud_op, cursors) - offsetof(struct ud_op, receipt));
    ud_describe_op(op, lane, task);
    ud_number_op(lane, op);
    lane->used = true;
    return op;
}

static UD_NOINLINE struct ud_op *add_barrier(struct ud_lane *lane, enum ud_parting parting)
{
    return add_op(
        lane, &(struct ud_task){
                  .operation = UD_BARRIER, .goes_on = true, .parting = parting, .root = UD_NOBODY});
}

/* Ranks whose calls differ must still give the next call the same number. So a number that is kept
 * for a checkpoint, or for the second half of a pair, gets a blank if it is not needed. Whoever
 * asks for that has made another call, and is told so. */
static UD_NOINLINE bool add_blank(struct ud_lane *lane)
{
    struct ud_op *op = add_barrier(lane, UD_NOT_PARTING);
    if (op) {
        op->phase = UD_RESTING;
        op->ended = true;
        op->fault = UD_TRUNCATED;
        op->behind = UD_FAR_BEHIND;
    }
    return op;
}

/* False if out of memory. */
static inline bool add_checkpoint_if_due(struct ud_lane *lane)
{
    if ((lane->next + 1) % CHECKPOINT_EVERY)
        return true;
    if (lane->since_checkpoint < CHECKPOINT_WEIGHT)
        return add_blank(lane);
    lane->since_checkpoint = 0;
    return add_barrier(lane, UD_NOT_PARTING);
}

static void join(struct ud_pair *pair)
{
    struct ud_op *direct = ud_join_halves(pair);
    if (direct && ud_conclude(direct, pair->receipts[0].fault))
        ud_deliver_if_due(direct);
}

static void deliver(struct ud_op *op)
{
    struct ud_pair *pair = op->task.half ? ud_pair_of(op) : NULL;
    /* The lack of a part is an error only where a result is due. */
    bool is_spared = op->fault == UD_PART_DEAD && ud_is_rooted(op) && !ud_is_root(op) &&
                     op->task.operation != UD_SCATTER;
    ud_detach_receipt(op, is_spared ? UD_OK : op->fault);
    if (pair)
        join(pair);
}

static inline bool is_too_far_ahead(const struct ud_op *op)
{
    int32_t lead = (int32_t)(op->number - op->lane->finished);
    if (op->fault)
        return op->fault == UD_ROOT_DEAD && op->task.goes_on && lead >= MOST_FAILED_AHEAD;
    return ud_is_rooted(op) && lead >= MOST_LEAD;
}

void ud_deliver_if_due(struct ud_op *op)
{
    if (op && op->ended && op->receipt && !is_too_far_ahead(op))
        deliver(op);
}

static UD_INLINE void stabilize(struct ud_lane *lane, uint32_t stable)
{
    for (; (int32_t)(lane->stable - stable) < 0; lane->stable++)
        ud_free_op(lane->ops[lane->stable & lane->mask]);
}

static void drop_ops(struct ud_lane *lane)
{
    stabilize(lane, lane->next);
    lane->settled = lane->finished = lane->next;
}

void ud_drop_lane(struct ud_lane *lane)
{
    struct ud_collective *collective = lane->collective;
    if (lane->farewell)
        ud_drop_lane(lane->farewell);
    drop_ops(lane);
    ud_map_remove(&collective->lanes, &lane->entry);
    LIST_REMOVE(lane, siblings);
    ud_release_script(lane->script);
    ud_forget_recipes(lane);
    collective->pool.promised -= lane->promised;
    if (lane->ops != lane->first_ops)
        free((void *)lane->ops);
    if (lane->departing)
        ud_pool_give(&collective->pool, lane);
    else
        collective->host->closed(lane);
}

/* Moves past the operations that have ended, and starts a checkpoint that has waited for them. */
static inline void catch_up(struct ud_lane *lane)
{
    while (lane->finished != lane->next) {
        struct ud_op *op = lane->ops[lane->finished & lane->mask];
        if (op->phase == UD_GATED) {
            op->behind = 0;
            ud_conclude(op, ud_begin_op(op));
        }
        if (!op->ended)
            return;
        ud_count_finished(lane, op);
        ud_deliver_if_due(op);
        ud_deliver_if_due(ud_op_numbered(lane, lane->finished + MOST_LEAD - 1));
    }
}

/* `farewell` is the lane of the two partings. Without the memory for them, or for the lane itself,
 * the departing lane stays until the end of the job. */
static void part(struct ud_lane *farewell)
{
    for (catch_up(farewell); farewell->finished == farewell->next; catch_up(farewell)) {
        const struct ud_op *latest = ud_op_numbered(farewell, farewell->next - 1);
        if (latest && latest->fault)
            return;
        if (latest && latest->task.parting == UD_SECOND_PARTING) {
            ud_drop_lane(farewell->departing);
            return;
        }
        if (latest)
            drop_ops(farewell->departing);
        if (!add_barrier(farewell, latest ? UD_SECOND_PARTING : UD_FIRST_PARTING))
            return;
    }
}

/* Ranks that have met an error may have made different numbers of calls. So the partings have a
 * lane of their own. */
static void depart(struct ud_lane *lane)
{
    if ((lane->fault && lane->stable == lane->next) || !lane->used ||
        lane->team->roster->live == 1) {
        ud_drop_lane(lane);
        return;
    }
    if (lane->farewell || !(lane->farewell = ud_pool_take(&lane->collective->pool, sizeof *lane)))
        return;
    ud_lane_open(lane->farewell, lane->collective, lane->team,
                 (struct ud_key){lane->key.communicator, lane->key.request | UD_FAREWELL_LANE});
    lane->farewell->departing = lane;
    part(lane->farewell);
}

UD_NOINLINE void ud_update_lane(struct ud_lane *lane, struct ud_op *ended)
{
    if (lane->departing) {
        part(lane);
        return;
    }
    ud_deliver_if_due(ended);
    catch_up(lane);
    if (lane->closing && !lane->pending)
        depart(lane);
}

static UD_NOINLINE void fail(struct ud_lane *lane, enum ud_fault fault)
{
    if (!lane->fault || lane->fault == UD_PART_DEAD)
        lane->fault = (uint8_t)fault;
    for (uint32_t number = lane->stable; number != lane->next; number++) {
        struct ud_op *op = lane->ops[number & lane->mask];
        ud_conclude(op, lane->fault);
        if (op->receipt)
            deliver(op);
    }
    drop_ops(lane);
}

void ud_lane_fail(struct ud_lane *lane, enum ud_fault fault)
{
    fail(lane, fault);
    ud_update_lane(lane, NULL);
}

UD_INLINE void ud_tidy_lane(struct ud_lane *lane, const struct ud_task *task, struct ud_op *ended)
{
    stabilize(lane, lane->settled);
    lane->since_checkpoint += ud_has_root(task->operation) ? ROOTED_WEIGHT : 1;
    uint32_t next = lane->next;
    bool keeps_half = lane->has_pairs && !task->half;
    if (!add_checkpoint_if_due(lane) ||
        (keeps_half && !(add_blank(lane) && add_checkpoint_if_due(lane))))
        fail(lane, UD_NO_MEMORY);
    if (!lane->fault && (ended || lane->next != next))
        ud_update_lane(lane, ended);
    if (!TAILQ_EMPTY(&lane->collective->with_losses))
        ud_ask_for_losses(lane->collective);
}

/* Without a record of the operation this rank could not keep its place among the others, so the
 * lane fails if there is no memory for one. */
static void fail_to_start(struct ud_lane *lane, struct ud_receipt *receipt)
{
    if (!lane->fault)
        fail(lane, UD_NO_MEMORY);
    *receipt = (struct ud_receipt){.done = true, .fault = lane->fault};
}

/* `refused` is the fault of an operation that is not to run, or UD_GOING. */
static void start(struct ud_lane *lane, const struct ud_task *task, struct ud_receipt *receipt,
                  int refused)
{
    struct ud_op *op = lane->fault ? NULL : add_op(lane, task);
    if (!op) {
        fail_to_start(lane, receipt);
        return;
    }
    ud_attach_receipt(op, receipt);
    int state = refused == UD_GOING ? ud_begin_op(op) : refused;
    if (state == UD_OK || state == UD_GOING)
        ud_learn_recipe(op);
    ud_tidy_lane(lane, task, ud_conclude(op, state) ? op : NULL);
    if ((state == UD_PART_DEAD || state == UD_ROOT_DEAD) && !task->goes_on && !lane->pending &&
        lane->next - lane->stable > MOST_FAILED_AHEAD)
        lane->fault = UD_PART_DEAD;
}

static void start_pair(struct ud_lane *lane, const struct ud_task *task, struct ud_receipt *receipt)
{
    struct ud_task halves[2];
    struct ud_pair *pair = ud_new_pair(lane, task, halves);
    if (!pair) {
        fail_to_start(lane, receipt);
        return;
    }
    for (int i = 0; i < 2; i++)
        start(lane, &halves[i], &pair->receipts[i], UD_GOING);
    pair->receipt = receipt;
    join(pair);
    ud_update_lane(lane, NULL);
}

UD_NOINLINE void ud_start_afresh(struct ud_lane *lane, const struct ud_task *task,
                                 struct ud_receipt *receipt)
{
    if (ud_is_paired(lane, task))
        start_pair(lane, task, receipt);
    else
        start(lane, task, receipt, UD_GOING);
}

void ud_lane_refuse(struct ud_lane *lane, enum ud_operation operation)
{
    struct ud_receipt receipt;
    start(lane, &(struct ud_task){.operation = operation, .root = UD_NOBODY}, &receipt,
          UD_TRUNCATED);
}

void ud_lane_add_barrier(struct ud_lane *lane)
{
    stabilize(lane, lane->settled);
    if (!lane->fault && !add_barrier(lane, UD_NOT_PARTING))
        fail(lane, UD_NO_MEMORY);
    ud_update_lane(lane, NULL);
}

void ud_lane_close(struct ud_lane *lane)
{
    lane->closing = true;
    ud_update_lane(lane, NULL);
}

/* The most that one run keeps in the pool: for each slice under way, its work area, the messages
 * that it sends, and those that come early. A mate's long messages stay with the mate. A block can
 * be twice as large as what it holds. */
static size_t memory_for_run(struct ud_op *op)
{
    const struct ud_collective *collective = ud_collective_of(op);
    const struct ud_script *script = op->script;
    size_t bytes = (size_t)script->work_count * op->course.slice;
    op->phase = UD_MOVING;
    for (const struct ud_step *step = script->steps; step < script->steps + script->step_count;
         step++) {
        bool is_copied = step->action == UD_SEND
                             ? step->from != UD_LAST_SENT
                             : step->action >= UD_TAKE && step->peer != UD_NOBODY &&
                                   !collective->host->is_mate(collective, step->peer);
        uint32_t length = ud_step_length(op, step, 0);
        bytes += sizeof(struct ud_early) +
                 (is_copied ? length : ud_min(length, collective->inline_limit));
    }
    size_t copies = op->course.committed ? 0 : 2; /* of the result, and of the input */
    return 2 * (sizeof(struct ud_recipe) + sizeof *op + ud_min(op->slices, UD_DEPTH) * bytes +
                copies * ud_min(op->result_size, UD_MAX_CHUNK));
}

static bool prepare(struct ud_lane *lane, const struct ud_task *task, size_t more_bytes)
{
    struct ud_op op = {0};
    ud_describe_op(&op, lane, task);
    if (ud_is_rooted(&op) && ud_is_dead(lane->team->roster, task->root))
        return true;
    op.script = ud_script_for(lane, ud_outline_of(&op));
    op.barrier = ud_barrier_for(lane->team);
    size_t bytes = op.script && op.barrier ? 2 * (memory_for_run(&op) + more_bytes) : 0;
    ud_release_script(op.script);
    ud_release_script(op.barrier);
    if (!bytes || (ud_is_rooted(&op) && !widen(lane, 8 * CHECKPOINT_EVERY)) ||
        !ud_pool_promise(&lane->collective->pool, bytes))
        return false;
    lane->promised += bytes;
    return true;
}

bool ud_lane_prepare(struct ud_lane *lane, const struct ud_task *task)
{
    if (!ud_is_paired(lane, task))
        return prepare(lane, task, 0);
    struct ud_task halves[2];
    size_t pair = ud_plan_pair(lane, task, halves);
    return prepare(lane, &halves[0], pair) && prepare(lane, &halves[1], 0);
}
