/* The quick way through the commonest operations: one small slice between dense buffers, like an
 * earlier one of the lane. Its lengths and addresses need no arithmetic, and its choices are those
 * of the lane's recipe.
 *
 * The operation is in every state as steps.c and flow.c would have it. So those take over at any
 * point, as soon as anything is out of the ordinary. */
#include <string.h>

#include "src/collective/op.h"

static bool is_plain_script(const struct ud_script *script)
{
    for (uint32_t i = 0; i < script->step_count; i++) {
        const struct ud_step *step = &script->steps[i];
        if (step->range.count > 1 || step->range.shares > 1 ||
            (script->work_count && !step->range.shares))
            return false;
    }
    return true;
}

void ud_forget_recipes(struct ud_lane *lane)
{
    for (int i = 0; i < UD_RECIPES; i++) {
        ud_release_script(lane->recipes[i].script);
        lane->recipes[i].script = NULL;
    }
}

void ud_learn_recipe(const struct ud_op *op)
{
    const struct ud_task *task = &op->task;
    const struct ud_roster *roster = op->lane->team->roster;
    bool reduces = ud_is_reduction(op->course.pattern);
    uint64_t largest = ud_part_sizes_of(task, roster->size).largest;
    if (!op->script || !ud_is_plain_task(task) || op->slices > 1 || op->course.committed ||
        op->taken || largest > op->course.small_part || ud_collective_of(op)->weightless ||
        (!reduces && (op->saved || roster->live < roster->size)) || !is_plain_script(op->script))
        return;
    struct ud_recipe *recipe = ud_recipe_place(op->lane, task);
    op->script->users++;
    ud_release_script(recipe->script);
    *recipe = (struct ud_recipe){.call = ud_call_of(task),
                                 .largest = largest,
                                 .result_size = op->result_size,
                                 .script = op->script,
                                 .course = op->course,
                                 .view = op->view,
                                 .signature = op->signature,
                                 .saves = op->saved && task->input.start != task->output.start};
}

static inline void copy(struct ud_collective *collective, void *to, const void *from, size_t length)
{
    if (length == sizeof(uint64_t)) /* the commonest size is not worth a call */
        memcpy(to, from, sizeof(uint64_t));
    else if (length > collective->inline_limit && collective->host->copy)
        collective->host->copy(collective, to, from, length);
    else if (length)
        memcpy(to, from, length);
}

static inline char *address_of(const struct ud_op *op, const struct ud_step *step, uint8_t area)
{
    if (area == UD_WORK)
        return op->work;
    char *start = area == UD_INPUT ? op->task.input.start : op->task.output.start;
    if (step->range.shares || (area == UD_INPUT) != (op->task.operation == UD_SCATTER))
        return start;
    uint32_t rank = ud_rank_of_part(op, step->range.first);
    int64_t offset = op->task.slots ? op->task.slots[rank].offset : rank * op->task.stride;
    return (char *)((uintptr_t)start + (uintptr_t)offset);
}

static inline uint32_t length_of(const struct ud_op *op, const struct ud_step *step)
{
    return (uint32_t)(op->task.slots ? op->task.slots[ud_rank_of_part(op, step->range.first)].size
                                     : op->task.size);
}

static inline uint8_t end_flag(const struct ud_op *op)
{
    return ud_is_direct(op->course.pattern) ? UD_ENDS_PART : 0;
}

/* False if out of memory. */
static inline bool send(struct ud_op *op, const struct ud_step *step)
{
    struct ud_collective *collective = ud_collective_of(op);
    struct ud_message **list = ud_is_direct(op->course.pattern) ? &op->lasting : &op->cursors->sent;
    uint32_t length = length_of(op, step);
    struct ud_message *message = *list;
    if (step->from == UD_LAST_SENT) {
        message->to = UD_NOBODY;
        ud_post_message(op, step->peer, message);
        return true;
    }
    /* A short message leaves from where it is, and the copy for keeping is made on its way. */
    const char *bytes = address_of(op, step, step->from);
    bool leaves_first = length <= collective->inline_limit && !collective->unattended;
    if (leaves_first) {
        struct ud_frame frame = {ud_op_header(op, UD_PART, 0, step->tag), {.bytes = bytes}};
        frame.header.flags = end_flag(op);
        frame.header.length = length;
        collective->host->send(collective, step->peer, &frame);
    }
    if (!(message = ud_new_message(op, step->peer, length)))
        return false;
    message->slice = 0;
    message->tag = step->tag;
    message->flags |= end_flag(op);
    message->next = *list;
    *list = message;
    copy(collective, ud_bytes_of(message), bytes, length);
    if (!leaves_first)
        ud_post_message(op, step->peer, message);
    return true;
}

