/* Planning takes longer than all else in making a request, or in a duplicate's first broadcast. So
 * a group keeps its last plan. */
#include <stdlib.h>

#include "src/runtime/comm.h"

void ud_route_release(struct ud_route *route)
{
    if (!route || --route->users)
        return;
    free((void *)route->shape.tree.parents);
    free(route->schedule);
    free(route);
}

static struct ud_route *plan(const struct ud_group *group, struct ud_route draft)
{
    struct ud_route *route = malloc(sizeof *route);
    draft.users = 1;
    draft.schedule = route ? ud_plan(&draft.shape, group->roster, draft.root, group->rank) : NULL;
    if (!draft.schedule) {
        free(route);
        return NULL;
    }
    *route = draft;
    return route;
}

static bool is_current(const struct ud_group *group, const struct ud_route *route)
{
    return route->schedule->view == ud_roster_view(group->roster);
}

struct ud_route *ud_route_for(struct ud_group *group, uint32_t root, uint32_t size_class,
                              const struct ud_wishes *wishes, const uint32_t *parents)
{
    struct ud_route *route = group->recent;
    bool has_roster = ud_group_roster(group);
    if (has_roster && !wishes && route && route->root == root && route->size_class == size_class &&
        is_current(group, route)) {
        route->users++;
        return route;
    }
    struct ud_route draft = {.root = root, .size_class = size_class};
    draft.shape = ud_choose_shape(wishes ? wishes : &ud_job.settings.wishes, group->size,
                                  group->nodes, size_class);
    draft.shape.tree.parents = parents;
    if (!(route = has_roster ? plan(group, draft) : NULL))
        free((void *)parents);
    if (route && !wishes) {
        ud_route_release(group->recent);
        group->recent = route;
        route->users++;
    }
    return route;
}

struct ud_route *ud_route_update(struct ud_group *group, struct ud_route *route)
{
    if (!ud_group_roster(group))
        return NULL;
    if (is_current(group, route)) {
        route->users++;
        return route;
    }
    struct ud_route *successor = plan(group, *route);
    if (successor)
        route->shape.tree.parents = NULL; /* a route with a given tree has one user */
    return successor;
}
