#include <stdlib.h>
#include <unistd.h>

#include "src/runtime/membership.h"

static LIST_HEAD(, ud_guard) guards;

void ud_guard_begin(struct ud_guard *guard, const char *call, MPI_Comm comm)
{
    *guard = (struct ud_guard){.call = ud_job.record && ud_is_serving() ? call : NULL};
    if (!guard->call)
        return;
    if (!(guard->comm = ud_comm_enter(comm)))
        ud_enter();
    LIST_INSERT_HEAD(&guards, guard, all);
    ud_leave();
}

void ud_guard_end(struct ud_guard *guard)
{
    if (!guard->call)
        return;
    ud_enter();
    LIST_REMOVE(guard, all);
    ud_leave();
}

static uint32_t gone_member(const struct ud_comm *comm)
{
    for (uint32_t rank = 0; rank < (comm ? comm->group->size : ud_job.size); rank++) {
        uint32_t process = comm ? ud_member(comm->group, rank) : rank;
        if (ud_deaths.gone[process])
            return process;
    }
    return UD_NOBODY;
}

void ud_guards_tick(ud_time elapsed)
{
    struct ud_guard *guard = NULL;
    LIST_FOREACH (guard, &guards, all) {
        uint32_t dead = ud_deaths.gone_count ? gone_member(guard->comm) : UD_NOBODY;
        if (dead == UD_NOBODY || (guard->waited += elapsed) < ud_job.settings.stall_limit)
            continue;
        ud_say("rank %u has waited %g s in %s, and rank %u is dead: ending the job (see "
               "UNDYING_STALL_LIMIT)",
               ud_job.self, (double)ud_job.settings.stall_limit / 1e9, guard->call, dead);
        /* The application's thread is inside the MPI, which nothing else can get it out of. */
        ud_job.record->stage = UD_ABORTING;
        _exit(EXIT_FAILURE);
    }
}
