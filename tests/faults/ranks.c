/* Real deaths, stops and aborts, under `undying run`. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/harness/rank.h"

static char buffer[16 << 20];

static bool is_victim(int who)
{
    return argument("victims", 0) >> who & 1;
}

static void line_up(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int all = 1;
    CHECK(undying_comm_agree(MPI_COMM_WORLD, &all) == MPI_SUCCESS);
}

/* The kernel sends the signal, so it can strike between any two instructions. */
static void signal_self_after(int signal, double delay)
{
    timer_t timer;
    long nanoseconds = (long)(delay * 1e9) + 1;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct itimerspec when = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, 0, &when, NULL));
}

/* Broadcasts from `root` until that says stop. Returns the first error. */
static int stream_for(double duration, int root)
{
    size_t size = (size_t)argument("size", 8);
    double end = seconds() + duration;
    for (uint64_t i = 0;; i++) {
        int more = seconds() < end || i < 3;
        int error = broadcast(BCAST, &more, sizeof more, root, MPI_COMM_WORLD);
        if (error || !more)
            return error;
        if (rank == root)
            fill(buffer, size, i);
        if ((error = broadcast((enum form)(i % FORMS), buffer, size, root, MPI_COMM_WORLD)))
            return error;
        CHECK(holds(buffer, size, i));
    }
}

static void expect_dead_victims(void)
{
    int expected = 0;
    int dead[64];
    int count = 0;
    for (int who = 0; who < ranks; who++)
        expected += is_victim(who);
    for (; count < expected; pause_for(0.001))
        CHECK(undying_comm_dead(MPI_COMM_WORLD, 64, dead, &count) == MPI_SUCCESS);
    for (int i = 0; i < count; i++)
        CHECK(is_victim(dead[i]));
}

static void chaos(void)
{
    const double duration = 0.2;
    line_up();
    srand48(argument("seed", 0) * 64 + rank);
    if (is_victim(rank))
        signal_self_after(SIGKILL, drand48() * duration);
    CHECK(stream_for(duration, (int)argument("root", 0)) == MPI_SUCCESS);
    while (is_victim(rank))
        pause();
}

