/* From the MPI's communicators to the runtime's. Unless it says otherwise, a function here is
 * called without the lock. */
#ifndef UNDYING_BINDING_ATTRIBUTE_H
#define UNDYING_BINDING_ATTRIBUTE_H

#include "src/binding/library.h"

#pragma GCC visibility push(hidden)

/* Stands for a freed communicator whose errors were not fatal: its requests only return theirs. */
#define UD_FREED_NONFATAL ((MPI_Comm)-1)

/* The value of a communicator's attribute. */
struct ud_attached {
    struct ud_comm comm;
    _Atomic(MPI_Comm) handle; /* MPI_COMM_NULL or UD_FREED_NONFATAL once the MPI has freed it */
    struct ud_attached **cache_line; /* where the cache last held it */
    LIST_ENTRY(ud_attached) unused;  /* until it comes into use */
};

static inline MPI_Comm ud_handle_of(const struct ud_comm *comm)
{
    return atomic_load_explicit(&((const struct ud_attached *)comm)->handle, memory_order_relaxed);
}

bool ud_comms_open(void);

/* These two run under the lock. The second is the runtime's `free_comm` hook. */
void ud_comms_close(void);
void ud_free_attached(struct ud_comm *comm);

/* The runtime's `revoke_unused` hook. */
void ud_revoke_unused(uint64_t id);

bool ud_has_fatal_errors(MPI_Comm handle);

/* NULL if out of memory, or if a member is `foreign` to this job, as after MPI_Comm_spawn. */
struct ud_group *ud_group_new(MPI_Group members, bool *foreign);

/* Gives a new communicator its id; collective over it. One that the library cannot serve gets none,
 * on all ranks alike. */
void ud_comm_adopt(MPI_Comm handle);

/* The same with an id that all members know already. NULL if out of memory. */
struct ud_comm *ud_comm_adopt_as(MPI_Comm handle, uint64_t id);

/* Names the communicator that this thread is about to duplicate, and returns the one before. */
MPI_Comm ud_expect_duplicate(MPI_Comm parent);

/* NULL for a communicator without an id. Otherwise returns with the lock held. */
struct ud_comm *ud_comm_enter(MPI_Comm handle);

#pragma GCC visibility pop

#endif
