/* What an operation does in a view, and how it ends.
 *
 * An operation without a root has one outcome. If it is small, a rank that has finished keeps the
 * result. If it is committed, finishing shows that every survivor has the data; so a rerun begins
 * with a barrier, and overwrites nothing before that has shown that nobody has finished. Where the
 * dead's parts may not be left out, that barrier is the whole rerun, and its outcome is the error.
 *
 * A small rooted operation lets ranks leave early. They keep their input, and run it again for the
 * sake of the others. A direct one relays nothing, and so goes on as it was. */
#include <string.h>

#include "src/collective/op.h"

/* When many die at once, the news comes in dozens of pieces, and a rerun after each would be
 * wasted. So after this many, the next waits until the view has stood for a while. */
enum { PROMPT_RERUNS = 2 };

static bool is_scatter(const struct ud_op *op)
{
    return op->task.operation == UD_SCATTER;
}

/* Whether one rank's outcome holds for all. */
static bool ends_alike(const struct ud_op *op)
{
    return !ud_is_rooted(op) || op->course.committed;
}

void ud_describe_op(struct ud_op *op, struct ud_lane *lane, const struct ud_task *task)
{
    uint32_t ranks = lane->team->roster->size;
    struct ud_part_sizes sizes = ud_part_sizes_of(task, ranks);
    struct ud_problem problem = {.operation = task->operation,
                                 .uneven = task->uneven,
                                 .ordered = task->ordered,
                                 .in_cells = task->half == UD_RELAYED_HALF,
                                 .by_caller = !task->combine,
                                 .element = task->element,
                                 .largest = sizes.largest,
                                 .total = sizes.total,
                                 .ranks = ranks,
                                 .nodes = lane->team->nodes,
                                 .miniature = lane->collective->miniature};
    op->task = *task;
    op->lane = lane;
    op->course = ud_choose_course(problem);
    op->slices = ud_slices_in(op, problem.largest);
    op->result_size = problem.total;

    uint64_t known_to_all = task->uneven && ud_is_rooted(op) ? UINT64_MAX : problem.total;
    uint64_t call = (uint64_t)task->root << 8 | (uint64_t)task->ordered << 7 | task->operation;
    op->signature = (uint16_t)((ud_map_hash(call, known_to_all) >> 16 & ~(uint32_t)UD_GOES_ON_BIT) |
                               task->goes_on);
}

struct ud_outline ud_outline_of(const struct ud_op *op)
{
    const struct ud_task *task = &op->task;
    return (struct ud_outline){op->course.pattern,
                               op->course.size_class,
                               task->ordered,
                               ud_is_reduction(op->course.pattern) &&
                                   (task->input.layout || task->output.layout),
                               task->root,
                               op->course.in_ring};
}

static UD_NOINLINE void stop(struct ud_op *op)
{
    struct ud_collective *collective = ud_collective_of(op);
    if (ud_is_running(op))
        TAILQ_REMOVE(&collective->running, op, in_running);
    if (op->has_lost_message)
        TAILQ_REMOVE(&collective->with_losses, op, in_with_losses);
    ud_note_op_progress(op);
    if (op->operand || op->work || op->taken) {
        ud_pool_give(&collective->pool, op->operand);
        ud_pool_give(&collective->pool, op->work);
        ud_pool_give(&collective->pool, op->taken);
        op->operand = op->work = NULL;
        op->taken = NULL;
    }
    op->is_plain = op->has_lost_message = op->has_added_torn_bytes = op->has_more = op->is_held =
        false;
    op->phase = UD_RESTING;
}

static UD_INLINE void forget_run(struct ud_op *op)
{
    if (op->phase != UD_RESTING)
        stop(op);
    if (op->begun == 1)
        ud_release_messages(ud_collective_of(op), &op->cursors->sent);
    else
        ud_release_slices(op);
    ud_release_messages(ud_collective_of(op), &op->kept_until_stable);
    ud_release_script(op->script);
    ud_release_script(op->barrier);
    op->script = op->barrier = NULL;
    op->begun = 0;
}