/* The machine's clock is the same for all, so the root can say when it will die. */
static void dead_root(void)
{
    line_up();
    double death = seconds() + 0.1;
    CHECK(broadcast(BCAST, &death, sizeof death, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
    if (is_victim(rank))
        signal_self_after(SIGKILL, death > seconds() ? death - seconds() : 0);
    CHECK(class_of(stream_for(1e6, 0)) == UNDYING_ERR_PROC_FAILED);
    while (is_victim(rank))
        pause();
    printf("rank %d had the error after %.1f ms\n", rank, 1e3 * (seconds() - death));
    CHECK(stream_for(0, ranks - 1) == MPI_SUCCESS);
}

static void busy(void)
{
    line_up();
    for (double end = seconds() + (double)argument("seconds", 0); rank == 1 && seconds() < end;)
        continue;
    CHECK(stream_for(0, 0) == MPI_SUCCESS);
}

/* Ranks 0 and 1 fill their rings many times over while the others sleep. */
static void noisy_mates(void)
{
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2, rank, &pair);
    line_up();
    pause_for(rank < 2 ? 0 : 3);
    buffer[0] = 1;
    for (double end = seconds() + 3; rank < 2 && buffer[0];) {
        buffer[0] = (char)(seconds() < end);
        CHECK(MPI_Bcast(buffer, 4096, MPI_BYTE, 1, pair) == MPI_SUCCESS);
    }
    CHECK(stream_for(0, 0) == MPI_SUCCESS);
    MPI_Comm_free(&pair);
}

enum { SLOW_PAGE = 1 << 16, SLOW_PAGES = 700 };
static char *slow_buffer;

static void open_page_slowly(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    size_t offset = (size_t)((char *)info->si_addr - slow_buffer) / SLOW_PAGE * SLOW_PAGE;
    nanosleep(&(struct timespec){.tv_nsec = 4000000}, NULL);
    mprotect(slow_buffer + offset, SLOW_PAGE, PROT_READ | PROT_WRITE);
}

/* For one rank, a single broadcast takes seconds in which it never has to wait for the other. */
static void slow_copy(void)
{
    size_t size = (size_t)SLOW_PAGES * SLOW_PAGE;
    slow_buffer = mmap(NULL, size, rank == argument("slow", 0) ? PROT_NONE : PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = open_page_slowly, .sa_flags = SA_SIGINFO};
    CHECK(slow_buffer != MAP_FAILED && !sigaction(SIGSEGV, &action, NULL));
    line_up();
    CHECK(broadcast(BCAST, slow_buffer, size, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
    CHECK(stream_for(0, 0) == MPI_SUCCESS);
}

/* Ranks 0 and 2 wait for each other across an intercommunicator, long after rank 1 has died. */
static void late_across(void)
{
    MPI_Comm across = MPI_COMM_NULL;
    if (rank != 1)
        MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 2 - rank, 0, &across);
    line_up();
    if (rank == 1)
        raise(SIGKILL);
    pause_for(rank ? 0 : 1);
    CHECK(MPI_Barrier(across) == MPI_SUCCESS);
    MPI_Comm_free(&across);
}

/* The survivors make a communicator by themselves, and one of them is late. */
static void late_group(void)
{
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group live = MPI_GROUP_NULL;
    MPI_Comm smaller = MPI_COMM_NULL;
    line_up();
    if (rank == 1)
        raise(SIGKILL);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, (int[]){1}, &live);
    pause_for(rank ? 0 : 1);
    CHECK(MPI_Comm_create_group(MPI_COMM_WORLD, live, 0, &smaller) == MPI_SUCCESS);
    MPI_Comm_free(&smaller);
    MPI_Group_free(&live);
    MPI_Group_free(&world);
}

static struct rlimit files_at_launch;

static void descriptors(void)
{
    struct rlimit files;
    CHECK(!getrlimit(RLIMIT_NOFILE, &files) &&
          files.rlim_cur >= files_at_launch.rlim_cur + (rlim_t)ranks - 1);
}

static void steady(void)
{
    line_up();
    printf("pid %d\n", getpid());
    fflush(stdout);
    CHECK(stream_for((double)argument("seconds", 0), 0) == MPI_SUCCESS);
}

/* The victim stops itself. With `wake`, rank 0 wakes it once it has been evicted. */
static void stopped(void)
{
    line_up();
    pid_t victim = getpid();
    CHECK(broadcast(BCAST, &victim, sizeof victim, 1, MPI_COMM_WORLD) == MPI_SUCCESS);
    if (rank == 1) {
        if (argument("fatal", 0))
            MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
#ifdef MPI_ERRORS_ABORT
        if (argument("errors_abort", 0))
            MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
#endif
        MPI_Request scan = MPI_REQUEST_NULL; /* in which no other rank takes part */
        if (argument("scan", 0))
            MPI_Iscan(MPI_IN_PLACE, &victim, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &scan);
        signal_self_after(SIGSTOP, 0.01);
        int error = MPI_SUCCESS;
        while (!error) /* it may wake up to find a whole stream waiting */
            error = stream_for(1e6, 0);
        CHECK(class_of(error) == UNDYING_ERR_PROC_FAILED);
        CHECK(class_of(broadcast(BCAST, buffer, 8, 1, MPI_COMM_WORLD)) == UNDYING_ERR_PROC_FAILED);
        printf("the evicted rank had errors\n");
        CHECK(class_of(MPI_Barrier(MPI_COMM_WORLD)) == UNDYING_ERR_PROC_FAILED);
        MPI_Wait(&scan, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
        if (argument("abort", 0))
            MPI_Abort(MPI_COMM_WORLD, 7);
        return;
    }
    CHECK(stream_for(0.5, 0) == MPI_SUCCESS);
    expect_dead_victims();
    if (rank == 0 && argument("wake", 0))
        kill(victim, SIGCONT);
    CHECK(stream_for(0.3, 0) == MPI_SUCCESS);
}

/* Rank 0 runs a command that cuts the victims off. */
static void cut_off(void)
{
    line_up();
    CHECK(stream_for(0.1, 0) == MPI_SUCCESS);
    /* The cut can come before a victim is through this. */
    CHECK(undying_comm_agree(MPI_COMM_WORLD, &(int){1}) == MPI_SUCCESS || is_victim(rank));
    CHECK(rank != 0 || system(word_argument("cut", "false")) == 0);
    int error = stream_for(0.5, 0);
    CHECK(class_of(error) == (is_victim(rank) ? UNDYING_ERR_PROC_FAILED : MPI_SUCCESS));
    if (is_victim(rank))
        printf("the evicted rank had errors\n");
    else
        expect_dead_victims();
}

static void broken_path(void)
{
    line_up();
    int error = MPI_SUCCESS;
    for (int round = 0, sum = 0; !error && round < 100; round++) {
        CHECK(rank != 0 || round != 10 || system(word_argument("cut", "false")) == 0);
        error = MPI_Allreduce(&(int){1 << rank}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK(error ? class_of(error) == UNDYING_ERR_PROC_FAILED : sum >> rank & 1);
    }
    if (!error)
        printf("rank %d still summed\n", rank);
}

/* Ranks die while the survivors agree, the coordinators among them. Rank r clears bit r. */
static void agreements(void)
{
    line_up();
    srand48(argument("seed", 0) * 64 + rank);
    if (is_victim(rank))
        signal_self_after(SIGKILL, drand48() * 0.05);
    int survivors = ((1 << ranks) - 1) & ~(int)argument("victims", 0);
    uint64_t history = 0;
    for (int flag = 0; flag != ~survivors; history = history * 31 + (uint64_t)flag) {
        flag = ~(1 << rank);
        CHECK(undying_comm_agree(MPI_COMM_WORLD, &flag) == MPI_SUCCESS && !(flag & survivors));
    }
    MPI_Comm smaller = MPI_COMM_NULL;
    uint64_t least = 0;
    int members = 0;
    CHECK(undying_comm_shrink(MPI_COMM_WORLD, &smaller) == MPI_SUCCESS);
    MPI_Allreduce(&history, &least, 1, MPI_UINT64_T, MPI_MIN, smaller);
    MPI_Allreduce(&(int){1 << rank}, &members, 1, MPI_INT, MPI_SUM, smaller);
    CHECK(least == history && members == survivors);
    CHECK(broadcast(PERSISTENT, buffer, 8, 0, smaller) == MPI_SUCCESS);
    MPI_Comm_free(&smaller);
}

static void emulated_shrink(void)
{
    MPI_Comm smaller = MPI_COMM_NULL;
    int size = 0;
    CHECK(undying_comm_shrink(MPI_COMM_WORLD, &smaller) == MPI_SUCCESS);
    CHECK((smaller == MPI_COMM_NULL) == is_victim(rank));
    if (is_victim(rank))
        return;
    expect_dead_victims();
    MPI_Allreduce(&(int){1}, &size, 1, MPI_INT, MPI_SUM, smaller);
    CHECK(size == ranks - __builtin_popcountl((unsigned long)argument("victims", 0)));
    MPI_Comm_free(&smaller);
}

static int say_goodbye(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    printf("attribute deleted\n");
    return MPI_SUCCESS;
}

static int say_value(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)extra;
    static char order[64];
    size_t length = strlen(order);
    snprintf(order + length, sizeof order - length, "<%s>", (const char *)value);
    printf("%s\n", order);
    return MPI_SUCCESS;
}

/* Rank 0 sets attributes in each way that C has. One is deleted early, and one set again. */
static void attributes(void)
{
    int keys[4];
    line_up();
    if (is_victim(rank))
        raise(SIGKILL);
    if (rank != 0)
        return;
    for (int i = 0; i < 4; i++)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_value, &keys[i], NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[0], "replaced");
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[1], "set");
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[2], "early");
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    MPI_Attr_put(MPI_COMM_SELF, keys[3], "put");
#pragma GCC diagnostic pop
    MPI_Comm_delete_attr(MPI_COMM_SELF, keys[2]);
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[0], "again");
    for (int i = 0; i < 4; i++)
        MPI_Comm_free_keyval(&keys[i]);
}

