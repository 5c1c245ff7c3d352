/* A task farm, written to ULFM. Rank 0 hands out ranges in which to count the primes, and gives a
 * dead worker's range to another. If rank 0 itself dies, the others shrink and begin again.
 *
 *     mpicc farm.c -o farm $(pkg-config --cflags --libs undying-ulfm)
 *     undying run -n 6 --kill random@0.1s --kill random@0.2s ./farm */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi-ext.h>

enum { TASKS = 100, RANGE = 20000 };
enum { NO_TASK = -1, DEAD = -2 };

static int count_primes(int task)
{
    int count = 0;
    for (int number = task * RANGE; number < (task + 1) * RANGE; number++) {
        bool prime = number > 1;
        for (int divisor = 2; prime && divisor * divisor <= number; divisor++)
            prime = number % divisor != 0;
        count += prime;
    }
    return count;
}

struct farm {
    MPI_Comm comm;
    int size, busy;
    int *task_of; /* by rank */
    int queue[TASKS], queued;
    long primes;
};

/* A send to a dead worker fails, and the next receive then reports the death. */
static void hand_out(struct farm *farm)
{
    for (int worker = 1; worker < farm->size && farm->queued; worker++) {
        if (farm->task_of[worker] == NO_TASK) {
            farm->task_of[worker] = farm->queue[--farm->queued];
            farm->busy++;
            MPI_Send(&farm->task_of[worker], 1, MPI_INT, worker, 0, farm->comm);
        }
    }
}

/* Once the deaths are acknowledged, a receive from any source waits for the others again. */
static void requeue(struct farm *farm)
{
    int deaths = 0;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group dead = MPI_GROUP_NULL;
    MPIX_Comm_ack_failed(farm->comm, farm->size, &deaths);
    MPIX_Comm_get_failed(farm->comm, &dead);
    MPI_Comm_group(farm->comm, &all);
    for (int i = 0; i < deaths; i++) {
        int worker = 0;
        MPI_Group_translate_ranks(dead, 1, &i, all, &worker);
        if (farm->task_of[worker] >= 0) {
            printf("task %d is done again, since its worker has died\n", farm->task_of[worker]);
            farm->queue[farm->queued++] = farm->task_of[worker];
            farm->busy--;
        }
        farm->task_of[worker] = DEAD;
    }
    MPI_Group_free(&all);
    MPI_Group_free(&dead);
}

static void collect(struct farm *farm)
{
    int count = 0;
    MPI_Status status;
    if (MPI_Recv(&count, 1, MPI_INT, MPI_ANY_SOURCE, 0, farm->comm, &status) != MPI_SUCCESS) {
        requeue(farm);
    } else if (farm->task_of[status.MPI_SOURCE] != DEAD) {
        farm->primes += count;
        farm->task_of[status.MPI_SOURCE] = NO_TASK;
        farm->busy--;
    }
}

static void lead(MPI_Comm comm)
{
    struct farm farm = {.comm = comm};
    MPI_Comm_size(comm, &farm.size);
    if (!(farm.task_of = malloc((size_t)farm.size * sizeof *farm.task_of)))
        exit(EXIT_FAILURE);
    for (int worker = 0; worker < farm.size; worker++)
        farm.task_of[worker] = NO_TASK;
    for (; farm.queued < TASKS; farm.queued++)
        farm.queue[farm.queued] = farm.queued;

    for (hand_out(&farm); farm.busy; hand_out(&farm))
        collect(&farm);
    while (farm.queued) /* no worker is left */
        farm.primes += count_primes(farm.queue[--farm.queued]);
    printf("there are %ld primes below %d\n", farm.primes, TASKS * RANGE);
    fflush(stdout);

    for (int worker = 1; worker < farm.size; worker++)
        MPI_Send(&(int){NO_TASK}, 1, MPI_INT, worker, 0, comm);
    free(farm.task_of);
}

/* False if rank 0 has died. */
static bool work(MPI_Comm comm)
{
    int task = NO_TASK;
    while (MPI_Recv(&task, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
        if (task == NO_TASK)
            return true;
        MPI_Send(&(int){count_primes(task)}, 1, MPI_INT, 0, 0, comm);
    }
    return false;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_WORLD;
    for (int done = false; !done;) {
        int rank = 0;
        MPI_Comm_rank(comm, &rank);
        if (rank == 0)
            lead(comm);
        done = rank == 0 || work(comm);
        MPIX_Comm_agree(comm, &done); /* the flag is valid even if this reports a death */
        if (!done)
            MPIX_Comm_shrink(comm, &comm);
    }
    return MPI_Finalize();
}
