#include "src/runtime/group.h"

#include "src/runtime/runtime.h"

const struct ud_roster *ud_group_roster(struct ud_runtime *runtime, struct ud_group *group)
{
    const struct ud_deaths *deaths = &runtime->deaths;
    struct ud_members members = {group->size, group->processes, runtime->places, NULL};
    if (!group->roster && (group->roster = ud_roster_new(&members)))
        group->nodes = ud_roster_nodes(group->roster);
    if (!group->roster || group->absent_seen == deaths->absent_count)
        return group->roster;

    members.dead = deaths->absent;
    struct ud_roster *roster = ud_roster_new(&members);
    if (!roster)
        return NULL;
    /* Schedules refer to their roster, and are replaced only if the view has changed. */
    bool changed = ud_roster_view(roster) != ud_roster_view(group->roster);
    ud_roster_free(changed ? group->roster : roster);
    group->roster = changed ? roster : group->roster;
    group->absent_seen = deaths->absent_count;
    return group->roster;
}
