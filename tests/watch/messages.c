/* Sends, receives, probes, waits and tests: without a death, and with one. */
#include <pthread.h>
#include <string.h>

#include "tests/watch/scenarios.h"

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no persistent or failed request

static char large[LARGE];

static void expect_status(const MPI_Status *status, int source, int tag, int ints)
{
    int count = -1;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK(status->MPI_SOURCE == source && status->MPI_TAG == tag && count == ints);
}

static void exchanges(int left, int right)
{
    int got = -1;
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Sendrecv(&rank, 1, MPI_INT, right, 1, &got, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status);
    expect_status(&status, left, 1, 1);
    CHECK(got == left && status.MPI_ERROR == 12345);

    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    int three[] = {rank, rank, -rank};
    MPI_Sendrecv_replace(three, 1, strided, right, 2, left, 2, WORLD, &status);
    CHECK(three[0] == left && three[1] == rank && three[2] == -left);
    MPI_Type_free(&strided);
    fill(large, LARGE, (uint64_t)rank);
    MPI_Sendrecv_replace(large, LARGE, MPI_BYTE, right, 3, left, 3, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(large, LARGE, (uint64_t)left));

    MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 4, &got, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD,
                 &status);
    expect_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    MPI_Recv(&got, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, &status);
    expect_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Mprobe(MPI_PROC_NULL, 4, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&got, 1, MPI_INT, &message, &status);
    expect_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

/* The world's errors are fatal, so each must be raised on the message's own communicator. */
static void truncations(int left, int right)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int two[2] = {0};
    int got[3];
    for (int tag = 0; tag < 6; tag++)
        MPI_Send(two, tag == 2 || tag == 4 ? 1 : 2, MPI_INT, right, tag, comm);
    FAILS(MPI_Recv(got, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    FAILS(MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, got, 1, MPI_INT, left, 1, comm,
                       MPI_STATUS_IGNORE),
          MPI_ERR_TRUNCATE);
    FAILS(MPI_Send(two, 1, MPI_INT, ranks, 0, comm), MPI_ERR_RANK);
    FAILS(MPI_Sendrecv(two, 1, MPI_INT, ranks, 0, got, 1, MPI_INT, left, NEVER, comm,
                       MPI_STATUS_IGNORE),
          MPI_ERR_RANK);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN); /* where MPICH raises a request's error */
    MPI_Request requests[3];
    MPI_Irecv(got, 1, MPI_INT, left, 5, comm, requests);
    FAILS(MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Status statuses[3] = {{.MPI_ERROR = -1}, {.MPI_ERROR = -1}, {.MPI_ERROR = -1}};
    for (int i = 0; i < 3; i++)
        MPI_Irecv(&got[i], 1, MPI_INT, left, 2 + i, comm, &requests[i]);
    FAILS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(!statuses[0].MPI_ERROR && !statuses[2].MPI_ERROR);
    FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_free(&comm);
}

enum completion { WAIT, TEST, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME, COMPLETIONS };

static int in_status(int error, const MPI_Status *status)
{
    CHECK(!error || class_of(error) == MPI_ERR_IN_STATUS);
    return error ? status->MPI_ERROR : MPI_SUCCESS;
}

/* Completes one request, as the second of an array where the call takes one. */
static int complete(enum completion how, MPI_Request *request)
{
    MPI_Request array[2] = {MPI_REQUEST_NULL, *request};
    MPI_Status statuses[2];
    int indices[2] = {1};
    int error = MPI_SUCCESS;
    for (int done = how % 2 == 0, first = 1; !error && (first || !done); first = 0) {
        if (how == WAIT || how == TEST)
            error =
                how == WAIT ? MPI_Wait(&array[1], statuses) : MPI_Test(&array[1], &done, statuses);
        else if (how == WAITALL || how == TESTALL)
            error = in_status(how == WAITALL ? MPI_Waitall(2, array, statuses)
                                             : MPI_Testall(2, array, &done, statuses),
                              &statuses[1]);
        else if (how == WAITANY || how == TESTANY)
            error = how == WAITANY ? MPI_Waitany(2, array, indices, statuses)
                                   : MPI_Testany(2, array, indices, &done, statuses);
        else
            error = in_status(
                (how == WAITSOME ? MPI_Waitsome : MPI_Testsome)(2, array, &done, indices, statuses),
                statuses);
    }
    CHECK(indices[0] == 1);
    *request = array[1];
    return error;
}

