/* The ranks of setup_test. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/rank.h"

enum { SIZE = 100000 };

static void broadcast_from(int root)
{
    static char bytes[SIZE];
    fill(bytes, SIZE, rank == root ? (uint64_t)root + 1 : 0);
    CHECK(MPI_Bcast(bytes, SIZE, MPI_BYTE, root, MPI_COMM_WORLD) == MPI_SUCCESS);
    CHECK(holds(bytes, SIZE, (uint64_t)root + 1));
}

static void rotate(void)
{
    for (int root = 0; root < ranks; root++)
        broadcast_from(root);
}

/* The interposer answers with the level that the program has asked for, so ask the MPI's library.
 */
static void thread_level(void)
{
    Dl_info mpi;
    CHECK(dladdr((void *)PMPI_Get_library_version, &mpi));
    __typeof__(PMPI_Query_thread) *query =
        dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "PMPI_Query_thread");
    int level = 0;
    CHECK(query && query(&level) == MPI_SUCCESS);
    printf("the MPI's level is %s\n", level == MPI_THREAD_MULTIPLE ? "multiple" : "lower");
    rotate();
}

/* Those of libfabric, which the test has listen on ports of their own. */
static int count_connections(long first_port, long last_port)
{
    int count = 0;
    for (int file = 0; file < 1024; file++) {
        struct sockaddr_in ends[2] = {0};
        if (getsockname(file, (struct sockaddr *)&ends[0], &(socklen_t){sizeof *ends}) ||
            getpeername(file, (struct sockaddr *)&ends[1], &(socklen_t){sizeof *ends}) ||
            ends[0].sin_family != AF_INET)
            continue;
        bool ours = false;
        for (int i = 0; i < 2; i++)
            ours |= ntohs(ends[i].sin_port) >= first_port && ntohs(ends[i].sin_port) <= last_port;
        count += ours;
    }
    return count;
}

static void connections(void)
{
    /* No broadcast comes before this, since a late one has ranks ask others for repair. */
    pause_for(0.2);
    printf("rank %d holds %d connections\n", rank,
           count_connections(argument("first_port", 0), argument("last_port", 0)));
    MPI_Request all_have_counted = MPI_REQUEST_NULL;
    MPI_Comm twin = MPI_COMM_NULL;
    MPI_Comm_idup(MPI_COMM_WORLD, &twin, &all_have_counted);
    MPI_Wait(&all_have_counted, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Comm_free(&twin);
    rotate();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"rotate", rotate}, {"thread_level", thread_level}, {"connections", connections}, {0}};
    return run_scenario(argc, argv, scenarios);
}
