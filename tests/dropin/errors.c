#include "tests/dropin/scenarios.h"

static struct {
    int count, class;
    MPI_Comm comm;
} raised;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
static void note(MPI_Comm *comm, int *error, ...)
{
    raised.count++;
    raised.class = class_of(*error);
    raised.comm = *comm;
}

/* The error has been returned, and has been through the communicator's handler once. */
#define EXPECT(call, expected, on)                                                                 \
    do {                                                                                           \
        raised.count = 0;                                                                          \
        CHECK(class_of(call) == (expected));                                                       \
        CHECK(raised.count == 1 && raised.class == (expected) && raised.comm == (on));             \
    } while (0)

static void refuse(int class, void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    EXPECT(MPI_Bcast(buffer, count, type, root, comm), class, comm);
    EXPECT(MPI_Ibcast(buffer, count, type, root, comm, &request), class, comm);
    EXPECT(MPI_Bcast_init(buffer, count, type, root, comm, MPI_INFO_NULL, &request), class, comm);
}

static void bad_arguments(MPI_Comm comm)
{
    int values[2] = {0};
    refuse(MPI_ERR_COUNT, values, -1, MPI_INT, 0, comm);
    refuse(MPI_ERR_TYPE, values, 1, MPI_DATATYPE_NULL, 0, comm);
    refuse(MPI_ERR_ROOT, values, 1, MPI_INT, ranks, comm);
    refuse(MPI_ERR_ROOT, values, 1, MPI_INT, MPI_PROC_NULL, comm);
    refuse(MPI_ERR_BUFFER, NULL, 1, MPI_INT, 0, comm);
    refuse(MPI_ERR_BUFFER, MPI_IN_PLACE, 1, MPI_INT, 0, comm);
}

/* An error that the MPI has found. MPICH 5 returns success once a user's handler has run. */
static void expect_from_mpi(int error, int class)
{
    CHECK(raised.count == 1 && (error == MPI_SUCCESS || class_of(error) == class));
}

static void uncommitted_type(MPI_Comm comm)
{
    int values[2] = {0};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(2, MPI_INT, &type);
    raised.count = 0;
    expect_from_mpi(MPI_Bcast(values, 1, type, 0, comm), MPI_ERR_TYPE);
    CHECK(raised.class == MPI_ERR_TYPE && raised.comm == comm);
    MPI_Type_free(&type);
}

static void misused_requests(MPI_Comm comm)
{
    int value = 0;
    for (enum form form = IBCAST; form <= PERSISTENT; form++) {
        MPI_Request request = begin(form, &value, 1, MPI_INT, 0, comm);
        EXPECT(MPI_Start(&request), MPI_ERR_REQUEST, comm);
        EXPECT(MPI_Request_free(&request), MPI_ERR_REQUEST, comm);
        end(request);
    }
}

/* Rank 1 has too little room in one request: the broadcast, or the receive. */
static void failure_among_others(MPI_Comm comm, enum form form, int failing)
{
    enum { BROADCAST, RECEIVE };
    int values[2][2] = {{rank ? -1 : 3, rank ? -1 : 3}, {-1, -1}};
    MPI_Request all[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    if (rank == 0)
        MPI_Send(values[BROADCAST], 2, MPI_INT, 1, 0, comm);
    if (rank != 1) {
        cast(form, values[BROADCAST], 2, MPI_INT, 0, comm);
        return;
    }
    all[BROADCAST] = begin(form, values[BROADCAST], 2 - (failing == BROADCAST), MPI_INT, 0, comm);
    MPI_Irecv(values[RECEIVE], 2 - (failing == RECEIVE), MPI_INT, 0, 0, comm, &all[RECEIVE]);
    raised.count = 0;
    if (failing == RECEIVE)
        expect_from_mpi(MPI_Waitall(2, all, statuses), MPI_ERR_IN_STATUS);
    else
        EXPECT(MPI_Waitall(2, all, statuses), MPI_ERR_IN_STATUS, comm);
    CHECK(failing == RECEIVE || values[BROADCAST][1] == -1);
    CHECK(class_of(statuses[failing].MPI_ERROR) == MPI_ERR_TRUNCATE);
    CHECK(statuses[!failing].MPI_ERROR == MPI_SUCCESS && values[!failing][1] == 3);
    end(all[BROADCAST]);
}

/* A program may use its buffer once one of these calls says that the request is done. */
static void failure_in_status(MPI_Comm comm, enum form form)
{
    int values[2] = {0};
    MPI_Request request = begin(form, values, rank == 1 ? 1 : 2, MPI_INT, 0, comm);
    int expected = rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
    int error = MPI_SUCCESS;
    int done = 0;
    while (!done)
        error = MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    CHECK(class_of(error) == expected);
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    MPI_Status status;
    int index = 0;
    int in_status = expected ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
    CHECK(class_of(MPI_Request_get_status_any(1, &request, &index, &done, &status)) == expected);
    CHECK(class_of(MPI_Request_get_status_all(1, &request, &done, &status)) == in_status &&
          status.MPI_ERROR == expected);
    CHECK(class_of(MPI_Request_get_status_some(1, &request, &done, &index, &status)) == in_status &&
          status.MPI_ERROR == expected);
#endif
    CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == expected);
    end(request);
}

/* The world's errors are fatal here, so this one must not go there. */
static void failure_after_free(enum form form)
{
    int values[2] = {0};
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Request request = begin(form, values, rank == 1 ? 1 : 2, MPI_INT, 0, comm);
    MPI_Comm_free(&comm);
    CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) ==
          (rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
    end(request);
}

/* Rank 1 cannot have a handle for either request. The root must not be left waiting for it. */
void no_handles(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    void *bytes = payload(BEYOND_WINDOW, 1, rank == 0);
    MPI_Request requests[2] = {0};
    if (rank == 1) {
        EXPECT(MPI_Ibcast(bytes, BEYOND_WINDOW, MPI_BYTE, 0, comm, &requests[0]), MPI_ERR_NO_MEM,
               comm);
        EXPECT(MPI_Bcast_init(bytes, 8, MPI_BYTE, 0, comm, MPI_INFO_NULL, &requests[1]),
               MPI_ERR_NO_MEM, comm);
        CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    } else {
        cast(IBCAST, bytes, BEYOND_WINDOW, MPI_BYTE, 0, comm);
        OK(MPI_Bcast_init(bytes, 8, MPI_BYTE, 0, comm, MPI_INFO_NULL, &requests[1]));
        OK(MPI_Request_free(&requests[1]));
    }
    verify(bytes, BEYOND_WINDOW, 1); /* nothing is left to write to it later */
    exercise(comm, 100);
    MPI_Errhandler_free(&handler);
}

void errors(void)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    bad_arguments(comm);
    uncommitted_type(comm);
    misused_requests(comm);
    for (enum form form = IBCAST; form <= PERSISTENT; form++) {
        failure_among_others(comm, form, 0);
        /* MPICH raises the errors of its own MPI_Waitall on the world. */
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        failure_among_others(comm, form, 1);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
        failure_after_free(form);
        failure_in_status(comm, form);
    }
    exercise(comm, 100);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
}
