/* Where a one-shot broadcast's size chooses its stream, a rank that passes another size than the
 * root waits on the wrong one. No single stream can tell, so this looks across them. */
#include "src/runtime/post.h"

/* Having started the asker's broadcast, this rank would wait for that chunk too, or have had it. */
static void answer_pull(struct ud_runtime *runtime, const struct ud_comm *comm, uint32_t root,
                        const struct ud_header *pull)
{
    const struct ud_channel *channel = ud_channel_for(runtime, pull);
    const struct ud_stream *stream = channel ? &channel->stream : NULL;
    if ((int32_t)(comm->turns[root] - pull->turn) <= 0 || runtime->deaths.evicted ||
        ud_is_absent(runtime, ud_member(comm->group, root)) ||
        (stream && (stream->current || ud_before(pull->position, stream->received))))
        return;
    struct ud_header reply = *pull;
    reply.kind = UD_PASSED;
    ud_post_news(runtime, pull->sender, reply);
}

/* The stream that the root did use would never be acknowledged, so all of them end. */
static void end_streams(struct ud_runtime *runtime, struct ud_comm *comm,
                        const struct ud_frame *conflict)
{
    uint32_t root = comm->group->rank;
    comm->users++;
    struct ud_channel *named = ud_channel_for(runtime, &conflict->header);
    if (!named && (named = ud_open_one_shot(runtime, comm, conflict->header.request)) &&
        comm->closed) {
        ud_stream_receive(&named->stream, conflict);
        ud_stream_close(&named->stream);
    }
    for (struct ud_channel *channel = LIST_FIRST(&comm->channels), *next = NULL; channel;
         channel = next) {
        next = LIST_NEXT(channel, siblings);
        uint32_t request = channel->stream.key.request;
        if (ud_is_one_shot(request) && ud_one_shot_root(request) == root)
            ud_stream_receive(&channel->stream, conflict);
    }
    ud_comm_release(runtime, comm);
}

bool ud_check_sizes(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_comm *comm =
        ud_is_one_shot(header->request) ? ud_comm_with_id(runtime, header->communicator) : NULL;
    uint32_t root = ud_one_shot_root(header->request);
    if (!comm || !comm->turns || root >= comm->group->size)
        return false;
    bool ends_streams = header->kind == UD_CONFLICT && root == comm->group->rank;
    if (ends_streams)
        end_streams(runtime, comm, frame);
    else if (header->kind == UD_PULL)
        answer_pull(runtime, comm, root, header);
    return ends_streams;
}
