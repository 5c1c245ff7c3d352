/* Usage: checks NAME. Holds the differential checks; the particular cases are in cases.c. */
#include "tests/datatype/checks.h"

#include "tests/datatype/random_type.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

struct ud_elements described(MPI_Count count, MPI_Datatype type)
{
    struct ud_elements elements;
    int error = ud_describe(count, type, MPI_COMM_SELF, &elements);
    assert(error == MPI_SUCCESS);
    return elements;
}

static void expect(bool condition, const char *what, uint64_t seed)
{
    if (!condition) {
        fprintf(stderr, "seed %llu: %s\n", (unsigned long long)seed, what);
        abort();
    }
}

/* From the end backwards, so that a chunk which overruns spoils one that is already done. */
static void copy_in_chunks(struct ud_elements elements, void *buffer, char *packed, bool gather,
                           uint64_t seed)
{
    int longest = 2 << random_below(&seed, 18);
    for (size_t end = elements.size, length; end; end -= length) {
        length = (size_t)random_below(&seed, (size_t)longest > end ? (int)end + 1 : longest);
        if (longest > 1024 && random_below(&seed, 2))
            length = end;
        size_t at = end - length;
        char *dense = (char *)((uintptr_t)buffer + (uintptr_t)elements.offset + at);
        if (!elements.layout)
            memcpy(gather ? packed + at : dense, gather ? dense : packed + at, length);
        else if (gather)
            ud_layout_gather(elements.layout, buffer, at, packed + at, length);
        else
            ud_layout_scatter(elements.layout, buffer, at, packed + at, length);
    }
}

/* Sufficient, not necessary: MPICH may overstate a span, and a few bytes can match by chance. */
static bool is_plainly_dense(const struct typed_buffer *buffer, const char *packed, size_t size)
{
    return size >= 8 && size == buffer->size && !memcmp(buffer->bytes, packed, size);
}

void expect_same_as_mpi(int count, MPI_Datatype type, uint64_t seed)
{
    struct ud_elements elements = described(count, type);
    int size, position = 0;
    MPI_Type_size(type, &size);
    size *= count;
    expect(elements.size == (uint64_t)size, "wrong size", seed);
    expect(size || !elements.layout, "an empty payload has a layout", seed);
    if (!size)
        return;

    char *ours = malloc((size_t)size), *theirs = malloc((size_t)size);
    assert(ours && theirs);
    struct typed_buffer source = typed_buffer(count, type, seed);
    MPI_Pack(source.address, count, type, theirs, size, &position, MPI_COMM_SELF);
    copy_in_chunks(elements, source.address, ours, true, seed);
    /* Once hundreds of types exist, MPICH 4 stops short of the end of a dense one. */
    expect(position == size || !elements.layout, "MPI_Pack stopped short", seed);
    expect(!memcmp(ours, theirs, (size_t)position), "gather differs from MPI_Pack", seed);
    expect(!elements.layout || !is_plainly_dense(&source, ours, (size_t)size),
           "dense bytes have a layout", seed);

    struct typed_buffer expected = typed_buffer(count, type, ~seed);
    memcpy(source.bytes, expected.bytes, source.size);
    position = 0;
    MPI_Unpack(ours, size, &position, expected.address, count, type, MPI_COMM_SELF);
    copy_in_chunks(elements, source.address, ours, false, ~seed);
    expect(!memcmp(source.bytes, expected.bytes, source.size), "scatter differs from MPI_Unpack",
           seed);
    ud_layout_release(elements.layout);
    free(ours);
    free(theirs);
    free(source.bytes);
    free(expected.bytes);
}

static void check_random(void)
{
    const char *seeds = getenv("SEEDS");
    uint64_t end = seeds ? strtoull(seeds, NULL, 10) : 10000, with_layout = 0;
    for (uint64_t seed = 0; seed < end; seed++) {
        MPI_Datatype type = random_type(seed, seed);
        struct ud_elements one = described(1, type);
        with_layout += one.layout != NULL;
        ud_layout_release(one.layout);
        expect_same_as_mpi(1, type, seed);
        expect_same_as_mpi(2 + (int)(seed % (one.size < 100 ? 150 : 3)), type, seed);
        MPI_Type_free(&type);
    }
    assert(with_layout > end / 3 && with_layout < end);
}

