/* The engine's host: its streams, their schedules, and the way out for their frames. */
#include <stdlib.h>

#include "src/datatype/layout.h"
#include "src/runtime/comm.h"
#include "src/runtime/membership.h"

enum { BUCKETS = 4096 };
#define ROOT_STRIDE UINT64_C(0x9e3779b97f4a7c15) /* scatters one communicator's roots */

static LIST_HEAD(bucket, ud_channel) by_key[BUCKETS];
static uint32_t open_channels;

static struct bucket *bucket_of(uint64_t communicator, uint32_t request)
{
    return &by_key[(communicator + request + request / UD_MAX_RANKS * 97) % BUCKETS];
}

static struct ud_channel *find(uint64_t communicator, uint32_t request)
{
    struct ud_channel *channel = NULL;
    LIST_FOREACH (channel, bucket_of(communicator, request), by_key)
        if (channel->stream.key.request == request &&
            channel->stream.key.communicator == communicator)
            break;
    return channel;
}

uint32_t ud_open_channels(void)
{
    return open_channels;
}

static void install(struct ud_channel *channel, struct ud_schedule *schedule)
{
    channel->schedule = schedule;
    channel->source = schedule->source == UD_NOBODY ? UD_NO_MATE : ud_job.mate_of[schedule->source];
}

static struct ud_channel *open_channel(struct ud_comm *comm, struct ud_key key, uint32_t root,
                                       const struct ud_shape *shape)
{
    struct ud_channel *channel = malloc(sizeof *channel);
    struct ud_schedule *schedule = ud_plan(shape, comm->group->roster, root, comm->group->rank);
    if (!channel || !schedule) {
        free(channel);
        free(schedule);
        return NULL;
    }
    channel->comm = comm;
    channel->root = root;
    channel->last_size = 0;
    channel->shape = *shape;
    install(channel, schedule);
    comm->users++;
    open_channels++;
    LIST_INSERT_HEAD(&comm->channels, channel, siblings);
    LIST_INSERT_HEAD(bucket_of(key.communicator, key.request), channel, by_key);
    ud_stream_open(&channel->stream, &ud_job.engine, key, schedule);
    if (ud_job.evicted)
        ud_stream_fail(&channel->stream, UD_EVICTED);
    ud_note_first_broadcast();
    return channel;
}

static struct ud_channel *open_one_shot(struct ud_comm *comm, uint32_t request)
{
    struct ud_group *group = comm->group;
    uint32_t root = request % UD_MAX_RANKS;
    if (comm->closed || root >= group->size || !ud_group_roster(group))
        return NULL;
    struct ud_shape shape = ud_choose_shape(&ud_job.settings.wishes, group->size, group->nodes,
                                            (request & ~UD_ONE_SHOT) / UD_MAX_RANKS);
    return open_channel(comm, (struct ud_key){comm->id, request}, root, &shape);
}

struct ud_channel *ud_one_shot_channel(struct ud_comm *comm, uint32_t root, uint64_t bytes)
{
    struct ud_group *group = comm->group;
    if (!group->roster && !ud_group_roster(group))
        return NULL;
    uint32_t size_class = ud_size_class(&ud_job.settings.wishes, group->nodes, bytes);
    uint32_t request = UD_ONE_SHOT | size_class * UD_MAX_RANKS | root;
    struct ud_channel *channel = find(comm->id, request);
    return channel ? channel : open_one_shot(comm, request);
}

struct ud_channel *ud_persistent_channel(struct ud_comm *comm, uint32_t root, uint64_t bytes,
                                         const struct ud_wishes *wishes, uint32_t *parents)
{
    struct ud_group *group = comm->group;
    struct ud_channel *channel = NULL;
    if (!comm->requests)
        comm->requests = calloc(group->size, sizeof *comm->requests);
    if (comm->requests && ud_group_roster(group)) {
        struct ud_key key = {comm->id + root * ROOT_STRIDE, comm->requests[root]++ & ~UD_ONE_SHOT};
        struct ud_shape shape = ud_choose_shape(wishes, group->size, group->nodes,
                                                ud_size_class(wishes, group->nodes, bytes));
        shape.tree.parents = parents;
        channel = open_channel(comm, key, root, &shape);
    }
    if (!channel)
        free(parents);
    return channel;
}

/* One-shot data opens its stream, so that a rank forwards it before it has made the call itself. */
struct ud_channel *ud_channel_for(const struct ud_header *header)
{
    struct ud_channel *channel = find(header->communicator, header->request);
    if (channel || header->kind != UD_DATA || !ud_is_one_shot(header->request))
        return channel;
    struct ud_comm *comm = ud_comm_with_id(header->communicator);
    return comm ? open_one_shot(comm, header->request) : NULL;
}

void ud_channel_replan(struct ud_channel *channel)
{
    if (ud_job.evicted) {
        ud_stream_fail(&channel->stream, UD_EVICTED);
        return;
    }
    struct ud_group *group = channel->comm->group;
    struct ud_schedule *old = channel->schedule;
    const struct ud_roster *roster = ud_group_roster(group);
    if (roster && ud_roster_view(roster) == old->view)
        return;
    struct ud_schedule *schedule =
        roster ? ud_plan(&channel->shape, roster, channel->root, group->rank) : NULL;
    if (!schedule) {
        ud_stream_fail(&channel->stream, UD_NO_MEMORY);
        return;
    }
    install(channel, schedule);
    ud_stream_replan(&channel->stream, schedule);
    free(old);
}

static void on_closed(struct ud_stream *stream)
{
    struct ud_channel *channel = (struct ud_channel *)stream;
    open_channels--;
    LIST_REMOVE(channel, by_key);
    LIST_REMOVE(channel, siblings);
    ud_comm_release(channel->comm);
    free((void *)channel->shape.tree.parents);
    free(channel->schedule);
    free(channel);
}

static void on_send(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame)
{
    (void)stream;
    if (to == UD_NODE_MATES)
        ud_shm_send(ud_job.shm, UD_ALL_MATES, frame);
    else if (!ud_deaths.dead[to])
        ud_post(to, frame);
}

static void on_gather(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length)
{
    ud_layout_gather(transfer->layout, transfer->buffer, offset, to, length);
}

static void on_scatter(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                       size_t length)
{
    ud_layout_scatter(transfer->layout, transfer->buffer, offset, from, length);
}

const struct ud_host ud_channel_host = {
    .send = on_send, .gather = on_gather, .scatter = on_scatter, .closed = on_closed};
