/* Checks of the reduction kernels. The argument names one. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/operator/operator.h"
#include "tests/operator/reference.h"

static char context[200];

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "line %d: %s fails %s\n", __LINE__, #condition, context), exit(1)))

enum { MOST = 300, LARGEST = 32, ROOM = MOST * LARGEST + 128, UNTOUCHED = 0xa5 };

struct sample {
    size_t bytes;
    char left[ROOM], right[ROOM];
    char expected[ROOM]; /* the baseline kernel's bits, from one call for each element */
};

static void make_sample(struct sample *sample, MPI_Op op, const struct basic_type *type,
                        size_t count, uint64_t *state)
{
    size_t size = packed_size(type);
    ud_kernels_open_with(UD_BASELINE);
    ud_kernel *kernel = ud_kernel_for(op, type->type);
    sample->bytes = count * size;
    for (size_t at = 0; at < sample->bytes; at += size) {
        char plain[LARGEST];
        random_element(type, WILD, state, sample->left + at);
        random_element(type, WILD, state, sample->right + at);
        kernel(sample->expected + at, sample->left + at, sample->right + at, size);
        combine_element(op, type, plain, sample->left + at, sample->right + at);
        CHECK(same_element(type, WILD, plain, sample->expected + at));
    }
}

/* The result goes to the left operand, the right one, or a third buffer. */
static void check_sample(const struct sample *sample, ud_kernel *kernel, int target,
                         uint64_t *state)
{
    static char buffers[3][ROOM], wanted[3][ROOM];
    size_t offsets[3];
    for (int i = 0; i < 3; i++)
        offsets[i] = next_random(state) % 64;
    memset(buffers, UNTOUCHED, sizeof buffers);
    memcpy(buffers[0] + offsets[0], sample->left, sample->bytes);
    memcpy(buffers[1] + offsets[1], sample->right, sample->bytes);
    memcpy(wanted, buffers, sizeof wanted);
    memcpy(wanted[target] + offsets[target], sample->expected, sample->bytes);
    kernel(buffers[target] + offsets[target], buffers[0] + offsets[0], buffers[1] + offsets[1],
           sample->bytes);
    CHECK(memcmp(buffers, wanted, sizeof wanted) == 0);
}

static void check_pair(const struct basic_op *op, const struct basic_type *type, uint64_t *state)
{
    static struct sample sample;
    size_t counts[] = {0, 1, 2, next_random(state) % 16, next_random(state) % MOST, MOST};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        snprintf(context, sizeof context, "for %s on %zu of %s", op->name, counts[i], type->name);
        make_sample(&sample, op->op, type, counts[i], state);
        for (enum ud_instructions set = UD_BASELINE; set <= ud_best_instructions(); set++) {
            ud_kernels_open_with(set);
            for (int target = 0; target < 3; target++)
                check_sample(&sample, ud_kernel_for(op->op, type->type), target, state);
        }
    }
}

static void check_random(void)
{
    uint64_t state = 1;
    for (const struct basic_type *type = basic_types; type->name; type++)
        for (const struct basic_op *op = basic_ops; op->name; op++)
            if (is_allowed(op->op, type))
                check_pair(op, type, &state);
}

/* The operator gives exactly these bits, in both orders. */
#define GIVES(op, mpi_type, type, a, b, expected)                                                  \
    do {                                                                                           \
        type operands[] = {a, b}, wanted = (expected), results[2];                                 \
        ud_kernel_for(op, mpi_type)(&results[0], &operands[0], &operands[1], sizeof(type));        \
        ud_kernel_for(op, mpi_type)(&results[1], &operands[1], &operands[0], sizeof(type));        \
        CHECK(same_bits(&results[0], &wanted, sizeof(type)) &&                                     \
              same_bits(&results[1], &wanted, sizeof(type)));                                      \
    } while (0)

