/* The glue between the broadcast engine and the rest of the runtime. */
#ifndef UNDYING_RUNTIME_BROADCAST_H
#define UNDYING_RUNTIME_BROADCAST_H

#include "src/engine/engine.h"
#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

/* A schedule, with what it takes to plan it anew. Streams that would get the same one share it. */
struct ud_shared_plan {
    uint32_t users;
    uint32_t root, size_class;
    struct ud_shape shape; /* owns the user's own tree, if it has one */
    struct ud_schedule *schedule;
};

/* A stream, with what it takes to find it. */
struct ud_channel {
    struct ud_stream stream;
    struct ud_comm *comm;
    struct ud_shared_plan *plan;
    uint16_t source;    /* the mate whose ring brings the data, or UD_NO_MATE */
    uint64_t last_size; /* one-shot, at the root: choosing a chunk size can take microseconds */
    uint32_t last_chunk;
    struct ud_entry by_key;
    LIST_ENTRY(ud_channel) siblings;
};

enum { UD_STRAYS = 64 };

struct ud_broadcasts {
    struct ud_engine engine;
    struct ud_host host;
    struct ud_map channels; /* by the stream's key */
    uint64_t served;
    uint32_t l1_cache, l2_cache; /* one core's, in bytes; they decide the size of a chunk */

    /* The latest frames of data that came before their stream was open. */
    struct ud_frame strays[UD_STRAYS];
    uint32_t next_stray;
    struct ud_shelf stray_shelf;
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

/* broadcast.c: what set-up and the dispatch call. Opening and closing need no lock. */
void ud_broadcasts_open(struct ud_runtime *runtime);
void ud_broadcasts_close(struct ud_runtime *runtime);
void ud_broadcasts_receive(struct ud_runtime *runtime, const struct ud_frame *frame);

/* Gives the communicator's streams the schedules of the current view. */
void ud_broadcasts_replan(struct ud_runtime *runtime, struct ud_comm *comm);

/* Closes the communicator's one-shot streams, and its persistent ones if `persistent_too`. */
void ud_broadcasts_end(struct ud_comm *comm, bool persistent_too);

/* Whether the application has started a broadcast that is not done. */
bool ud_broadcasts_pending(const struct ud_runtime *runtime);

/* Lists at most `capacity` mates whose rings started broadcasts wait on. Returns their number. */
int ud_broadcasts_sources(const struct ud_runtime *runtime, uint16_t *mates, int capacity);

/* mismatch.c. Sees a UD_PULL or UD_CONFLICT before its stream does. True if that settles it. */
bool ud_check_sizes(struct ud_runtime *runtime, const struct ud_frame *frame);

/* channel.c. Those that make a channel return NULL if out of memory. */
void ud_channel_send(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame);
void ud_channel_closed(struct ud_stream *stream);

/* Also gives the transfer its turn. */
struct ud_channel *ud_one_shot_channel(struct ud_runtime *runtime, struct ud_comm *comm,
                                       uint32_t root, struct ud_transfer *transfer);

/* `wishes` and `parents` are as for ud_shared_plan_for. */
struct ud_channel *ud_persistent_channel(struct ud_runtime *runtime, struct ud_comm *comm,
                                         uint32_t root, uint64_t bytes,
                                         const struct ud_wishes *wishes, uint32_t *parents);
struct ud_channel *ud_open_one_shot(struct ud_runtime *runtime, struct ud_comm *comm,
                                    uint32_t request);
struct ud_channel *ud_channel_for(struct ud_runtime *runtime, const struct ud_header *header);
void ud_channel_replan(struct ud_runtime *runtime, struct ud_channel *channel);

/* strays.c */
void ud_set_aside(struct ud_broadcasts *broadcasts, const struct ud_frame *frame);
void ud_replay_strays(struct ud_broadcasts *broadcasts, struct ud_stream *stream);

/* plans.c. The first two return NULL if out of memory. `wishes` is NULL for the job's own, and
 * `parents`, the user's own tree, is taken over unless it is NULL. */
struct ud_shared_plan *ud_shared_plan_for(struct ud_runtime *runtime, struct ud_group *group,
                                          uint32_t root, uint32_t size_class,
                                          const struct ud_wishes *wishes, const uint32_t *parents);
/* A new reference to the plan, or to its successor if the view has changed. */
struct ud_shared_plan *ud_shared_plan_update(struct ud_runtime *runtime, struct ud_group *group,
                                             struct ud_shared_plan *plan);
void ud_shared_plan_release(struct ud_shared_plan *plan);

#pragma GCC visibility pop

#endif
