#include "tests/collectives/values.h"

#include <stdlib.h>
#include <string.h>

#include "tests/datatype/random_type.h"

static MPI_Datatype resized(MPI_Datatype inner, MPI_Aint lower, MPI_Aint extent)
{
    MPI_Datatype type;
    MPI_Type_create_resized(inner, lower, extent, &type);
    MPI_Type_free(&inner);
    MPI_Type_commit(&type);
    return type;
}

/* `count` words, `stride` bytes apart from `first` on. */
static MPI_Datatype spaced(MPI_Datatype word, int count, MPI_Aint first, MPI_Aint stride)
{
    MPI_Datatype vector, shifted;
    MPI_Type_create_hvector(count, 1, stride, word, &vector);
    MPI_Type_create_hindexed(1, (int[]){1}, &first, vector, &shifted);
    MPI_Type_free(&vector);
    return shifted;
}

static MPI_Datatype ints_type(uint64_t choice, int *per_unit)
{
    static const struct {
        int ints;
        MPI_Aint first, stride, extent;
    } shapes[] = {{2, 0, 4, 8},  {6, 12, 4, 24}, {3, 0, 8, 28},
                  {1, 0, 4, 12}, {3, 8, -4, 12}, {2, -20, 12, 16}};
    size_t which = choice % 9;
    *per_unit = 6;
    if (which >= sizeof shapes / sizeof *shapes)
        return MPI_INT;
    *per_unit = 6 / shapes[which].ints;
    return resized(spaced(MPI_INT, shapes[which].ints, shapes[which].first, shapes[which].stride),
                   0, shapes[which].extent);
}

MPI_Datatype type_for(const struct call *call, uint64_t choice, int *per_unit)
{
    *per_unit = 1;
    if (!reduces(call->operation) && call->cargo == SIX_INTS)
        return ints_type(choice, per_unit);
    if (!reduces(call->operation) && call->cargo == RANDOM_TYPES)
        return random_type(call->seed, choice);
    if (!reduces(call->operation))
        return call->cargo == RAW_BYTES ? MPI_BYTE
               : call->seed % 2         ? MPI_SHORT_INT
                                        : MPI_DOUBLE_INT;
    switch (call->user_type) {
    case NO_USER_TYPE:
        return call->type->type;
    case PREDEFINED_WORD:
        return MPI_UINT64_T;
    case GAPPED_WORDS:
        return resized(spaced(MPI_UINT32_T, 6, 4, 12), 0, 80);
    case WORDS_BELOW_START:
        return resized(spaced(MPI_UINT32_T, 2, -16, 4), -16, 8);
    default:
        return resized(spaced(MPI_UINT32_T, 40000, 0, 8), 0, 320000);
    }
}

void free_type(MPI_Datatype type)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Type_get_name(type, name, &length);
    if (length == 0)
        MPI_Type_free(&type);
}

/* The user's operators work on pairs of words. One adds them. The other takes a pair for the map
 * x -> ax + b and composes two, which is associative and not commutative. */
static void combine_pair(bool commutes, const char *left, char *right, MPI_Aint stride)
{
    uint32_t a, b, c, d;
    memcpy(&a, left, 4);
    memcpy(&b, left + stride, 4);
    memcpy(&c, right, 4);
    memcpy(&d, right + stride, 4);
    memcpy(right, &(uint32_t){commutes ? a + c : a * c}, 4);
    memcpy(right + stride, &(uint32_t){commutes ? b + d : a * d + b}, 4);
}

/* Learns the layout from the type, which must be valid though the program has freed its handle. */
static void combine(bool commutes, const char *in, char *inout, MPI_Count count, MPI_Datatype type)
{
    int size = 0;
    MPI_Aint lower, extent, first, span;
    MPI_Type_size(type, &size);
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_get_true_extent(type, &first, &span);
    MPI_Aint stride = (span - 4) / (size / 4 - 1);
    for (MPI_Count i = 0; i < count; i++, first += extent)
        for (MPI_Aint word = 0; word < size / 4; word += 2)
            combine_pair(commutes, in + first + word * stride, inout + first + word * stride,
                         stride);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine(true, in, inout, *count, *type);
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine(false, in, inout, *count, *type);
}

#if MPI_VERSION >= 4
static void compose_large(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    combine(false, in, inout, *count, *type);
}
#endif

MPI_Op op_for(const struct call *call)
{
    MPI_Op op = call->op ? call->op->op : MPI_OP_NULL;
    if (!call->user_type)
        return op;
#if MPI_VERSION >= 4
    if (call->interface == LARGE_MPI && !call->commutes) {
        MPI_Op_create_c(compose_large, false, &op);
        return op;
    }
#endif
    MPI_Op_create(call->commutes ? add : compose, call->commutes, &op);
    return op;
}

/* The reference is slow, so long arrays repeat. A prime period still shows a misplaced chunk. */
enum { PERIOD = 251 };

static void make_basic_part(const struct call *call, uint64_t seed, int owner, int ranks, char *to,
                            size_t size)
{
    size_t element = packed_size(call->type), period = PERIOD * element;
    int first = owner == ALL_COMBINED ? 0 : owner, last = owner == ALL_COMBINED ? ranks - 1 : owner;
    for (int from = first; from <= last; from++) {
        uint64_t state = seed + ((uint64_t)from << 40);
        for (size_t at = 0; at < size && at < period; at += element) {
            char value[32];
            random_element(call->type, call->values, &state, from == first ? to + at : value);
            if (from != first)
                combine_element(call->op->op, call->type, to + at, to + at, value);
        }
    }
    for (size_t done = period; done < size; done *= 2)
        memcpy(to + done, to, done < size - done ? done : size - done);
}

void make_part(const struct call *call, uint64_t round, int owner, int ranks, char *to, size_t size)
{
    uint64_t seed = call->seed * 1000003 + round * 101;
    if (reduces(call->operation) && !call->user_type) {
        make_basic_part(call, seed, owner, ranks, to, size);
        return;
    }
    fill(to, size, seed + (uint64_t)(owner == ALL_COMBINED ? ranks - 1 : owner));
    if (owner != ALL_COMBINED)
        return;
    char *left = malloc(size + 1);
    CHECK(left);
    for (int from = ranks - 2; from >= 0; from--) {
        fill(left, size, seed + (uint64_t)from);
        for (size_t at = 0; at < size; at += 8)
            combine_pair(call->commutes, left + at, to + at, 4);
    }
    free(left);
}

bool same_part(const struct call *call, const char *a, const char *b, size_t size)
{
    if (memcmp(a, b, size) == 0)
        return true;
    if (!reduces(call->operation) || call->user_type)
        return false;
    if (call->values == WILD && (call->op->op == MPI_SUM || call->op->op == MPI_PROD))
        return true;
    /* Between a pair's two zeros with one index, the order of the ranks decides. */
    enum values values = call->type->family == PAIRS ? EXACT : call->values;
    for (size_t at = 0; at < size; at += packed_size(call->type))
        if (!same_element(call->type, values, a + at, b + at))
            return false;
    return true;
}
