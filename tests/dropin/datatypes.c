#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/dropin/scenarios.h"

enum { GAP = -1, SPREAD = 3 };
enum layout { DENSE, STRIDED, ABSOLUTE, LAYOUTS };

/* Where the ith of `count` ints lies. The absolute addresses run backwards. */
static int place_of(enum layout layout, int i, int count)
{
    return layout == DENSE ? i : SPREAD * (layout == STRIDED ? i : count - 1 - i);
}

static MPI_Datatype type_of(enum layout layout, const int *ints, int count)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Aint *addresses = calloc((size_t)count, sizeof *addresses);
    CHECK(addresses);
    for (int i = 0; i < count; i++)
        MPI_Get_address(&ints[place_of(layout, i, count)], &addresses[i]);
    if (layout == DENSE)
        MPI_Type_dup(MPI_INT, &type);
    else if (layout == STRIDED)
        MPI_Type_vector(count, 1, SPREAD, MPI_INT, &type);
    else
        MPI_Type_create_hindexed_block(count, 1, addresses, MPI_INT, &type);
    free(addresses);
    MPI_Type_commit(&type);
    return type;
}

static void one_signature(enum form form, enum layout layout, int count, int root)
{
    size_t size = SPREAD * (size_t)count * sizeof(int);
    int *ints = malloc(size);
    int *expected = malloc(size);
    CHECK(ints && expected);
    memset(ints, GAP, size);
    memset(expected, GAP, size);
    for (int i = 0; i < count; i++)
        expected[place_of(layout, i, count)] = count + i;
    if (rank == root)
        memcpy(ints, expected, size);
    MPI_Datatype type = type_of(layout, ints, count);
    cast(form, layout == ABSOLUTE ? MPI_BOTTOM : ints, layout == DENSE ? count : 1, type, root,
         MPI_COMM_WORLD);
    CHECK(memcmp(ints, expected, size) == 0);
    MPI_Type_free(&type);
    free(ints);
    free(expected);
}

static void empty_payloads(enum form form)
{
    MPI_Datatype nothing = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    int untouched = rank;
    cast(form, NULL, 0, MPI_INT, 0, MPI_COMM_WORLD);
    cast(form, &untouched, rank ? 5 : 0, rank ? nothing : MPI_INT, 0, MPI_COMM_WORLD);
    CHECK(untouched == rank);
    MPI_Type_free(&nothing);
    exercise(MPI_COMM_WORLD, 4);
}

#if MPI_VERSION >= 4
static void cast_c(enum form form, void *bytes, MPI_Count size)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == BCAST) {
        OK(MPI_Bcast_c(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD));
    } else if (form == IBCAST) {
        OK(MPI_Ibcast_c(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD, &request));
    } else {
        OK(MPI_Bcast_init_c(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
        OK(MPI_Start(&request));
    }
    end(request);
}
#else
static void cast_c(enum form form, void *bytes, MPI_Count size)
{
    cast(form, bytes, (int)(size / 8), MPI_INT64_T, 0, MPI_COMM_WORLD);
}
#endif

/* The counts straddle the sizes at which the library changes its ways. */
void datatypes(void)
{
    static const int counts[] = {1, 4, 5, 64, 65, 1024, 1025, 70001};
    for (enum form form = BCAST; form <= PERSISTENT; form++) {
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
            for (int turn = 0; turn < LAYOUTS; turn++)
                one_signature(form, (enum layout)((rank + turn) % LAYOUTS), counts[i],
                              (int)i % ranks);
        empty_payloads(form);
        void *bytes = payload(5000, form, rank == 0);
        cast_c(form, bytes, 5000);
        verify(bytes, 5000, form);
    }
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Past 4 GiB with a large count, past 2 GiB with an int, and past 4 GiB in one element with gaps.
 */
void huge(void)
{
    enum { BLOCK = 1 << 20, STRIDE = BLOCK + 64, BLOCKS = 4099, SLACK_KIB = 64 << 10 };
    const size_t size = (size_t)BLOCKS * STRIDE;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(bytes != MAP_FAILED);
    madvise(bytes, size, MADV_HUGEPAGE);
    fill(bytes, size, rank == 0 ? 1 : 0); /* on all ranks, so that they fault pages in at once */
    cast_c(BCAST, bytes, (MPI_Count)size);
    CHECK(holds(bytes, size, 1));
    long peak = peak_kib();

    const size_t ints = (1 << 29) + 3;
    if (rank == 1)
        fill(bytes, ints * sizeof(int), 2);
    cast(IBCAST, bytes, (int)ints, MPI_INT, 1, MPI_COMM_WORLD);
    CHECK(holds(bytes, ints * sizeof(int), 2));

    MPI_Datatype blocks = MPI_DATATYPE_NULL;
    MPI_Type_vector(BLOCKS, BLOCK, STRIDE, MPI_BYTE, &blocks);
    MPI_Type_commit(&blocks);
    for (size_t i = 0; i < BLOCKS; i++) {
        bytes[i * STRIDE + BLOCK] = (char)rank;
        if (rank == 0)
            fill(bytes + i * STRIDE, BLOCK, 3 + i);
    }
    cast(PERSISTENT, bytes, 1, blocks, 0, MPI_COMM_WORLD);
    for (size_t i = 0; i < BLOCKS; i++)
        CHECK(holds(bytes + i * STRIDE, BLOCK, 3 + i) && bytes[i * STRIDE + BLOCK] == rank);
    CHECK(peak_kib() < peak + SLACK_KIB && peak < (long)(size >> 10) + 4L * SLACK_KIB);
    MPI_Type_free(&blocks);
    munmap(bytes, size);
}
