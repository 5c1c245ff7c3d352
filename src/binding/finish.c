/* The end of the job. */
#include "src/binding/request.h"
#include "src/binding/stats.h"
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

/* Leaves no ranks in the totals if this one cannot take part. */
static void add_totals(struct ud_lane *lane, struct ud_totals *totals)
{
    struct ud_receipt receipt;
    ud_lane_start(lane,
                  &(struct ud_task){UD_ALLREDUCE, .goes_on = true, .root = UD_NOBODY,
                                    .element = sizeof *totals, .size = sizeof *totals,
                                    .combine = ud_add_totals, .input.start = (char *)totals,
                                    .output.start = (char *)totals},
                  &receipt);
    ud_receipt_wait(ud_runtime(), &receipt);
    totals->deaths = ud_max(totals->deaths, receipt.missing);
    if (receipt.fault)
        totals->ranks = 0;
}

/* The finale. After its first parting this rank needs nothing more, but others may need its last
 * message again. It stays until the second shows that they do not. If the news of that is lost, it
 * stays until any rank that is still in the first has had the time to evict whom it waits for. */
static void meet_as_survivors(struct ud_totals *totals)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_comm *world = ud_comm_enter(MPI_COMM_WORLD);
    ud_record_advance(ud_library.record, UD_FINALIZING);
    struct ud_lane *lane = ud_lane_of(runtime, world, UD_FINALE_LANE);
    if (!lane) {
        ud_say("rank %u is out of memory in MPI_Finalize", runtime->self);
        runtime->hooks.give_up();
    }
    if (ud_library.counts_calls)
        add_totals(lane, totals);
    struct parting parting;
    start_parting(lane, UD_FIRST_PARTING, &parting.receipt);
    ud_receipt_wait(runtime, &parting.receipt);
    if (ud_library.record && !parting.receipt.fault) {
        ud_record_advance(ud_library.record, UD_FINALIZED);
        ud_member_retire(&runtime->member);
    }
    start_parting(lane, UD_SECOND_PARTING, &parting.receipt);
    parting.deadline = ud_now() + UD_LIMITS_TO_STAY * ud_library.settings.silence_limit;
    ud_leave();
    ud_poll_until(runtime, is_over, &parting);
    ud_enter();
    if (!parting.receipt.done)
        ud_end_early(&parting.receipt, UD_OK);
    ud_leave();
    if (runtime->deaths.dead_count && runtime->link)
        ud_poll_until(runtime, is_over, &(struct parting){.deadline = ud_now() + LINGER});
}

void ud_report_unstarted(uint32_t rank)
{
    char message[UD_MESSAGE_SIZE];
    struct ud_settings settings = ud_default_settings();
    if (ud_settings_from_environment(&settings, message) && settings.stats)
        ud_print_rank_line(rank, atomic_exchange(&ud_library.passed, 0),
                           "the program has not called MPI_Init");
}

static bool is_first_survivor(const struct ud_runtime *runtime)
{
    uint32_t process = 0;
    while (runtime->deaths.dead_count && ud_dead_has(&runtime->member.dead, process))
        process++;
    return process == runtime->self;
}

bool ud_drain_job(void)
{
    struct ud_runtime *runtime = ud_runtime();
    if (ud_library.ending != UD_NOT_ENDING)
        return !runtime->deaths.dead_count;
    ud_library.ending = UD_DRAINED;
    struct ud_totals totals = ud_own_totals();
    bool as_survivors = false;
    if (ud_is_serving()) {
        ud_enter();
        runtime->collectives.collective.finalizing = true;
        ud_close_all_comms(runtime);
        ud_leave();
        ud_poll_until(runtime, is_drained, runtime);
        /* A rank's streams may have closed while another still has a question for it. */
        if (!ud_library.record)
            ud_meet_through_mpi();
        as_survivors = ud_library.record || runtime->deaths.dead_count;
    }
    if (as_survivors)
        meet_as_survivors(&totals);
    else if (ud_library.counts_calls)
        ud_add_totals_through_mpi(&totals);
    runtime->serving = false;
    ud_enter();
    if (ud_library.settings.stats)
        ud_print_rank_line(runtime->self, ud_library.passed, ud_library.remark);
    if (ud_library.counts_calls && totals.ranks && is_first_survivor(runtime))
        ud_print_totals(&totals);
    ud_leave();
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
