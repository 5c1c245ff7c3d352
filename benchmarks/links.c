/* Times one large collective between hosts with limited links, for links.sh. A plain MPI program:
 *
 *     links bcast|allreduce|allgather BYTES RUNS [VICTIM SECONDS]
 *
 * prints the median seconds from the first rank's start to the last one's end, and the bytes on the
 * busiest link in one direction for each run. All hosts must share a clock. A victim dies that long
 * into the only timed run. An allgather's bytes are those of its result. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RUNS = 99, RECEIVED = 0, SENT = 1 };

static int rank, ranks;

static void require(bool condition, const char *problem)
{
    if (condition)
        return;
    fprintf(stderr, "links: %s\n", problem);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double link_bytes(int direction)
{
    FILE *file = fopen(direction == SENT ? "/sys/class/net/eth0/statistics/tx_bytes"
                                         : "/sys/class/net/eth0/statistics/rx_bytes",
                       "r");
    char text[32] = "";
    require(file && fgets(text, sizeof text, file), "this host has no eth0");
    fclose(file);
    return strtod(text, NULL);
}

static double greatest(double own)
{
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return own;
}

static void die(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

/* Returns the seconds. Rank 0's part is the only one that is not zero, so it is the result. */
static double run(const char *operation, double *in, double *out, int count, double lifetime)
{
    bool is_bcast = strcmp(operation, "bcast") == 0;
    bool is_gather = strcmp(operation, "allgather") == 0;
    int own = is_gather ? count / ranks : count;
    for (int i = 0; i < count; i++)
        out[i] = in[i] = rank ? 0 : i;
    MPI_Barrier(MPI_COMM_WORLD);
    if (lifetime > 0) {
        long microseconds = (long)(lifetime * 1e6);
        signal(SIGALRM, die);
        setitimer(ITIMER_REAL,
                  &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}},
                  NULL);
    }
    double start = now();
    if (is_bcast)
        MPI_Bcast(out, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    else if (is_gather)
        MPI_Allgather(in, own, MPI_DOUBLE, out, own, MPI_DOUBLE, MPI_COMM_WORLD);
    else
        MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double end = now();
    while (lifetime > 0)
        pause();
    double seconds = greatest(end) + greatest(-start);
    for (int i = 0; i < own; i++)
        require(out[i] == i, "the result is wrong");
    return seconds;
}

static int by_size(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(argc == 4 || argc == 6, "usage: links OPERATION BYTES RUNS [VICTIM SECONDS]");
    int count = (int)(strtol(argv[2], NULL, 10) / (long)sizeof(double));
    int runs = argc == 6 ? 1 : (int)strtol(argv[3], NULL, 10);
    double lifetime = argc == 6 && rank == strtol(argv[4], NULL, 10) ? strtod(argv[5], NULL) : 0;
    require(count >= ranks && runs >= 1 && runs <= MOST_RUNS, "too few bytes, or not 1 to 99 runs");
    double *in = malloc((size_t)count * sizeof *in);
    double *out = malloc((size_t)count * sizeof *out);
    require(in && out, "out of memory");

    run(argv[1], in, out, count, 0); /* opens the connections and maps the memory */
    double before[] = {link_bytes(RECEIVED), link_bytes(SENT)};
    double seconds[MOST_RUNS];
    for (int i = 0; i < runs; i++)
        seconds[i] = run(argv[1], in, out, count, lifetime);
    double received = link_bytes(RECEIVED) - before[RECEIVED];
    double sent = link_bytes(SENT) - before[SENT];
    double busiest = greatest(received > sent ? received : sent);
    qsort(seconds, (size_t)runs, sizeof *seconds, by_size);
    if (rank == 0)
        printf("result %.6f %.0f\n", seconds[runs / 2], busiest / runs);
    fflush(stdout);
    free(in);
    free(out);
    signal(SIGALRM, SIG_DFL);
    alarm(5); /* MPICH 4 over UCX's TCP often hangs in MPI_Finalize. */
    return MPI_Finalize();
}
