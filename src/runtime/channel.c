/* Channels: how a call finds its stream, and how streams are numbered, planned and let go. */
#include "src/runtime/post.h"

static struct ud_runtime *runtime_of(const struct ud_engine *engine)
{
    return UD_OWNER(engine, struct ud_runtime, broadcasts.engine);
}

static struct ud_channel *channel_of(struct ud_stream *stream)
{
    return UD_OWNER(stream, struct ud_channel, stream);
}

static void install(struct ud_runtime *runtime, struct ud_channel *channel,
                    struct ud_shared_plan *plan)
{
    uint32_t source = plan->schedules[0]->source;
    channel->plan = plan;
    channel->source = source == UD_NOBODY ? UD_NO_MATE : runtime->mate_of[source];
}

/* Takes over the plan, which is NULL if there was no memory for it. */
static struct ud_channel *open_channel(struct ud_runtime *runtime, struct ud_comm *comm,
                                       struct ud_key key, struct ud_shared_plan *plan,
                                       struct ud_bookmark bookmark)
{
    struct ud_channel *channel =
        plan && !comm->tallies.has_lost_count ? malloc(sizeof *channel) : NULL;
    if (!channel) {
        ud_shared_plan_release(plan);
        return NULL;
    }
    channel->comm = comm;
    channel->last_size = UINT64_MAX;
    install(runtime, channel, plan);
    comm->users++;
    LIST_INSERT_HEAD(&comm->channels, channel, siblings);
    ud_stream_open(&channel->stream, &runtime->broadcasts.engine, key, plan->schedules[0],
                   bookmark);
    if (runtime->deaths.evicted || comm->revoked)
        ud_stream_fail(&channel->stream, runtime->deaths.evicted ? UD_EVICTED : UD_REVOKED);
    ud_note_first_broadcast(runtime);
    return channel;
}

static struct ud_channel *reopen(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t root)
{
    struct ud_root_tally *tally = ud_find_tally(&comm->tallies, root);
    struct ud_channel *channel =
        open_channel(runtime, comm, ud_one_shot_key(comm, root),
                     ud_shared_plan_for(runtime, comm->group, root, NULL, NULL),
                     tally ? tally->bookmark : (struct ud_bookmark){0});
    tally = ud_find_tally(&comm->tallies, root);
    for (; channel && tally && tally->skipped; tally->skipped--)
        ud_stream_skip(&channel->stream);
    return channel;
}

static struct ud_root_tally *count_call(struct ud_comm *comm, uint32_t root)
{
    struct ud_root_tally *tally = ud_tally_for(&comm->tallies, root, comm->group->size);
    comm->tallies.has_lost_count |= !tally;
    return tally;
}

struct ud_channel *ud_open_one_shot(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t root)
{
    struct ud_channel *channel = reopen(runtime, comm, root);
    struct ud_root_tally *tally = channel ? NULL : count_call(comm, root);
    if (tally)
        tally->skipped++;
    return channel;
}

void ud_refuse_one_shot(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t root)
{
    struct ud_stream *stream =
        ud_stream_with(&runtime->broadcasts.engine, ud_one_shot_key(comm, root));
    struct ud_channel *channel =
        stream ? channel_of(stream) : ud_open_one_shot(runtime, comm, root);
    if (channel)
        ud_stream_skip(&channel->stream);
}

static struct ud_key persistent_key(const struct ud_comm *comm, uint32_t root, uint32_t number)
{
    return (struct ud_key){ud_mix(comm->id) + number, ud_member(comm->group, root)};
}

void ud_refuse_persistent(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t root)
{
    struct ud_root_tally *tally = count_call(comm, root);
    if (tally)
        ud_engine_refuse(&runtime->broadcasts.engine, persistent_key(comm, root, tally->requests++),
                         comm->group->processes, comm->group->size);
}

struct ud_channel *ud_open_persistent(struct ud_runtime *runtime, struct ud_comm *comm,
                                      uint32_t root, const struct ud_wishes *wishes,
                                      uint32_t *parents)
{
    struct ud_root_tally *tally = count_call(comm, root);
    struct ud_channel *channel = open_channel(
        runtime, comm, persistent_key(comm, root, tally ? tally->requests : 0),
        ud_shared_plan_for(runtime, comm->group, root, wishes, parents), (struct ud_bookmark){0});
    if (channel && tally)
        tally->requests++;
    else
        ud_refuse_persistent(runtime, comm, root);
    return channel;
}

void ud_channel_choose(struct ud_runtime *runtime, struct ud_channel *channel, uint64_t size)
{
    const struct ud_group *group = channel->comm->group;
    const struct ud_wishes *wishes = &channel->plan->wishes;
    channel->last_size = size;
    channel->last_class = (uint8_t)ud_size_class(wishes, group->nodes, size);
    channel->last_chunk =
        channel->stream.schedule->is_root
            ? ud_choose_chunk(wishes, group->nodes, size, runtime->broadcasts.l1_cache,
                              runtime->broadcasts.l2_cache)
            : 0;
    ud_shared_schedule(runtime, group, channel->plan, channel->last_class);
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
        ud_stream_replan(&channel->stream, plan->schedules[0]);
    ud_shared_plan_release(old);
}

const struct ud_schedule *ud_channel_schedule(struct ud_stream *stream, uint32_t size_class)
{
    struct ud_channel *channel = channel_of(stream);
    return ud_shared_schedule(runtime_of(stream->engine), channel->comm->group, channel->plan,
                              size_class);
}

void ud_channel_closed(struct ud_stream *stream)
{
    struct ud_channel *channel = channel_of(stream);
    LIST_REMOVE(channel, siblings);
    ud_shared_plan_release(channel->plan);
    ud_comm_release(runtime_of(stream->engine), channel->comm);
    free(channel);
}

struct ud_stream *ud_channel_open(struct ud_engine *engine, struct ud_key key)
{
    struct ud_comm *comm = ud_comm_with_id(runtime_of(engine), key.communicator);
    uint32_t root =
        comm && !comm->closed ? ud_rank_in_group(comm->group, ud_root_of(key)) : UD_NOBODY;
    struct ud_channel *channel = root != UD_NOBODY ? reopen(runtime_of(engine), comm, root) : NULL;
    return channel ? &channel->stream : NULL;
}

bool ud_channel_retire(struct ud_stream *stream, struct ud_bookmark bookmark)
{
    struct ud_channel *channel = channel_of(stream);
    struct ud_comm *comm = channel->comm;
    struct ud_root_tally *tally =
        ud_tally_for(&comm->tallies, channel->plan->root, comm->group->size);
    if (tally)
        tally->bookmark = bookmark;
    return tally;
}
