/* Particular types: those that the generator avoids, and those that MPI_Pack cannot check. */
#include "tests/datatype/checks.h"

#include <limits.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#define GIB (INT64_C(1) << 30)

/* Types last until the next call of free_types. */
static MPI_Datatype types[128];
static int type_count;

#define MAKE(constructor, ...) (constructor(__VA_ARGS__, &made), keep())
static MPI_Datatype made;

static MPI_Datatype keep(void)
{
    assert(type_count < 128);
    return types[type_count++] = committed(made);
}

static void free_types(void)
{
    while (type_count)
        MPI_Type_free(&types[--type_count]);
}

static MPI_Datatype pair(MPI_Datatype first, MPI_Aint here, MPI_Datatype second, MPI_Aint there)
{
    return MAKE(MPI_Type_create_struct, 2, (int[]){1, 1}, (MPI_Aint[]){here, there},
                (MPI_Datatype[]){first, second});
}

static void expect_gathered(MPI_Count count, MPI_Datatype type, const void *buffer,
                            const char *expected)
{
    struct ud_elements elements = described(count, type);
    char packed[64];
    assert(elements.layout && elements.size == strlen(expected));
    ud_layout_gather(elements.layout, buffer, 0, packed, elements.size);
    assert(!memcmp(packed, expected, elements.size));
    ud_layout_release(elements.layout);
}

static void expect_dense(MPI_Count count, MPI_Datatype type, MPI_Aint offset, int64_t size)
{
    struct ud_elements elements = described(count, type);
    assert(!elements.layout && elements.offset == offset && elements.size == (uint64_t)size);
}

static void expect_error(MPI_Count count, MPI_Datatype type, int expected)
{
    struct ud_elements elements;
    int error = ud_describe(count, type, MPI_COMM_SELF, &elements);
    assert(error == expected);
}

void check_predefined(void)
{
    MPI_Datatype list[] = {MPI_BYTE,      MPI_BYTE,     MPI_BYTE,      MPI_BYTE,
                           MPI_PACKED,    MPI_WCHAR,    MPI_C_BOOL,    MPI_C_DOUBLE_COMPLEX,
                           MPI_CXX_BOOL,  MPI_REAL8,    MPI_2REAL,     MPI_2INT,
                           MPI_SHORT_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT};
    MPI_Type_create_f90_integer(4, &list[0]);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &list[1]);
    MPI_Type_create_f90_complex(5, MPI_UNDEFINED, &list[2]);
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    MPI_Type_get_value_index(MPI_INT16_T, MPI_INT64_T, &list[3]);
#endif
    for (size_t i = 0; i < sizeof list / sizeof(MPI_Datatype); i++) {
        if (list[i] == MPI_DATATYPE_NULL)
            continue;
        expect_same_as_mpi(3, MAKE(MPI_Type_vector, 5, 2, 3, list[i]), i);
        for (int count = 0; count < 4; count++)
            expect_same_as_mpi(count, list[i], i);
    }
    /* MPI_Pack may copy these by value, which drops their padding. */
    expect_dense(3, MPI_LONG_DOUBLE, 0, 3 * sizeof(long double));
    expect_dense(1, MPI_LONG_DOUBLE_INT, 0, sizeof(long double) + sizeof(int));
    free_types();
}

/* The MPIs' own packing fails on some of these, and overlap rules out unpacking. */
void check_corners(void)
{
    const char *text = "abcdefghijklmnop";
    MPI_Datatype nothing = MAKE(MPI_Type_contiguous, 0, MPI_INT);
    MPI_Datatype alternate = MAKE(MPI_Type_vector, 2, 1, 2, MPI_CHAR);
    MPI_Datatype holed = pair(pair(alternate, 1, nothing, 2), 0, MPI_CHAR, 0);
    expect_gathered(2, MAKE(MPI_Type_create_resized, holed, 0, 8), text, "bdajli");
    expect_gathered(1, MAKE(MPI_Type_vector, 3, 2, 0, MPI_CHAR), text, "ababab");
    expect_gathered(1, MAKE(MPI_Type_vector, 3, 2, 1, MPI_CHAR), text, "abbccd");
    expect_gathered(1, MAKE(MPI_Type_vector, 3, 1, -1, MPI_CHAR), text + 2, "cba");
    expect_gathered(3, MAKE(MPI_Type_create_resized, MPI_CHAR, 0, 0), text, "aaa");
    expect_gathered(3, MAKE(MPI_Type_create_resized, MPI_CHAR, 0, -1), text + 2, "cba");
    expect_gathered(2, MAKE(MPI_Type_create_resized, alternate, 0, 1), text, "acbd");
    expect_dense(5, nothing, 0, 0);
    expect_dense(0, alternate, 0, 0);
    expect_dense(INT64_MAX, MAKE(MPI_Type_vector, 7, 3, 4, nothing), 0, 0);
    /* The last of three processes owns nothing of two elements. */
    expect_dense(1,
                 MAKE(MPI_Type_create_darray, 3, 2, 1, (int[]){2}, (int[]){MPI_DISTRIBUTE_BLOCK},
                      (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){3}, MPI_ORDER_C, MPI_INT),
                 0, 0);
    free_types();
}

