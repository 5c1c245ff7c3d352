/* Set-up. Whatever can fail on one process is followed by a vote, so that all go on alike. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/binding/attribute.h"
#include "src/binding/machine.h"
#include "src/binding/meeting.h"
#include "src/binding/wiring.h"
#include "src/datatype/layout.h"
#include "src/operator/operator.h"
#include "src/runtime/dispatch.h"

void ud_meet_supervisor(void)
{
    if (!ud_library.record)
        ud_library.record = ud_record_claim();
}

bool ud_is_second_runtime(void)
{
    return !ud_library.record && ud_record_is_claimed();
}

static bool libfabric_has_fast_provider(void)
{
    const char *why = NULL;
    struct ud_offers *offers = ud_offers_new((struct ud_ofi_wish){.no_tcp = true}, &why);
    ud_offers_free(offers);
    return !why;
}

/* That level slows all of the program's calls, and can make an MPI give up its best transport. The
 * library needs it only if its own messages are going to travel over the MPI. */
bool ud_wants_thread_multiple(void)
{
    char message[UD_MESSAGE_SIZE];
    struct ud_settings settings = ud_default_settings();
    if (!ud_settings_from_environment(&settings, message) || !settings.thread)
        return false;
    if (settings.transport == UD_VIA_MPI || settings.transport == UD_VIA_OFI)
        return settings.transport == UD_VIA_MPI;
    if (ud_launched_on_one_node())
        return false;
    return settings.transport == UD_VIA_SHM ||
           (!ud_library.record && ud_has_fast_fabric() && !libfabric_has_fast_provider());
}

/* NULL, or what is wrong. */
static const char *read_settings(char message[UD_MESSAGE_SIZE])
{
    enum { MAX_HINT = 64 << 20 };
    struct ud_settings *settings = &ud_library.settings;
    *settings = ud_default_settings();
    if (!ud_settings_from_environment(settings, message))
        return message;
    if (!ud_parse_ranks(settings->dying_list, ud_runtime()->size, NULL)) {
        snprintf(message, UD_MESSAGE_SIZE,
                 "DYING_LIST=\"%.100s\" is not valid; allowed: ranks from 0 to %u",
                 settings->dying_list, ud_runtime()->size - 1);
        return message;
    }
    if (ud_library.record && !settings->thread)
        return "UNDYING_THREAD=\"off\" is not valid under `undying run`; allowed: on";
    if (ud_runtime()->size > UD_MAX_RANKS)
        return "the job has more than 2^26 ranks";
    if (settings->count_max > settings->window && settings->window < MAX_HINT)
        settings->window = settings->count_max < MAX_HINT ? settings->count_max : MAX_HINT;
    return NULL;
}

static int on_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    ud_drain_job();
    ud_leave_mpi();
    return MPI_SUCCESS;
}

/* MPI_Finalize deletes MPI_COMM_SELF's attributes first, the latest first. */
static bool hook_finalize(void)
{
    int key = MPI_KEYVAL_INVALID;
    return !PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL) &&
           !PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) && !PMPI_Comm_free_keyval(&key);
}

static void stand_aside(const char *why)
{
    ud_thread_stop(&ud_runtime()->thread);
    ud_close_link(false);
    ud_leave_node();
    ud_library.remark = why;
}

/* Without the thread, a rank that waits in MPI_Recv forwards nothing, so a correct program can
 * hang. A program that only has the interposer preloaded is therefore not served without it, unless
 * its user's settings ask for just that. */
static bool needs_thread(bool may_run)
{
    const struct ud_settings *settings = &ud_library.settings;
    return ud_library.record ||
           (ud_library.interposed && settings->thread && !*settings->dying_list &&
            (may_run || settings->transport == UD_VIA_AUTO));
}

static bool open_protocols(void)
{
    const struct ud_settings *settings = &ud_library.settings;
    bool *plays_dead =
        *settings->dying_list ? calloc(ud_runtime()->size, sizeof *plays_dead) : NULL;
    if (*settings->dying_list && !plays_dead)
        return false;
    ud_parse_ranks(settings->dying_list, ud_runtime()->size, plays_dead);
    return ud_protocols_open(ud_runtime(), (uint64_t)settings->window, plays_dead);
}

/* Adds to the remark on why libfabric is not used, which lies in the library's `reason`. */
static const char *why_only_the_mpi(void)
{
    char *reason = ud_library.reason;
    size_t used = strlen(reason);
    snprintf(reason + used, sizeof ud_library.reason - used, "%s%s", used ? ", so " : "",
             "only the MPI reaches all ranks, and not from a second thread");
    return reason;
}

