/* The time from a rank's death until every survivor has the next 8-byte broadcast: under
 * `undying run` by just broadcasting, and otherwise with ULFM's revoke, agree and shrink. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void sleep_until(double time)
{
    struct timespec until = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Returns when this rank had the value. */
static double deliver(long *value, MPI_Comm *comm)
{
    int whole = MPI_Bcast(value, 1, MPI_LONG, 0, *comm) == MPI_SUCCESS;
    double time = seconds();
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
    if (getenv("UNDYING_RUN_RECORD"))
        return time;
    int had_it = whole;
    if (!whole)
        MPIX_Comm_revoke(*comm);
    MPIX_Comm_agree(*comm, &whole);
    MPIX_Comm_shrink(*comm, comm);
    if (!whole)
        MPI_Bcast(value, 1, MPI_LONG, 0, *comm);
    return had_it ? time : seconds();
#else
    return whole ? time : -1;
#endif
}

int main(int argc, char **argv)
{
    enum { VICTIM = 1, VALUE = 42 };
    int rank = 0;
    int size = 0;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Barrier(comm);

    /* The ranks share this machine's clock. The broadcast starts just after the death. */
    double death = seconds() + 0.3;
    MPI_Bcast(&death, 1, MPI_DOUBLE, 0, comm);
    sleep_until(rank == VICTIM ? death : death + 100e-6);
    if (rank == VICTIM)
        raise(SIGKILL);
    long value = rank ? 0 : VALUE;
    double own = deliver(&value, &comm) - death;
    if (value != VALUE)
        MPI_Abort(comm, EXIT_FAILURE);

    double slowest = 0;
    MPI_Comm_size(comm, &size);
    for (int root = 0; root < size; root++) {
        double time = own;
        if (MPI_Bcast(&time, 1, MPI_DOUBLE, root, comm) == MPI_SUCCESS && time > slowest)
            slowest = time;
    }
    if (rank == 0)
        printf("recovery,bcast,after a death,8,%.1f\n", 1e6 * slowest);
    fflush(stdout);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
