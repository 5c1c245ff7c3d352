#include <stdlib.h>
#include <string.h>

#include "tests/dropin/scenarios.h"

static void expect_empty(MPI_Status *status)
{
    int count = -1;
    int cancelled = -1;
    MPI_Get_count(status, MPI_INT, &count);
    MPI_Test_cancelled(status, &cancelled);
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && !count &&
          !cancelled);
    memset(status, 0x55, sizeof *status);
}

/* Each start sends what the buffer holds then, and odd ranks start the requests backwards. */
static void restarts(size_t size)
{
    enum { COUNT = 3 };
    MPI_Request all[COUNT];
    char *bytes = payload(COUNT * size, 0, false);
    for (int i = 0; i < COUNT; i++)
        MPI_Bcast_init(bytes + (size_t)i * size, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &all[i]);
    for (uint64_t round = 1; round <= 2; round++) {
        if (rank == 0)
            fill(bytes, COUNT * size, round);
        if (rank % 2 == 0)
            OK(MPI_Startall(COUNT, all));
        for (int i = COUNT; rank % 2 && i--;)
            OK(MPI_Start(&all[i]));
        OK(MPI_Waitall(COUNT, all, (MPI_Status[COUNT]){0}));
        CHECK(holds(bytes, COUNT * size, round));
    }
    for (int i = 0; i < COUNT; i++)
        OK(MPI_Request_free(&all[i]));
    free(bytes);
}

