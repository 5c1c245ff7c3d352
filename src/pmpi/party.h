/* The processes that one of the MPI's own calls can wait for: the members of its communicator.
 * Parties exist only under `undying run`. NULL stands for one that is unknown, for lack of memory
 * or because nothing is watched, and every function takes it. None of this wants the runtime's
 * lock. */
#ifndef UNDYING_PMPI_PARTY_H
#define UNDYING_PMPI_PARTY_H

#include <limits.h>

#include "src/binding/errors.h"
#include "src/binding/failed.h"

#pragma GCC visibility push(hidden)

/* In place of a peer's rank. With UD_EVERYONE, any member's death fails the call. With UD_NO_PEER,
 * only a revocation or this rank's eviction does. */
enum { UD_EVERYONE = INT_MIN, UD_NO_PEER };

struct ud_party {
    struct ud_entry by_comm;
    uint32_t users;
    MPI_Comm comm; /* MPI_COMM_NULL or UD_FREED_NONFATAL once the application has freed it */
    struct ud_comm *state; /* NULL if the library does not serve the communicator */
    /* These differ for an intercommunicator. A group with another job's processes is NULL. */
    struct ud_group *local, *peers;
    uint32_t counted_at, dead; /* so many members were dead when so many deaths were known */
};

static inline bool ud_is_watching(void)
{
    return ud_library.record && ud_is_serving();
}

/* The lock on the parties and on the watch's other tables, if several threads can be in the MPI. It
 * is never held during a call of the MPI. */
extern struct ud_tables {
    bool shared;
    pthread_mutex_t mutex;
} ud_tables;

static inline void ud_lock_tables(void)
{
    if (ud_tables.shared)
        pthread_mutex_lock(&ud_tables.mutex);
}

static inline void ud_unlock_tables(void)
{
    if (ud_tables.shared)
        pthread_mutex_unlock(&ud_tables.mutex);
}

/* Each of these three gives the caller a reference to release. */
struct ud_party *ud_party_of(MPI_Comm comm);
struct ud_party *ud_party_of_group(MPI_Group members);
struct ud_party *ud_party_share(struct ud_party *party);
void ud_party_release(struct ud_party *party);

/* Call before the communicator is freed. Its requests, windows and files keep their party. */
void ud_party_forget(MPI_Comm comm);

/* What keeps a call from completing, or MPI_SUCCESS: the communicator is revoked, or `peer` is
 * dead. For MPI_ANY_SOURCE, a death that is not acknowledged gives UNDYING_ERR_PROC_FAILED_PENDING.
 */
int ud_obstacle(struct ud_party *party, int peer);

/* The same for a communicator, and quick while nothing has happened. */
int ud_find_obstacle(MPI_Comm comm, int peer);

static inline int ud_obstacle_on(MPI_Comm comm, int peer)
{
    return ud_troubles() ? ud_find_obstacle(comm, peer) : MPI_SUCCESS;
}

/* The process of `peer` if it is dead; for MPI_ANY_SOURCE and UD_EVERYONE, that of any dead member.
 * Otherwise UD_NOBODY. The second form wants the runtime's lock held. */
uint32_t ud_dead_peer(struct ud_party *party, int peer);
uint32_t ud_dead_peer_locked(struct ud_party *party, int peer);

/* The ranks of the dead peers one by one, and then UD_NO_PEER. `passed` starts at 0. */
int ud_next_dead_peer(struct ud_party *party, size_t *passed);

#pragma GCC visibility pop

#endif