static inline void add(const struct ud_op *op, const struct ud_step *step, const void *message)
{
    const char *own = address_of(op, step, step->from);
    bool is_after = step->action == UD_ADD_AFTER;
    op->task.combine(address_of(op, step, step->to), is_after ? own : message,
                     is_after ? message : own, op->task.size);
}

/* False if the frame needs steps.c, in which case nothing has happened that it could not redo. */
static inline bool take(struct ud_op *op, const struct ud_step *step, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    size_t length = length_of(op, step);
    _Alignas(64) char stage[2048];
    if (header->signature != op->signature || header->length != length ||
        (header->flags & UD_ENDS_PART) != end_flag(op) || !frame->payload.bytes ||
        (step->action != UD_TAKE && length > sizeof stage))
        return false;
    char *to = step->action == UD_TAKE ? address_of(op, step, step->to) : stage;
    if (length == sizeof(uint64_t))
        memcpy(to, frame->payload.bytes, sizeof(uint64_t));
    else if (length)
        memcpy(to, frame->payload.bytes, length);
    if (!ud_intact(&frame->payload))
        return false;
    if (step->action != UD_TAKE && length)
        add(op, step, stage);
    op->behind = (uint8_t)ud_max(op->behind, header->behind);
    op->due = 0;
    op->retries = 0;
    op->cursors->step++;
    return true;
}

static inline int run(struct ud_op *op)
{
    struct ud_collective *collective = ud_collective_of(op);
    struct ud_cursor *cursor = op->cursors;
    for (const struct ud_step *end = op->script->steps + op->script->step_count;
         cursor->step < end;) {
        const struct ud_step *step = cursor->step;
        int state = UD_OK;
        if (step->action == UD_SEND) {
            state = send(op, step) ? UD_OK : UD_NO_MEMORY;
            cursor->step++;
        } else if (step->action == UD_COPY) {
            char *to = address_of(op, step, step->to);
            const char *from = address_of(op, step, step->from);
            if (to != from)
                copy(collective, to, from, length_of(op, step));
            cursor->step++;
        } else if (step->peer == UD_NOBODY) {
            if (op->task.size)
                add(op, step, ud_bytes_of(cursor->sent));
            cursor->step++;
        } else {
            struct ud_early *early = ud_take_awaited(op, 0);
            if (!early)
                return UD_GOING;
            if (!take(op, step, &early->frame))
                state = ud_take_message(op, 0, &early->frame);
            ud_drop_early(collective, early);
        }
        if (state != UD_OK)
            return state;
    }
    op->complete = 1;
    return UD_OK;
}

int ud_begin_plain(struct ud_op *op, const struct ud_recipe *recipe)
{
    struct ud_collective *collective = ud_collective_of(op);
    const struct ud_task *task = &op->task;
    op->script = recipe->script;
    op->script->users++;
    op->view = recipe->view;
    if (!ud_take_room_for_result(op))
        return UD_NO_MEMORY;
    if (op->script->work_count && !(op->work = ud_pool_take(&collective->pool, task->size)))
        return UD_NO_MEMORY;
    if (task->goes_on && task->size && ud_is_reduction(op->course.pattern) &&
        (recipe->saves || task->input.start == task->output.start)) {
        if (!(op->saved = ud_pool_take(&collective->pool, task->size)))
            return UD_NO_MEMORY;
        copy(collective, op->saved, task->input.start, task->size);
        op->saved_slices = 1;
    }
    op->is_plain = true;
    op->phase = UD_MOVING;
    op->begun = 1;
    op->cursors[0] = (struct ud_cursor){.step = op->script->steps};
    TAILQ_INSERT_TAIL(&collective->running, op, in_running);
    return run(op);
}

int ud_on_plain_part(struct ud_op *op, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    const struct ud_step *step = op->cursors->step;
    bool is_awaited = header->sender == step->peer && header->step == step->tag &&
                      header->view == op->view && !header->slice;
    return is_awaited && take(op, step, frame) ? run(op) : ud_on_part(op, frame);
}
