#include "tests/datatype/random_type.h"

#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>

enum { DEPTH = 4, MOST_LEAVES = 2048, MOST_BLOCKS = 24, MOST_DIMENSIONS = 3, WIDE = 16384 };

/* Only draws from `signature` may affect the signature, and nothing else may affect those draws. */
struct dice {
    uint64_t signature, layout;
    int tidiness; /* of 4 chances for a gap or a reordering, how many are passed up */
};

/* One array argument, in each of the C types that constructors ask for. */
struct numbers {
    int ints[MOST_BLOCKS];
    MPI_Aint addresses[MOST_BLOCKS];
    MPI_Count counts[MOST_BLOCKS];
};

/* Calls a constructor, at random in its large-count form. */
#if MPI_VERSION >= 4
#define EITHER(dice, name, plain, large) (roll(dice, 3) ? name plain : name##_c large)
#else
#define EITHER(dice, name, plain, large) ((void)roll(dice, 3), name plain)
#endif
#define CONSTRUCT(dice, name, ...) EITHER(dice, name, (__VA_ARGS__), (__VA_ARGS__))

int random_below(uint64_t *state, int bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 29) * 0xbf58476d1ce4e5b9U;
    return (int)((mixed >> 32) % (uint64_t)bound);
}

static int roll(struct dice *dice, int bound)
{
    return random_below(&dice->layout, bound);
}

static bool untidy(struct dice *dice)
{
    return roll(dice, 4) >= dice->tidiness;
}

static int gap(struct dice *dice, int most)
{
    return untidy(dice) ? roll(dice, most + 1) : 0;
}

static int sign(struct dice *dice)
{
    return gap(dice, 3) == 3 ? -1 : 1;
}

static int divisor(struct dice *dice, int n, int most)
{
    int candidate = 1 + roll(dice, most);
    while (n % candidate)
        candidate--;
    return candidate;
}

static void set(struct numbers *numbers, int i, MPI_Aint value)
{
    numbers->ints[i] = (int)value;
    numbers->counts[i] = numbers->addresses[i] = value;
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

struct span {
    MPI_Aint lower, size;
};

static struct span span_of(MPI_Count count, MPI_Datatype type)
{
    struct span span;
    MPI_Count size;
    MPI_Type_size_x(type, &size);
    if (!count || !size)
        return (struct span){0};
    MPI_Type_get_true_extent(type, &span.lower, &span.size);
    MPI_Aint last = (MPI_Aint)(count - 1) * extent_of(type);
    return (struct span){span.lower + (last < 0 ? last : 0), span.size + labs(last)};
}

static void discard(MPI_Datatype type)
{
#if MPI_VERSION >= 4
    MPI_Count unused[4];
    int combiner;
    MPI_Type_get_envelope_c(type, &unused[0], &unused[1], &unused[2], &unused[3], &combiner);
#else
    int unused[3], combiner;
    MPI_Type_get_envelope(type, &unused[0], &unused[1], &unused[2], &combiner);
#endif
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&type);
}

/* Takes over the type, and resizes it if its elements would overlap, or else at random. */
static MPI_Datatype spaced(struct dice *dice, MPI_Datatype old, int direction)
{
    struct span span = span_of(1, old);
    if (direction > 0 && extent_of(old) >= span.size && gap(dice, 2) < 2)
        return old;
    MPI_Aint lower = span.lower - gap(dice, 9);
    MPI_Aint extent = direction * (span.size + gap(dice, 9));
    extent -= extent == -1; /* see vector */
    MPI_Datatype type;
    CONSTRUCT(dice, MPI_Type_create_resized, old, lower, extent, &type);
    discard(old);
    return type;
}