void check_density(void)
{
    expect_dense(1, MPI_DOUBLE_INT, 0, 12);
    expect_dense(9, MAKE(MPI_Type_vector, 4, 3, 3, MPI_INT), 0, 9 * 48);
    expect_dense(9, MAKE(MPI_Type_create_resized, MPI_DOUBLE_INT, 0, 12), 0, 9 * 12);
    expect_dense(2, pair(MPI_INT, -4, MPI_FLOAT, 0), -4, 16);
    expect_dense(2, MAKE(MPI_Type_indexed, 3, (int[]){2, 0, 1}, (int[]){5, 6, 7}, MPI_INT), 20, 24);
    expect_dense(1,
                 MAKE(MPI_Type_create_subarray, 2, (int[]){8, 5}, (int[]){3, 5}, (int[]){2, 0},
                      MPI_ORDER_C, MPI_INT),
                 40, 60);
    /* No gap, but not in order. */
    expect_gathered(1, pair(MPI_CHAR, 1, MPI_CHAR, 0), "ab", "ba");
    free_types();
}

void check_bottom(void)
{
    static char global[] = "xy";
    char local[] = "ab";
    MPI_Aint here, there;
    MPI_Get_address(local, &here);
    MPI_Get_address(global, &there);
    MPI_Datatype both = pair(MPI_SHORT, here, MPI_CHAR, there);
    expect_gathered(1, both, MPI_BOTTOM, "abx");
    struct ud_layout *layout = described(1, both).layout;
    ud_layout_scatter(layout, MPI_BOTTOM, 1, "12", 2);
    ud_layout_release(layout);
    assert(!strcmp(local, "a1") && !strcmp(global, "2y"));
    expect_dense(1, MAKE(MPI_Type_create_hindexed_block, 1, 2, &here, MPI_CHAR), here, 2);

    /* A long list of short blocks, too far apart for 32-bit offsets. */
    MPI_Aint places[10];
    for (int i = 0; i < 10; i++)
        places[i] = i % 2 ? here : there;
    expect_gathered(1, MAKE(MPI_Type_create_hindexed_block, 10, 1, places, MPI_CHAR), MPI_BOTTOM,
                    "2a2a2a2a2a");
    free_types();
}

