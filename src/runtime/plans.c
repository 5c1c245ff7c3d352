/* Planning takes longer than all else in making a request, or in a duplicate's first broadcast. So
 * a group keeps its last plan, and the runtime the shapes that it has chosen. */
#include <stdlib.h>

#include "src/runtime/runtime.h"

void ud_shared_plan_release(struct ud_shared_plan *plan)
{
    if (!plan || --plan->users)
        return;
    for (int i = 0; i < UD_SIZE_CLASSES; i++)
        if (plan->schedules[i])
            free(plan->schedules[i]);
    free((void *)plan->parents);
    free(plan);
}

static struct ud_shape shape_for(struct ud_runtime *runtime, const struct ud_group *group,
                                 const struct ud_shared_plan *plan, uint32_t size_class)
{
    struct ud_known_shape *known = &runtime->broadcasts.shapes[size_class];
    if (!plan->has_own_wishes && known->ranks == group->size && known->nodes == group->nodes)
        return known->shape;
    struct ud_shape shape = ud_choose_shape(&plan->wishes, group->size, group->nodes, size_class);
    shape.tree.parents = plan->parents;
    if (!plan->has_own_wishes)
        *known = (struct ud_known_shape){group->size, group->nodes, shape};
    return shape;
}

const struct ud_schedule *ud_shared_schedule(struct ud_runtime *runtime,
                                             const struct ud_group *group,
                                             struct ud_shared_plan *plan, uint32_t size_class)
{
    if (!plan->schedules[size_class]) {
        struct ud_shape shape = shape_for(runtime, group, plan, size_class);
        plan->schedules[size_class] = ud_plan(&shape, group->roster, plan->root, group->rank);
    }
    return plan->schedules[size_class];
}

static struct ud_shared_plan *make_plan(struct ud_runtime *runtime, const struct ud_group *group,
                                        uint32_t root, const struct ud_wishes *wishes,
                                        const uint32_t *parents)
{
    struct ud_shared_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return NULL;
    *plan = (struct ud_shared_plan){.users = 1,
                                    .root = root,
                                    .has_own_wishes = wishes,
                                    .wishes = wishes ? *wishes : runtime->wishes,
                                    .parents = parents};
    if (ud_shared_schedule(runtime, group, plan, 0))
        return plan;
    free(plan);
    return NULL;
}

static bool is_current(const struct ud_group *group, const struct ud_shared_plan *plan)
{
    return plan->schedules[0]->view == ud_roster_view(group->roster);
}

struct ud_shared_plan *ud_shared_plan_for(struct ud_runtime *runtime, struct ud_group *group,
                                          uint32_t root, const struct ud_wishes *wishes,
                                          const uint32_t *parents)
{
    struct ud_shared_plan *plan = group->recent;
    bool has_roster = ud_group_roster(runtime, group);
    if (has_roster && !wishes && plan && plan->root == root && is_current(group, plan)) {
        plan->users++;
        return plan;
    }
    if (!(plan = has_roster ? make_plan(runtime, group, root, wishes, parents) : NULL))
        free((void *)parents);
    if (plan && !wishes) {
        ud_shared_plan_release(group->recent);
        group->recent = plan;
        plan->users++;
    }
    return plan;
}

struct ud_shared_plan *ud_shared_plan_update(struct ud_runtime *runtime, struct ud_group *group,
                                             struct ud_shared_plan *plan)
{
    if (!ud_group_roster(runtime, group))
        return NULL;
    if (is_current(group, plan)) {
        plan->users++;
        return plan;
    }
    if (!plan->has_own_wishes)
        return ud_shared_plan_for(runtime, group, plan->root, NULL, NULL);
    struct ud_shared_plan *successor =
        make_plan(runtime, group, plan->root, &plan->wishes, plan->parents);
    if (successor)
        plan->parents = NULL; /* a plan with its own wishes has one user */
    return successor;
}
