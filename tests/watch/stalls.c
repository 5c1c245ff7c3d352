/* Calls that a death leaves waiting, and slow ones that it must not end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/watch/scenarios.h"

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): these waits do not return

#define SLOW 0.7 /* seconds: over twice the stall limit that the tests set */

static bool is(const char *call)
{
    return strcmp(word_argument("in", ""), call) == 0;
}

static MPI_File open_file(MPI_Comm comm, const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("HOME"), name);
    MPI_File file = MPI_FILE_NULL;
    SUCCEEDS(MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    return file;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static void keep_right(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)right, (void)count, (void)type;
}

/* Rank 0 makes a call that rank 1 dies without. */
void stall(void)
{
    int sum = 0;
    MPI_File file = is("file") ? open_file(WORLD, "stall") : MPI_FILE_NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    if (is("window"))
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &(void *){NULL}, &window);
    if (is("intercommunicator"))
        MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &inter);
    if (is("request") && rank == 0)
        MPI_Ialltoall(MPI_IN_PLACE, 0, MPI_BYTE, &sum, 1, MPI_BYTE, WORLD, &request);
    MPI_Op own = MPI_OP_NULL;
    undying_request passed = UNDYING_REQUEST_NULL;
    MPI_Op_create(keep_right, 1, &own);
    if (is("api") && rank == 0)
        undying_iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, own, WORLD, &passed);
    lose(1, WORLD);
    undying_wait(&passed, MPI_STATUS_IGNORE);
    if (is("receive"))
        MPI_Recv(&sum, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (is("open"))
        open_file(WORLD, "stall");
    if (is("file"))
        MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    if (is("window"))
        MPI_Win_free(&window);
    if (is("intercommunicator"))
        MPI_Bcast(&sum, 1, MPI_INT, 0, inter);
    for (int done = !is("request"); !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* Ranks 0 and 1 are late for each other, in calls that the dead rank 2 is no part of. */
void bystanders(void)
{
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank == 2, 0, &pair);
    if (rank < 2)
        MPI_Intercomm_create(MPI_COMM_SELF, 0, pair, 1 - rank, 0, &inter);
    lose(2, WORLD);
    while (!count_dead(WORLD))
        pause_for(0.001);

    int value = rank;
    pause_for(rank ? SLOW : 0);
    SUCCEEDS(MPI_Bcast(&value, 1, MPI_INT, rank ? MPI_ROOT : 0, inter));
    CHECK(value == 1);
    pause_for(rank ? 0 : SLOW);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iscan(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, pair, &request);
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && value == rank + 1);
}

/* No survivor waits for the dead, and none can go on: as when a death has blocked the MPI. */
void deadlock(void)
{
    MPI_Comm live = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank == 0, 0, &live);
    lose(0, WORLD);
    if (rank == 1)
        MPI_Bcast(&(int){0}, 1, MPI_INT, 1, live);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, 1, NEVER, WORLD, MPI_STATUS_IGNORE);
}

static void add_slowly(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    for (double end = seconds() + SLOW; seconds() < end;)
        continue;
    *(int *)out += *(int *)in;
}

static int slow_writes;

/* The MPIs write their files with this. */
ssize_t pwrite(int file, const void *bytes, size_t size, off_t at) // NOLINT(*-parameter-name)
{
    if (slow_writes && slow_writes--)
        pause_for(SLOW);
    return syscall(SYS_pwrite64, file, bytes, size, at);
}

/* All survivors are in one slow call of the MPI's: on a file, and after a shrink in any. */
void checkpoint(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm survivors = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank == 2, 0, &survivors);
    MPI_File file = open_file(survivors, rank == 2 ? "victim" : "checkpoint");
    lose(2, WORLD);
    await_death(2, WORLD);
    slow_writes = 1;
    double start = seconds();
    SUCCEEDS(MPI_File_write_at_all(file, rank * 4L, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    SUCCEEDS(MPI_File_close(&file));
    CHECK(rank || seconds() >= start + SLOW);

    SUCCEEDS(undying_comm_shrink(WORLD, &survivors));
    MPI_Op slow = MPI_OP_NULL;
    MPI_Op_create(add_slowly, true, &slow);
    int sum = 0;
    SUCCEEDS(MPI_Reduce_scatter_block((int[]){1, 1}, &sum, 1, MPI_INT, slow, survivors));
    CHECK(sum == 2);
    MPI_Op_free(&slow);
}

static void kill_self(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

/* Rank 2 dies after it has arrived, while rank 1 is late. */
void led(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int sums[3] = {1, 1, 1};
    SUCCEEDS(MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, sums, 1, MPI_INT, WORLD));
    MPI_Comm twin = MPI_COMM_NULL;
    SUCCEEDS(MPI_Comm_dup(WORLD, &twin));
    if (rank != 2)
        MPI_Send(NULL, 0, MPI_BYTE, 2, READY, twin);
    for (int other = 0; rank == 2 && other < 2; other++)
        MPI_Recv(NULL, 0, MPI_BYTE, other, READY, twin, MPI_STATUS_IGNORE);
    signal(SIGALRM, kill_self);
    if (rank == 2)
        ualarm(100000, 0);
    if (rank == 1)
        await_death(2, WORLD);
    FAILS(MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, sums, 1, MPI_INT, WORLD), PROC_FAILED);
    FAILS(MPI_Scan(MPI_IN_PLACE, sums, 1, MPI_INT, MPI_SUM, WORLD), PROC_FAILED);

    MPI_Comm comm = WORLD;
    CHECK(class_of(MPI_Comm_dup(WORLD, &comm)) == PROC_FAILED && comm == MPI_COMM_NULL);
    FAILS(MPI_Comm_split(WORLD, 0, 0, &comm), PROC_FAILED);
    FAILS(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &(MPI_Win){MPI_WIN_NULL}), PROC_FAILED);
    FAILS(MPI_File_open(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &(MPI_File){NULL}),
          PROC_FAILED);
    SUCCEEDS(undying_comm_shrink(WORLD, &comm));
    CHECK(!MPI_Scan(MPI_IN_PLACE, sums, 1, MPI_INT, MPI_SUM, comm) && sums[0] == rank + 1);
}

/* Each way of giving a communicator a mode of its own. Rank 3 dies, and after a shrink rank 2. */
void modes(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "undying_on_death", "continue");
    MPI_Comm comms[4];
    int count = 3;
    MPI_Comm_dup_with_info(WORLD, info, &comms[0]);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, info, &comms[1]);
    MPI_Comm_dup(WORLD, &comms[2]);
    MPI_Comm_set_info(comms[2], info);
#ifdef MPI_SESSION_NULL
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_idup_with_info(WORLD, info, &comms[count++], &request);
    SUCCEEDS(MPI_Wait(&request, MPI_STATUS_IGNORE));
#endif
    MPI_Info_free(&info);
    lose(3, WORLD);
    int sum = 0;
    FAILS(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, WORLD), PROC_FAILED);
    for (int i = 0; i < count; i++)
        CHECK(!MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comms[i]) && sum == 3);

    MPI_Comm heir = MPI_COMM_NULL;
    SUCCEEDS(undying_comm_shrink(comms[0], &heir));
    lose(2, heir);
    CHECK(!MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, heir) && sum == 2);
    CHECK(count_dead(WORLD) == 2);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
