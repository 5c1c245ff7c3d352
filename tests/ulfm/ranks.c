#include <string.h>
#include <unistd.h>

#include "tests/watch/victim.h"

#include <mpi-ext.h>

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no persistent request

static char large[LARGE];

static int size_of(MPI_Comm comm)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

/* The group holds just these ranks of the world, in this order. */
static void expect_group(int (*list)(MPI_Comm, MPI_Group *), int count, const int expected[])
{
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    SUCCEEDS(list(WORLD, &group));
    MPI_Comm_group(WORLD, &world);
    int size = -1;
    MPI_Group_size(group, &size);
    CHECK(size == count);
    for (int i = 0, member = -1; i < count; i++)
        CHECK(!MPI_Group_translate_ranks(group, 1, &i, world, &member) && member == expected[i]);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

/* Both forms give the result, and the bits of the ranks in `missing` stay set. */
static void expect_agreement(int class, int missing)
{
    int all = (1 << ranks) - 1;
    int flag = all & ~(1 << rank);
    CHECK(class_of(MPIX_Comm_agree(WORLD, &flag)) == class && flag == missing);
    MPI_Request request = MPI_REQUEST_NULL;
    flag = all & ~(1 << rank);
    SUCCEEDS(MPIX_Comm_iagree(WORLD, &flag, &request));
    CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == class && flag == missing);
}

/* Rank 3 dies, and then rank 2. */
static void acknowledgements(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int *tolerates = NULL;
    int count = 0;
    CHECK(!MPI_Comm_get_attr(WORLD, MPIX_FT, &tolerates, &count) && count && *tolerates == 1);
    FAILS(MPIX_Comm_agree(WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPIX_Comm_ack_failed(WORLD, -1, &count), MPI_ERR_ARG);
    FAILS(MPIX_Comm_revoke(MPI_COMM_NULL), MPI_ERR_COMM);
    expect_group(MPIX_Comm_get_failed, 0, NULL);
    expect_agreement(MPI_SUCCESS, 0);

    lose(3, WORLD);
    expect_agreement(PROC_FAILED, 8);
    MPI_Comm three = MPI_COMM_NULL;
    CHECK(!MPIX_Comm_shrink(WORLD, &three) && size_of(three) == 3);
    lose(2, three);
    expect_agreement(PROC_FAILED, 12);
    CHECK(!undying_comm_agree(WORLD, &(int){1}));
    expect_group(MPIX_Comm_get_failed, 2, (int[]){3, 2});
    expect_group(MPIX_Comm_failure_get_acked, 0, NULL);

    CHECK(!MPIX_Comm_ack_failed(WORLD, rank + 1, &count) && count == rank + 1);
    CHECK(!MPIX_Comm_ack_failed(WORLD, 0, &count) && count == rank + 1);
    expect_group(MPIX_Comm_failure_get_acked, rank ? 2 : 1, (int[]){3, 2});
    expect_agreement(PROC_FAILED, 12); /* on rank 1 too, which has acknowledged both */
    SUCCEEDS(MPIX_Comm_failure_ack(WORLD));
    expect_agreement(MPI_SUCCESS, 12);
}

static void later_calls_fail(MPI_Comm comm)
{
    int value = 0;
    int next = (rank + 1) % 3;
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK(!MPIX_Comm_is_revoked(comm, &value) && value);
    FAILS(MPI_Send(&value, 1, MPI_INT, next, 0, comm), REVOKED);
    FAILS(MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm), REVOKED);
    FAILS(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE),
          REVOKED);
    FAILS(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &value, MPI_STATUS_IGNORE), REVOKED);
    SUCCEEDS(MPI_Irecv(&value, 1, MPI_INT, next, 0, comm, &request));
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), REVOKED);
    for (int i = 0; i <= rank; i++) { /* the ranks make different numbers of calls */
        FAILS(MPI_Bcast(&value, 1, MPI_INT, 0, comm), REVOKED);
        FAILS(MPI_Barrier(comm), REVOKED);
        FAILS(MPI_Scan(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm), REVOKED);
        FAILS(MPI_Comm_dup(comm, &(MPI_Comm){MPI_COMM_NULL}), REVOKED);
    }
}

/* It promises no receipt, so it succeeds if it is discarded before its sender knows why. */
static bool ends_a_standard_send(int error)
{
    return !error || class_of(error) == REVOKED;
}

/* Rank 3 revokes and dies at once, while each of the others waits in another kind of call. */
static void revocation(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Request pending[3];
    if (rank == 3) {
        for (int other = 0; other < 3; other++)
            MPI_Recv(NULL, 0, MPI_BYTE, other, READY, WORLD, MPI_STATUS_IGNORE);
        pause_for(0.02);
        MPIX_Comm_revoke(comm);
        raise(SIGKILL);
    }
    int next = (rank + 1) % 3;
    MPI_Irecv(NULL, 0, MPI_BYTE, next, NEVER, comm, &pending[0]);
    MPI_Issend(NULL, 0, MPI_BYTE, next, 1, comm, &pending[1]);
    MPI_Isend(large, LARGE, MPI_BYTE, next, 2, comm, &pending[2]);
    MPI_Send(NULL, 0, MPI_BYTE, 3, READY, WORLD);
    if (rank == 0)
        FAILS(MPI_Bcast(large, 8, MPI_BYTE, 1, comm), REVOKED);
    else if (rank == 1)
        CHECK(ends_a_standard_send(MPI_Send(large, LARGE, MPI_BYTE, 2, 3, comm)));
    else
        FAILS(MPI_Probe(0, NEVER, comm, MPI_STATUS_IGNORE), REVOKED);
    FAILS(MPI_Wait(&pending[0], MPI_STATUS_IGNORE), REVOKED);
    FAILS(MPI_Wait(&pending[1], MPI_STATUS_IGNORE), REVOKED);
    CHECK(ends_a_standard_send(MPI_Wait(&pending[2], MPI_STATUS_IGNORE)));
    later_calls_fail(comm);

    MPI_Comm survivors = MPI_COMM_NULL;
    int flag = 1;
    CHECK(!MPIX_Comm_is_revoked(WORLD, &flag) && !flag);
    CHECK(!MPIX_Comm_shrink(comm, &survivors) && size_of(survivors) == 3);
    CHECK(!MPI_Allreduce(&rank, &flag, 1, MPI_INT, MPI_SUM, survivors) && flag == 3);
}

