#include <stdlib.h>
#include <unistd.h>

#include "src/pmpi/stall.h"

static LIST_HEAD(, ud_guard) guards;

/* A guard drives no broadcast, so it must not keep the thread from standing in. */
static void leave_unseen(uint32_t visits)
{
    atomic_store_explicit(&ud_runtime()->lock.visits, visits, memory_order_relaxed);
    ud_leave();
}

/* An intercommunicator has no state of the library's. */
static void narrow_to_both_sides(struct ud_guard *guard, MPI_Comm comm)
{
    int inter = 0;
    if (PMPI_Comm_test_inter(comm, &inter) || !inter)
        return;
    MPI_Group local = MPI_GROUP_NULL;
    MPI_Group remote = MPI_GROUP_NULL;
    MPI_Group both = MPI_GROUP_NULL;
    PMPI_Comm_group(comm, &local);
    PMPI_Comm_remote_group(comm, &remote);
    PMPI_Group_union(local, remote, &both);
    ud_guard_narrow(guard, both);
    PMPI_Group_free(&local);
    PMPI_Group_free(&remote);
    PMPI_Group_free(&both);
}

void ud_guard_begin(struct ud_guard *guard, const char *call, MPI_Comm comm)
{
    *guard = (struct ud_guard){.call = ud_library.record && ud_is_serving() ? call : NULL,
                               .size = ud_runtime()->size};
    if (!guard->call)
        return;
    uint32_t visits = ud_lock_visits(&ud_runtime()->lock);
    const struct ud_comm *state = ud_comm_enter(comm);
    if (state) {
        guard->size = state->group->size;
        guard->processes = state->group->processes;
    } else {
        ud_enter();
    }
    LIST_INSERT_HEAD(&guards, guard, all);
    leave_unseen(visits);
    if (!state && comm != MPI_COMM_NULL)
        narrow_to_both_sides(guard, comm);
}

void ud_guard_narrow(struct ud_guard *guard, MPI_Group members)
{
    if (!guard->call || members == MPI_GROUP_NULL ||
        !(guard->narrowed = ud_group_new(members, &(bool){false})))
        return;
    ud_enter();
    guard->size = guard->narrowed->size;
    guard->processes = guard->narrowed->processes;
    ud_leave();
}

void ud_guard_end(struct ud_guard *guard)
{
    if (!guard->call)
        return;
    uint32_t visits = ud_lock_visits(&ud_runtime()->lock);
    ud_enter();
    LIST_REMOVE(guard, all);
    leave_unseen(visits);
    free(guard->narrowed);
}

static uint32_t dead_member(const struct ud_guard *guard)
{
    for (uint32_t rank = 0; rank < guard->size; rank++) {
        uint32_t process = guard->processes ? guard->processes[rank] : rank;
        if (ud_runtime()->deaths.dead[process])
            return process;
    }
    return UD_NOBODY;
}

static void tick(ud_time elapsed)
{
    struct ud_guard *guard = NULL;
    LIST_FOREACH (guard, &guards, all) {
        uint32_t dead = ud_runtime()->deaths.evicted      ? ud_runtime()->self
                        : ud_runtime()->deaths.dead_count ? dead_member(guard)
                                                          : UD_NOBODY;
        if (dead == UD_NOBODY || (guard->waited += elapsed) < ud_library.settings.stall_limit)
            continue;
        if (ud_runtime()->deaths.evicted) { /* the majority may have gone on without it */
            ud_say("rank %u ends: it was evicted, and is stuck in %s", ud_runtime()->self,
                   guard->call);
            _exit(EXIT_FAILURE);
        }
        ud_say("rank %u has waited %g s in %s, and rank %u is dead: ending the job (see "
               "UNDYING_STALL_LIMIT)",
               ud_runtime()->self, (double)ud_library.settings.stall_limit / 1e9, guard->call,
               dead);
        /* The application's thread is inside the MPI, which nothing else can get it out of. */
        ud_library.record->stage = UD_ABORTING;
        _exit(EXIT_FAILURE);
    }
}

static int create_group(const char *call, MPI_Comm comm, MPI_Group members, int tag, MPI_Comm *made)
{
    struct ud_guard guard;
    ud_guard_begin(&guard, call, comm);
    ud_guard_narrow(&guard, members);
    int error = ud_create_group(comm, members, tag, made);
    ud_guard_end(&guard);
    return error;
}

void ud_guards_install(void)
{
    ud_runtime()->hooks.tick = tick;
    ud_library.watched_create_group = create_group;
}
