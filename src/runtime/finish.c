/* The end of the job. */
#include <inttypes.h>
#include <stdio.h>

#include "src/datatype/layout.h"
#include "src/runtime/interposer.h"
#include "src/runtime/membership.h"
#include "src/runtime/request.h"

/* After a death no MPI_Finalize holds the ranks together. One that leaves early must first have
 * gone this long without anybody asking it for the last decision. */
#define LAST_CALL (200 * UD_MILLISECOND)

bool ud_interposed;

static enum { RUNNING, DRAINED, LEFT_MPI } state;

static bool is_drained(void *unused)
{
    (void)unused;
    return ud_open_channels() == 0;
}

static bool is_past_last_call(void *decided)
{
    ud_time since =
        *(ud_time *)decided > ud_last_late_vote() ? *(ud_time *)decided : ud_last_late_vote();
    return ud_now() >= since + LAST_CALL;
}

void ud_meet_through_mpi(void)
{
    MPI_Request barrier = MPI_REQUEST_NULL;
    PMPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    int met = 0;
    for (uint32_t idle = 0; !met && !ud_deaths.gone_count; ud_relax(&idle)) {
        ud_enter();
        ud_progress();
        ud_leave();
        PMPI_Test(&barrier, &met, MPI_STATUS_IGNORE);
    }
}

static void meet_as_survivors(void)
{
    uint32_t flag = 0;
    uint32_t deaths = 0;
    ud_enter();
    if (ud_job.record && !ud_job.evicted) {
        ud_job.record->silence_limit = ud_job.settings.silence_limit;
        ud_job.record->stage = UD_FINALIZING;
    }
    int error = ud_agree(NULL, &flag, &deaths);
    if (ud_job.record && !error) {
        ud_job.record->survivors = ud_job.size - ud_deaths.gone_count;
        ud_job.record->stage = UD_FINALIZED;
    }
    ud_leave();
    ud_time decided = ud_now();
    if (ud_deaths.gone_count && ud_job.link)
        ud_poll_until(is_past_last_call, &decided);
}

static void print_stats(const struct ud_job *job)
{
    char transports[128];
    snprintf(transports, sizeof transports, "%s%s%s%s", job->shm ? "shm" : "",
             job->shm && job->link ? "+" : "", job->link ? job->link->name : "",
             job->shm || job->link ? "" : "none");
    ud_say("rank %u%s: served %" PRIu64 ", corrected %" PRIu64 ", repaired %" PRIu64
           ", passed to the MPI %" PRIu64 ", refused frames %" PRIu64 "; transport %s%s%s",
           job->self, job->plays_dead ? " (plays dead)" : "", job->served, job->engine.corrected,
           job->engine.repaired, (uint64_t)job->passed, job->link ? job->link->refused : 0,
           transports, job->remark ? ", since " : "", job->remark ? job->remark : "");
}

void ud_report_unstarted(uint32_t rank)
{
    char message[UD_MESSAGE_SIZE];
    struct ud_settings settings = ud_default_settings();
    if (ud_settings_from_environment(&settings, message) && settings.stats)
        print_stats(&(struct ud_job){.self = rank,
                                     .passed = atomic_exchange(&ud_job.passed, 0),
                                     .remark = "the program has not called MPI_Init"});
}

bool ud_drain_job(void)
{
    if (state != RUNNING)
        return !ud_deaths.gone_count;
    state = DRAINED;
    if (ud_is_serving()) {
        ud_enter();
        ud_close_all_comms();
        ud_leave();
        ud_poll_until(is_drained, NULL);
        /* A rank's streams may have closed while another still has a question for it. */
        if (!ud_job.record)
            ud_meet_through_mpi();
        if (ud_job.record || ud_deaths.gone_count)
            meet_as_survivors();
    }
    ud_job.phase = UD_PASSING;
    if (ud_job.settings.stats) {
        ud_enter();
        print_stats(&ud_job);
        ud_leave();
    }
    return !ud_deaths.gone_count;
}

void ud_release_transports(bool deaths)
{
    if (ud_job.link)
        ud_job.link->carrier->close(ud_job.link, deaths);
    if (ud_job.hidden != MPI_COMM_NULL && !deaths)
        PMPI_Comm_free(&ud_job.hidden);
    ud_shm_close(ud_job.shm);
    ud_job.link = NULL;
    ud_job.shm = NULL;
}

void ud_leave_mpi(void)
{
    if (state != DRAINED)
        return;
    state = LEFT_MPI;
    ud_enter();
    ud_requests_close();
    ud_comms_close();
    ud_leave();
    ud_layouts_close();
    if (!ud_job.record || ud_job.hidden != MPI_COMM_NULL)
        ud_end_job();
}

void ud_end_job(void)
{
    ud_thread_stop();
    ud_job.chores_due = false;
    ud_release_transports(ud_deaths.gone_count);
    ud_engine_finish(&ud_job.engine);
    ud_window_close();
    ud_membership_close();
}