static int die(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    return raise(SIGKILL);
}

static int linger(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    pause_for(1e6);
    return MPI_SUCCESS;
}

/* Victims end as `how` says. */
static void ending(void)
{
    const char *how = word_argument("how", "");
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    line_up();
    if (is_victim(rank) && strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (is_victim(rank) && strcmp(how, "fatal") == 0) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
        MPI_Bcast(buffer, 1, MPI_BYTE, ranks, MPI_COMM_WORLD);
    }
    if (is_victim(rank) && strcmp(how, "exit") == 0)
        _exit(3);
    if (is_victim(rank) && strcmp(how, "kill") == 0)
        raise(SIGKILL);
    bool lingers = strcmp(how, "lingering") == 0;
    if (is_victim(rank) && (lingers || strcmp(how, "finalizing") == 0)) {
        /* The world's attributes go inside the MPI's own MPI_Finalize. */
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, lingers ? linger : die, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    }
    if (is_victim(rank) && strcmp(how, "failure") == 0) {
        MPI_Finalize();
        exit(5);
    }
    if (strcmp(how, "stopping") == 0 && is_victim(rank))
        signal_self_after(SIGSTOP, 0.1);
    else if (strcmp(how, "stopping") == 0)
        pause_for(1);
    if (argument("barrier", 0)) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"chaos", chaos},
                                                {"dead_root", dead_root},
                                                {"busy", busy},
                                                {"descriptors", descriptors},
                                                {"noisy_mates", noisy_mates},
                                                {"late_group", late_group},
                                                {"late_across", late_across},
                                                {"slow_copy", slow_copy},
                                                {"steady", steady},
                                                {"stopped", stopped},
                                                {"cut_off", cut_off},
                                                {"broken_path", broken_path},
                                                {"agreements", agreements},
                                                {"emulated_shrink", emulated_shrink},
                                                {"attributes", attributes},
                                                {"ending", ending},
                                                {NULL, NULL}};
    getrlimit(RLIMIT_NOFILE, &files_at_launch);
    files_at_launch.rlim_cur = 256;
    setrlimit(RLIMIT_NOFILE, &files_at_launch);
    return run_scenario(argc, argv, scenarios);
}
