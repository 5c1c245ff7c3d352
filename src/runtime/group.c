#include "src/runtime/group.h"

#include <stdlib.h>

#include "src/runtime/runtime.h"

uint32_t ud_rank_in_group(const struct ud_group *group, uint32_t process)
{
    if (!group->processes)
        return process < group->size ? process : UD_NOBODY;
    for (uint32_t rank = 0; rank < group->size; rank++)
        if (group->processes[rank] == process)
            return rank;
    return UD_NOBODY;
}

bool ud_is_on_one_node(const struct ud_runtime *runtime, const struct ud_group *group)
{
    for (uint32_t rank = 0; rank < group->size && group->size > 1; rank++)
        if (runtime->mate_of[ud_member(group, rank)] == UD_NO_MATE)
            return false;
    return true;
}

static bool is_absent(const void *runtime, uint32_t process)
{
    return ud_is_absent(runtime, process);
}

/* A group of all processes in their order uses the node's copy. */
struct ud_roster *ud_first_roster(const struct ud_runtime *runtime, const struct ud_group *group)
{
    if (!group->processes && group->size == runtime->size)
        return ud_roster_from_table(runtime->directory.roster_table, group->size);
    return ud_roster_new(
        &(struct ud_members){group->size, group->processes, runtime->places, NULL});
}

const struct ud_roster *ud_group_roster(struct ud_runtime *runtime, struct ud_group *group)
{
    if (!group->roster && (group->roster = ud_first_roster(runtime, group)))
        group->nodes = ud_roster_nodes(group->roster);
    uint32_t absent_count = ud_absent_count(runtime);
    if (!group->roster || group->absent_seen == absent_count)
        return group->roster;

    /* If no member is newly absent, the roster stays, and so do all plans made from it. */
    struct ud_roster *roster = ud_roster_without(group->roster, is_absent, runtime);
    if (!roster)
        return NULL;
    if (roster != group->roster)
        ud_roster_free(group->roster);
    group->absent_seen = absent_count;
    return group->roster = roster;
}
