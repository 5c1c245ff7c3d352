/* What the library shares with the application: threads, signals and children. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/dropin/scenarios.h"

enum { THREADS = 3 };
static MPI_Datatype shared_type;

static void *broadcast_on(void *own)
{
    MPI_Comm comm = *(MPI_Comm *)own;
    for (long round = 0; round < argument("rounds", 40); round++) {
        MPI_Comm twin = MPI_COMM_NULL;
        exercise(comm, round % 8 ? (size_t)(round * round) : 1 << 20);
        int gapped[] = {rank, rank, rank};
        cast((enum form)(round % 3), gapped, 1, shared_type, 0, comm);
        CHECK(gapped[0] == 0 && gapped[1] == rank && gapped[2] == 0);
        if (round % 16 == 0) {
            MPI_Comm_dup(comm, &twin);
            exercise(twin, 8);
            MPI_Comm_free(&twin);
        }
    }
    return NULL;
}

void threads(void)
{
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    CHECK(level == MPI_THREAD_MULTIPLE);
    MPI_Comm comms[THREADS];
    pthread_t all[THREADS];
    MPI_Type_vector(2, 1, 2, MPI_INT, &shared_type);
    MPI_Type_commit(&shared_type);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&all[i], NULL, broadcast_on, &comms[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(all[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Type_free(&shared_type);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int number)
{
    alarms += number == SIGALRM;
}

/* Broadcasts under a hail of signals. Then prints what must be the same without the interposer. */
void signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    exercise(MPI_COMM_WORLD, BEYOND_WINDOW);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(alarms > 0);

    unsigned long taken = 0;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        taken =
            4 * taken + 2UL * (action.sa_handler != SIG_DFL) + (sigismember(&blocked, number) > 0);
    }
    int level = -1;
    MPI_Query_thread(&level);
    CHECK(level == MPI_THREAD_SINGLE);
    if (rank == 0)
        printf("signals taken %lu\n", taken);
}

/* A child that ends, in whatever way, is not the rank's death. */
void forks(void)
{
    void *bytes = payload(BEYOND_WINDOW, 1, rank == 0);
    MPI_Request request = begin(IBCAST, bytes, BEYOND_WINDOW, MPI_BYTE, 0, MPI_COMM_WORLD);
    enum { EXECS, EXITS, IS_KILLED };
    for (int way = EXECS; way <= IS_KILLED; way++) {
        pid_t child = fork();
        if (child == 0) {
            close(STDERR_FILENO); /* to a leak checker, the other threads' memory is lost */
            if (way == EXECS)
                execlp("true", "true", NULL);
            if (way == IS_KILLED)
                raise(SIGKILL);
            exit(EXIT_SUCCESS);
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child);
        CHECK(way == IS_KILLED ? WTERMSIG(status) == SIGKILL : WIFEXITED(status));
    }
    end(request);
    verify(bytes, BEYOND_WINDOW, 1);
    pause_for(0.02); /* the library looks for deaths meanwhile */
    exercise(MPI_COMM_WORLD, 1000);
}
