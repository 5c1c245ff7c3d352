/* A Jacobi solver that loses two ranks, shrinks, and still finds the right answer.
 *
 *     undying run -n 6 ./solver
 *
 * Every rank holds the whole vector. In each sweep a rank computes its share of the rows and
 * broadcasts them. When a root has died, the survivors agree to repeat the sweep among themselves.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <undying.h>

enum { ROWS = 600, SWEEPS = 100 };

/* The system is 4 x[i] - x[i-1] - x[i+1] = b[i], with b made to fit this answer. */
static double answer(int row)
{
    return row < 0 || row >= ROWS ? 0 : row % 7;
}

static double relax(const double x[], int row)
{
    double b = 4 * answer(row) - answer(row - 1) - answer(row + 1);
    return (b + (row > 0 ? x[row - 1] : 0) + (row + 1 < ROWS ? x[row + 1] : 0)) / 4;
}

/* True if every share has come. */
static int sweep(const double x[], double next[], MPI_Comm comm)
{
    int rank = 0;
    int size = 0;
    int whole = 1;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int row = rank * ROWS / size; row < (rank + 1) * ROWS / size; row++)
        next[row] = relax(x, row);
    for (int root = 0; root < size; root++) {
        int first = root * ROWS / size;
        whole &= undying_bcast(next + first, (root + 1) * ROWS / size - first, MPI_DOUBLE, root,
                               comm) == MPI_SUCCESS;
    }
    return whole;
}

int main(int argc, char **argv)
{
    static double x[ROWS];
    static double next[ROWS];
    int me = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    for (int done = 0; done < SWEEPS;) {
        if ((me == 0 && done == 10) || (me == 3 && done == 25))
            raise(SIGKILL);
        int whole = sweep(x, next, comm);
        if (undying_comm_agree(comm, &whole) != MPI_SUCCESS)
            return 1; /* this rank has been evicted */
        if (whole) {
            memcpy(x, next, sizeof x);
            done++;
        } else if (undying_comm_shrink(comm, &comm) != MPI_SUCCESS) {
            return 1;
        }
    }

    int right = 1;
    for (int row = 0; row < ROWS; row++)
        right &= x[row] - answer(row) < 1e-9 && answer(row) - x[row] < 1e-9;
    int count = 0;
    MPI_Comm_rank(comm, &me);
    MPI_Reduce(&right, &count, 1, MPI_INT, MPI_SUM, 0, comm); /* the MPI's own, on the survivors */
    if (me == 0)
        printf("%d of %d ranks found the right answer\n", count, ranks);
    MPI_Finalize();
    return !right;
}
