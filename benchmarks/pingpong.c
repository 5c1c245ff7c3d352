/* Half the round trip of 8 bytes between two ranks: through the MPI's own calls, and through those
 * that the program would make, which `undying run` watches. Short runs of the two alternate. */
#define _GNU_SOURCE 1 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { RUNS = 201, TRIPS = 1000 };

struct calls {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *receive;
    __typeof__(MPI_Isend) *start_send;
    __typeof__(MPI_Irecv) *start_receive;
    __typeof__(MPI_Wait) *wait;
};

static void pass(const struct calls *calls, int blocks, int sends, int peer)
{
    double value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (blocks && sends)
        calls->send(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    else if (blocks)
        calls->receive(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (sends)
        calls->start_send(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &request);
    else
        calls->start_receive(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &request);
    if (!blocks)
        calls->wait(&request, MPI_STATUS_IGNORE);
}

static double nanoseconds(const struct calls *calls, int blocks, int rank)
{
    double start = MPI_Wtime();
    for (int i = 0; i < 2 * TRIPS; i++)
        pass(calls, blocks, i % 2 == rank, 1 - rank);
    return (MPI_Wtime() - start) * 1e9 / (2 * TRIPS);
}

static int ascending(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median(double values[RUNS])
{
    qsort(values, RUNS, sizeof *values, ascending);
    return values[RUNS / 2];
}

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Dl_info file;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &file);
    void *mpi = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    const struct calls own = {dlsym(mpi, "MPI_Send"), dlsym(mpi, "MPI_Recv"),
                              dlsym(mpi, "MPI_Isend"), dlsym(mpi, "MPI_Irecv"),
                              dlsym(mpi, "MPI_Wait")};
    const struct calls usual = {MPI_Send, MPI_Recv, MPI_Isend, MPI_Irecv, MPI_Wait};

    for (int blocks = 1; rank < 2 && blocks >= 0; blocks--) {
        double alone[RUNS];
        double ratios[RUNS];
        for (int run = 0; run < RUNS; run++) {
            alone[run] = nanoseconds(&own, blocks, rank);
            ratios[run] = nanoseconds(&usual, blocks, rank) / alone[run];
        }
        if (rank == 0)
            printf("%s: %.0f ns through the MPI's own calls, and %+.1f%% through the program's\n",
                   blocks ? "blocking" : "nonblocking", median(alone), 100 * (median(ratios) - 1));
    }
    return MPI_Finalize();
}