/* Lays blocks of these spans side by side, with gaps, in a random order. */
static void place(struct dice *dice, int count, const struct span *spans, struct numbers *places)
{
    int order[MOST_BLOCKS];
    bool shuffle = untidy(dice), even = roll(dice, 2);
    for (int i = 0; i < count; i++) {
        int other = shuffle ? roll(dice, i + 1) : i;
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    MPI_Aint at = -gap(dice, 20), space = gap(dice, 3);
    for (int i = 0; i < count; i++) {
        set(places, order[i], at - spans[order[i]].lower);
        at += spans[order[i]].size + (even ? space : gap(dice, 3));
    }
}

/* Each of the next functions makes a type of `n` elements of `old`. */

static MPI_Datatype vector(struct dice *dice, int n, MPI_Datatype old)
{
    MPI_Datatype type;
    int length = divisor(dice, n, roll(dice, 2) ? 4 : 160);
    /* Open MPI takes a stride of -1 byte to mean the extent. */
    int direction = span_of(length, old).size == 1 ? 1 : sign(dice);
    if (roll(dice, 2)) {
        int stride = direction * (length + gap(dice, 3));
        CONSTRUCT(dice, MPI_Type_vector, n / length, length, stride, old, &type);
    } else {
        MPI_Aint stride = direction * (span_of(length, old).size + gap(dice, 9));
        CONSTRUCT(dice, MPI_Type_create_hvector, n / length, length, stride, old, &type);
    }
    return type;
}

static MPI_Datatype indexed(struct dice *dice, int n, MPI_Datatype old)
{
    bool in_bytes = roll(dice, 2), one_length = roll(dice, 2);
    int count = one_length ? divisor(dice, n, MOST_BLOCKS) : 1 + roll(dice, MOST_BLOCKS);
    struct numbers lengths, places;
    struct span spans[MOST_BLOCKS] = {0};
    int length = 0;
    for (int i = 0; i < count; i++, n -= length) {
        length = n / (count - i);
        if (!one_length && i < count - 1)
            length = roll(dice, 2 * length + 1 + (n > 2 * length));
        set(&lengths, i, length);
        spans[i] = in_bytes ? span_of(length, old) : (struct span){0, length};
    }
    place(dice, count, spans, &places);

    MPI_Datatype type;
    if (one_length && in_bytes)
        EITHER(dice, MPI_Type_create_hindexed_block, (count, length, places.addresses, old, &type),
               (count, length, places.counts, old, &type));
    else if (one_length)
        EITHER(dice, MPI_Type_create_indexed_block, (count, length, places.ints, old, &type),
               (count, length, places.counts, old, &type));
    else if (in_bytes)
        EITHER(dice, MPI_Type_create_hindexed, (count, lengths.ints, places.addresses, old, &type),
               (count, lengths.counts, places.counts, old, &type));
    else
        EITHER(dice, MPI_Type_indexed, (count, lengths.ints, places.ints, old, &type),
               (count, lengths.counts, places.counts, old, &type));
    return type;
}

/* Returns the number of factors. */
static int factorise(struct dice *dice, int n, struct numbers *factors)
{
    int count = 1 + roll(dice, MOST_DIMENSIONS);
    for (int d = 0; d < count; d++) {
        set(factors, d, d < count - 1 ? divisor(dice, n, 12) : n);
        n /= factors->ints[d];
    }
    return count;
}

static MPI_Datatype subarray(struct dice *dice, int n, MPI_Datatype old)
{
    struct numbers sizes, lengths, starts;
    int dimensions = factorise(dice, n, &lengths);
    for (int d = 0; d < dimensions; d++) {
        set(&starts, d, gap(dice, 2));
        set(&sizes, d, starts.ints[d] + lengths.ints[d] + gap(dice, 2));
    }
    int order = roll(dice, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Datatype type;
    EITHER(dice, MPI_Type_create_subarray,
           (dimensions, sizes.ints, lengths.ints, starts.ints, order, old, &type),
           (dimensions, sizes.counts, lengths.counts, starts.counts, order, old, &type));
    return type;
}

/* A global size at which a process of a cyclic distribution owns `owned` indices. */
static int cyclic_size(struct dice *dice, int owned, int length, int processes, int coordinate)
{
    int last = owned - 1;
    int size = (last / length * processes + coordinate) * length + last % length + 1;
    return owned % length ? size : size + roll(dice, (processes - 1) * length + 1);
}

static MPI_Datatype darray(struct dice *dice, int n, MPI_Datatype old)
{
    struct numbers sizes, owned;
    int kinds[MOST_DIMENSIONS], arguments[MOST_DIMENSIONS], grid[MOST_DIMENSIONS];
    int dimensions = factorise(dice, n, &owned), rank = 0, ranks = 1;
    for (int d = 0; d < dimensions; d++) {
        grid[d] = 1 + gap(dice, 2);
        int coordinate = roll(dice, grid[d]), length = 1 + roll(dice, 4);
        kinds[d] = MPI_DISTRIBUTE_CYCLIC;
        if (roll(dice, 2)) {
            kinds[d] = grid[d] == 1 && roll(dice, 2) ? MPI_DISTRIBUTE_NONE : MPI_DISTRIBUTE_BLOCK;
            length = owned.ints[d] + roll(dice, 2);
        }
        int size = cyclic_size(dice, owned.ints[d], length, grid[d], coordinate);
        if (kinds[d] != MPI_DISTRIBUTE_CYCLIC && size > length * grid[d])
            size = length * grid[d];
        int usual = kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + grid[d] - 1) / grid[d];
        arguments[d] = length == usual ? MPI_DISTRIBUTE_DFLT_DARG : length;
        set(&sizes, d, size);
        rank = rank * grid[d] + coordinate;
        ranks *= grid[d];
    }
    int order = roll(dice, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Datatype type;
    EITHER(dice, MPI_Type_create_darray,
           (ranks, rank, dimensions, sizes.ints, kinds, arguments, grid, order, old, &type),
           (ranks, rank, dimensions, sizes.counts, kinds, arguments, grid, order, old, &type));
    return type;
}

static MPI_Datatype contiguous(struct dice *dice, int n, MPI_Datatype old)
{
    MPI_Datatype type;
    CONSTRUCT(dice, MPI_Type_contiguous, n, old, &type);
    return type;
}

/* Takes over `old`. Arrays come last: they cannot be empty, and they multiply a wide span. */
static MPI_Datatype repeated(struct dice *dice, int n, MPI_Datatype old)
{
    static MPI_Datatype (*const constructors[])(struct dice *, int, MPI_Datatype) = {
        contiguous, vector, vector, indexed, indexed, subarray, darray};
    MPI_Aint width = n * span_of(1, old).size;
    int choice = roll(dice, width && width < WIDE ? 7 : 5);
    old = spaced(dice, old, choice < 5 ? sign(dice) : 1);
    MPI_Datatype type = constructors[choice](dice, n, old);
    discard(old);
    return type;
}

static MPI_Datatype generate(struct dice *dice, int depth, int leaves);

static MPI_Datatype structure(struct dice *dice, int depth, int leaves)
{
    int count = 1 + random_below(&dice->signature, random_below(&dice->signature, 4) ? 4 : 12);
    MPI_Datatype types[MOST_BLOCKS] = {0}, type;
    struct numbers lengths = {0}, places = {0};
    struct span spans[MOST_BLOCKS] = {0};
    for (int i = 0; i < count; i++) {
        int length = random_below(&dice->signature, 2) ? 1 : random_below(&dice->signature, 4);
        if (length * count > leaves)
            length = i < leaves;
        types[i] = generate(dice, depth - 1, leaves / count / (length ? length : 1));
        if (roll(dice, 4)) {
            types[i] = spaced(dice, types[i], sign(dice));
        } else {
            types[i] = repeated(dice, length, types[i]);
            length = 1;
        }
        spans[i] = span_of(length, types[i]);
        /* MPICH's MPI_Pack may divide by zero at a member that has elements but no bytes. */
        set(&lengths, i, spans[i].size ? length : 0);
    }
    place(dice, count, spans, &places);
    EITHER(dice, MPI_Type_create_struct, (count, lengths.ints, places.addresses, types, &type),
           (count, lengths.counts, places.counts, types, &type));
    for (int i = 0; i < count; i++)
        discard(types[i]);
    return type;
}

static MPI_Datatype duplicate(MPI_Datatype old)
{
    MPI_Datatype type;
    MPI_Type_dup(old, &type);
    discard(old);
    return type;
}

/* A type whose signature has at most `leaves` named types, or one. */
static MPI_Datatype generate(struct dice *dice, int depth, int leaves)
{
    /* No complex types: Open MPI 5 packs them wrongly at a stride that their size does not divide.
     */
    const MPI_Datatype named[] = {MPI_CHAR,  MPI_BYTE,       MPI_SHORT,     MPI_INT,
                                  MPI_FLOAT, MPI_DOUBLE,     MPI_INT64_T,   MPI_UINT16_T,
                                  MPI_2INT,  MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_LONG_INT};
    int kind = depth && leaves ? random_below(&dice->signature, 8) : 0;
    MPI_Datatype type;
    if (kind == 0) {
        type = named[random_below(&dice->signature, sizeof named / sizeof(MPI_Datatype))];
    } else if (kind < 4) {
        type = structure(dice, depth, leaves);
    } else {
        int most = random_below(&dice->signature, 3) ? 12 : 300;
        int n = 1 + random_below(&dice->signature, most < leaves ? most : leaves);
        if (!random_below(&dice->signature, 24))
            n = 0;
        type = repeated(dice, n, generate(dice, depth - 1, leaves / (n ? n : 1)));
    }
    return roll(dice, 12) ? type : duplicate(type);
}

MPI_Datatype random_type(uint64_t signature, uint64_t layout)
{
    struct dice dice = {signature, ~layout, 0};
    dice.tidiness = roll(&dice, 5);
    MPI_Datatype type = generate(&dice, 1 + random_below(&dice.signature, DEPTH), MOST_LEAVES);
    type = spaced(&dice, duplicate(type), sign(&dice));
    MPI_Type_commit(&type);
    return type;
}

struct typed_buffer typed_buffer(MPI_Count count, MPI_Datatype type, uint64_t seed)
{
    struct span span = span_of(count, type);
    size_t size = (size_t)span.size;
    unsigned char *bytes = malloc(size ? size : 1);
    assert(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)random_below(&seed, 256);
    return (struct typed_buffer){(void *)((uintptr_t)bytes - (uintptr_t)span.lower), bytes, size};
}
