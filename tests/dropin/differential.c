/* Seeded random programs. The expected bytes come from the MPI's own MPI_Pack and MPI_Unpack. */
#include <stdlib.h>
#include <string.h>

#include "tests/datatype/random_type.h"
#include "tests/dropin/scenarios.h"

enum { COMMS = 4, PENDING = 6 };

/* All ranks draw the same numbers from `common`, and different ones from `private`. */
static uint64_t common, private;
static MPI_Comm comms[COMMS];

static struct pending {
    MPI_Request request;
    struct typed_buffer actual, expected;
} pending[PENDING];

static void renew(int at)
{
    MPI_Comm parent = comms[random_below(&common, COMMS)];
    MPI_Comm made = MPI_COMM_NULL;
    if (random_below(&common, 2))
        MPI_Comm_dup(parent, &made);
    else
        MPI_Comm_split(MPI_COMM_WORLD, random_below(&private, 4) == 0, random_below(&private, 9),
                       &made);
    if (comms[at] != MPI_COMM_WORLD)
        MPI_Comm_free(&comms[at]);
    comms[at] = made;
}

static void finish(struct pending *cast)
{
    for (int done = random_below(&private, 2); !done;)
        OK(MPI_Test(&cast->request, &done, MPI_STATUS_IGNORE));
    end(cast->request);
    CHECK(!cast->actual.size ||
          !memcmp(cast->actual.bytes, cast->expected.bytes, cast->actual.size));
    free(cast->actual.bytes);
    free(cast->expected.bytes);
    *cast = (struct pending){.request = MPI_REQUEST_NULL};
}

/* Member `who` has the layout and the contents of seed + who. */
static struct typed_buffer expectation(uint64_t seed, int count, MPI_Datatype type, int own,
                                       int root)
{
    MPI_Datatype roots_type = random_type(seed, seed + (uint64_t)root);
    struct typed_buffer source = typed_buffer(count, roots_type, seed + (uint64_t)root);
    struct typed_buffer expected = typed_buffer(count, type, seed + (uint64_t)own);
    int size = 0;
    MPI_Pack_size(count, roots_type, MPI_COMM_SELF, &size);
    char *packed = malloc((size_t)size + 1);
    if (size) {
        MPI_Pack(source.address, count, roots_type, packed, size, &(int){0}, MPI_COMM_SELF);
        MPI_Unpack(packed, size, &(int){0}, expected.address, count, type, MPI_COMM_SELF);
    }
    free(packed);
    free(source.bytes);
    MPI_Type_free(&roots_type);
    return expected;
}

static void launch(struct pending *cast, MPI_Comm comm)
{
    int own = 0;
    int size = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    int root = random_below(&common, 1000) % size;
    int count = random_below(&common, 2 << random_below(&common, 9));
    uint64_t seed = (uint64_t)random_below(&common, 1 << 30);
    MPI_Datatype type = random_type(seed, seed + (uint64_t)own);
    cast->expected = expectation(seed, count, type, own, root);
    cast->actual = typed_buffer(count, type, seed + (uint64_t)own);
    cast->request =
        begin((enum form)random_below(&common, 3), cast->actual.address, count, type, root, comm);
    MPI_Type_free(&type);
}

/* The source is named, since MPICH 5's MPI_Sendrecv from any can hang between nodes. */
static void exchange(MPI_Comm comm, int step)
{
    int own = 0;
    int size = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    int length = 1 << random_below(&common, 18);
    void *sent = payload((size_t)length, (uint64_t)step, true);
    void *received = payload((size_t)length, (uint64_t)step, false);
    MPI_Status status;
    MPI_Sendrecv(sent, length, MPI_BYTE, (own + 1) % size, step, received, length, MPI_BYTE,
                 (own + size - 1) % size, MPI_ANY_TAG, comm, &status);
    CHECK(status.MPI_TAG == step);
    verify(received, (size_t)length, (uint64_t)step);
    free(sent);
}

void differential(void)
{
    common = (uint64_t)argument("seed", 1);
    private = common * 1000 + (uint64_t)rank;
    for (int i = 0; i < COMMS; i++)
        comms[i] = MPI_COMM_WORLD;
    for (int i = 0; i < PENDING; i++)
        pending[i].request = MPI_REQUEST_NULL;
    for (int step = 0; step < argument("steps", 300); step++) {
        int choice = random_below(&common, 32);
        int at = random_below(&common, COMMS);
        struct pending *cast = &pending[random_below(&private, PENDING)];
        if (choice == 0) {
            renew(at);
        } else if (choice < 5) {
            exchange(comms[at], step);
        } else {
            finish(cast);
            launch(cast, comms[at]);
        }
    }
    for (int i = 0; i < PENDING; i++)
        finish(&pending[i]);
    for (int i = 0; i < COMMS; i++)
        if (comms[i] != MPI_COMM_WORLD)
            MPI_Comm_free(&comms[i]);
}