/* More requests than the interposer has room for on its stack, with one of the library's. */
static void long_arrays(int left, int right)
{
    enum { MANY = 300 };
    static MPI_Request requests[MANY + 1];
    static MPI_Status statuses[MANY + 1];
    int got[MANY + 1] = {[MANY] = rank};
    int indices[MANY + 1];
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(&got[i], 1, MPI_INT, left, 5, WORLD, &requests[i]);
    MPI_Ibcast(&got[MANY], 1, MPI_INT, 1, WORLD, &requests[MANY]);
    for (int i = 0; i < MANY; i++)
        MPI_Send(&i, 1, MPI_INT, right, 5, WORLD);
    int total = 0;
    for (int done = 0; done != MPI_UNDEFINED;
         MPI_Waitsome(MANY + 1, requests, &done, indices, statuses))
        total += done;
    CHECK(total == MANY + 1 && got[MANY] == 1 && got[MANY - 1] == MANY - 1);
}

void healthy(void)
{
    int left = (rank + ranks - 1) % ranks;
    int right = (rank + 1) % ranks;
    exchanges(left, right);
    truncations(left, right);
    long_arrays(left, right);
    for (int how = 0; how < COMPLETIONS; how++) {
        int got = -1;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(&got, 1, MPI_INT, left, 6, WORLD, &request);
        MPI_Ssend(&how, 1, MPI_INT, right, 6, WORLD);
        CHECK(!complete((enum completion)how, &request) && got == how &&
              request == MPI_REQUEST_NULL);
    }
}

enum { VICTIM = 2, BEQUESTS = 40, LOST = 50, LOSSES = 6 };

static void inherit(void)
{
    MPI_Status status;
    MPI_Message message = MPI_MESSAGE_NULL;
    int got = -1;
    SUCCEEDS(MPI_Probe(VICTIM, 0, WORLD, &status));
    expect_status(&status, VICTIM, 0, 1);
    SUCCEEDS(MPI_Mprobe(VICTIM, 0, WORLD, &message, MPI_STATUS_IGNORE));
    CHECK(!MPI_Mrecv(&got, 1, MPI_INT, &message, &status) && got == 0);
    CHECK(!MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status) && got == 1);
    for (int tag = BEQUESTS - 1; tag > 1; tag--)
        CHECK(!MPI_Recv(&got, 1, MPI_INT, VICTIM, tag, WORLD, &status) && got == tag);
}

/* The victim had only begun to send these. */
static void lost_messages_fail(int other)
{
    MPI_Status *ignore = MPI_STATUS_IGNORE;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    SUCCEEDS(MPI_Probe(MPI_ANY_SOURCE, LOST + 1, WORLD, ignore));
    FAILS(MPI_Recv(large, LARGE, MPI_BYTE, VICTIM, LOST + 1, WORLD, ignore), PROC_FAILED);
    int is_still_there = 1;
    CHECK(!MPI_Iprobe(MPI_ANY_SOURCE, LOST + 1, WORLD, &is_still_there, ignore) && !is_still_there);
    FAILS(MPI_Sendrecv(&rank, 1, MPI_INT, other, 11, large, LARGE, MPI_BYTE, VICTIM, LOST, WORLD,
                       ignore),
          PROC_FAILED);
    SUCCEEDS(MPI_Recv(large, 1, MPI_INT, other, 11, WORLD, ignore));
    SUCCEEDS(MPI_Irecv(large, LARGE, MPI_BYTE, VICTIM, LOST, WORLD, &request));
    FAILS(MPI_Wait(&request, ignore), PROC_FAILED);
    MPI_Recv_init(large, LARGE, MPI_BYTE, VICTIM, LOST, WORLD, &request);
    SUCCEEDS(MPI_Start(&request));
    FAILS(MPI_Wait(&request, ignore), PROC_FAILED);
    MPI_Request_free(&request);
    SUCCEEDS(MPI_Mprobe(VICTIM, LOST, WORLD, &message, ignore));
    FAILS(MPI_Mrecv(large, LARGE, MPI_BYTE, &message, ignore), PROC_FAILED);

    MPI_Status status;
    SUCCEEDS(MPI_Sendrecv(NULL, 0, MPI_BYTE, other, LOST, large, LARGE, MPI_BYTE, MPI_ANY_SOURCE,
                          LOST, WORLD, &status));
    CHECK(status.MPI_SOURCE == other);
}

