/* The end of the job. Mostly the MPI's own MPI_Finalize ends the library, through an attribute. But
 * after a death it hangs or aborts, so under `undying run` the survivors leave it out. And once it
 * has begun, the library's thread must not be inside the MPI any more. */
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

#include "src/binding/library.h"
#include "src/pmpi/attributes.h"
#include "src/pmpi/revoked.h"
#include "src/pmpi/wrappers.h"

static atomic_bool finalized;

static bool ends_before_mpi(void)
{
    return ud_library.record || (ud_is_serving() && ud_library.hidden != MPI_COMM_NULL);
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
    for (int grace = TURNS_A_SECOND; grace && waited < ud_library.settings.stall_limit;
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
        grace -= ud_runtime()->deaths.dead_count != 0;
    }
    pthread_detach(thread);
}

int MPI_Finalize(void)
{
    if (!ends_before_mpi() || finalized)
        return PMPI_Finalize();
    ud_delete_self_attributes();
    UD_BEGIN_CALL();
    bool all_alive = ud_drain_job();
    if (all_alive)
        ud_free_damaged_comms();
    ud_leave_mpi();
    if (!ud_library.record)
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
    if (!ud_library.started && ud_library.passed && session &&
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
    if (!ud_library.record)
        return PMPI_Abort(comm, errorcode);
    fflush(stdout);
    ud_say("rank %u has called MPI_Abort with code %d", ud_runtime()->self, errorcode);
    ud_record_abort(ud_library.record, errorcode);
}
