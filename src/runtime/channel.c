/* The engine's host: its streams, their schedules, and the way out for their frames. */
#include <stdlib.h>
#include <string.h>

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

static void install(struct ud_channel *channel, struct ud_route *route)
{
    uint32_t source = route->schedule->source;
    channel->route = route;
    channel->source = source == UD_NOBODY ? UD_NO_MATE : ud_job.mate_of[source];
}

/* Takes over the route, which is NULL if there was no memory for it. */
static struct ud_channel *open_channel(struct ud_comm *comm, struct ud_key key,
                                       struct ud_route *route)
{
    struct ud_channel *channel = route ? malloc(sizeof *channel) : NULL;
    if (!channel) {
        ud_route_release(route);
        return NULL;
    }
    channel->comm = comm;
    channel->last_size = 0;
    install(channel, route);
    comm->users++;
    open_channels++;
    LIST_INSERT_HEAD(&comm->channels, channel, siblings);
    LIST_INSERT_HEAD(bucket_of(key.communicator, key.request), channel, by_key);
    ud_stream_open(&channel->stream, &ud_job.engine, key, route->schedule);
    if (ud_job.evicted)
        ud_stream_fail(&channel->stream, UD_EVICTED);
    else if (channel->stream.donor != UD_NOBODY) /* it seems to have missed data */
        ud_replay_strays(&channel->stream);
    ud_note_first_broadcast();
    return channel;
}

struct ud_channel *ud_open_one_shot(struct ud_comm *comm, uint32_t request)
{
    uint32_t root = ud_one_shot_root(request);
    uint32_t size_class = (request & ~UD_ONE_SHOT) / UD_MAX_RANKS;
    if (root >= comm->group->size)
        return NULL;
    return open_channel(comm, (struct ud_key){comm->id, request},
                        ud_route_for(comm->group, root, size_class, NULL, NULL));
}

void ud_make_room(void)
{
    static uint32_t calls;
    ud_close_retired_comms();
    if (!ud_job.link || ++calls % 32 == 0) /* a poll of the link takes as long as ten requests */
        ud_progress();
}

struct ud_channel *ud_one_shot_channel(struct ud_comm *comm, uint32_t root,
                                       struct ud_transfer *transfer)
{
    struct ud_group *group = comm->group;
    if (!group->roster && !ud_group_roster(group))
        return NULL;
    const struct ud_wishes *wishes = &ud_job.settings.wishes;
    if (!ud_has_one_shape(wishes, group->nodes) && !comm->turns &&
        !(comm->turns = calloc(group->size, sizeof *comm->turns)))
        return NULL;
    uint32_t size_class = ud_size_class(wishes, group->nodes, transfer->size);
    uint32_t request = UD_ONE_SHOT | size_class * UD_MAX_RANKS | root;
    struct ud_channel *channel = find(comm->id, request);
    if (!channel && !(channel = ud_open_one_shot(comm, request)))
        return NULL;
    transfer->turn = comm->turns ? comm->turns[root]++ : 0;
    return channel;
}

struct ud_channel *ud_persistent_channel(struct ud_comm *comm, uint32_t root, uint64_t bytes,
                                         const struct ud_wishes *wishes, uint32_t *parents)
{
    struct ud_group *group = comm->group;
    if (!comm->requests)
        comm->requests = calloc(group->size, sizeof *comm->requests);
    if (!comm->requests || !ud_group_roster(group)) {
        free(parents);
        return NULL;
    }
    struct ud_key key = {comm->id + root * ROOT_STRIDE, comm->requests[root]++ & ~UD_ONE_SHOT};
    uint32_t size_class =
        ud_size_class(wishes ? wishes : &ud_job.settings.wishes, group->nodes, bytes);
    return open_channel(comm, key, ud_route_for(group, root, size_class, wishes, parents));
}

/* One-shot data opens its stream, so that a rank forwards it before it has made the call itself. */
struct ud_channel *ud_channel_for(const struct ud_header *header)
{
    struct ud_channel *channel = find(header->communicator, header->request);
    if (channel || header->kind != UD_DATA || !ud_is_one_shot(header->request))
        return channel;
    struct ud_comm *comm = ud_comm_with_id(header->communicator);
    return comm && !comm->closed ? ud_open_one_shot(comm, header->request) : NULL;
}

void ud_channel_replan(struct ud_channel *channel)
{
    struct ud_route *old = channel->route;
    struct ud_route *route = ud_job.evicted ? NULL : ud_route_update(channel->comm->group, old);
    if (!route) {
        ud_stream_fail(&channel->stream, ud_job.evicted ? UD_EVICTED : UD_NO_MEMORY);
        return;
    }
    install(channel, route);
    if (route != old)
        ud_stream_replan(&channel->stream, route->schedule);
    ud_route_release(old);
}

static void on_closed(struct ud_stream *stream)
{
    struct ud_channel *channel = (struct ud_channel *)stream;
    open_channels--;
    LIST_REMOVE(channel, by_key);
    LIST_REMOVE(channel, siblings);
    ud_route_release(channel->route);
    ud_comm_release(channel->comm);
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

/* Small stores to the window would each wait for a reader's core to give the line up, which one
 * long copy need not. So the bytes are put together in the first-level cache. */
static void on_gather(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length)
{
    _Alignas(64) char stage[8192];
    if (length <= sizeof stage / 2) {
        ud_layout_gather(transfer->layout, transfer->buffer, offset, to, length);
        return;
    }
    for (size_t at = 0; at < length; at += sizeof stage) {
        size_t part = length - at < sizeof stage ? length - at : sizeof stage;
        ud_layout_gather(transfer->layout, transfer->buffer, offset + at, stage, part);
        memcpy((char *)to + at, stage, part);
    }
}

static void on_scatter(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                       size_t length)
{
    ud_layout_scatter(transfer->layout, transfer->buffer, offset, from, length);
}

const struct ud_host ud_channel_host = {
    .send = on_send, .gather = on_gather, .scatter = on_scatter, .closed = on_closed};