static void blocking_calls_fail(int other)
{
    int found = 0;
    int got = 0;
    MPI_Status *ignore = MPI_STATUS_IGNORE;
    MPI_Message message = MPI_MESSAGE_NULL;
    for (int i = 0; i < 200; i++) /* some MPIs block once a dead rank's queue is full */
        FAILS(MPI_Send(&got, 1, MPI_INT, VICTIM, 0, WORLD), PROC_FAILED);
    FAILS(MPI_Ssend(large, LARGE, MPI_BYTE, VICTIM, 0, WORLD), PROC_FAILED);
    FAILS(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, NEVER, WORLD, ignore), PROC_FAILED);
    FAILS(MPI_Probe(VICTIM, NEVER, WORLD, ignore), PROC_FAILED);
    FAILS(MPI_Probe(MPI_ANY_SOURCE, NEVER, WORLD, ignore), PROC_FAILED);
    FAILS(MPI_Iprobe(VICTIM, NEVER, WORLD, &found, ignore), PROC_FAILED);
    FAILS(MPI_Mprobe(VICTIM, NEVER, WORLD, &message, ignore), PROC_FAILED);
    FAILS(MPI_Improbe(VICTIM, NEVER, WORLD, &found, &message, ignore), PROC_FAILED);
    SUCCEEDS(MPI_Send(&(int){77}, 1, MPI_INT, other, 6, WORLD));
    FAILS(MPI_Sendrecv(&rank, 1, MPI_INT, VICTIM, 0, &got, 1, MPI_INT, other, 6, WORLD, ignore),
          PROC_FAILED);
    CHECK(got == 77);
    FAILS(MPI_Sendrecv_replace(&got, 1, MPI_INT, MPI_PROC_NULL, 0, VICTIM, NEVER, WORLD, ignore),
          PROC_FAILED);
    SUCCEEDS(MPI_Sendrecv(&rank, 1, MPI_INT, other, 7, &got, 1, MPI_INT, other, 7, WORLD, ignore));
    CHECK(got == other);

    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(PROC_FAILED, text, &found);
    CHECK(strstr(text, "has died") && found == (int)strlen(text));
}

static void requests_fail(MPI_Request persistent[2])
{
    int got = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    for (int i = 0; i < COMPLETIONS; i++) {
        enum completion how = (enum completion)i;
        SUCCEEDS(MPI_Irecv(&got, 1, MPI_INT, VICTIM, NEVER, WORLD, &request));
        CHECK(class_of(complete(how, &request)) == PROC_FAILED && request == MPI_REQUEST_NULL);
        SUCCEEDS(MPI_Isend(large, LARGE, MPI_BYTE, VICTIM, 0, WORLD, &request));
        CHECK(class_of(complete(how, &request)) == PROC_FAILED && request == MPI_REQUEST_NULL);
        SUCCEEDS(MPI_Iscan(&rank, &got, 1, MPI_INT, MPI_SUM, WORLD, &request));
        CHECK(class_of(complete(how, &request)) == PROC_FAILED && request == MPI_REQUEST_NULL);
        for (int j = 0; j < 2; j++) {
            FAILS(complete(how, &persistent[j]), PROC_FAILED);
            SUCCEEDS(MPI_Wait(&persistent[j], MPI_STATUS_IGNORE));
        }
        SUCCEEDS(MPI_Startall(2, persistent));
    }
    FAILS(MPI_Waitall(2, persistent, (MPI_Status[2]){0}), MPI_ERR_IN_STATUS);
    CHECK(!MPI_Request_free(&persistent[0]) && !MPI_Request_free(&persistent[1]));
}

