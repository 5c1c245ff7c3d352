/* Scatter tasks, compute, gather the results. The root asks which ranks' results are missing, and
 * does their tasks again itself.
 *
 *     undying run -n 4 --on-death continue --kill 2@0.1s ./redo */
#include <stdio.h>
#include <time.h>

#include <undying.h>

static long square_slowly(long number)
{
    nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL);
    return number * number;
}

static void redo_missing(const long *tasks, long *results, int ranks)
{
    int missing[ranks];
    int count = 0;
    undying_comm_missing(MPI_COMM_WORLD, ranks, missing, &count);
    for (int i = 0; i < count; i++) {
        printf("doing the task of rank %d again\n", missing[i]);
        results[missing[i]] = square_slowly(tasks[missing[i]]);
    }
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long tasks[ranks];
    long results[ranks];
    for (int i = 0; i < ranks; i++)
        tasks[i] = i + 1;

    long task = 0;
    undying_scatter(tasks, 1, MPI_LONG, &task, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    long result = square_slowly(task);
    undying_gather(&result, 1, MPI_LONG, results, 1, MPI_LONG, 0, MPI_COMM_WORLD);

    if (rank == 0) {
        redo_missing(tasks, results, ranks);
        long sum = 0;
        for (int i = 0; i < ranks; i++)
            sum += results[i];
        printf("the sum of the squares from 1 to %d is %ld\n", ranks, sum);
    }
    MPI_Finalize();
    return 0;
}
