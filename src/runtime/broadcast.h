/* The glue between the broadcast engine and the rest of the runtime. */
#ifndef UNDYING_RUNTIME_BROADCAST_H
#define UNDYING_RUNTIME_BROADCAST_H

#include "src/engine/engine.h"
#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

/* This rank's schedules for one root in one view. Streams that would get the same share them. */
struct ud_shared_plan {
    uint32_t users;
    uint32_t root;
    bool has_own_wishes;
    struct ud_wishes wishes;
    const uint32_t *parents;                        /* the user's own tree, or NULL */
    struct ud_schedule *schedules[UD_SIZE_CLASSES]; /* all but the first are made when needed */
};

/* A stream, with its communicator and its schedules. */
struct ud_channel {
    struct ud_stream stream;
    struct ud_comm *comm;
    struct ud_shared_plan *plan;
    uint16_t source; /* the mate whose ring brings the data, or UD_NO_MATE */
    /* What was chosen for the latest size, since a choice can take microseconds. */
    uint8_t last_class;
    uint32_t last_chunk;
    uint64_t last_size;
    LIST_ENTRY(ud_channel) siblings;
};

struct ud_broadcasts {
    struct ud_engine engine;
    struct ud_host host;
    struct ud_frame references[UD_REFERENCES];
    uint64_t served;
    uint32_t l1_cache, l2_cache; /* one core's, in bytes; they decide the size of a chunk */

    /* By size class: the latest shape for the job's own settings, and whom it was chosen for. */
    struct ud_known_shape {
        uint32_t ranks, nodes;
        struct ud_shape shape;
    } shapes[UD_SIZE_CLASSES];
};

/* broadcast.c: what set-up and the dispatch call. Opening and closing need no lock. Opening returns
 * false if out of memory. */
bool ud_broadcasts_open(struct ud_runtime *runtime);
void ud_broadcasts_close(struct ud_runtime *runtime);
void ud_broadcasts_receive(struct ud_runtime *runtime, const struct ud_frame *frame);

/* Gives the communicator's streams the schedules of the current view. */
void ud_broadcasts_replan(struct ud_runtime *runtime, struct ud_comm *comm);

/* Closes the communicator's one-shot streams, and its persistent ones if `persistent_too`. */
void ud_broadcasts_end(struct ud_comm *comm, bool persistent_too);

/* Fails the communicator's broadcasts. */
void ud_broadcasts_revoke(struct ud_comm *comm);

/* Whether the application has started a broadcast that is not done. */
bool ud_broadcasts_pending(const struct ud_runtime *runtime);

/* Lists at most `capacity` mates whose rings started broadcasts wait on. Returns their number. */
int ud_broadcasts_sources(const struct ud_runtime *runtime, uint16_t *mates, int capacity);

/* channel.c. A call takes its number even if it is refused or there is no memory for its channel,
 * which is then NULL. So the next call still pairs with the other ranks' next. */
struct ud_channel *ud_open_one_shot(struct ud_runtime *runtime, struct ud_comm *comm,
                                    uint32_t root);
void ud_refuse_one_shot(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t root);

/* `wishes` and `parents` are as for ud_shared_plan_for. */
struct ud_channel *ud_open_persistent(struct ud_runtime *runtime, struct ud_comm *comm,
                                      uint32_t root, const struct ud_wishes *wishes,
                                      uint32_t *parents);
void ud_refuse_persistent(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t root);

/* Makes the channel's choices for a size, and plans its schedule. */
void ud_channel_choose(struct ud_runtime *runtime, struct ud_channel *channel, uint64_t size);
void ud_channel_replan(struct ud_runtime *runtime, struct ud_channel *channel);

/* The engine's callbacks of the same names. */
const struct ud_schedule *ud_channel_schedule(struct ud_stream *stream, uint32_t size_class);
void ud_channel_closed(struct ud_stream *stream);
struct ud_stream *ud_channel_open(struct ud_engine *engine, struct ud_key key);
bool ud_channel_retire(struct ud_stream *stream, struct ud_bookmark bookmark);

static inline struct ud_key ud_one_shot_key(const struct ud_comm *comm, uint32_t root)
{
    return (struct ud_key){comm->id, UD_ONE_SHOT | ud_member(comm->group, root)};
}

/* plans.c. The first three return NULL if out of memory. `wishes` is NULL for the job's own, and
 * `parents`, the user's own tree, is taken over unless it is NULL. */
struct ud_shared_plan *ud_shared_plan_for(struct ud_runtime *runtime, struct ud_group *group,
                                          uint32_t root, const struct ud_wishes *wishes,
                                          const uint32_t *parents);
/* A new reference to the plan, or to its successor if the view has changed. */
struct ud_shared_plan *ud_shared_plan_update(struct ud_runtime *runtime, struct ud_group *group,
                                             struct ud_shared_plan *plan);
const struct ud_schedule *ud_shared_schedule(struct ud_runtime *runtime,
                                             const struct ud_group *group,
                                             struct ud_shared_plan *plan, uint32_t size_class);
void ud_shared_plan_release(struct ud_shared_plan *plan);

#pragma GCC visibility pop

#endif
