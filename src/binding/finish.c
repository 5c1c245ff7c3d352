/* The end of the job. */
#include <inttypes.h>
#include <stdio.h>

#include "src/binding/request.h"
#include "src/binding/wiring.h"
#include "src/datatype/layout.h"
#include "src/runtime/receipt.h"

/* After a death no MPI_Finalize holds the ranks together, and a connection that closes may take the
 * last frames with it. */
#define LINGER (20 * UD_MILLISECOND)

static bool is_drained(void *runtime)
{
    return ud_is_drained(runtime);
}

struct parting {
    struct ud_receipt receipt;
    ud_time deadline;
};

static bool is_over(void *context)
{
    const struct parting *parting = context;
    return parting->receipt.done || ud_now() >= parting->deadline;
}

void ud_meet_through_mpi(void)
{
    MPI_Request barrier = MPI_REQUEST_NULL;
    PMPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    int met = 0;
    for (uint32_t idle = 0; !met && !ud_runtime()->deaths.dead_count;
         ud_relax(ud_runtime(), &idle)) {
        ud_enter();
        ud_progress(ud_runtime());
        ud_leave();
        PMPI_Test(&barrier, &met, MPI_STATUS_IGNORE);
    }
}

static void start_parting(struct ud_lane *lane, enum ud_parting which, struct ud_receipt *receipt)
{
    ud_lane_start(lane, &(struct ud_task){UD_BARRIER, true, .parting = which, .root = UD_NOBODY},
                  receipt);
}

/* The finale. After its first parting this rank needs nothing more, but others may need its last
 * message again. It stays until the second shows that they do not. If the news of that is lost, it
 * stays until any rank that is still in the first would have been evicted anyway. */
static void meet_as_survivors(void)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_comm *world = ud_comm_enter(MPI_COMM_WORLD);
    ud_record_advance(ud_library.record, UD_FINALIZING);
    struct ud_lane *lane = ud_lane_of(runtime, world, UD_FINALE_LANE);
    if (!lane) {
        ud_say("rank %u is out of memory in MPI_Finalize", runtime->self);
        runtime->hooks.give_up();
    }
    struct parting parting;
    start_parting(lane, UD_FIRST_PARTING, &parting.receipt);
    ud_receipt_wait(runtime, &parting.receipt);
    if (ud_library.record && !parting.receipt.fault) {
        ud_record_advance(ud_library.record, UD_FINALIZED);
        ud_member_retire(&runtime->member);
    }
    start_parting(lane, UD_SECOND_PARTING, &parting.receipt);
    parting.deadline = ud_now() + ud_library.settings.silence_limit;
    ud_leave();
    ud_poll_until(runtime, is_over, &parting);
    ud_enter();
    if (!parting.receipt.done)
        ud_end_early(&parting.receipt, UD_OK);
    ud_leave();
    if (runtime->deaths.dead_count && runtime->link)
        ud_poll_until(runtime, is_over, &(struct parting){.deadline = ud_now() + LINGER});
}

static void print_stats(uint32_t rank, uint64_t passed, const char *remark)
{
    const struct ud_runtime *runtime = ud_runtime();
    const struct ud_broadcasts *broadcasts = &runtime->broadcasts;
    const struct ud_link *link = runtime->link;
    char transports[128];
    snprintf(transports, sizeof transports, "%s%s%s%s", runtime->shm ? "shm" : "",
             runtime->shm && link ? "+" : "", link ? link->name : "",
             runtime->shm || link ? "" : "none");
    ud_say("rank %u%s: served %" PRIu64 ", corrected %" PRIu64 ", repaired %" PRIu64
           ", passed to the MPI %" PRIu64 ", refused frames %" PRIu64 "; transport %s%s%s",
           rank, runtime->deaths.plays_dead ? " (plays dead)" : "",
           broadcasts->served + runtime->collectives.served, broadcasts->engine.corrected,
           broadcasts->engine.repaired, passed, link ? link->refused : 0, transports,
           remark ? ", since " : "", remark ? remark : "");
}

void ud_report_unstarted(uint32_t rank)
{
    char message[UD_MESSAGE_SIZE];
    struct ud_settings settings = ud_default_settings();
    if (ud_settings_from_environment(&settings, message) && settings.stats)
        print_stats(rank, atomic_exchange(&ud_library.passed, 0),
                    "the program has not called MPI_Init");
}

bool ud_drain_job(void)
{
    struct ud_runtime *runtime = ud_runtime();
    if (ud_library.ending != UD_NOT_ENDING)
        return !runtime->deaths.dead_count;
    ud_library.ending = UD_DRAINED;
    if (ud_is_serving()) {
        ud_enter();
        runtime->collectives.collective.finalizing = true;
        ud_close_all_comms(runtime);
        ud_leave();
        ud_poll_until(runtime, is_drained, runtime);
        /* A rank's streams may have closed while another still has a question for it. */
        if (!ud_library.record)
            ud_meet_through_mpi();
        if (ud_library.record || runtime->deaths.dead_count)
            meet_as_survivors();
    }
    runtime->serving = false;
    if (ud_library.settings.stats) {
        ud_enter();
        print_stats(runtime->self, ud_library.passed, ud_library.remark);
        ud_leave();
    }
    return !runtime->deaths.dead_count;
}

void ud_leave_mpi(void)
{
    if (ud_library.ending != UD_DRAINED)
        return;
    ud_library.ending = UD_LEFT_MPI;
    ud_enter();
    ud_requests_close();
    ud_comms_close();
    ud_leave();
    ud_layouts_close();
    if (!ud_library.record || ud_library.hidden != MPI_COMM_NULL)
        ud_end_job();
}

void ud_end_job(void)
{
    struct ud_runtime *runtime = ud_runtime();
    ud_thread_stop(&runtime->thread);
    runtime->chores_due = false;
    ud_close_link(runtime->deaths.dead_count);
    ud_protocols_close(runtime);
    ud_leave_node();
}
