/* Finding a lane's recipe for a task. */
#ifndef UNDYING_COLLECTIVE_RECIPE_H
#define UNDYING_COLLECTIVE_RECIPE_H

#include "src/collective/op.h"

struct ud_recipe {
    uint64_t call, largest;
    bool needs_room;           /* for its work, or a copy of its result or input */
    bool saves_input_in_place; /* for a rerun, if the call is in place */
    bool always_saves_input;   /* even if it is not */
    struct ud_op op;           /* a template: a start fills in number, task and receipt */
};

static inline bool ud_is_plain_task(const struct ud_task *task)
{
    return !task->input.layout && !task->output.layout && !task->half && !task->parting &&
           (task->combine || task->operation >= UD_ALLGATHER || task->operation == UD_BARRIER);
}

/* With the sizes, this is all that the choices for a plain task depend on. */
static inline uint64_t ud_call_of(const struct ud_task *task)
{
    return (uint64_t)task->root << 32 | task->element << 8 | (uint32_t)task->goes_on << 6 |
           (uint32_t)task->uneven << 5 | (uint32_t)task->ordered << 4 | task->operation;
}

static inline struct ud_recipe **ud_recipe_place(struct ud_lane *lane, const struct ud_task *task)
{
    uint32_t of_size = (uint32_t)task->size * 0x9e3779b1U >> 28;
    return &lane->recipes[(task->root + 3U * task->operation + of_size) % UD_RECIPES];
}

/* NULL if the lane has none for the task. */
static inline const struct ud_recipe *ud_recipe_for(struct ud_lane *lane,
                                                    const struct ud_task *task)
{
    const struct ud_recipe *recipe = *ud_recipe_place(lane, task);
    if (!recipe || recipe->call != ud_call_of(task) || !ud_is_plain_task(task))
        return NULL;
    if (!task->slots)
        return recipe->largest == task->size ? recipe : NULL;
    struct ud_part_sizes sizes = ud_part_sizes_of(task, lane->team->roster->size);
    return recipe->largest == sizes.largest && recipe->op.result_size == sizes.total ? recipe
                                                                                     : NULL;
}

void ud_learn_recipe(const struct ud_op *op);
void ud_forget_recipes(struct ud_lane *lane);

#endif
