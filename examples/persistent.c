/* A persistent broadcast through the C API.
 *
 *     DYING_LIST=1,2 mpiexec -n 4 ./persistent */
#include <stdio.h>
#include <undying.h>

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double time_step = 0;
    undying_request request;
    undying_bcast_init(&time_step, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int step = 1; step <= 100; step++) {
        if (rank == 0)
            time_step = 1.0 / step;
        undying_start(&request);
        undying_wait(&request, MPI_STATUS_IGNORE);
    }
    undying_request_free(&request);

    printf("rank %d has %g\n", rank, time_step);
    MPI_Finalize();
    return 0;
}