static bool same_bits(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

static void check_corners(void)
{
    const double marked = __builtin_nan("1954"); /* R marks a missing value by a NaN's payload. */
    GIVES(MPI_SUM, MPI_DOUBLE, double, marked, 1.5, marked);
    GIVES(MPI_MIN, MPI_DOUBLE, double, marked, -INFINITY, marked);
    GIVES(MPI_MAX, MPI_DOUBLE, double, marked, INFINITY, marked);
    GIVES(MPI_MIN, MPI_FLOAT, float, 0.0F, -0.0F, -0.0F);
    GIVES(MPI_MAX, MPI_FLOAT, float, 0.0F, -0.0F, 0.0F);
    GIVES(MPI_SUM, MPI_DOUBLE, double, -0.0, -0.0, -0.0);
    GIVES(MPI_SUM, MPI_INT32_T, int32_t, INT32_MAX, 1, INT32_MIN);
    GIVES(MPI_PROD, MPI_UINT16_T, uint16_t, UINT16_MAX, UINT16_MAX, 1);
    GIVES(MPI_MIN, MPI_UINT64_T, uint64_t, UINT64_MAX, 1, 1);
    GIVES(MPI_LAND, MPI_INT, int, 2, 4, 1);
    GIVES(MPI_LAND, MPI_LOGICAL, int, -1, -1, -1);
    GIVES(MPI_LOR, MPI_LOGICAL, int, 0, -1, -1);
    GIVES(MPI_LXOR, MPI_LOGICAL, int, 0, 1, 1);
}

static void do_nothing(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

static void check_lookup(void)
{
    for (const struct basic_type *type = basic_types; type->name; type++)
        for (const struct basic_op *op = basic_ops; op->name; op++) {
            snprintf(context, sizeof context, "for %s on %s", op->name, type->name);
            CHECK(is_allowed(op->op, type) == (ud_kernel_for(op->op, type->type) != NULL));
        }
    MPI_Op own;
    MPI_Datatype derived;
    MPI_Op_create(do_nothing, 1, &own);
    MPI_Type_contiguous(1, MPI_INT, &derived);
    CHECK(!ud_kernel_for(own, MPI_INT) && !ud_kernel_for(MPI_SUM, derived));
    CHECK(!ud_kernel_for(MPI_OP_NULL, MPI_INT) && !ud_kernel_for(MPI_REPLACE, MPI_INT));
    CHECK(!ud_kernel_for(MPI_SUM, MPI_DATATYPE_NULL) && !ud_kernel_for(MPI_SUM, MPI_PACKED));
    MPI_Type_free(&derived);
    MPI_Op_free(&own);
}

static void check_f90(void)
{
    MPI_Datatype real, complex, integer;
    MPI_Type_create_f90_real(12, MPI_UNDEFINED, &real);
    MPI_Type_create_f90_complex(5, 30, &complex);
    MPI_Type_create_f90_integer(4, &integer);
    CHECK(ud_kernel_for_f90(MPI_MAX, real) == ud_kernel_for(MPI_MAX, MPI_DOUBLE));
    CHECK(ud_kernel_for_f90(MPI_PROD, complex) == ud_kernel_for(MPI_PROD, MPI_C_FLOAT_COMPLEX));
    CHECK(ud_kernel_for_f90(MPI_MIN, integer) == ud_kernel_for(MPI_MIN, MPI_INT16_T));
    CHECK(!ud_kernel_for_f90(MPI_MAX, complex) && !ud_kernel_for_f90(MPI_LAND, integer));
    CHECK(!ud_kernel_for_f90(MPI_SUM, MPI_PACKED) &&
          !ud_kernel_for_f90(MPI_SUM, MPI_DATATYPE_NULL));
#ifdef OPEN_MPI /* MPICH has no such kind. */
    MPI_Type_create_f90_real(18, MPI_UNDEFINED, &real);
    CHECK(ud_kernel_for_f90(MPI_SUM, real) == ud_kernel_for(MPI_SUM, MPI_LONG_DOUBLE));
#endif
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    MPI_Init(NULL, NULL);
    ud_kernels_open();
    if (strcmp(argv[1], "random") == 0)
        check_random();
    else if (strcmp(argv[1], "corners") == 0)
        check_corners();
    else if (strcmp(argv[1], "lookup") == 0)
        check_lookup();
    else if (strcmp(argv[1], "f90") == 0)
        check_f90();
    else
        CHECK(!"a known check");
    return MPI_Finalize();
}
