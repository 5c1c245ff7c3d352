/* A plain MPI program that knows nothing of Undying. Try it with DYING_LIST=1,2. */
#include <mpi.h>
#include <stdio.h>

enum { NUMBERS = 16, ROUNDS = 100 };

int main(int argc, char **argv)
{
    int rank = 0;
    int received = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 1; round <= ROUNDS; round++) {
        int numbers[NUMBERS] = {0};
        for (int i = 0; i < NUMBERS && rank == 0; i++)
            numbers[i] = round + i;
        MPI_Bcast(numbers, NUMBERS, MPI_INT, 0, MPI_COMM_WORLD);
        int right = 1;
        for (int i = 0; i < NUMBERS; i++)
            right &= numbers[i] == round + i;
        received += right;
    }
    printf("rank %d has the data of %d of %d broadcasts\n", rank, received, ROUNDS);
    MPI_Finalize();
    return 0;
}
