#include "src/runtime/comm.h"

#include <stdlib.h>

#include "src/runtime/runtime.h"

void ud_comm_init(struct ud_comm *comm, uint64_t id, struct ud_group *group)
{
    *comm = (struct ud_comm){.id = id, .group = group, .users = 1};
    group->users++;
}

/* Not in group.c, which lies below the plans that this frees. */
void ud_group_release(struct ud_group *group)
{
    if (--group->users)
        return;
    for (int i = 0; i < 2; i++) {
        if (group->crews[i]) {
            ud_team_close(&group->crews[i]->team);
            ud_roster_free(group->crews[i]->own_roster);
        }
        free(group->crews[i]);
    }
    ud_shared_plan_release(group->recent);
    ud_roster_free(group->roster);
    free(group);
}

void ud_comm_destroy(struct ud_comm *comm)
{
    ud_group_release(comm->group);
    free(comm->tallies.others);
}

void ud_comm_retire(struct ud_runtime *runtime, struct ud_comm *comm)
{
    _Atomic(struct ud_comm *) *retired = &runtime->comms.retired;
    comm->next_retired = atomic_load_explicit(retired, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(retired, &comm->next_retired, comm))
        continue;
}

void ud_comm_use(struct ud_runtime *runtime, struct ud_comm *comm)
{
    ud_map_add(&runtime->comms.by_id, &comm->by_id, comm->id, 0);
    comm->in_use = true;
    comm->revoked |= ud_member_is_revoked(&runtime->member, comm->id);
    runtime->deaths.revocations += comm->revoked;
    LIST_INSERT_HEAD(&runtime->comms.all, comm, all);
}

struct ud_comm *ud_comm_with_id(struct ud_runtime *runtime, uint64_t id)
{
    struct ud_entry *entry = ud_map_find(&runtime->comms.by_id, id, 0);
    return entry ? UD_OWNER(entry, struct ud_comm, by_id) : NULL;
}

void ud_comm_release(struct ud_runtime *runtime, struct ud_comm *comm)
{
    if (--comm->users)
        return;
    LIST_REMOVE(comm, all);
    ud_map_remove(&runtime->comms.by_id, &comm->by_id);
    if (!runtime->comms.by_id.count)
        ud_map_free(&runtime->comms.by_id);
    ud_comm_destroy(comm);
    runtime->hooks.free_comm(comm);
}

void ud_for_all_comms(struct ud_runtime *runtime,
                      void (*visit)(struct ud_runtime *runtime, struct ud_comm *comm))
{
    for (struct ud_comm *comm = LIST_FIRST(&runtime->comms.all), *next = NULL; comm; comm = next) {
        comm->users++; /* its last channel may close during the visit */
        visit(runtime, comm);
        next = LIST_NEXT(comm, all);
        ud_comm_release(runtime, comm);
    }
}
