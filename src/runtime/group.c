#include "src/runtime/group.h"

#include "src/runtime/runtime.h"

static bool is_absent(const void *runtime, uint32_t process)
{
    return ((const struct ud_runtime *)runtime)->deaths.absent[process];
}

/* A group of all processes in their order uses the node's copy. */
static struct ud_roster *first_roster(const struct ud_runtime *runtime,
                                      const struct ud_group *group)
{
    if (!group->processes && group->size == runtime->size)
        return ud_roster_from_table(runtime->directory.roster_table, group->size);
    return ud_roster_new(
        &(struct ud_members){group->size, group->processes, runtime->places, NULL});
}

const struct ud_roster *ud_group_roster(struct ud_runtime *runtime, struct ud_group *group)
{
    if (!group->roster && (group->roster = first_roster(runtime, group)))
        group->nodes = ud_roster_nodes(group->roster);
    uint32_t absent_count = runtime->deaths.absent_count;
    if (!group->roster || group->absent_seen == absent_count)
        return group->roster;

    /* If no member is among the newly absent, the roster stays, and so do all plans made from it.
     */
    struct ud_roster *roster = ud_roster_without(group->roster, is_absent, runtime);
    if (!roster)
        return NULL;
    if (roster != group->roster)
        ud_roster_free(group->roster);
    group->absent_seen = absent_count;
    return group->roster = roster;
}
