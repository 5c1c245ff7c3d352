/* Prints how many times faster layouts are than MPI_Pack and MPI_Unpack: the median of paired
 * runs. MPI copies a payload in one call; the layout, like the engine, in chunks. */
#include "src/datatype/layout.h"
#include "tests/datatype/random_type.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CHUNK = 32768, PAIRS = 15, BYTES_PER_RUN = 1 << 20 };

struct trial {
    MPI_Datatype type;
    struct ud_elements elements;
    struct typed_buffer buffer;
    char *packed;
};

/* In seconds of this thread's own, which a busy machine disturbs less than the wall clock. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void copy(const struct trial *trial, bool by_mpi, bool gather)
{
    int size = (int)trial->elements.size, at = 0;
    void *address = trial->buffer.address;
    if (by_mpi && gather)
        MPI_Pack(address, 1, trial->type, trial->packed, size, &at, MPI_COMM_SELF);
    else if (by_mpi)
        MPI_Unpack(trial->packed, size, &at, address, 1, trial->type, MPI_COMM_SELF);
    for (; at < size; at += CHUNK) {
        size_t length = (size_t)(size - at < CHUNK ? size - at : CHUNK);
        if (gather)
            ud_layout_gather(trial->elements.layout, address, (uint64_t)at, trial->packed + at,
                             length);
        else
            ud_layout_scatter(trial->elements.layout, address, (uint64_t)at, trial->packed + at,
                              length);
    }
}

static double seconds(const struct trial *trial, bool by_mpi, bool gather)
{
    double start = now();
    for (uint64_t done = 0; done < BYTES_PER_RUN; done += trial->elements.size)
        copy(trial, by_mpi, gather);
    return now() - start;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double speedup(const struct trial *trial, bool gather)
{
    double ratios[PAIRS];
    for (int i = 0; i < PAIRS; i++)
        ratios[i] = seconds(trial, true, gather) / seconds(trial, false, gather);
    qsort(ratios, PAIRS, sizeof ratios[0], ascending);
    return ratios[PAIRS / 2];
}

static MPI_Datatype strided(int block, int payload)
{
    MPI_Datatype type, unit = block % 8 ? block % 4 ? MPI_CHAR : MPI_INT : MPI_DOUBLE;
    int size;
    MPI_Type_size(unit, &size);
    MPI_Type_vector(payload / block, block / size, 2 * block / size, unit, &type);
    return type;
}

static MPI_Datatype structs(int fields, int payload)
{
    const MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR, MPI_FLOAT, MPI_SHORT, MPI_DOUBLE};
    const int lengths[] = {1, 3, 1, 2, 1, 1};
    const MPI_Aint places[] = {0, 8, 32, 36, 48, 56};
    MPI_Datatype element, type;
    int size;
    MPI_Type_create_struct(fields, lengths, places, types, &element);
    MPI_Type_size(element, &size);
    MPI_Type_contiguous(payload / size, element, &type);
    MPI_Type_free(&element);
    return type;
}

static MPI_Datatype irregular(int longest, int payload)
{
    int most = payload / 8, count = 0;
    int *lengths = calloc(2 * (size_t)most, sizeof(int)), *places = lengths + most;
    assert(lengths);
    uint64_t seed = 1;
    for (int at = 0, total = 0; total < most; count++) {
        total += lengths[count] = 1 + random_below(&seed, longest);
        places[count] = at;
        at += lengths[count] + 1 + random_below(&seed, 3);
    }
    MPI_Datatype type;
    MPI_Type_indexed(count, lengths, places, MPI_DOUBLE, &type);
    free(lengths);
    return type;
}

static MPI_Datatype slab(int thickness, int payload)
{
    MPI_Datatype type;
    MPI_Type_create_subarray(3, (int[]){payload / 128 / thickness, 18, thickness + 6},
                             (int[]){payload / 128 / thickness, 16, thickness}, (int[]){0, 1, 1},
                             MPI_ORDER_C, MPI_DOUBLE, &type);
    return type;
}

static void compare(const char *name, MPI_Datatype (*make)(int, int), int parameter)
{
    printf("%-24s %4d", name, parameter);
    for (int payload = 4 << 10; payload <= 4 << 20; payload *= 32) {
        struct trial trial = {.type = make(parameter, payload)};
        MPI_Type_commit(&trial.type);
        assert(ud_describe(1, trial.type, MPI_COMM_SELF, &trial.elements) == MPI_SUCCESS &&
               trial.elements.layout);
        trial.buffer = typed_buffer(1, trial.type, 1);
        assert((trial.packed = malloc(trial.elements.size)));
        double gather = speedup(&trial, true);
        printf("   %6.2f %6.2f", gather, speedup(&trial, false));
        free(trial.packed);
        free(trial.buffer.bytes);
        ud_layout_release(trial.elements.layout);
        MPI_Type_free(&trial.type);
    }
    putchar('\n');
}

static void time_describe(const char *name, MPI_Datatype type)
{
    enum { CALLS = 2000000 };
    struct ud_elements elements;
    double start = now();
    for (int i = 0; i < CALLS; i++)
        if (ud_describe(i, type, MPI_COMM_SELF, &elements) == MPI_SUCCESS && elements.layout)
            ud_layout_release(elements.layout);
    printf("describe and release, %s: %.1f ns\n", name, (now() - start) / CALLS * 1e9);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    double start = now();
    assert(ud_layouts_open() == MPI_SUCCESS);
    printf("open: %.0f us\n", (now() - start) * 1e6);
    MPI_Datatype derived = strided(8, 64);
    MPI_Type_commit(&derived);
    time_describe("named", MPI_DOUBLE);
    time_describe("derived", derived);
    MPI_Type_free(&derived);

    printf("%-29s %15s %15s %15s\n", "gather, scatter", "4 KiB", "128 KiB", "4 MiB");
    const int blocks[] = {1, 2, 3, 4, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024};
    for (size_t i = 0; i < sizeof blocks / sizeof blocks[0]; i++)
        compare("vector, bytes a block", strided, blocks[i]);
    compare("structs, fields", structs, 2);
    compare("structs, fields", structs, 6);
    compare("indexed, longest block", irregular, 1);
    compare("indexed, longest block", irregular, 8);
    compare("subarray, thickness", slab, 1);
    compare("subarray, thickness", slab, 4);
    ud_layouts_close();
    MPI_Finalize();
}
