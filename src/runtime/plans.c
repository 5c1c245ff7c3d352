/* Planning takes longer than all else in making a request, or in a duplicate's first broadcast. So
 * a group keeps its last plan. */
#include <stdlib.h>

#include "src/runtime/runtime.h"

void ud_shared_plan_release(struct ud_shared_plan *plan)
{
    if (!plan || --plan->users)
        return;
    free((void *)plan->shape.tree.parents);
    free(plan->schedule);
    free(plan);
}

static struct ud_shared_plan *make_plan(const struct ud_group *group, struct ud_shared_plan draft)
{
    struct ud_shared_plan *plan = malloc(sizeof *plan);
    draft.users = 1;
    draft.schedule = plan ? ud_plan(&draft.shape, group->roster, draft.root, group->rank) : NULL;
    if (!draft.schedule) {
        free(plan);
        return NULL;
    }
    *plan = draft;
    return plan;
}

static bool is_current(const struct ud_group *group, const struct ud_shared_plan *plan)
{
    return plan->schedule->view == ud_roster_view(group->roster);
}

struct ud_shared_plan *ud_shared_plan_for(struct ud_runtime *runtime, struct ud_group *group,
                                          uint32_t root, uint32_t size_class,
                                          const struct ud_wishes *wishes, const uint32_t *parents)
{
    struct ud_shared_plan *plan = group->recent;
    bool has_roster = ud_group_roster(runtime, group);
    if (has_roster && !wishes && plan && plan->root == root && plan->size_class == size_class &&
        is_current(group, plan)) {
        plan->users++;
        return plan;
    }
    struct ud_shared_plan draft = {.root = root, .size_class = size_class};
    draft.shape =
        ud_choose_shape(wishes ? wishes : &runtime->wishes, group->size, group->nodes, size_class);
    draft.shape.tree.parents = parents;
    if (!(plan = has_roster ? make_plan(group, draft) : NULL))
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
    struct ud_shared_plan *successor = make_plan(group, *plan);
    if (successor)
        plan->shape.tree.parents = NULL; /* a plan with a given tree has one user */
    return successor;
}
