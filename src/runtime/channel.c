/* The engine's host: its streams, their schedules, and the way out for their frames. */
#include <stdlib.h>

#include "src/runtime/post.h"

#define ROOT_STRIDE UINT64_C(0x9e3779b97f4a7c15) /* scatters one communicator's roots */

static struct ud_runtime *runtime_of(const struct ud_stream *stream)
{
    return UD_OWNER(stream->engine, struct ud_runtime, broadcasts.engine);
}

static struct ud_channel *find(struct ud_runtime *runtime, uint64_t communicator, uint32_t request)
{
    struct ud_entry *entry = ud_map_find(&runtime->broadcasts.channels, communicator, request);
    return entry ? UD_OWNER(entry, struct ud_channel, by_key) : NULL;
}

static void install(struct ud_runtime *runtime, struct ud_channel *channel,
                    struct ud_shared_plan *plan)
{
    uint32_t source = plan->schedule->source;
    channel->plan = plan;
    channel->source = source == UD_NOBODY ? UD_NO_MATE : runtime->mate_of[source];
}

/* Takes over the plan, which is NULL if there was no memory for it. */
static struct ud_channel *open_channel(struct ud_runtime *runtime, struct ud_comm *comm,
                                       struct ud_key key, struct ud_shared_plan *plan)
{
    struct ud_channel *channel = plan ? malloc(sizeof *channel) : NULL;
    if (!channel) {
        ud_shared_plan_release(plan);
        return NULL;
    }
    channel->comm = comm;
    channel->last_size = 0;
    install(runtime, channel, plan);
    comm->users++;
    LIST_INSERT_HEAD(&comm->channels, channel, siblings);
    ud_map_add(&runtime->broadcasts.channels, &channel->by_key, key.communicator, key.request);
    ud_stream_open(&channel->stream, &runtime->broadcasts.engine, key, plan->schedule);
    if (runtime->deaths.evicted)
        ud_stream_fail(&channel->stream, UD_EVICTED);
    else if (channel->stream.donor != UD_NOBODY) /* it seems to have missed data */
        ud_replay_strays(&runtime->broadcasts, &channel->stream);
    ud_note_first_broadcast(runtime);
    return channel;
}

struct ud_channel *ud_open_one_shot(struct ud_runtime *runtime, struct ud_comm *comm,
                                    uint32_t request)
{
    uint32_t root = ud_one_shot_root(request);
    uint32_t size_class = (request & ~UD_ONE_SHOT) / UD_MAX_RANKS;
    if (root >= comm->group->size)
        return NULL;
    return open_channel(runtime, comm, (struct ud_key){comm->id, request},
                        ud_shared_plan_for(runtime, comm->group, root, size_class, NULL, NULL));
}

struct ud_channel *ud_one_shot_channel(struct ud_runtime *runtime, struct ud_comm *comm,
                                       uint32_t root, struct ud_transfer *transfer)
{
    struct ud_group *group = comm->group;
    if (!group->roster && !ud_group_roster(runtime, group))
        return NULL;
    const struct ud_wishes *wishes = &runtime->wishes;
    if (!ud_has_one_shape(wishes, group->nodes) && !comm->turns &&
        !(comm->turns = calloc(group->size, sizeof *comm->turns)))
        return NULL;
    uint32_t size_class = ud_size_class(wishes, group->nodes, transfer->size);
    uint32_t request = UD_ONE_SHOT | size_class * UD_MAX_RANKS | root;
    struct ud_channel *channel = find(runtime, comm->id, request);
    if (!channel && !(channel = ud_open_one_shot(runtime, comm, request)))
        return NULL;
    transfer->turn = comm->turns ? comm->turns[root]++ : 0;
    return channel;
}

struct ud_channel *ud_persistent_channel(struct ud_runtime *runtime, struct ud_comm *comm,
                                         uint32_t root, uint64_t bytes,
                                         const struct ud_wishes *wishes, uint32_t *parents)
{
    struct ud_group *group = comm->group;
    if (!comm->requests)
        comm->requests = calloc(group->size, sizeof *comm->requests);
    if (!comm->requests || !ud_group_roster(runtime, group)) {
        free(parents);
        return NULL;
    }
    struct ud_key key = {comm->id + root * ROOT_STRIDE, comm->requests[root]++ & ~UD_ONE_SHOT};
    uint32_t size_class = ud_size_class(wishes ? wishes : &runtime->wishes, group->nodes, bytes);
    return open_channel(runtime, comm, key,
                        ud_shared_plan_for(runtime, group, root, size_class, wishes, parents));
}

/* One-shot data opens its stream, so that a rank forwards it before it has made the call itself. */
struct ud_channel *ud_channel_for(struct ud_runtime *runtime, const struct ud_header *header)
{
    struct ud_channel *channel = find(runtime, header->communicator, header->request);
    if (channel || header->kind != UD_DATA || !ud_is_one_shot(header->request))
        return channel;
    struct ud_comm *comm = ud_comm_with_id(runtime, header->communicator);
    return comm && !comm->closed ? ud_open_one_shot(runtime, comm, header->request) : NULL;
}

void ud_channel_replan(struct ud_runtime *runtime, struct ud_channel *channel)
{
    struct ud_shared_plan *old = channel->plan;
    struct ud_shared_plan *plan =
        runtime->deaths.evicted ? NULL : ud_shared_plan_update(runtime, channel->comm->group, old);
    if (!plan) {
        ud_stream_fail(&channel->stream, runtime->deaths.evicted ? UD_EVICTED : UD_NO_MEMORY);
        return;
    }
    install(runtime, channel, plan);
    if (plan != old)
        ud_stream_replan(&channel->stream, plan->schedule);
    ud_shared_plan_release(old);
}

void ud_channel_closed(struct ud_stream *stream)
{
    struct ud_channel *channel = (struct ud_channel *)stream;
    struct ud_runtime *runtime = runtime_of(stream);
    ud_map_remove(&runtime->broadcasts.channels, &channel->by_key);
    LIST_REMOVE(channel, siblings);
    ud_shared_plan_release(channel->plan);
    ud_comm_release(runtime, channel->comm);
    free(channel);
}

void ud_channel_send(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame)
{
    struct ud_runtime *runtime = runtime_of(stream);
    if (to == UD_NODE_MATES)
        ud_shm_send(runtime->shm, UD_ALL_MATES, frame);
    else if (!ud_is_absent(runtime, to))
        ud_post(runtime, to, frame);
}