static void expect_idle(MPI_Request request)
{
    MPI_Request all[] = {request, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int flag = 0;
    int index = 0;
    int indices[2];
    memset(statuses, 0x55, sizeof statuses);
    OK(MPI_Wait(all, statuses));
    expect_empty(statuses);
    CHECK(!MPI_Test(all, &flag, statuses) && flag);
    expect_empty(statuses);
    CHECK(!MPI_Request_get_status(request, &flag, statuses) && flag);
    expect_empty(statuses);
    CHECK(!MPI_Waitany(2, all, &index, statuses) && index == MPI_UNDEFINED);
    expect_empty(statuses);
    CHECK(!MPI_Testany(2, all, &index, &flag, statuses) && flag && index == MPI_UNDEFINED);
    CHECK(!MPI_Waitsome(2, all, &index, indices, statuses) && index == MPI_UNDEFINED);
    CHECK(!MPI_Testsome(2, all, &index, indices, statuses) && index == MPI_UNDEFINED);
    OK(MPI_Waitall(2, all, statuses));
    expect_empty(&statuses[0]);
    expect_empty(&statuses[1]);
    CHECK(!MPI_Testall(2, all, &flag, statuses) && flag);
    CHECK(all[0] == request && all[1] == MPI_REQUEST_NULL);
}

static void idle_requests(void)
{
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    expect_idle(request);
    MPI_Bcast_init(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    expect_idle(request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_idle(request);
    MPI_Request_free(&request);
}

static void look_without_freeing(enum form form)
{
    void *bytes = payload(BEYOND_WINDOW, 5, rank == 0);
    MPI_Request request = begin(form, bytes, BEYOND_WINDOW, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (int flag = 0; !flag;)
        OK(MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE));
    verify(bytes, BEYOND_WINDOW, 5);
    int index = -1;
    CHECK(!MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE) && index == 0);
    CHECK((request == MPI_REQUEST_NULL) == (form == IBCAST));
    end(request);
}

enum { NOTHING, NONBLOCKING, RECEIVE, STARTED, UNSTARTED, SEND, MIXED, ACTIVE = 4 };
enum call { WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME, LOOK_ALL, LOOK_ANY, LOOK_SOME };

/* Returns how many requests the call reports, with their indices and statuses. */
static int ask(enum call call, MPI_Request all[MIXED], int indices[MIXED], MPI_Status *statuses)
{
    int done = 1;
    for (int i = 0; i < MIXED; i++)
        indices[i] = i;
    switch (call) {
    case WAITALL:
        OK(MPI_Waitall(MIXED, all, statuses));
        return MIXED;
    case TESTALL:
        OK(MPI_Testall(MIXED, all, &done, statuses));
        return done * MIXED;
    case WAITANY:
        OK(MPI_Waitany(MIXED, all, indices, statuses));
        return 1;
    case TESTANY:
        OK(MPI_Testany(MIXED, all, indices, &done, statuses));
        CHECK(done || *indices == MPI_UNDEFINED);
        return done;
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    case LOOK_ALL:
        OK(MPI_Request_get_status_all(MIXED, all, &done, statuses));
        return done * MIXED;
    case LOOK_ANY:
        OK(MPI_Request_get_status_any(MIXED, all, indices, &done, statuses));
        return done;
    case LOOK_SOME:
        OK(MPI_Request_get_status_some(MIXED, all, &done, indices, statuses));
        return done;
#endif
    default:
        OK((call == WAITSOME ? MPI_Waitsome : MPI_Testsome)(MIXED, all, &done, indices, statuses));
        return done;
    }
}

/* The library's requests among the MPI's own. Each is reported once, and only with its data. */
static void mixed_array(enum call call)
{
    int values[MIXED] = {
        [NONBLOCKING] = rank ? -1 : 11, [STARTED] = rank == 1 ? 13 : -1, [SEND] = 12};
    int left = (rank + ranks - 1) % ranks;
    MPI_Request all[MIXED] = {MPI_REQUEST_NULL};
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Recv_init(&values[RECEIVE], 1, MPI_INT, left, 7, world, &all[RECEIVE]);
    MPI_Bcast_init(&values[STARTED], 1, MPI_INT, 1, world, MPI_INFO_NULL, &all[STARTED]);
    MPI_Bcast_init(&values[UNSTARTED], 1, MPI_INT, 0, world, MPI_INFO_NULL, &all[UNSTARTED]);
    if (rank == 0)
        pause_for(0.002);
    OK(MPI_Startall(2, &all[RECEIVE]));
    MPI_Ibcast(&values[NONBLOCKING], 1, MPI_INT, 0, world, &all[NONBLOCKING]);
    MPI_Isend(&values[SEND], 1, MPI_INT, (rank + 1) % ranks, 7, world, &all[SEND]);

    bool reported[MIXED] = {false};
    for (int count = 0; count < ACTIVE;) {
        int indices[MIXED];
        MPI_Status statuses[MIXED];
        int done = ask(call, all, indices, statuses);
        CHECK(done != MPI_UNDEFINED);
        for (int i = 0; i < done; i++) {
            int at = indices[i];
            if (done == MIXED && (at == NOTHING || at == UNSTARTED))
                continue;
            CHECK(at > NOTHING && at < MIXED && at != UNSTARTED && !reported[at]);
            CHECK(at == SEND || values[at] == 10 + at);
            CHECK(at != RECEIVE || (statuses[i].MPI_SOURCE == left && statuses[i].MPI_TAG == 7));
            CHECK((all[at] == MPI_REQUEST_NULL) ==
                  (call < LOOK_ALL && (at == NONBLOCKING || at == SEND)));
            if (call >= LOOK_ALL)
                OK(MPI_Wait(&all[at], MPI_STATUS_IGNORE));
            reported[at] = true;
            count++;
        }
    }
    for (int i = 0; i < MIXED; i++)
        end(all[i]);
}

/* Each rank in turn starts while the next has not, which waits to hear from it. */
static void starts_are_local(enum form form, int first)
{
    int turn = (rank + ranks - first) % ranks;
    void *bytes = payload(BEYOND_WINDOW, 6, rank == 0);
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == PERSISTENT)
        MPI_Bcast_init(bytes, BEYOND_WINDOW, MPI_BYTE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    if (turn > 0)
        MPI_Recv(NULL, 0, MPI_INT, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    OK(form == PERSISTENT
           ? MPI_Start(&request)
           : MPI_Ibcast(bytes, BEYOND_WINDOW, MPI_BYTE, 0, MPI_COMM_WORLD, &request));
    if (turn < ranks - 1)
        MPI_Send(NULL, 0, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
    end(request);
    verify(bytes, BEYOND_WINDOW, 6);
}

/* More than the interposer's first table of handles holds. */
static void many_at_once(void)
{
    enum { COUNT = 1500 };
    static MPI_Request all[COUNT];
    static int values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = rank == i % ranks ? i : -1;
        OK(MPI_Ibcast(&values[i], 1, MPI_INT, i % ranks, MPI_COMM_WORLD, &all[i]));
    }
    for (int i = COUNT; i--;) {
        OK(MPI_Wait(&all[i], MPI_STATUS_IGNORE));
        CHECK(values[i] == i && all[i] == MPI_REQUEST_NULL);
    }
}

void requests(void)
{
    many_at_once();
    restarts(8);
    restarts(BEYOND_WINDOW / 3);
    idle_requests();
    for (enum form form = IBCAST; form <= PERSISTENT; form++) {
        look_without_freeing(form);
        starts_are_local(form, 0);
        starts_are_local(form, 1);
    }
    enum call last = MPI_VERSION * 10 + MPI_SUBVERSION >= 41 ? LOOK_SOME : TESTSOME;
    for (enum call call = WAITALL; call <= last; call++)
        mixed_array(call);
}

/* One rank blocks in the MPI until all others have finished the broadcast that it has started. */
static void advances_while_blocked(enum form form, size_t size, int blocked, bool in_barrier)
{
    void *bytes = payload(size, 7, rank == 0);
    MPI_Request request = begin(form, bytes, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank != blocked)
        end(request);
    if (in_barrier)
        MPI_Barrier(MPI_COMM_WORLD);
    else if (rank != blocked)
        MPI_Send(NULL, 0, MPI_INT, blocked, 1, MPI_COMM_WORLD);
    for (int i = 1; i < ranks && !in_barrier && rank == blocked; i++)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == blocked)
        end(request);
    verify(bytes, size, 7);
}

/* The root comes only after a synchronous send, which needs a rank that is in the broadcast. */
static void advances_the_mpi(enum form form)
{
    enum { SIZE = 1 << 20 };
    void *message = payload(SIZE, 8, rank != 1);
    MPI_Request receive = MPI_REQUEST_NULL;
    int value = rank ? -1 : 9;
    if (rank == 0) {
        pause_for(0.005);
        MPI_Ssend(message, SIZE, MPI_BYTE, 1, 2, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Irecv(message, SIZE, MPI_BYTE, 0, 2, MPI_COMM_WORLD, &receive);
    }
    cast(form, &value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    end(receive);
    CHECK(value == 9);
    verify(message, SIZE, 8);
}

void progress(void)
{
    for (int i = 0; i < 8; i++)
        advances_while_blocked(i % 2 ? IBCAST : PERSISTENT, i == 0 || i == 7 ? 8 : BEYOND_WINDOW,
                               i / 2 % 2, i / 4);
    for (enum form form = BCAST; form <= PERSISTENT; form++)
        advances_the_mpi(form);
}