/* The first request waits for a live rank, which sends only after its own wait has returned. */
static void a_failure_ends_a_wait_for_all(int other)
{
    int got[2] = {-1};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(&got[0], 1, MPI_INT, other, 8, WORLD, &requests[0]);
    MPI_Irecv(&got[1], 1, MPI_INT, VICTIM, NEVER, WORLD, &requests[1]);
    FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    FAILS(statuses[0].MPI_ERROR, MPI_ERR_PENDING);
    FAILS(statuses[1].MPI_ERROR, PROC_FAILED);
    MPI_Sendrecv(NULL, 0, MPI_INT, other, 9, NULL, 0, MPI_INT, other, 9, WORLD, statuses);
    MPI_Send(&rank, 1, MPI_INT, other, 8, WORLD);
    CHECK(!MPI_Waitall(2, requests, statuses) && got[0] == other);
}

static void any_source_stays_posted(int other, MPI_Comm twin)
{
    int got = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 10, WORLD, &request);
    for (int how = 0; how < COMPLETIONS; how++)
        CHECK(class_of(complete((enum completion)how, &request)) == PENDING &&
              request != MPI_REQUEST_NULL);
    CHECK(count_dead(WORLD) == 1);
    MPI_Sendrecv(NULL, 0, MPI_INT, other, 9, NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, other, 10, WORLD);
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && got == other);
    FAILS(MPI_Probe(MPI_ANY_SOURCE, NEVER, twin, MPI_STATUS_IGNORE), PROC_FAILED);
}

void messages(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm twin = MPI_COMM_NULL;
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &twin);
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_split(WORLD, rank == VICTIM, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == VICTIM ? 0 : VICTIM, 0, &inter);

    MPI_Request early[2];
    MPI_Request persistent[2];
    for (int tag = 0; rank == VICTIM && tag < BEQUESTS; tag++)
        MPI_Send(&tag, 1, MPI_INT, 0, tag, WORLD);
    for (int i = 0; rank == VICTIM && i < 2 * LOSSES; i++)
        MPI_Isend(large, LARGE, MPI_BYTE, i % 2, LOST + (i < 2), WORLD, early);
    if (rank != VICTIM) {
        MPI_Isend(large, LARGE, MPI_BYTE, VICTIM, 0, WORLD, &early[0]);
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, NEVER, reversed, &early[1]);
        MPI_Ssend_init(NULL, 0, MPI_BYTE, VICTIM, 0, WORLD, &persistent[0]);
        MPI_Recv_init(NULL, 0, MPI_BYTE, VICTIM, NEVER, WORLD, &persistent[1]);
        MPI_Startall(2, persistent);
    }
    MPI_Comm_free(&reversed);
    lose(VICTIM, WORLD);

    if (rank == 0)
        await_death(0, inter);
    FAILS(MPI_Wait(&early[0], MPI_STATUS_IGNORE), PROC_FAILED);
    FAILS(MPI_Wait(&early[1], MPI_STATUS_IGNORE), PROC_FAILED);
    if (rank == 0)
        inherit();
    blocking_calls_fail(1 - rank);
    requests_fail(persistent);
    a_failure_ends_a_wait_for_all(1 - rank);
    any_source_stays_posted(1 - rank, twin);
    lost_messages_fail(1 - rank);
}

enum { THREADS = 3, ROUNDS = 100 };

/* The MPI gives one thread the handles that another has just freed. */
static void *converse(void *context)
{
    int tag = *(int *)context;
    for (int round = 0; round < ROUNDS; round++) {
        int got = -1;
        MPI_Request requests[3];
        MPI_Irecv(&got, 1, MPI_INT, 1 - rank, tag, WORLD, &requests[0]);
        MPI_Irecv(NULL, 0, MPI_INT, VICTIM, NEVER, WORLD, &requests[1]);
        MPI_Isend(&round, 1, MPI_INT, 1 - rank, tag, WORLD, &requests[2]);
        CHECK(!MPI_Wait(&requests[0], MPI_STATUS_IGNORE) && got == round);
        FAILS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), PROC_FAILED);
        SUCCEEDS(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
    }
    return NULL;
}

void threads(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    lose(VICTIM, WORLD);
    pthread_t others[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        CHECK(!pthread_create(&others[i], NULL, converse, &tags[i]));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(others[i], NULL);
    CHECK(count_dead(WORLD) == 1);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
