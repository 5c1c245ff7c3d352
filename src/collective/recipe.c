/* Recipes: what a lane has chosen for a small operation, so that the next of its kind starts at
 * once and takes the way through plain.c. */
#include "src/collective/recipe.h"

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
        if (lane->recipes[i])
            ud_release_script(lane->recipes[i]->op.script);
        ud_pool_give(&lane->collective->pool, lane->recipes[i]);
        lane->recipes[i] = NULL;
    }
}

void ud_learn_recipe(const struct ud_op *op)
{
    const struct ud_task *task = &op->task;
    struct ud_collective *collective = ud_collective_of(op);
    const struct ud_roster *roster = op->lane->team->roster;
    bool reduces = ud_is_reduction(op->course.pattern);
    uint64_t largest = ud_part_sizes_of(task, roster->size).largest;
    if (!op->script || !ud_is_plain_task(task) || op->slices > 1 || op->course.committed ||
        op->taken || largest > op->course.small_part || collective->weightless ||
        (!reduces && (op->saved || roster->live < roster->size)) || !is_plain_script(op->script))
        return;
    struct ud_recipe **place = ud_recipe_place(op->lane, task);
    if (*place)
        ud_release_script((*place)->op.script);
    else if (!(*place = ud_pool_take(&collective->pool, sizeof **place)))
        return;
    op->script->users++;
    bool saves_input_in_place = task->goes_on && task->size && reduces;
    bool always_saves_input = op->saved && task->input.start != task->output.start;
    **place = (struct ud_recipe){.call = ud_call_of(task),
                                 .largest = largest,
                                 .always_saves_input = always_saves_input,
                                 .saves_input_in_place = saves_input_in_place,
                                 .needs_room = saves_input_in_place || op->script->work_count ||
                                               ud_keeps_result(op),
                                 .op = {.task = *task,
                                        .lane = op->lane,
                                        .course = op->course,
                                        .slices = 1,
                                        .signature = op->signature,
                                        .result_size = op->result_size,
                                        .phase = UD_MOVING,
                                        .is_plain = true,
                                        .view = op->view,
                                        .script = op->script,
                                        .begun = 1,
                                        .cursors[0].step = op->script->steps}};
}
