/* A team's scripts. Planning takes longer than a small operation, so they are kept until the view
 * changes, or until there are so many that the program seems to go through all the roots. */
#include <stdlib.h>

#include "src/collective/op.h"

enum { MOST_SCRIPTS = 256 };

static uint64_t key_of(struct ud_outline outline)
{
    return (uint64_t)outline.root << 32 | (uint32_t)outline.pattern << 16 |
           (uint32_t)outline.size_class << 8 | (uint32_t)outline.in_ring << 2 |
           (uint32_t)outline.staged << 1 | outline.ordered;
}

void ud_release_script(struct ud_script *script)
{
    if (script && !--script->users)
        free(script);
}

static struct ud_script *use(struct ud_script *script)
{
    if (script)
        script->users++;
    return script;
}

void ud_forget_scripts(struct ud_team *team)
{
    for (struct ud_entry *entry = ud_map_next(&team->scripts, NULL), *next = NULL; entry;
         entry = next) {
        next = ud_map_next(&team->scripts, entry);
        ud_release_script(UD_OWNER(entry, struct ud_script, entry));
    }
    ud_map_free(&team->scripts);
    ud_release_script(team->barrier);
    team->barrier = NULL;
}

static struct ud_script *look_up(struct ud_team *team, struct ud_outline outline)
{
    struct ud_entry *entry = ud_map_find(&team->scripts, key_of(outline), 0);
    if (entry)
        return UD_OWNER(entry, struct ud_script, entry);
    if (team->scripts.count >= MOST_SCRIPTS)
        ud_forget_scripts(team);
    struct ud_script *script = ud_write_script(outline, team->network, team->roster, team->rank);
    if (script)
        ud_map_add(&team->scripts, &use(script)->entry, key_of(outline), 0);
    return script;
}

struct ud_script *ud_script_for(struct ud_lane *lane, struct ud_outline outline)
{
    if (!lane->script || key_of(lane->script->outline) != key_of(outline) ||
        lane->script->view != lane->team->roster->view) {
        ud_release_script(lane->script);
        lane->script = use(look_up(lane->team, outline));
    }
    return use(lane->script);
}

struct ud_script *ud_barrier_for(struct ud_team *team)
{
    if (!team->barrier) {
        struct ud_script *barrier =
            look_up(team, (struct ud_outline){UD_EXCHANGE, .root = UD_NOBODY});
        team->barrier = use(barrier);
    }
    return use(team->barrier);
}

void ud_team_close(struct ud_team *team)
{
    ud_forget_scripts(team);
}
