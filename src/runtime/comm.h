/* Communicators, and the streams that run on them. */
#ifndef UNDYING_RUNTIME_COMM_H
#define UNDYING_RUNTIME_COMM_H

#include "src/runtime/job.h"

#pragma GCC visibility push(hidden)

/* The members, shared by a communicator and its duplicates. */
struct ud_group {
    _Atomic uint32_t users;
    uint32_t size, rank;
    uint32_t nodes;  /* before any death, so that all ranks choose alike */
    uint32_t deaths; /* how many the roster has seen */
    struct ud_roster *roster;
    const uint32_t *processes; /* by rank; NULL if they are the same */
};

/* Stands for a freed communicator whose errors were not fatal: its requests only return theirs. */
#define UD_FORGIVING ((MPI_Comm)-1)

struct ud_comm {
    _Atomic(MPI_Comm) handle; /* MPI_COMM_NULL or UD_FORGIVING once the MPI has freed it */
    uint64_t id;
    struct ud_group *group;

    /* Counted alike on all ranks. Persistent requests count by root: when one dies, the survivors
     * notice at different calls, and must still match up for the other roots. */
    uint32_t duplicates, agreements;
    uint32_t *requests; /* by root; NULL before the first */

    bool in_use;    /* listed, and freed under the lock; most duplicates never broadcast */
    bool closed;    /* opens no more streams */
    uint32_t users; /* the MPI's attribute, channels and requests */
    LIST_ENTRY(ud_comm) by_id, all;
    struct ud_comm *next_retired;
    LIST_HEAD(, ud_channel) channels;
};

/* A stream, with what it takes to find it and to plan it anew. */
struct ud_channel {
    struct ud_stream stream;
    struct ud_comm *comm;
    struct ud_schedule *schedule;
    uint16_t source; /* the mate whose ring brings the data, or UD_NO_MATE */
    uint32_t root;
    uint64_t last_size; /* one-shot, at the root: choosing a chunk size can take microseconds */
    uint32_t last_chunk;
    struct ud_shape shape;
    LIST_ENTRY(ud_channel) by_key, siblings;
};

/* A stream's key numbers a root's persistent requests in the order of their making. For one-shot
 * broadcasts it holds this bit, the size class and the root. */
#define UD_ONE_SHOT (UINT32_C(1) << 31)

static inline bool ud_is_one_shot(uint32_t request)
{
    return request & UD_ONE_SHOT;
}

static inline uint32_t ud_member(const struct ud_group *group, uint32_t rank)
{
    return group->processes ? group->processes[rank] : rank;
}

/* comm.c, without the lock. */
bool ud_comms_open(void);
void ud_comms_close(void);

/* Gives a new communicator its id; collective over it. One that the library cannot serve gets none,
 * on all ranks alike. */
void ud_comm_adopt(MPI_Comm handle);

/* NULL for a communicator without an id. Otherwise returns with the lock held. */
struct ud_comm *ud_comm_enter(MPI_Comm handle);

/* comm.c */
struct ud_comm *ud_comm_with_id(uint64_t id);
void ud_comm_release(struct ud_comm *comm);
void ud_close_retired_comms(void);
void ud_close_all_comms(void);
void ud_replan_all_comms(void);

/* The roster with all known deaths. NULL if out of memory. */
const struct ud_roster *ud_group_roster(struct ud_group *group);

/* channel.c. The first two return NULL if out of memory. */
extern const struct ud_host ud_channel_host;
struct ud_channel *ud_one_shot_channel(struct ud_comm *comm, uint32_t root, uint64_t bytes);

/* Takes over `parents`, the user's own tree, unless that is NULL. */
struct ud_channel *ud_persistent_channel(struct ud_comm *comm, uint32_t root, uint64_t bytes,
                                         const struct ud_wishes *wishes, uint32_t *parents);
struct ud_channel *ud_channel_for(const struct ud_header *header);
void ud_channel_replan(struct ud_channel *channel);
uint32_t ud_open_channels(void);

#pragma GCC visibility pop

#endif
