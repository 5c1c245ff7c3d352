/* Communicators as the runtime sees them: an id that all members share, and a group. */
#ifndef UNDYING_RUNTIME_COMM_H
#define UNDYING_RUNTIME_COMM_H

#include <sys/queue.h>

#include "src/base/map.h"
#include "src/collective/collective.h"
#include "src/runtime/group.h"
#include "src/runtime/tally.h"

#pragma GCC visibility push(hidden)

/* A communicator's lanes. Those of persistent requests follow, in the order of their making. */
enum {
    UD_BLOCKING_LANE,
    UD_AGREEMENT_LANE,
    UD_PACING_LANE = UD_FINALE_LANE + 1,
    /* MPI wants one order for both kinds of call, but MPICH and Open MPI count them apart, and
     * programs have come to rely on that. */
    UD_NONBLOCKING_LANE,
    UD_FIRST_REQUEST_LANE
};
enum { UD_REQUEST_LANES = 1 << 30 };

struct ud_comm {
    uint64_t id;
    struct ud_group *group;

    /* Counted alike on all ranks. */
    uint32_t duplicates, shrinks, lane_count;
    struct ud_tallies tallies;

    uint32_t acknowledged; /* so many of the members' deaths, the earliest first */

    bool in_use; /* listed, and freed under the lock; most duplicates never get that far */
    bool has_broadcast, has_freed_lane;
    bool closed;    /* opens no more streams */
    uint32_t users; /* the MPI's attribute, channels and requests */
    struct ud_entry by_id;
    LIST_ENTRY(ud_comm) all;
    struct ud_comm *next_retired;
    LIST_HEAD(, ud_channel) channels;

    LIST_HEAD(, ud_comm_lane) lanes;
    struct ud_lane *own_lanes[UD_FIRST_REQUEST_LANE]; /* made on first use */
    bool revoked; /* membership keeps this up to date while the communicator is in use */
    bool has_own_mode, goes_on; /* from the info key undying_on_death */
    uint32_t missing;           /* as in the last successful operation's receipt */
};

/* The communicators that are in use. */
struct ud_comms {
    LIST_HEAD(, ud_comm) all;
    struct ud_map by_id;
    _Atomic(struct ud_comm *) retired; /* freed by the application, and still to be closed */
};

/* These three need no lock. A communicator starts with one user. If it never comes into use, that
 * user calls ud_comm_destroy; otherwise ud_comm_retire. The structure's memory is the caller's. */
void ud_comm_init(struct ud_comm *comm, uint64_t id, struct ud_group *group);
void ud_comm_destroy(struct ud_comm *comm);
void ud_comm_retire(struct ud_runtime *runtime, struct ud_comm *comm);

/* Lists the communicator, so that frames can find it. */
void ud_comm_use(struct ud_runtime *runtime, struct ud_comm *comm);

/* NULL unless a communicator with this id is in use. */
struct ud_comm *ud_comm_with_id(struct ud_runtime *runtime, uint64_t id);

/* Drops one user. After the last, the `free_comm` hook gets the destroyed communicator. */
void ud_comm_release(struct ud_runtime *runtime, struct ud_comm *comm);

/* `visit` may release the communicator that it is given. */
void ud_for_all_comms(struct ud_runtime *runtime,
                      void (*visit)(struct ud_runtime *runtime, struct ud_comm *comm));

#pragma GCC visibility pop

#endif