void ud_free_op(struct ud_op *op)
{
    struct ud_pool *pool = &ud_collective_of(op)->pool;
    forget_run(op);
    if (op->task.half && op->receipt)
        ud_abandon_half(op);
    if (op->saved != op->task.room)
        ud_pool_give(pool, op->saved);
    ud_pool_give(pool, op->result);
    ud_pool_give(pool, op);
}

/* The bytes of the input that a rerun needs, and cannot count on finding in the caller's buffer. */
static uint64_t bytes_to_save(const struct ud_op *op)
{
    const struct ud_task *task = &op->task;
    uint32_t ranks = op->lane->team->roster->size;
    if (is_scatter(op))
        return op->course.pattern == UD_TREE_SCATTER && ud_is_root(op) ? task->size * ranks : 0;
    if (!task->goes_on || ud_is_direct(op->course.pattern))
        return 0;
    bool is_overwritten =
        ud_is_reduction(op->course.pattern) && task->input.start == task->output.start;
    bool leaves_early = !ends_alike(op) && !ud_is_root(op) && ranks > 2;
    return is_overwritten || leaves_early ? task->size : 0;
}

/* False if out of memory. */
static bool take_memory(struct ud_op *op)
{
    struct ud_collective *collective = ud_collective_of(op);
    const struct ud_script *script = op->script;
    if (script->work_count) {
        size_t work = (size_t)script->work_count * ud_min(op->slices, UD_DEPTH) * op->course.slice;
        if (!(op->work = ud_pool_take(&collective->pool, collective->weightless ? 0 : work)))
            return false;
    }
    bool is_confirmed = ud_is_direct(op->course.pattern) ? op->result_size > op->course.small_part
                                                         : op->slices > UD_DEPTH;
    if (is_confirmed && script->reader_count) {
        size_t size = script->reader_count * sizeof *op->taken;
        if (!(op->taken = ud_pool_take(&collective->pool, size)))
            return false;
        memset(op->taken, 0, size);
    }
    uint64_t saved = op->saved || collective->weightless ? 0 : bytes_to_save(op);
    return !saved ||
           (op->saved = op->task.room ? op->task.room : ud_pool_take(&collective->pool, saved));
}

static int run(struct ud_op *op, bool only_opens)
{
    struct ud_team *team = op->lane->team;
    bool opens = only_opens || (op->course.committed && ud_deaths_in(team->roster));
    op->view = ud_is_direct(op->course.pattern) ? 0 : team->roster->view;
    if ((opens || op->course.committed) && !(op->barrier = ud_barrier_for(team)))
        return UD_NO_MEMORY;
    if (!ud_take_room_for_result(op))
        return UD_NO_MEMORY;
    if (!only_opens &&
        !((op->script = ud_script_for(op->lane, ud_outline_of(op))) && take_memory(op)))
        return UD_NO_MEMORY;
    TAILQ_INSERT_TAIL(&ud_collective_of(op)->running, op, in_running);
    ud_begin_phase(op, opens ? UD_OPENING : UD_MOVING);
    return ud_advance(op);
}

/* An operation that this rank starts after it has learnt of a death can have finished nowhere. */
int ud_begin_op(struct ud_op *op)
{
    const struct ud_roster *roster = op->lane->team->roster;
    if (!ud_deaths_in(roster))
        return run(op, false);
    if (ud_is_rooted(op) && ud_is_dead(roster, op->task.root))
        return UD_ROOT_DEAD;
    if (op->task.goes_on || is_scatter(op) || ud_is_direct(op->course.pattern))
        return run(op, false);
    return op->reruns && !ud_is_rooted(op) ? run(op, true) : UD_PART_DEAD;
}

