/* A Monte Carlo estimate of pi: a plain MPI program that knows nothing of Undying. It sums the
 * number of throws along with the hits, so the estimate is right whichever ranks have a part in it.
 *
 *     undying run -n 6 --on-death continue --kill 0@0.3s --kill 4@0.6s ./pi */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { THROWS_A_ROUND = 10000 };
static const double SECONDS = 1;

static double throw_darts(unsigned short seed[3])
{
    int hits = 0;
    for (int i = 0; i < THROWS_A_ROUND; i++) {
        double x = erand48(seed);
        double y = erand48(seed);
        hits += x * x + y * y < 1;
    }
    return hits;
}

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    unsigned short seed[3] = {1, 2, (unsigned short)rank};
    double start = MPI_Wtime();

    enum { HITS, THROWS, RANKS_OUT_OF_TIME, SUMS };
    double sums[SUMS] = {0};
    double hits = 0;
    double throws = 0;
    while (sums[RANKS_OUT_OF_TIME] == 0) {
        double own[SUMS] = {throw_darts(seed), THROWS_A_ROUND, MPI_Wtime() - start > SECONDS};
        MPI_Allreduce(own, sums, SUMS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        hits += sums[HITS];
        throws += sums[THROWS];
    }
    printf("rank %d: pi is %.5f, from %.0f throws; %.0f ranks threw in the last round\n", rank,
           4 * hits / throws, throws, sums[THROWS] / THROWS_A_ROUND);
    MPI_Finalize();
    return 0;
}
