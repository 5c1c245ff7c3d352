/* Broadcasts whose root is killed. Each survivor prints how many of them it got. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/harness/rank.h"

static char buffer[4 << 20];

static void die(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

static void die_after(double duration)
{
    signal(SIGALRM, die);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + (long)(duration * 1e6)},
              NULL);
}

static int take_part(uint64_t index, size_t size, int root)
{
    fill(buffer, size, rank == root ? index : ~index);
    int error = broadcast((enum form)(index % 7 % FORMS), buffer, size, root, MPI_COMM_WORLD);
    CHECK(error ? class_of(error) == UNDYING_ERR_PROC_FAILED : holds(buffer, size, index));
    return error;
}

/* The ranks run at different speeds, so that they are at different calls when the root dies. Only
 * one-shot broadcasts fail for good from the first failure on: each persistent request has a cut of
 * its own. So the whole pattern of outcomes is printed. */
static void at_random(void)
{
    int root = (int)argument("root", 0);
    size_t size = (size_t)argument("size", 8);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    srand48(argument("seed", 0) * 64 + rank);
    CHECK(take_part(0, size, root) == MPI_SUCCESS);
    CHECK(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
    bool is_victim = argument("victims", 0) >> rank & 1;
    if (is_victim)
        die_after(0.03 + 0.03 * drand48());
    uint64_t pattern = 0;
    uint64_t index = 1;
    for (int failures = 0; failures < 20; index++) {
        if (drand48() < 0.02)
            pause_for(0.005 * drand48());
        bool failed = take_part(index, size, root);
        failures += failed;
        pattern = pattern * 31 + failed;
    }
    while (argument("victims", 0) >> rank & 1)
        pause();
    printf("outcomes: %lx of %lu calls\n", pattern, index);
}

/* The root finishes its calls and dies. Only then do the ranks in `late` make theirs. */
static void late(void)
{
    static const size_t sizes[] = {4, 100000, 4};
    int dead = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    while (argument("late", 0) >> rank & 1 && !dead) {
        pause_for(0.01);
        undying_comm_dead(MPI_COMM_WORLD, 0, NULL, &dead);
    }
    for (uint64_t i = 0; i < 3; i++)
        CHECK(take_part(i, sizes[i], 0) == MPI_SUCCESS);
    if (rank == 0) {
        /* Between nodes, the bytes must have left. A survivor's answer shows that they have. */
        if (argument("witness", 0))
            MPI_Recv(NULL, 0, MPI_BYTE, (int)argument("witness", 0), 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        die(0);
    }
    if (rank == argument("witness", 0))
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    CHECK(take_part(7, 4, 0) != MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"at_random", at_random}, {"late", late}, {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