/* The payload is 6 GiB of 3-byte blocks, 4 apart. Only the pages at the probes come to exist. */
static void probe_huge(MPI_Count count, MPI_Datatype type)
{
    struct ud_elements elements = described(count, type);
    assert(elements.size == 6 * GIB);
    char *buffer = mmap(NULL, 8 * GIB, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert(buffer != MAP_FAILED);
    const char text[] = "0123456789";
    const uint64_t probes[] = {2 * GIB - 5, 3 * GIB - 5, 4 * GIB - 5, 6 * GIB - 10};
    for (int probe = 0; probe < 4; probe++) {
        char packed[sizeof text] = "";
        ud_layout_scatter(elements.layout, buffer, probes[probe], text, 10);
        for (uint64_t at = probes[probe], i = 0; i < 10; at++, i++)
            assert(buffer[at / 3 * 4 + at % 3] == text[i] && buffer[at / 3 * 4 + 3] == 0);
        ud_layout_gather(elements.layout, buffer, probes[probe], packed, 10);
        assert(!strcmp(packed, text));
    }
    munmap(buffer, 8 * GIB);
    ud_layout_release(elements.layout);
}

void check_huge(void)
{
    MPI_Datatype block = MAKE(MPI_Type_contiguous, 3, MPI_CHAR);
    probe_huge(2 * GIB, MAKE(MPI_Type_create_resized, block, 0, 4));
    MPI_Datatype half = MAKE(MPI_Type_vector, GIB, 3, 4, MPI_CHAR);
    probe_huge(2, MAKE(MPI_Type_create_resized, half, 0, 4 * GIB));
    MPI_Datatype most = MAKE(MPI_Type_vector, INT_MAX, 3, 4, MPI_CHAR);
    probe_huge(1, pair(most, 0, block, 8 * GIB - 4));
    expect_dense(5 * GIB, MPI_DOUBLE, 0, 40 * GIB);
    expect_dense(3, MAKE(MPI_Type_contiguous, GIB, MPI_DOUBLE), 0, 24 * GIB);
#if MPI_VERSION >= 4
    expect_dense(1, MAKE(MPI_Type_contiguous_c, 5 * GIB, MPI_CHAR), 0, 5 * GIB);
    probe_huge(1, MAKE(MPI_Type_vector_c, 2 * GIB, 3, 4, MPI_CHAR));
#endif
    free_types();
}

void check_errors(void)
{
    expect_error(1, MPI_DATATYPE_NULL, MPI_ERR_TYPE);
    expect_error(-1, MPI_INT, MPI_ERR_COUNT);
    expect_error(INT64_MAX / 4 + 1, MPI_INT, MPI_ERR_COUNT);
    expect_dense(INT64_MAX / 4, MPI_INT, 0, INT64_MAX - 3);

    MPI_Datatype type;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN); /* fatal up to here */
    MPI_Type_vector(2, 1, 2, MPI_CHAR, &type);
    expect_error(1, type, UD_TYPE_REFUSED);
    expect_gathered(1, MAKE(MPI_Type_contiguous, 2, type), "abcdef", "acdf");
    expect_error(1, type, UD_TYPE_REFUSED);
    expect_gathered(1, committed(type), "abc", "ac");
    expect_error(-1, type, MPI_ERR_COUNT);
    expect_error(INT64_MAX / 2 + 1, type, MPI_ERR_COUNT);
    MPI_Type_free(&type);
    free_types();
}

static void reopen(void)
{
    ud_layouts_close();
    int error = ud_layouts_open();
    assert(!error);
}

void check_lifetimes(void)
{
    const char *text = "abcdefghijklmnop";
    for (int stride = 2; stride < 16; stride++) { /* MPI hands out the same handle again */
        MPI_Datatype type = MAKE(MPI_Type_vector, 2, 1, stride, MPI_CHAR), copy;
        struct ud_layout *layout = described(1, type).layout, *again = described(7, type).layout;
        assert(layout == again);
        ud_layout_release(again);
        MPI_Type_dup(type, &copy);
        if (stride % 3 == 0)
            reopen();
        free_types();

        char packed[3] = "";
        ud_layout_gather(layout, text, 0, packed, 2);
        assert(packed[0] == 'a' && packed[1] == text[stride]);
        ud_layout_release(layout);
        expect_gathered(1, copy, text, packed);
        MPI_Type_free(&copy);
    }
}

/* Constant under a sanitizer, which has its own heap and its own search for leaks. */
static int64_t heap(void)
{
    struct mallinfo2 info = mallinfo2();
    return (int64_t)(info.uordblks + info.hblkhd);
}

static int64_t cost_of(MPI_Datatype type)
{
    int64_t before = heap();
    ud_layout_release(described(2, type).layout);
    return heap() - before;
}

void check_memory(void)
{
    enum { SLACK = 32768, BLOCKS = 20000 };
    MPI_Datatype nested = MPI_SHORT_INT;
    for (int level = 0; level < 4; level++)
        nested = MAKE(MPI_Type_vector, 1000, 2, 3, nested);
    int64_t cost = cost_of(nested);
    assert(cost < SLACK);

    static int places[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        places[i] = 3 * i;
    cost = cost_of(MAKE(MPI_Type_create_indexed_block, BLOCKS, 2, places, MPI_INT));
    assert(cost < SLACK); /* a vector in disguise */

    for (int i = 0; i < BLOCKS; i++)
        places[i] = 4 * i + i % 2;
    MPI_Datatype irregular = MAKE(MPI_Type_create_indexed_block, BLOCKS, 2, places, MPI_INT);
    int64_t before = heap();
    cost = cost_of(irregular);
    assert(cost < 64 * BLOCKS);
    reopen();
    cost = heap() - before;
    assert(cost < SLACK);

    cost = cost_of(irregular);
    before = heap();
    free_types();
    int64_t returned = before - heap();
    assert(returned >= cost - SLACK);
}
