#include "src/pmpi/party.h"

#include <stdlib.h>

struct ud_tables ud_tables = {.shared = true, .mutex = PTHREAD_MUTEX_INITIALIZER};

static struct ud_map by_comm;

/* A look at the runtime drives no operation, so it must not count as a visit of the application's,
 * which would keep the library's thread from standing in. */
static uint32_t begin_look(void)
{
    uint32_t visits = ud_lock_visits(&ud_runtime()->lock);
    ud_enter();
    return visits;
}

static void end_look(uint32_t visits)
{
    atomic_store_explicit(&ud_runtime()->lock.visits, visits, memory_order_relaxed);
    ud_leave();
}

static struct ud_group *group_from(int (*ask)(MPI_Comm, MPI_Group *), MPI_Comm comm)
{
    MPI_Group members = MPI_GROUP_NULL;
    if (ask(comm, &members))
        return NULL;
    struct ud_group *group = ud_group_new(members, &(bool){false});
    PMPI_Group_free(&members);
    return group;
}

static struct ud_party *new_party(MPI_Comm comm)
{
    struct ud_party *party = malloc(sizeof *party);
    if (!party)
        return NULL;
    *party = (struct ud_party){.users = 1, .comm = comm, .state = ud_comm_enter(comm)};
    int inter = 0;
    if (party->state) {
        party->state->users++;
        party->local = party->peers = party->state->group;
        ud_leave();
    } else if (comm != MPI_COMM_NULL && !PMPI_Comm_test_inter(comm, &inter)) {
        party->local = group_from(PMPI_Comm_group, comm);
        party->peers = inter ? group_from(PMPI_Comm_remote_group, comm) : party->local;
    }
    return party;
}

/* Both want the tables locked. */
static struct ud_party *find(MPI_Comm comm)
{
    struct ud_entry *entry = ud_map_find(&by_comm, (uintptr_t)comm, 0);
    return entry ? UD_OWNER(entry, struct ud_party, by_comm) : NULL;
}

static struct ud_party *replace(MPI_Comm comm, struct ud_party *party)
{
    struct ud_party *old = find(comm);
    if (old)
        ud_map_remove(&by_comm, &old->by_comm);
    if (party) {
        ud_map_add(&by_comm, &party->by_comm, (uintptr_t)comm, 0);
        party->users++;
    }
    return old;
}

struct ud_party *ud_party_of(MPI_Comm comm)
{
    if (!ud_is_watching() || comm == MPI_COMM_NULL)
        return NULL;
    ud_lock_tables();
    struct ud_party *party = find(comm);
    /* A free that got past the interposer may have left the handle to another communicator. */
    bool known = party && (!party->state || ud_handle_of(party->state) == comm);
    if (known)
        party->users++;
    ud_unlock_tables();
    if (known)
        return party;

    party = new_party(comm);
    ud_lock_tables();
    struct ud_party *old = replace(comm, party);
    ud_unlock_tables();
    ud_party_release(old);
    return party;
}

struct ud_party *ud_party_of_group(MPI_Group members)
{
    struct ud_party *party =
        ud_is_watching() && members != MPI_GROUP_NULL ? new_party(MPI_COMM_NULL) : NULL;
    if (party)
        party->local = party->peers = ud_group_new(members, &(bool){false});
    return party;
}

struct ud_party *ud_party_share(struct ud_party *party)
{
    ud_lock_tables();
    if (party)
        party->users++;
    ud_unlock_tables();
    return party;
}

/* The runtime's lock also waits for a tick that is reading the party through a guard. */
static void destroy(struct ud_party *party)
{
    ud_enter();
    if (party->state && ud_is_serving())
        ud_comm_release(ud_runtime(), party->state);
    ud_leave();
    if (!party->state && party->peers != party->local)
        free(party->peers);
    if (!party->state)
        free(party->local);
    free(party);
}

void ud_party_release(struct ud_party *party)
{
    if (!party)
        return;
    ud_lock_tables();
    bool last = --party->users == 0;
    ud_unlock_tables();
    if (last)
        destroy(party);
}

void ud_party_forget(MPI_Comm comm)
{
    ud_lock_tables();
    struct ud_party *party = replace(comm, NULL);
    ud_unlock_tables();
    if (party)
        party->comm = ud_has_fatal_errors(comm) ? MPI_COMM_NULL : UD_FREED_NONFATAL;
    ud_party_release(party);
}

static uint32_t dead_members(struct ud_party *party)
{
    if (party->counted_at != ud_known_deaths()) {
        party->counted_at = ud_known_deaths();
        party->dead = party->local ? ud_count_failed(party->local) : 0;
        if (party->peers && party->peers != party->local)
            party->dead += ud_count_failed(party->peers);
    }
    return party->dead;
}

static uint32_t dead_among(const struct ud_group *group, uint32_t first, uint32_t end)
{
    for (uint32_t rank = first; group && rank < end && rank < group->size; rank++)
        if (ud_has_died(ud_member(group, rank)))
            return ud_member(group, rank);
    return UD_NOBODY;
}

uint32_t ud_dead_peer_locked(struct ud_party *party, int peer)
{
    if (!party || peer == MPI_PROC_NULL)
        return UD_NOBODY;
    if (ud_is_evicted())
        return ud_runtime()->self;
    if (peer >= 0)
        return dead_among(party->peers, (uint32_t)peer, (uint32_t)peer + 1);
    if ((peer != MPI_ANY_SOURCE && peer != UD_EVERYONE) || !dead_members(party))
        return UD_NOBODY;
    uint32_t dead = dead_among(party->peers, 0, UINT32_MAX);
    return dead == UD_NOBODY && peer == UD_EVERYONE ? dead_among(party->local, 0, UINT32_MAX)
                                                    : dead;
}

uint32_t ud_dead_peer(struct ud_party *party, int peer)
{
    uint32_t visits = begin_look();
    uint32_t dead = ud_dead_peer_locked(party, peer);
    end_look(visits);
    return dead;
}

int ud_next_dead_peer(struct ud_party *party, size_t *passed)
{
    const struct ud_dead *dead = &ud_runtime()->member.dead;
    uint32_t rank = UD_NOBODY;
    uint32_t visits = begin_look();
    while (party->peers && rank == UD_NOBODY && *passed < dead->log.count)
        rank = ud_rank_in_group(party->peers, dead->log.items[(*passed)++]);
    end_look(visits);
    return rank == UD_NOBODY ? UD_NO_PEER : (int)rank;
}

static int obstacle(struct ud_party *party, int peer)
{
    if (party->state && party->state->revoked)
        return UNDYING_ERR_REVOKED;
    if (peer != MPI_ANY_SOURCE || ud_is_evicted())
        return ud_dead_peer_locked(party, peer) != UD_NOBODY ? UNDYING_ERR_PROC_FAILED
                                                             : MPI_SUCCESS;
    bool unacknowledged = party->state ? dead_members(party) > party->state->acknowledged
                                       : ud_dead_peer_locked(party, peer) != UD_NOBODY;
    return unacknowledged ? UNDYING_ERR_PROC_FAILED_PENDING : MPI_SUCCESS;
}

int ud_obstacle(struct ud_party *party, int peer)
{
    if (!party || !ud_troubles())
        return MPI_SUCCESS;
    uint32_t visits = begin_look();
    int error = obstacle(party, peer);
    end_look(visits);
    return error;
}

int ud_find_obstacle(MPI_Comm comm, int peer)
{
    struct ud_party *party = ud_party_of(comm);
    int error = ud_obstacle(party, peer);
    ud_party_release(party);
    return error;
}