int ud_on_new_view(struct ud_op *op)
{
    const struct ud_roster *roster = op->lane->team->roster;
    bool is_root_dead = ud_is_rooted(op) && ud_is_dead(roster, op->task.root);
    bool is_direct = ud_is_direct(op->course.pattern);
    op->is_plain = false;
    if (op->phase == UD_GATED)
        return UD_GOING;
    if (op->ended) {
        bool is_needed = !ends_alike(op) && !is_direct && !op->fault && roster->size > 2 &&
                         (is_scatter(op) || (op->task.goes_on && !ud_is_root(op)));
        if (!is_needed)
            return UD_GOING;
    } else if (is_direct) {
        return is_root_dead ? UD_ROOT_DEAD : ud_advance(op);
    }
    forget_run(op);
    op->is_held = op->reruns == PROMPT_RERUNS;
    op->reruns = (uint8_t)ud_min(op->reruns + 1U, PROMPT_RERUNS);
    ud_collective_of(op)->reruns++;
    return ud_begin_op(op);
}

static void tell_partners(const struct ud_op *op)
{
    const struct ud_script *scripts[] = {op->script, op->barrier};
    for (int i = 0; i < 2; i++)
        for (uint32_t j = 0; scripts[i] && j < scripts[i]->reader_count; j++)
            ud_post_outcome(op, scripts[i]->readers[j].process);
    for (uint32_t j = 0; op->script && ud_is_rooted(op) && j < op->script->writer_count; j++)
        ud_post_outcome(op, op->script->writers[j].process);
}

/* The operation has succeeded by another rank's outcome, without running its script to the end. */
enum { ADOPTED = UD_GOING + 1 };

int ud_on_outcome(struct ud_op *op, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    uint16_t fault = header->step;
    if (!ud_is_running(op) || fault >= UD_FAULTS)
        return UD_GOING;
    if (fault != UD_OK && fault != UD_PART_DEAD) {
        op->missing = header->slice;
        return op->phase == UD_OPENING && !op->task.goes_on ? UD_PART_DEAD : fault;
    }
    if (header->signature != op->signature)
        return ud_fault_of_signature(op, header->signature);
    if (op->task.parting == UD_SECOND_PARTING)
        return ADOPTED;
    /* From another view it might come from a rank that this one has already given up on. */
    if (header->view != op->lane->team->roster->view)
        return UD_GOING;
    if (fault)
        return fault;
    if (op->result) {
        if (header->length != op->result_size)
            return UD_TRUNCATED;
        if (!ud_collective_of(op)->weightless)
            memcpy(op->result, frame->payload.bytes, header->length);
        if (!ud_intact(&frame->payload))
            return UD_GOING;
        ud_move_result(op, true);
    }
    op->missing = header->slice;
    return ADOPTED;
}

static void complete_script(struct ud_op *op)
{
    struct ud_lane *lane = op->lane;
    op->missing = op->task.goes_on ? ud_deaths_in(lane->team->roster) : 0;
    if (op->course.committed || ud_is_direct(op->course.pattern))
        ud_release_slices(op);
    if (op->result)
        ud_move_result(op, false);
}

bool ud_conclude(struct ud_op *op, int state)
{
    if (state == UD_GOING)
        return false;
    stop(op);
    if (op->ended) {
        /* A rerun for the sake of others can fail too, and then they must not wait for it. */
        if (state != UD_OK && state != ADOPTED && !op->lane->fault && state != UD_ROOT_DEAD) {
            op->fault = (uint8_t)state;
            tell_partners(op);
        }
        return false;
    }
    if (state == UD_OK)
        complete_script(op);
    /* Only a script that has run to its end has heard from every rank. */
    if (state != UD_OK || !ends_alike(op))
        op->behind = UD_FAR_BEHIND;
    op->ended = true;
    op->fault = state == ADOPTED ? UD_OK : (uint8_t)state;
    if (op->fault) {
        ud_pool_give(&ud_collective_of(op)->pool, op->result);
        op->result = NULL;
    }
    if ((state != UD_OK || op->task.parting == UD_SECOND_PARTING) && !op->lane->fault &&
        op->fault != UD_ROOT_DEAD)
        tell_partners(op);
    return true;
}