/* Rank 1 never touches the communicator on which rank 0 waits for it. */
static void idle_receiver(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) {
        MPI_Request requests[2];
        MPI_Ssend_init(NULL, 0, MPI_BYTE, 1, 0, comm, &requests[0]);
        MPI_Start(&requests[0]);
        MPI_Isend(large, LARGE, MPI_BYTE, 1, 0, comm, &requests[1]);
        SUCCEEDS(MPIX_Comm_revoke(comm));
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        FAILS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), REVOKED); /* though it is discarded */
        SUCCEEDS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
        MPI_Request_free(&requests[0]);
    }
    SUCCEEDS(MPI_Barrier(WORLD));
}

/* A receive that is still posted must not take the messages with which the MPI makes the heir. */
static void posted_during_shrink(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm heir = MPI_COMM_NULL;
    MPI_Status status;
    MPI_Irecv(large, LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    SUCCEEDS(MPIX_Comm_shrink(WORLD, &heir));
    MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, READY, WORLD);
    CHECK(!MPI_Wait(&request, &status) && status.MPI_TAG == READY);
    MPI_Comm_free(&heir);
}

/* A message that was left on a freed communicator must not turn up on a later one, and more are
 * revoked than the interposer keeps. */
static void renewals(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    for (int round = 0; round < 80; round++) {
        int got = -1;
        MPI_Sendrecv(&round, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, 1 - rank, 0, comm,
                     MPI_STATUS_IGNORE);
        CHECK(got == round);
        MPI_Send(&(int){-2}, 1, MPI_INT, 1 - rank, 0, comm);
        SUCCEEDS(MPIX_Comm_agree(comm, &got));
        if (round % 2 == rank)
            SUCCEEDS(MPIX_Comm_revoke(comm));
        FAILS(MPI_Probe(1 - rank, NEVER, comm, MPI_STATUS_IGNORE), REVOKED);
        MPI_Comm old = comm;
        CHECK(!MPIX_Comm_shrink(old, &comm) && size_of(comm) == 2);
        CHECK(!MPI_Comm_free(&old) && old == MPI_COMM_NULL);
    }
    MPI_Comm_free(&comm);
}

/* The lowest rank dies in each round, until one is left. */
static void attrition(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    for (int left = ranks; left > 1; left--) {
        int sum = 0;
        CHECK(!MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm) && sum == left);
        lose(0, comm);
        int class = class_of(MPI_Barrier(comm));
        CHECK(class == PROC_FAILED || class == REVOKED);
        SUCCEEDS(MPIX_Comm_revoke(comm));
        MPI_Comm old = comm;
        CHECK(!MPIX_Comm_shrink(old, &comm) && size_of(comm) == left - 1);
        SUCCEEDS(MPI_Comm_free(&old));
    }
}

static void kill_self(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

/* Rank 2 dies inside the shrink, while it waits for rank 1. */
static void second_death(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    lose(3, WORLD);
    await_death(3, WORLD);
    signal(SIGALRM, kill_self);
    if (rank == 2)
        ualarm(50000, 0);
    if (rank == 1)
        await_death(2, WORLD);
    MPI_Comm survivors = MPI_COMM_NULL;
    CHECK(!MPIX_Comm_shrink(WORLD, &survivors) && size_of(survivors) == 2);
    SUCCEEDS(MPI_Barrier(survivors));
}

/* A revocation ends a broadcast, or is refused. */
static void unsupervised(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    int flag = rank + 5;
    CHECK(!MPIX_Comm_agree(WORLD, &flag) && flag == 4);
    CHECK(!MPIX_Comm_shrink(WORLD, &comm) && size_of(comm) == 2);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    MPIX_Comm_agree(comm, &flag);
    if (argument("refused", 0))
        FAILS(MPIX_Comm_revoke(comm), MPI_ERR_UNSUPPORTED_OPERATION);
    else if (rank == 0)
        SUCCEEDS(MPIX_Comm_revoke(comm));
    else
        FAILS(MPI_Bcast(&flag, 1, MPI_INT, 0, comm), REVOKED);
    MPI_Comm_free(&comm);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"acknowledgements", acknowledgements},
                                                {"revocation", revocation},
                                                {"renewals", renewals},
                                                {"idle_receiver", idle_receiver},
                                                {"posted_during_shrink", posted_during_shrink},
                                                {"attrition", attrition},
                                                {"second_death", second_death},
                                                {"unsupervised", unsupervised},
                                                {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
