/* Starting a broadcast and waiting for it, on the application's thread. A small broadcast takes
 * some 30 ns in all, which is why these are inline. */
#ifndef UNDYING_RUNTIME_TRANSFER_H
#define UNDYING_RUNTIME_TRANSFER_H

#include "src/runtime/dispatch.h"
#include "src/runtime/post.h"
#include "src/runtime/progress.h"

#pragma GCC visibility push(hidden)

static inline bool ud_needs_channel(const struct ud_runtime *runtime, const struct ud_comm *comm)
{
    return comm->group->size > 1 && !runtime->deaths.plays_dead;
}

/* Fills in what follows from the transfer's size. */
static inline void ud_transfer_prepare(struct ud_runtime *runtime, struct ud_channel *channel,
                                       struct ud_transfer *transfer)
{
    if (channel->last_size != transfer->size)
        ud_channel_choose(runtime, channel, transfer->size);
    transfer->chunk = channel->last_chunk;
    transfer->size_class = channel->last_class;
}

/* For a root's small broadcast to other nodes. The thread is kept alert while chunks are held back,
 * since the application may not call again. */
static inline void ud_transfer_start_small(struct ud_runtime *runtime, struct ud_channel *channel,
                                           struct ud_transfer *transfer)
{
    struct ud_bundles *bundles = &runtime->bundles;
    ud_time now = ud_now();
    bundles->is_collecting = ud_is_in_long_run(bundles, now) && runtime->thread.running;
    ud_stream_start(&channel->stream, transfer);
    if (!bundles->is_collecting) {
        ud_send_bundles(runtime);
    } else if (now - bundles->last_wake > UD_MILLISECOND / 10) {
        bundles->last_wake = now;
        ud_thread_wake(&runtime->thread);
    }
    bundles->is_collecting = false;
    bundles->last_start = transfer->done && !ud_has_unsent(runtime) ? ud_now() : 0;
}

/* `channel` is NULL if there is nothing to move. */
static inline void ud_transfer_start(struct ud_runtime *runtime, struct ud_channel *channel,
                                     struct ud_transfer *transfer)
{
    runtime->broadcasts.served += !runtime->deaths.plays_dead;
    if (channel && runtime->link && channel->stream.schedule->is_root &&
        channel->stream.schedule->sends.count && transfer->size - 1 < UD_SMALL_PAYLOAD) {
        ud_transfer_start_small(runtime, channel, transfer);
    } else if (channel) {
        ud_stream_start(&channel->stream, transfer);
    } else {
        transfer->done = true;
        transfer->fault = UD_OK;
    }
}

/* Returns the channel to wait on, or NULL if the transfer is done. */
static inline struct ud_channel *ud_transfer_start_one_shot(struct ud_runtime *runtime,
                                                            struct ud_comm *comm, uint32_t root,
                                                            struct ud_transfer *transfer)
{
    bool needed = ud_needs_channel(runtime, comm);
    struct ud_stream *stream =
        needed ? ud_stream_with(&runtime->broadcasts.engine, ud_one_shot_key(comm, root)) : NULL;
    struct ud_channel *channel = stream   ? UD_OWNER(stream, struct ud_channel, stream)
                                 : needed ? ud_open_one_shot(runtime, comm, root)
                                          : NULL;
    if (channel)
        ud_transfer_prepare(runtime, channel, transfer);
    ud_transfer_start(runtime, channel, transfer);
    if (needed && !channel)
        transfer->fault = UD_NO_MEMORY;
    if (!comm->has_broadcast) { /* after the start, while the data is on its way */
        comm->has_broadcast = true;
        ud_make_room(runtime);
    }
    return channel;
}

/* True once the application may go on. Reads no further than this transfer needs, since what comes
 * after it can stay in the writer's window. A channel stays open for as long as one of its
 * transfers is not done. */
static inline bool ud_transfer_poll(struct ud_runtime *runtime, const struct ud_channel *channel,
                                    const struct ud_transfer *transfer)
{
    enum { MOST_FRAMES = 16 }; /* a faster writer must not keep this rank from answering pings */
    struct ud_frame frame;
    for (int i = 0; !transfer->done && i < MOST_FRAMES && channel->source != UD_NO_MATE &&
                    ud_shm_read(runtime->shm, channel->source, &frame);
         i++)
        ud_dispatch(runtime, &frame);
    if (!transfer->done) {
        if (channel->source != UD_NO_MATE)
            ud_shm_expect(runtime->shm, channel->source, transfer->size);
        ud_progress(runtime);
    }
    return transfer->done && (!ud_has_unsent(runtime) || ud_flush(runtime));
}

/* Lets go of the lock between polls. */
static inline void ud_transfer_wait(struct ud_runtime *runtime, const struct ud_channel *channel,
                                    const struct ud_transfer *transfer)
{
    if (ud_transfer_poll(runtime, channel, transfer))
        return;
    if (!transfer->done && channel->source != UD_NO_MATE && !runtime->rivals)
        ud_shm_hold_back(runtime->shm, transfer->size);
    uint32_t idle = 0;
    uint64_t arrivals = runtime->arrivals;
    do {
        bool busy = arrivals != runtime->arrivals;
        arrivals = runtime->arrivals;
        ud_runtime_leave(runtime);
        if (busy)
            idle = 0;
        else
            ud_relax(runtime, &idle);
        ud_runtime_enter(runtime);
    } while (!ud_transfer_poll(runtime, channel, transfer));
}

#pragma GCC visibility pop

#endif
