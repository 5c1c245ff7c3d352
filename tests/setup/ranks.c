/* The ranks of setup_test. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <signal.h>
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

static void add_up(void *in, void *in_out, int *count, MPI_Datatype *type) // NOLINT(*-non-const-*)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)in_out)[i] += ((int *)in)[i];
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know the collectives' requests
static void mixture(void)
{
    int numbers[100] = {0};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Op own = MPI_OP_NULL;
    MPI_Op_create(add_up, true, &own);
    MPI_Allreduce(MPI_IN_PLACE, numbers, 10, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, numbers, 5, MPI_INT, own, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Op_free(&own);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, numbers, 2, MPI_INT, MPI_COMM_WORLD);

    undying_request persistent = UNDYING_REQUEST_NULL;
    undying_bcast_init(numbers, 100, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
    for (int i = 0; i < 3; i++) {
        undying_start(&persistent);
        undying_wait(&persistent, MPI_STATUS_IGNORE);
    }
    undying_request_free(&persistent);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

/* Requests of the C API that go to the MPI, which may have no persistent collectives: a reduction
 * with the user's operator, and a gather between two groups, whose type and communicator are freed
 * before it starts. */
static void passed_requests(void)
{
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Datatype gapped = MPI_DATATYPE_NULL;
    MPI_Op own = MPI_OP_NULL;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &inter);
    MPI_Type_vector(2, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Op_create(add_up, true, &own);
    int sent[3] = {0};
    int got[3] = {0};
    int sum = 0;
    undying_request requests[2];
    undying_allreduce_init(sent, &sum, 1, MPI_INT, own, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &requests[0]);
    MPI_Count counts[] = {2};
    MPI_Aint displacements[] = {1};
    undying_allgatherv_init(sent, 1, gapped, got, counts, displacements, MPI_INT, inter,
                            MPI_INFO_NULL, &requests[1]);
#ifndef MPI_SESSION_NULL /* the later MPIs' own requests do not all survive this */
    MPI_Type_free(&gapped);
    MPI_Comm_free(&inter);
#endif
    for (int round = 1; round <= 3; round++) {
        sent[0] = round + rank;
        sent[2] = -round;
        CHECK(undying_startall(2, requests) == MPI_SUCCESS);
        CHECK(undying_waitall(2, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
        CHECK(sum == 2 * round + 1 && got[1] == round + 1 - rank && got[2] == -round);
    }
    for (int i = 0; i < 2; i++)
        CHECK(undying_request_free(&requests[i]) == MPI_SUCCESS);
    MPI_Op_free(&own);
    if (inter != MPI_COMM_NULL) {
        MPI_Type_free(&gapped);
        MPI_Comm_free(&inter);
    }
}

static void first_dies(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        raise(SIGKILL);
    int alive = 1;
    MPI_Allreduce(MPI_IN_PLACE, &alive, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(alive == ranks - 1);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"rotate", rotate},
                                                {"thread_level", thread_level},
                                                {"connections", connections},
                                                {"mixture", mixture},
                                                {"passed_requests", passed_requests},
                                                {"first_dies", first_dies},
                                                {0}};
    return run_scenario(argc, argv, scenarios);
}
