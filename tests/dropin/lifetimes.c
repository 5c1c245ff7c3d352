#include <stdio.h>
#include <stdlib.h>

#include "tests/dropin/scenarios.h"

static MPI_Datatype every(int stride, int count)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 64, 64 * stride, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* The MPI gives the freed handles to the next type and communicator, which are different ones. */
static void freed_while_pending(enum form form, int size)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Datatype type = every(1, size / 64);
    void *bytes = payload((size_t)size, 1, rank == 0);
    MPI_Request request = begin(form, bytes, 1, type, 0, comm);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);

    char gapped[3 * 64];
    fill(gapped, sizeof gapped, (uint64_t)rank);
    type = every(2, 2);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    cast(form, gapped, 1, type, 0, comm);
    CHECK(holds(gapped, 64, (uint64_t)ranks - 1));
    CHECK(holds(gapped, sizeof gapped, (uint64_t)ranks - 1) == (rank == ranks - 1));
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);

    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (form == PERSISTENT) {
        CHECK(holds(bytes, (size_t)size, 1));
        fill(bytes, (size_t)size, rank ? 0 : 2);
        OK(MPI_Start(&request));
    }
    end(request);
    verify(bytes, (size_t)size, form == PERSISTENT ? 2 : 1);
}

static void use_up(MPI_Comm *comm)
{
    if (*comm == MPI_COMM_NULL)
        return;
    exercise(*comm, 300);
    MPI_Comm_free(comm);
}

static void from_groups(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group two = MPI_GROUP_NULL;
    MPI_Comm_group(world, &all);
    MPI_Group_incl(all, 2, (int[]){ranks - 1, 0}, &two);
    MPI_Comm_dup_with_info(world, MPI_INFO_NULL, &comm);
    use_up(&comm);
    MPI_Comm_idup(world, &comm, &request);
    end(request);
    use_up(&comm);
#ifdef MPI_SESSION_NULL
    MPI_Comm_idup_with_info(world, MPI_INFO_NULL, &comm, &request);
    end(request);
    use_up(&comm);
#endif
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    use_up(&comm);
    MPI_Comm_create(world, two, &comm);
    use_up(&comm);
    if (rank == 0 || rank == ranks - 1)
        MPI_Comm_create_group(world, two, 0, &comm);
    use_up(&comm);
    MPI_Comm_split(world, rank == 1 ? MPI_UNDEFINED : 0, 0, &comm);
    use_up(&comm);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    use_up(&comm);
    /* Those must not have put the ranks' counts of duplicates out of step. */
    MPI_Comm_dup(world, &comm);
    use_up(&comm);
    MPI_Group_free(&all);
    MPI_Group_free(&two);
}

static void from_topologies(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm grid = MPI_COMM_NULL;
    int left[] = {(rank + ranks - 1) % ranks};
    int right[] = {(rank + 1) % ranks};
    int one[] = {1};
    MPI_Cart_create(world, 2, (int[]){ranks, 1}, (int[]){0, 0}, true, &grid);
    MPI_Cart_sub(grid, (int[]){true, false}, &comm);
    use_up(&comm);
    use_up(&grid);
    MPI_Graph_create(world, 2, (int[]){1, 2}, (int[]){1, 0}, true, &comm);
    use_up(&comm);
    MPI_Dist_graph_create(world, 1, &rank, one, right, one, MPI_INFO_NULL, true, &comm);
    use_up(&comm);
    MPI_Dist_graph_create_adjacent(world, 1, left, one, 1, right, one, MPI_INFO_NULL, true, &comm);
    use_up(&comm);
}

/* Rank 0 against the rest. */
static MPI_Comm new_intercommunicator(void)
{
    MPI_Comm side = MPI_COMM_NULL;
    MPI_Comm both = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank ? 0 : 1, 0, &both);
    MPI_Comm_free(&side);
    return both;
}

static int at_finalize(MPI_Comm comm, int key, void *request, void *extra)
{
    (void)comm, (void)key, (void)extra;
    exercise(MPI_COMM_WORLD, 100000);
    OK(MPI_Start(request));
    end(*(MPI_Request *)request);
    printf("rank %d has cleaned up\n", rank);
    return MPI_SUCCESS;
}

/* Libraries clean up from an attribute of MPI_COMM_SELF, and may still broadcast then. */
static void until_finalize(void)
{
    static MPI_Request request;
    static int value;
    int key = MPI_KEYVAL_INVALID;
    MPI_Bcast_init(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &request);
    MPI_Comm_free_keyval(&key);
}

void lifetimes(void)
{
    for (enum form form = IBCAST; form <= PERSISTENT; form++) {
        freed_while_pending(form, 64);
        freed_while_pending(form, BEYOND_WINDOW);
    }
    from_groups();
    from_topologies();
    MPI_Comm both = new_intercommunicator();
    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Intercomm_merge(both, rank == 0, &merged);
    use_up(&merged);
    MPI_Comm_free(&both);
    until_finalize();
}

/* Three broadcasts a rank. */
void intercommunicators(void)
{
    MPI_Comm both = new_intercommunicator();
    for (enum form form = BCAST; form <= PERSISTENT; form++) {
        void *bytes = payload(1000, form, rank == 0);
        cast(form, bytes, 1000, MPI_BYTE, rank ? 0 : MPI_ROOT, both);
        verify(bytes, 1000, form);
    }
    MPI_Comm_free(&both);
}

/* After the first fifth of the rounds, a leak shows in both halves of the rest. A pool that grows
 * once, when a rank has lost its core, shows in only one. */
void churn(void)
{
    long rounds = argument("rounds", 100000);
    long settled = 0;
    long midway = 0;
    for (long round = 0; round < rounds; round++) {
        MPI_Comm comm = MPI_COMM_NULL;
        int root = (int)(round % ranks);
        long value = rank == root ? round : -1;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        cast((enum form)(round % 3), &value, 1, MPI_LONG, root, comm);
        CHECK(value == round);
        MPI_Comm_free(&comm);
        if (round == rounds / 5)
            settled = resident_kib();
        if (round == 3 * rounds / 5)
            midway = resident_kib();
    }
    long first = midway - settled;
    long second = resident_kib() - midway;
    if (rank == 0)
        printf("grown by %ld KiB\n", 2 * (first < second ? first : second));
}

/* As many communicators as the MPI gives, all in use at once. MPICH stops near 2048. */
void hoard(void)
{
    enum { MOST = 3000 };
    static MPI_Comm comms[MOST];
    int count = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    while (count < MOST && MPI_Comm_dup(MPI_COMM_WORLD, &comms[count]) == MPI_SUCCESS)
        count++;
    for (int i = 0; i < count; i++) {
        int value = rank ? -1 : i;
        cast((enum form)(i % 3), &value, 1, MPI_INT, 0, comms[i]);
        CHECK(value == i);
    }
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&comms[i]);
    if (rank == 0)
        printf("communicators %d\n", count);
}
