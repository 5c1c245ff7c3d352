/* Communicators, and the streams that run on them. */
#ifndef UNDYING_RUNTIME_COMM_H
#define UNDYING_RUNTIME_COMM_H

#include "src/runtime/job.h"

#pragma GCC visibility push(hidden)

/* A schedule, with what it takes to plan it anew. Streams that would get the same one share it. */
struct ud_route {
    uint32_t users;
    uint32_t root, size_class;
    struct ud_shape shape; /* owns the user's own tree, if it has one */
    struct ud_schedule *schedule;
};

/* The members, shared by a communicator and its duplicates. */
struct ud_group {
    _Atomic uint32_t users;
    uint32_t size, rank;
    uint32_t nodes;  /* before any death, so that all ranks choose alike */
    uint32_t deaths; /* how many the roster has seen */
    struct ud_roster *roster;
    struct ud_route *recent;   /* the last one made with the job's own settings */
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
    uint32_t *turns;    /* the same for one-shot broadcasts, if their sizes choose the stream */

    bool in_use; /* listed, and freed under the lock; most duplicates never broadcast */
    bool has_broadcast;
    bool closed;    /* opens no more streams */
    uint32_t users; /* the MPI's attribute, channels and requests */
    LIST_ENTRY(ud_comm) by_id, all;
    struct ud_comm *next_retired, **cache_line;
    LIST_HEAD(, ud_channel) channels;
};

/* A stream, with what it takes to find it. */
struct ud_channel {
    struct ud_stream stream;
    struct ud_comm *comm;
    struct ud_route *route;
    uint16_t source;    /* the mate whose ring brings the data, or UD_NO_MATE */
    uint64_t last_size; /* one-shot, at the root: choosing a chunk size can take microseconds */
    uint32_t last_chunk;
    LIST_ENTRY(ud_channel) by_key, siblings;
};

/* A stream's key numbers a root's persistent requests in the order of their making. For one-shot
 * broadcasts it holds this bit, the size class and the root. */
#define UD_ONE_SHOT (UINT32_C(1) << 31)

static inline bool ud_is_one_shot(uint32_t request)
{
    return request & UD_ONE_SHOT;
}

static inline uint32_t ud_one_shot_root(uint32_t request)
{
    return request % UD_MAX_RANKS;
}

static inline uint32_t ud_member(const struct ud_group *group, uint32_t rank)
{
    return group->processes ? group->processes[rank] : rank;
}

/* comm.c, without the lock. */
bool ud_comms_open(void);
void ud_comms_close(void);
bool ud_has_fatal_errors(MPI_Comm handle);

/* NULL if out of memory, or if a member is `foreign` to this job, as after MPI_Comm_spawn. */
struct ud_group *ud_group_new(MPI_Group members, bool *foreign);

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

/* strays.c */
void ud_set_aside(const struct ud_frame *frame);
void ud_replay_strays(struct ud_stream *stream);

/* mismatch.c. Sees a UD_PULL or UD_CONFLICT before its stream does. True if that settles it. */
bool ud_check_sizes(const struct ud_frame *frame);

/* route.c. The first two return NULL if out of memory. `wishes` is NULL for the job's own, and
 * `parents`, the user's own tree, is taken over unless it is NULL. */
struct ud_route *ud_route_for(struct ud_group *group, uint32_t root, uint32_t size_class,
                              const struct ud_wishes *wishes, const uint32_t *parents);
/* A new reference to the route, or to its successor if the view has changed. */
struct ud_route *ud_route_update(struct ud_group *group, struct ud_route *route);
void ud_route_release(struct ud_route *route);

/* channel.c. The first two return NULL if out of memory. */
extern const struct ud_host ud_channel_host;

/* Also gives the transfer its turn. */
struct ud_channel *ud_one_shot_channel(struct ud_comm *comm, uint32_t root,
                                       struct ud_transfer *transfer);

/* `wishes` and `parents` are as for a route. */
struct ud_channel *ud_persistent_channel(struct ud_comm *comm, uint32_t root, uint64_t bytes,
                                         const struct ud_wishes *wishes, uint32_t *parents);
struct ud_channel *ud_open_one_shot(struct ud_comm *comm, uint32_t request);
struct ud_channel *ud_channel_for(const struct ud_header *header);
void ud_channel_replan(struct ud_channel *channel);
uint32_t ud_open_channels(void);

/* Call with each new stream or communicator. A root that opens one after another never waits, and
 * so would never close the old ones. */
void ud_make_room(void);

#pragma GCC visibility pop

#endif
