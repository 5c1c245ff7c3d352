/* Broadcasts whose ranks do not agree, or that one rank refuses. After each, the next must work. */
#include <string.h>

#include "tests/harness/rank.h"

enum { LARGEST = 9000000, REFUSED = -1 };
static char buffer[LARGEST];

static void check_next(enum form form, int root, MPI_Comm comm)
{
    static uint64_t seed = 100;
    seed += 2;
    size_t size = seed % 4 ? 8 : 100000;
    fill(buffer, size, rank == root ? seed : seed + 1);
    CHECK(broadcast(form, buffer, size, root, comm) == MPI_SUCCESS && holds(buffer, size, seed));
}

static int call(enum form form, long size, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (size != REFUSED)
        return class_of(broadcast(form, buffer, (size_t)size, 0, comm));
    return class_of(form == BCAST ? MPI_Bcast(buffer, -1, MPI_BYTE, 0, comm)
                                  : MPI_Ibcast(buffer, 1, MPI_DATATYPE_NULL, 0, comm, &request));
}

/* The rank `odd_one` passes `odd` bytes, and all others `usual`. The root is rank 0. */
static void check_mismatch(enum form form, int odd_one, long usual, long odd, MPI_Comm comm)
{
    long own = rank == odd_one ? odd : usual;
    long sent = odd_one == 0 ? odd : usual;
    fill(buffer, own > 0 ? (size_t)own : 0, rank ? 9 : 1);
    int error = call(form, own, comm);
    if (own == REFUSED)
        CHECK(error == (form == BCAST ? MPI_ERR_COUNT : MPI_ERR_TYPE));
    else if (own == sent || own == 0)
        CHECK(error == MPI_SUCCESS && holds(buffer, (size_t)own, 1));
    else
        CHECK(error == MPI_ERR_TRUNCATE);
}

static void sizes(void)
{
    static const long pairs[][2] = {{8, 4}, {100000, 8},  {8, LARGEST}, {8, 0},
                                    {0, 8}, {8, REFUSED}, {70000, 0},   {70000, 69999}};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        for (int odd_one = 0; odd_one < ranks; odd_one += ranks - 1) {
            enum form form = (enum form)((i + (odd_one > 0)) % (pairs[i][1] == REFUSED ? 2 : 3));
            check_mismatch(form, odd_one, pairs[i][0], pairs[i][1], MPI_COMM_WORLD);
            check_next(form, 0, MPI_COMM_WORLD);
        }
    }
}

/* No later broadcast shows the mismatch here, and the communicator is freed at once. */
static void last_calls(void)
{
    static const long pairs[][2] = {{8, 0}, {0, 8}, {8, REFUSED}};
    MPI_Comm comms[6];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 6; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < 6; i++) {
        check_mismatch(BCAST, i % 2, pairs[i / 2][0], pairs[i / 2][1], comms[i]);
        MPI_Comm_free(&comms[i]);
    }
}

/* A start that succeeds has the root's bytes. It may, until the news of the refusal has spread. */
static void run_until_refused(MPI_Request *request)
{
    int error = MPI_SUCCESS;
    for (uint64_t i = 0; !error; i++) {
        fill(buffer, 8, rank ? 0 : i);
        MPI_Start(request);
        error = MPI_Wait(request, MPI_STATUS_IGNORE);
        CHECK(error || holds(buffer, 8, i));
    }
    CHECK(class_of(error) == MPI_ERR_OTHER);
    MPI_Request_free(request);
}

static void refused_requests(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int odd_one = 0; odd_one < ranks; odd_one += ranks - 1) {
        MPI_Info info = MPI_INFO_NULL;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Info_create(&info);
        MPI_Info_set(info, "undying_k", rank == odd_one ? "99" : "2");
        int error = MPI_Bcast_init(buffer, 8, MPI_BYTE, 0, MPI_COMM_WORLD, info, &request);
        MPI_Info_free(&info);
        CHECK(class_of(error) == (rank == odd_one ? MPI_ERR_INFO_VALUE : MPI_SUCCESS));
        if (!error)
            run_until_refused(&request);
        check_next(PERSISTENT, 0, MPI_COMM_WORLD);
    }
}

static void all(void)
{
    sizes();
    last_calls();
    refused_requests();
}

/* Rank 1 goes to MPI_Finalize instead. The root can only finish a payload that fits its window. */
static void desertion(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check_next(BCAST, 0, MPI_COMM_WORLD);
    for (int root = 0; root < 2 && rank != 1; root++)
        CHECK(class_of(broadcast(BCAST, buffer, root ? 8 : LARGEST, root, MPI_COMM_WORLD)) ==
              MPI_ERR_OTHER);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"all", all}, {"desertion", desertion}, {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