static void start_runtime(MPI_Comm comm)
{
    struct ud_runtime *runtime = ud_runtime();
    int level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&level);
    /* No other thread may be inside the MPI when MPI_Finalize begins, and only the interposer
     * learns of that in time. */
    bool may_call_mpi = ud_library.interposed && level == MPI_THREAD_MULTIPLE;
    bool may_run =
        ud_library.settings.thread && (ud_library.hidden == MPI_COMM_NULL || may_call_mpi);
    ud_lock_bias(&runtime->lock, level != MPI_THREAD_MULTIPLE || ud_library.one_caller);
    enum { READY, MAY_RUN, THREADED, VOTES };
    uint64_t votes[VOTES] = {[READY] = runtime->directory.roster && open_protocols() &&
                                       !ud_layouts_open() && ud_comms_open(),
                             [MAY_RUN] = may_run,
                             [THREADED] = may_run && ud_thread_start(runtime)};
    ud_and_all(comm, votes, VOTES);
    if (!votes[READY] || (!votes[THREADED] && needs_thread(votes[MAY_RUN]))) {
        stand_aside(votes[READY] && !votes[MAY_RUN] ? why_only_the_mpi()
                                                    : "a rank is out of memory or threads");
        return;
    }
    runtime->broadcasts.engine.unattended = !votes[THREADED];
    if (runtime->broadcasts.engine.unattended)
        ud_thread_stop(&runtime->thread);
    runtime->serving = true;
    if (runtime->thread.running)
        ud_thread_release(&runtime->thread);
}

static void configure(struct ud_runtime *runtime, const struct ud_settings *settings)
{
    runtime->wishes = settings->wishes;
    runtime->silence_limit = settings->silence_limit;
    runtime->detection_delay = settings->detection_delay;
    runtime->supervised = ud_library.record;
    ud_install_hooks(&runtime->hooks);
    ud_kernels_open();
}

/* NULL, or why the job cannot be served. */
static const char *wire_up(MPI_Comm comm, const struct ud_survey *survey, int *error)
{
    if (ud_library.mpi_has_ulfm)
        return "the MPI's own ULFM is on, and only the MPI hears of its failures (use `undying "
               "run`)";
    if (survey->gpu_buffers)
        return "the MPI takes GPU buffers (set UNDYING_BUFFERS=host if the program passes none)";
    if (survey->short_of_memory)
        return "a rank has too little memory left (see ulimit -v)";
    const char *obstacle = ud_share_node(comm, survey, error);
    return obstacle ? obstacle : ud_open_link(comm, survey, error);
}

static int set_up(MPI_Comm comm)
{
    char message[UD_MESSAGE_SIZE];
    if (ud_runtime()->self == 0)
        ud_warn_of_unknown_variables();
    struct ud_survey survey;
    if (!ud_consent(comm, read_settings(message), &survey))
        return MPI_ERR_ARG;
    if (ud_library.settings.on_death == UD_ON_DEATH_CONTINUE)
        ud_record_note_recovery(ud_library.record, UD_ANY_LOSS);
    ud_library.counts_calls = survey.wants_stats;
    configure(ud_runtime(), &ud_library.settings);
    int error = MPI_SUCCESS;
    const char *obstacle = wire_up(comm, &survey, &error);
    if (obstacle)
        stand_aside(obstacle);
    else
        start_runtime(comm);

    /* Under `undying run` the user counts on surviving, and must not be let down in silence. */
    if (!error && ud_library.record && !ud_is_serving()) {
        if (ud_runtime()->self == 0)
            ud_say("this job could not survive a death: %s", ud_library.remark);
        error = MPI_ERR_OTHER;
    }
    return error;
}

int ud_start_job(MPI_Comm comm)
{
    struct ud_runtime *runtime = ud_runtime();
    int rank = 0;
    int size = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    runtime->self = (uint32_t)rank;
    runtime->size = (uint32_t)size;
    ud_library.hidden = MPI_COMM_NULL;
    ud_meet_supervisor();
    ud_record_note_world(ud_library.record, runtime->size);

    MPI_Comm ordered = MPI_COMM_WORLD;
    int error = comm == MPI_COMM_WORLD ? MPI_SUCCESS : PMPI_Comm_split(comm, 0, rank, &ordered);
    if (!error)
        error = set_up(ordered);
    if (ordered != MPI_COMM_WORLD)
        PMPI_Comm_free(&ordered);
    if (error)
        return error;
    ud_library.started = true;
    if (!hook_finalize())
        error = MPI_ERR_NO_MEM;
    else
        ud_record_advance(ud_library.record, UD_RUNNING);
    return error;
}
