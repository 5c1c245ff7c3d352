#include "src/runtime/dispatch.h"

bool ud_protocols_open(struct ud_runtime *runtime, uint64_t window, bool *plays_dead)
{
    bool has_window = ud_broadcasts_open(runtime);
    bool has_pool = ud_collectives_open(runtime, window, plays_dead);
    return ud_membership_open(runtime, plays_dead) && has_pool && has_window;
}

void ud_protocols_close(struct ud_runtime *runtime)
{
    ud_collectives_close(runtime);
    ud_cuts_close(&runtime->cuts);
    ud_broadcasts_close(runtime);
    ud_window_close(&runtime->window);
    ud_membership_close(runtime);
}

/* What membership has found so far. The other protocols follow when it has changed. */
struct findings {
    uint32_t losses; /* grows whenever a process becomes absent or dead, or this one is evicted */
    uint32_t revocations;
};

static struct findings findings(const struct ud_runtime *runtime)
{
    return (struct findings){ud_absent_count(runtime) + runtime->deaths.dead_count,
                             runtime->deaths.revocations};
}

static void fail_if_revoked(struct ud_runtime *runtime, struct ud_comm *comm)
{
    (void)runtime;
    if (comm->revoked) {
        ud_collectives_revoke(comm);
        ud_broadcasts_revoke(comm);
    }
}

static void follow_membership(struct ud_runtime *runtime, struct findings before)
{
    struct findings after = findings(runtime);
    if (after.revocations != before.revocations)
        ud_for_all_comms(runtime, fail_if_revoked);
    if (after.losses != before.losses) {
        ud_cuts_begin(runtime);
        ud_collectives_replan(runtime);
        ud_for_all_comms(runtime, ud_broadcasts_replan);
        ud_cuts_advance(runtime);
    }
}

void ud_dispatch(struct ud_runtime *runtime, const struct ud_frame *frame)
{
    if (frame->header.kind < UD_PART) {
        ud_broadcasts_receive(runtime, frame);
        return;
    }
    if (frame->header.kind < UD_PING) {
        ud_collectives_receive(runtime, frame);
        if (frame->header.request == UD_RESCUE_LANE)
            ud_cuts_advance(runtime);
        return;
    }
    if (frame->header.kind == UD_WAITING) {
        if (runtime->hooks.waiting)
            runtime->hooks.waiting(&frame->header);
        return;
    }
    struct findings before = findings(runtime);
    ud_membership_receive(runtime, frame);
    follow_membership(runtime, before);
}

void ud_revoke(struct ud_runtime *runtime, uint64_t communicator)
{
    struct findings before = findings(runtime);
    ud_member_revoke(&runtime->member, communicator, ud_now());
    follow_membership(runtime, before);
}

void ud_deliver(void *runtime, const struct ud_frame *frame)
{
    ud_dispatch(runtime, frame);
}

void ud_dispatch_tick(struct ud_runtime *runtime, ud_time now)
{
    /* A longer gap means that this process was stopped, which must not count against others. */
    ud_time longest = runtime->silence_limit / 8;
    ud_time elapsed = now - runtime->last_tick < longest ? now - runtime->last_tick : longest;
    runtime->last_tick = now;

    struct findings before = findings(runtime);
    ud_membership_tick(runtime, now);
    follow_membership(runtime, before);
    ud_engine_tick(&runtime->broadcasts.engine, now);
    ud_collective_tick(&runtime->collectives.collective, now);
    ud_cuts_advance(runtime);
    if (runtime->hooks.tick)
        runtime->hooks.tick(elapsed);
}

/* Persistent requests outlive their communicator, but not the job. */
static void close_comm(struct ud_comm *comm, bool persistent_too)
{
    comm->closed = true;
    ud_broadcasts_end(comm, persistent_too);
}

void ud_close_retired_comms(struct ud_runtime *runtime)
{
    _Atomic(struct ud_comm *) *retired = &runtime->comms.retired;
    if (!atomic_load_explicit(retired, memory_order_relaxed))
        return;
    for (struct ud_comm *comm = atomic_exchange(retired, NULL), *next = NULL; comm; comm = next) {
        next = comm->next_retired;
        close_comm(comm, false);
        ud_collectives_end(comm);
        ud_comm_release(runtime, comm);
    }
}

static void close_for_good(struct ud_runtime *runtime, struct ud_comm *comm)
{
    (void)runtime;
    close_comm(comm, true);
}

void ud_close_all_comms(struct ud_runtime *runtime)
{
    runtime->broadcasts.engine.finalizing = true;
    ud_for_all_comms(runtime, close_for_good);
}

bool ud_is_drained(const struct ud_runtime *runtime)
{
    return runtime->broadcasts.engine.streams.count == 0;
}

bool ud_has_pending_operations(const struct ud_runtime *runtime)
{
    return ud_broadcasts_pending(runtime) || !TAILQ_EMPTY(&runtime->collectives.collective.running);
}

int ud_awaited_mates(const struct ud_runtime *runtime, uint16_t *mates, int capacity)
{
    int count = ud_broadcasts_sources(runtime, mates, (capacity + 1) / 2);
    return count + ud_collectives_sources(runtime, mates + count, capacity - count);
}
