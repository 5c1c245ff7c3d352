/* What every transport and schedule must deliver, with and without ranks that play dead. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/rank.h"

enum { LARGEST = 16 << 20 };
static char buffer[LARGEST + 1];

static bool plays_dead(int who)
{
    return argument("dead", 0) >> who & 1;
}

static enum form first_form(void)
{
    return argument("api", 0) ? API_BCAST : BCAST;
}

static void check_one(enum form form, size_t size, int root, MPI_Comm comm)
{
    static uint64_t seed;
    int own = 0;
    MPI_Comm_rank(comm, &own);
    seed += 2;
    fill(buffer, size, own == root ? seed : seed + 1);
    buffer[size] = 'x';
    CHECK(broadcast(form, buffer, size, root, comm) == MPI_SUCCESS);
    CHECK(holds(buffer, size, plays_dead(rank) ? seed + 1 : seed) && buffer[size] == 'x');
}

/* Small sizes first, while the deaths are still unknown. They straddle each size class. */
static void sizes(void)
{
    static const size_t all[] = {1, 8, 16, 17, 256, 257, 4096, 4097, 70001, (1 << 20) + 3, LARGEST};
    int root = 0;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        for (enum form form = first_form(); form < FORMS; form++) {
            if (all[i] == LARGEST && form >= first_form() + 3)
                break;
            while (plays_dead(root = (root + 1) % ranks))
                continue;
            check_one(form, all[i], root, MPI_COMM_WORLD);
        }
    }
}

static void large_first(void)
{
    check_one(first_form(), LARGEST, ranks - 1, MPI_COMM_WORLD);
}

static void dead_root(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (enum form form = first_form(); form < FORMS; form++) {
        int error = broadcast(form, buffer, form % 2 ? 8 : 1 << 20, 1, MPI_COMM_WORLD);
        CHECK(class_of(error) == (plays_dead(rank) ? MPI_SUCCESS : UNDYING_ERR_PROC_FAILED));
        check_one(form, 100, 0, MPI_COMM_WORLD);
    }
}

/* Odd ranks start and finish the requests backwards, one by one; the root starts them all. */
static void opposite_orders(void)
{
    int count = (int)argument("requests", 3);
    size_t size = (size_t)argument("size", 10 << 20);
    undying_request *requests = calloc((size_t)count, sizeof(undying_request));
    char *buffers = malloc((size_t)count * size);
    CHECK(requests && buffers);
    for (int i = 0; i < count; i++)
        undying_bcast_init(buffers + (size_t)i * size, (MPI_Count)size, MPI_BYTE, 0, MPI_COMM_WORLD,
                           MPI_INFO_NULL, &requests[i]);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < count && rank == 0; i++)
            fill(buffers + (size_t)i * size, size, (uint64_t)round * 9999 + (uint64_t)i);
        for (int i = count; i-- && rank % 2;) {
            undying_start(&requests[i]);
            undying_wait(&requests[i], MPI_STATUS_IGNORE);
        }
        if (rank % 2 == 0)
            undying_startall(count, requests);
        undying_waitall(count, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < count; i++)
            CHECK(holds(buffers + (size_t)i * size, size, (uint64_t)round * 9999 + (uint64_t)i));
    }
    for (int i = 0; i < count; i++)
        undying_request_free(&requests[i]);
    free(requests);
    free(buffers);
}

