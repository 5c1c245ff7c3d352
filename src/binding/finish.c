/* The end of the job. */
#include <inttypes.h>
#include <stdio.h>

#include "src/binding/agree.h"
#include "src/binding/request.h"
#include "src/binding/wiring.h"
#include "src/datatype/layout.h"
#include "src/runtime/dispatch.h"

/* After a death no MPI_Finalize holds the ranks together. One that leaves early must first have
 * gone this long without anybody asking it for the last decision. */
#define LAST_CALL (200 * UD_MILLISECOND)

static bool is_drained(void *runtime)
{
    return ud_is_drained(runtime);
}

static bool is_past_last_call(void *decided)
{
    ud_time asked = ud_runtime()->membership.agreements.last_late_vote;
    return ud_now() >= ud_max(*(ud_time *)decided, asked) + LAST_CALL;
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

static void meet_as_survivors(void)
{
    struct ud_runtime *runtime = ud_runtime();
    uint32_t flag = 0;
    uint32_t deaths = 0;
    ud_enter();
    ud_record_advance(ud_library.record, UD_FINALIZING);
    int error = ud_agree(NULL, &flag, &deaths);
    if (ud_library.record && !error) {
        ud_record_advance(ud_library.record, UD_FINALIZED);
        runtime->membership.job_ended = true;
    }
    ud_leave();
    ud_time decided = ud_now();
    if (runtime->deaths.dead_count && runtime->link)
        ud_poll_until(runtime, is_past_last_call, &decided);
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
           rank, runtime->deaths.plays_dead ? " (plays dead)" : "", broadcasts->served,
           broadcasts->engine.corrected, broadcasts->engine.repaired, passed,
           link ? link->refused : 0, transports, remark ? ", since " : "", remark ? remark : "");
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