/* Every specialised loop, at each remainder of its unrolling. */
static void check_block_sizes(void)
{
    uint64_t seed = 0;
    for (int size = 1; size <= 140; size++) {
        for (int count = 2; count <= 9; count++) {
            MPI_Datatype type;
            MPI_Type_vector(count, size, size + 3, MPI_BYTE, &type);
            expect_same_as_mpi(count % 3 + 1, committed(type), seed++);
            MPI_Type_free(&type);
        }
    }
    for (int grain = 1; grain <= 32; grain *= 2) {
        int lengths[100], places[100];
        for (int i = 0; i < 100; i++) {
            lengths[i] = grain * (1 + i % 3);
            places[i] = (i * 37 + 50) % 100 * 4 * grain;
        }
        MPI_Datatype type;
        MPI_Type_indexed(100, lengths, places, MPI_BYTE, &type);
        for (int count = 1; count <= 6; count++)
            expect_same_as_mpi(count, committed(type), seed++);
        MPI_Type_free(&type);
    }
}

/* What is gathered by one type survives a stay in another from the same signature seed. */
static void check_signatures(void)
{
    int different = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        MPI_Datatype types[] = {random_type(seed, 1 + seed), random_type(seed, ~seed)};
        struct ud_elements sent = described(2, types[0]), received = described(2, types[1]);
        expect(sent.size == received.size, "one signature has two sizes", seed);
        struct typed_buffer from = typed_buffer(2, types[0], 1), to = typed_buffer(2, types[1], 2);
        different += from.size != to.size;
        char *packed = malloc(2 * sent.size + 1);
        assert(packed);
        copy_in_chunks(sent, from.address, packed, true, seed);
        copy_in_chunks(received, to.address, packed, false, seed + 1);
        copy_in_chunks(received, to.address, packed + sent.size, true, seed + 2);
        expect(!memcmp(packed, packed + sent.size, sent.size), "the type overlaps", seed);
        ud_layout_release(sent.layout);
        ud_layout_release(received.layout);
        free(packed);
        free(from.bytes);
        free(to.bytes);
        MPI_Type_free(&types[0]);
        MPI_Type_free(&types[1]);
    }
    assert(different > 500);
}

enum { THREADS = 4, SHARED_TYPES = 200 };
static MPI_Datatype shared_types[SHARED_TYPES];
static pthread_barrier_t barrier;

/* All threads meet each shared type at once, between making and freeing types of their own. */
static void *race(void *number)
{
    for (uint64_t i = 0; i < SHARED_TYPES; i++) {
        MPI_Datatype own = random_type(i, (uintptr_t)number);
        pthread_barrier_wait(&barrier);
        expect_same_as_mpi(2, shared_types[i], i);
        expect_same_as_mpi(1, own, i);
        expect_same_as_mpi(3, MPI_SHORT_INT, i);
        MPI_Type_free(&own);
    }
    return NULL;
}

static void check_threads(void)
{
    pthread_t threads[THREADS];
    for (uint64_t i = 0; i < SHARED_TYPES; i++)
        shared_types[i] = random_type(i, i);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++)
        expect(!pthread_create(&threads[i], NULL, race, (void *)i), "no thread", i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
    for (int i = 0; i < SHARED_TYPES; i++)
        MPI_Type_free(&shared_types[i]);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {
        {"random", check_random},
        {"block_sizes", check_block_sizes},
        {"signatures", check_signatures},
        {"threads", check_threads},
        {"predefined", check_predefined},
        {"corners", check_corners},
        {"density", check_density},
        {"bottom", check_bottom},
        {"huge", check_huge},
        {"errors", check_errors},
        {"lifetimes", check_lifetimes},
        {"memory", check_memory},
    };
    for (size_t i = 0; argc == 2 && i < sizeof checks / sizeof checks[0]; i++) {
        if (strcmp(argv[1], checks[i].name) != 0)
            continue;
        int level;
        setenv("HWLOC_PLUGINS_PATH", "", 1); /* one of them leaks, within MPI_Init */
        setenv("HOME", "/tmp", 0);           /* Open MPI needs one, and Bazel sets none */
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
        int error = ud_layouts_open();
        assert(level == MPI_THREAD_MULTIPLE && !error);
        checks[i].run();
        ud_layouts_close();
        return MPI_Finalize();
    }
    fprintf(stderr, "usage: %s NAME, where NAME is that of a check\n", argv[0]);
    return 2;
}
