/* Broadcasts along the usual binary tree, and gets that tree back as a graph communicator.
 *
 *     mpiexec -n 6 ./tree */
#include <stdio.h>
#include <undying.h>

int main(int argc, char **argv)
{
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int neighbours[] = {rank ? (rank - 1) / 2 : MPI_PROC_NULL,
                        2 * rank + 1 < size ? 2 * rank + 1 : MPI_PROC_NULL,
                        2 * rank + 2 < size ? 2 * rank + 2 : MPI_PROC_NULL};
    int value = rank ? 0 : 42;
    undying_request request;
    undying_bcast_init_tree(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, 3, neighbours, MPI_INFO_NULL,
                            &request);
    undying_start(&request);
    undying_wait(&request, MPI_STATUS_IGNORE);

    /* Each parent tells its children which one they are. The root's slot stays as it is. */
    MPI_Comm graph;
    int degree = 0;
    int turn = -1;
    undying_request_graph(request, &graph, &degree);
    MPI_Neighbor_alltoall((int[]){0, 1}, 1, MPI_INT, &turn, 1, MPI_INT, graph);
    printf("rank %d has %d and is child %d\n", rank, value, turn);

    MPI_Comm_free(&graph);
    undying_request_free(&request);
    MPI_Finalize();
    return 0;
}
