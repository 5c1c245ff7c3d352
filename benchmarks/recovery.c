/* What a death costs, under `undying run` and under an MPI with ULFM:
 *
 *     recovery bcast | allreduce   from the death until every survivor has the next 8-byte result:
 *                                  by just making the call, or with revoke, agree, shrink and retry
 *     recovery shrink              revoke, agree and shrink, once the death is known
 *     recovery agree               one agreement, while nobody is dead */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#if defined OPEN_MPI && !defined OMPI_HAVE_MPI_EXT_FTMPI
/* The interposer defines them. */
__attribute__((weak)) int MPIX_Comm_revoke(MPI_Comm), MPIX_Comm_agree(MPI_Comm, int *),
    MPIX_Comm_shrink(MPI_Comm, MPI_Comm *);
#endif

enum { VICTIM = 1, VALUE = 42 };

static MPI_Comm comm;
static int rank;

/* The ranks share this machine's clock. */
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

/* Returns the time of the victim's death, so long `after` it. */
static double kill_victim(double after)
{
    double death = seconds() + 0.3;
    MPI_Bcast(&death, 1, MPI_DOUBLE, 0, comm);
    sleep_until(rank == VICTIM ? death : death + after);
    if (rank == VICTIM)
        raise(SIGKILL);
    return death;
}

static void recover(int *whole)
{
    if (!*whole)
        MPIX_Comm_revoke(comm);
    MPIX_Comm_agree(comm, whole);
    MPIX_Comm_shrink(comm, &comm);
}

static bool deliver(bool sums)
{
    long value = rank ? 0 : VALUE;
    int error = sums ? MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, comm)
                     : MPI_Bcast(&value, 1, MPI_LONG, 0, comm);
    if (!error && value != VALUE)
        MPI_Abort(comm, EXIT_FAILURE);
    return !error;
}

static double time_next_result(bool sums)
{
    deliver(sums);
    double death = kill_victim(100e-6);
    int whole = deliver(sums);
    bool had_it = whole;
    double first = seconds();
    if (!getenv("UNDYING_RUN_ATTEMPT"))
        recover(&whole);
    if (!whole && !deliver(sums))
        MPI_Abort(comm, EXIT_FAILURE);
    return (had_it ? first : seconds()) - death;
}

static double time_shrink(void)
{
    const double pause = 0.3;
    double start = kill_victim(0) + pause;
    MPI_Recv(NULL, 0, MPI_BYTE, VICTIM, 0, comm, MPI_STATUS_IGNORE);
    sleep_until(start);
    recover(&(int){false});
    return seconds() - start;
}

static double time_agreement(void)
{
    enum { ROUNDS = 2000 };
    double start = 0;
    for (int round = -ROUNDS / 10; round < ROUNDS; round++) {
        start = round ? start : seconds();
        int flag = ~(1 << rank % 16);
        if (MPIX_Comm_agree(comm, &flag) || flag & 1)
            MPI_Abort(comm, EXIT_FAILURE);
    }
    return (seconds() - start) / ROUNDS;
}

int main(int argc, char **argv)
{
    const char *operation = argc == 2 ? argv[1] : "";
    bool sums = strcmp(operation, "allreduce") == 0;
    bool agrees = strcmp(operation, "agree") == 0;
    bool shrinks = strcmp(operation, "shrink") == 0;
    if (!sums && !agrees && !shrinks && strcmp(operation, "bcast") != 0) {
        fputs("usage: recovery bcast | allreduce | agree | shrink\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Barrier(comm);

    double time = agrees ? time_agreement() : shrinks ? time_shrink() : time_next_result(sums);
    if (!MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, comm) && rank == 0)
        printf("recovery,%s,%s,8,%.2f\n", operation, agrees ? "nobody dead" : "after a death",
               1e6 * time);
    fflush(stdout);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
