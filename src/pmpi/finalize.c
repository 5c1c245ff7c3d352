/* The end of the job. Mostly the MPI's own MPI_Finalize ends the library, through an attribute. But
 * after a death it hangs or aborts, so under `undying run` the survivors leave it out. And once it
 * has begun, the library's thread must not be inside the MPI any more. */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "src/pmpi/wrappers.h"
#include "src/runtime/interposer.h"
#include "src/runtime/membership.h"

static atomic_bool finalized;

static bool ends_before_mpi(void)
{
    return ud_job.record || (ud_is_serving() && ud_job.hidden != MPI_COMM_NULL);
}

/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, the latest first. Libraries count on
 * that to clean up, so it must happen without the MPI's help too. */
static struct self_key {
    int key;
    struct self_key *earlier;
} * _Atomic self_keys;

int MPI_Comm_set_attr(MPI_Comm comm, int comm_keyval, void *attribute_val)
{
    int error = PMPI_Comm_set_attr(comm, comm_keyval, attribute_val);
    struct self_key *entry =
        !error && comm == MPI_COMM_SELF && ends_before_mpi() ? malloc(sizeof *entry) : NULL;
    if (entry) {
        entry->key = comm_keyval;
        entry->earlier = atomic_exchange(&self_keys, entry);
    }
    return error;
}

static void delete_self_attributes(void)
{
    /* A key may have been deleted or freed since, which is no error of the application's. */
    PMPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (struct self_key *entry = self_keys; entry; entry = self_keys) {
        self_keys = entry->earlier;
        PMPI_Comm_delete_attr(MPI_COMM_SELF, entry->key);
        free(entry);
    }
}

static void *finalize_mpi(void *done)
{
    PMPI_Finalize();
    sem_post(done);
    return NULL;
}

/* A rank can still die while the others are in there. So the call runs on a thread that can be left
 * behind. */
static void try_to_finalize_mpi(void)
{
    enum { TURNS_A_SECOND = 50 };
    const ud_time turn = 1000 * UD_MILLISECOND / TURNS_A_SECOND;
    static sem_t done; /* TSan does not know pthread_clockjoin_np */
    pthread_t thread;
    if (sem_init(&done, 0, 0) || pthread_create(&thread, NULL, finalize_mpi, &done)) {
        PMPI_Finalize();
        return;
    }
    ud_time waited = 0;
    for (int grace = TURNS_A_SECOND; grace && waited < ud_job.settings.stall_limit;
         waited += turn) {
        ud_time end = ud_now() + turn;
        struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
        int late = 0;
        while ((late = sem_clockwait(&done, CLOCK_MONOTONIC, &until)) && errno == EINTR)
            continue;
        if (!late) {
            pthread_join(thread, NULL);
            return;
        }
        grace -= ud_deaths.gone_count != 0;
    }
    pthread_detach(thread);
}

int MPI_Finalize(void)
{
    if (!ends_before_mpi() || finalized)
        return PMPI_Finalize();
    delete_self_attributes();
    bool all_alive = ud_drain_job();
    ud_leave_mpi();
    if (!ud_job.record)
        return PMPI_Finalize();
    if (all_alive)
        try_to_finalize_mpi();
    ud_end_job();
    finalized = true;
    return MPI_SUCCESS;
}

int MPI_Finalized(int *flag)
{
    if (!finalized || !flag)
        return PMPI_Finalized(flag);
    *flag = true;
    return MPI_SUCCESS;
}

#ifdef MPI_SESSION_NULL
/* A program that never calls MPI_Init has no other end at which to print the stats. */
int MPI_Session_finalize(MPI_Session *session)
{
    MPI_Group world = MPI_GROUP_NULL;
    if (ud_job.phase == UD_UNSTARTED && ud_job.passed && session &&
        !PMPI_Group_from_session_pset(*session, "mpi://WORLD", &world)) {
        int rank = 0;
        PMPI_Group_rank(world, &rank);
        PMPI_Group_free(&world);
        ud_report_unstarted((uint32_t)rank);
    }
    return PMPI_Session_finalize(session);
}
#endif

int MPI_Abort(MPI_Comm comm, int errorcode)
{
    if (ud_job.record && ud_job.record->stage == UD_OUSTED)
        _Exit(errorcode); /* it is out of the job already, and must not end the survivors' */
    if (ud_job.record) {
        ud_job.record->abort_code = errorcode;
        ud_job.record->stage = UD_ABORTING;
    }
    return PMPI_Abort(comm, errorcode);
}
