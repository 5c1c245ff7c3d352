/* Programs whose calls do not come straight to the interposer. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/watch/victim.h"

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know who waits

/* The root starts only when it knows that the other has. */
static MPI_Request start_late(int *value)
{
    MPI_Request request = MPI_REQUEST_NULL;
    *value = rank ? -1 : 42;
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        pause_for(0.02);
    }
    MPI_Ibcast(value, 1, MPI_INT, 0, WORLD, &request);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    return request;
}

/* Two broadcasts of its own. Those that MPI-IO makes are the MPI's business. */
static void value(void)
{
    int value = 0;
    MPI_Request request = start_late(&value);
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && value == 42);
    CHECK(!MPI_Bcast(&value, 1, MPI_INT, 1, WORLD) && value == 42);

    char path[4096];
    snprintf(path, sizeof path, "%s/profiled%s", getenv("HOME"), getenv("TEST_CASE"));
    MPI_File file = MPI_FILE_NULL;
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    SUCCEEDS(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file));
    SUCCEEDS(MPI_File_write_at_all(file, rank * 4L, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    SUCCEEDS(MPI_File_close(&file));
    if (!argument("lose", 0))
        return;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    lose(1, WORLD);
    await_death(1, WORLD);
    CHECK(count_dead(WORLD) == 1);
}

static void *in_mpi(const char *name)
{
    Dl_info mpi;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &mpi));
    return dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

static void bypass(void)
{
    static int values[3]; /* a broadcast that has lost its handle still runs */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Status status;
    MPI_Request request = start_late(&values[0]);
    __typeof__(MPI_Wait) *wait = in_mpi("MPI_Wait");
    CHECK(wait(&request, &status) != MPI_SUCCESS);

    /* A request of the MPI's may get the handle that it has just freed. */
    int got = -1;
    MPI_Irecv(&got, 1, MPI_INT, 1 - rank, 1, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 1, WORLD);
    CHECK(!MPI_Wait(&request, &status) && got == 1 - rank);

    request = start_late(&values[1]);
    int done = 0;
    __typeof__(MPI_Testall) *look = in_mpi("MPI_Request_get_status_all");
    CHECK(!look || look(1, &request, &done, &status) != MPI_SUCCESS || !done);
    CHECK(!MPI_Wait(&request, &status) && values[1] == 42);

    request = start_late(&values[2]);
    __typeof__(MPI_Testall) *test_all = in_mpi("MPI_Testall");
    CHECK(test_all(1, &request, &done, &status) != MPI_SUCCESS);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        (struct scenario[]){{"value", value}, {"bypass", bypass}, {NULL, NULL}});
}