/* A rank that has gone on into one of the MPI's own calls must leave nobody waiting for it. */
static void barriers(void)
{
    for (int i = 0; i < 6; i++) {
        check_one(first_form() + (enum form)(i % 3), i % 2 ? 100000 : 8, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void communicators(void)
{
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm twin = MPI_COMM_NULL;
    int size = 0;
    check_one(first_form(), 8, 0, MPI_COMM_WORLD);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_dup(half, &twin);
    MPI_Comm_size(half, &size);
    for (enum form form = first_form(); form < FORMS; form++) {
        check_one(form, 5000, (int)form % size, half);
        check_one(form, 50, 0, twin);
        check_one(form, 50, 0, MPI_COMM_SELF);
    }
    MPI_Comm_free(&half);
    MPI_Comm_free(&twin);
}

/* The last rank keeps falling behind. What the first fifth has touched must do for the rest. */
static void flat_memory(void)
{
    long count = argument("count", 1000000);
    long settled = 0;
    for (long i = 0; i < count; i++) {
        long value = rank == 0 ? i : -1;
        if (rank == ranks - 1 && i % (count / 50) == 0)
            pause_for(0.02);
        CHECK(broadcast((enum form)(i % 64 ? BCAST : i / 64 % FORMS), &value, sizeof value, 0,
                        MPI_COMM_WORLD) == MPI_SUCCESS);
        CHECK(value == (plays_dead(rank) ? -1 : i));
        if (i == count / 5)
            settled = resident_kib();
    }
    CHECK(argument("sanitized", 0) || resident_kib() - settled < 1024);
}

/* Nothing moves here, so no wait gives the library a chance to tidy up. */
static void idle_requests(void)
{
    long settled = 0;
    for (int i = 0; i < 40000; i++) {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        CHECK(broadcast(i < 20000 ? PERSISTENT : BCAST, buffer, 8, 0, comm) == MPI_SUCCESS);
        MPI_Comm_free(&comm);
        if (i == 1000)
            settled = resident_kib();
    }
    CHECK(resident_kib() - settled < 1024);
}

static void wildcards(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int value = -1;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    for (enum form form = first_form(); form < FORMS; form++)
        check_one(form, 4, (int)form % ranks, MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % ranks, 7, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
    CHECK(status.MPI_TAG == 7 && value == (rank + ranks - 1) % ranks);
}

static int free_request(MPI_Comm comm, int key, void *request, void *extra)
{
    (void)comm, (void)key, (void)extra;
    CHECK(undying_request_free(request) == MPI_SUCCESS);
    return MPI_SUCCESS;
}

/* Without the interposer, MPI_Finalize ends the library before it calls this callback. */
static void late_free(void)
{
    static undying_request request;
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_request, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &request);
    MPI_Comm_free_keyval(&key);
    undying_bcast_init(buffer, 8, MPI_BYTE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
}

static bool had_libfabric; /* an MPI may link it */

static void loads_libfabric(void)
{
    check_one(BCAST, 8, 0, MPI_COMM_WORLD);
    bool is_loaded = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
    CHECK(had_libfabric || is_loaded == argument("expected", 0));
}

/* Before set-up, a communicator of some ranks gets the MPI's own broadcasts. */
static void api_before_set_up(void)
{
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &part);
    for (enum form form = API_BCAST; form < FORMS; form++)
        check_one(form, 100, 0, part);
    CHECK(undying_init() == MPI_SUCCESS);
    check_one(API_PERSISTENT, 100, 0, part);
    MPI_Comm_free(&part);
}

static void api_errors(void)
{
    undying_request requests[3] = {UNDYING_REQUEST_NULL};
    MPI_Status statuses[3];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(undying_bcast(buffer, 1, MPI_BYTE, ranks, MPI_COMM_WORLD) == MPI_ERR_ROOT);
    CHECK(undying_bcast(buffer, -1, MPI_BYTE, 0, MPI_COMM_WORLD) == MPI_ERR_COUNT);
    CHECK(undying_bcast(buffer, 1, MPI_BYTE, 0, MPI_COMM_NULL) == MPI_ERR_COMM);
    CHECK(undying_ibcast(buffer, 1, MPI_BYTE, 0, MPI_COMM_WORLD, NULL) == MPI_ERR_ARG);
    CHECK(undying_start(requests) == MPI_ERR_REQUEST &&
          undying_request_free(requests) == MPI_ERR_REQUEST);
    CHECK(undying_startall(-1, requests) == MPI_ERR_COUNT &&
          undying_wait(NULL, statuses) == MPI_ERR_ARG);

    undying_bcast_init(buffer, 8, MPI_BYTE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    undying_ibcast(buffer + 8, 8, MPI_BYTE, 1, MPI_COMM_WORLD, &requests[1]); /* a dead root */
    CHECK(undying_start(requests) == MPI_SUCCESS);
    CHECK(undying_start(requests) == MPI_ERR_REQUEST &&
          undying_request_free(requests) == MPI_ERR_REQUEST);
    int error = MPI_SUCCESS;
    for (int done = 0; !done;)
        error = undying_testall(3, requests, &done, statuses);
    CHECK(error == (rank == 1 ? MPI_SUCCESS : MPI_ERR_IN_STATUS) && !requests[1]);
    CHECK(statuses[1].MPI_ERROR == (rank == 1 ? MPI_SUCCESS : UNDYING_ERR_PROC_FAILED));
    CHECK(!statuses[0].MPI_ERROR && !statuses[2].MPI_ERROR && !undying_request_free(requests));
}

/* Far more requests than the window has chunks, from all roots at once. */
static void many_requests(void)
{
    enum { SIZE = 16384 };
    int count = (int)argument("requests", 0);
    MPI_Request *requests = calloc((size_t)count, sizeof(MPI_Request));
    MPI_Status *statuses = calloc((size_t)count, sizeof *statuses);
    char *buffers = calloc((size_t)count, SIZE);
    CHECK(requests && statuses && buffers);
    for (int i = 0; i < count; i++)
        MPI_Bcast_init(buffers + (size_t)i * SIZE, SIZE, MPI_BYTE, i % ranks, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &requests[i]);
    for (uint64_t round = 0; round < 2; round++) {
        for (int i = rank; i < count; i += ranks)
            fill(buffers + (size_t)i * SIZE, SIZE, round << 32 | (uint64_t)i);
        MPI_Startall(count, requests);
        CHECK(MPI_Waitall(count, requests, statuses) == MPI_SUCCESS);
        for (int i = 0; i < count; i++)
            CHECK(holds(buffers + (size_t)i * SIZE, SIZE, round << 32 | (uint64_t)i));
    }
    for (int i = 0; i < count; i++)
        MPI_Request_free(&requests[i]);
    free(requests);
    free(statuses);
    free(buffers);
}

/* The run's last chunks wait in a bundle, while the root waits in the MPI for the others' answer.
 */
static void long_run(void)
{
    for (int round = 0; round < 3; round++) {
        for (long i = 0; i < 3001; i++) {
            long value = rank == 0 ? i : -1;
            CHECK(MPI_Bcast(&value, 1, MPI_LONG, 0, MPI_COMM_WORLD) == MPI_SUCCESS && value == i);
        }
        for (int other = 1; other < ranks && rank == 0; other++)
            MPI_Recv(NULL, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank)
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
}

/* Streams retire after 0.4 s of rest, and must go on from where they stood. */
static void resting_roots(void)
{
    for (int round = 0; round < 2; round++) {
        pause_for(0.7 * round);
        for (int i = 0; i < 2 * ranks; i++)
            check_one((enum form)(i % 2), i % 3 ? 8 : 0, i % ranks, MPI_COMM_WORLD);
    }
}

static void everything(void)
{
    late_free();
    sizes();
    opposite_orders();
    barriers();
    communicators();
    wildcards();
}

/* Rank 2 may pass a value of its own. */
static void info_key(void)
{
    MPI_Info info = MPI_INFO_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    const char *value = word_argument("value", "");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Info_create(&info);
    MPI_Info_set(info, word_argument("key", ""), rank == 2 ? word_argument("odd", value) : value);
    int error = MPI_Bcast_init(buffer, 8, MPI_BYTE, 0, MPI_COMM_WORLD, info, &request);
    MPI_Info_free(&info);
    for (uint64_t i = 0; i < 2000 && !error; i++) {
        fill(buffer, 8, rank ? 0 : i);
        MPI_Start(&request);
        error = MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(error || plays_dead(rank) || holds(buffer, 8, i));
    }
    CHECK(class_of(error) == (argument("refused", 0) ? MPI_ERR_INFO_VALUE : MPI_SUCCESS));
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"sizes", sizes},
                                                {"large_first", large_first},
                                                {"dead_root", dead_root},
                                                {"opposite_orders", opposite_orders},
                                                {"barriers", barriers},
                                                {"flat_memory", flat_memory},
                                                {"everything", everything},
                                                {"api_before_set_up", api_before_set_up},
                                                {"api_errors", api_errors},
                                                {"loads_libfabric", loads_libfabric},
                                                {"info_key", info_key},
                                                {"idle_requests", idle_requests},
                                                {"many_requests", many_requests},
                                                {"resting_roots", resting_roots},
                                                {"long_run", long_run},
                                                {NULL, NULL}};
#ifdef OPEN_MPI
    had_libfabric = true; /* its components load it as they please */
#else
    had_libfabric = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
#endif
    return run_scenario(argc, argv, scenarios);
}
