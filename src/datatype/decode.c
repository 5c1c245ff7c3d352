#include "src/datatype/decode.h"

#include "src/datatype/contents.h"

#include <search.h>
#include <stdlib.h>

/* A type that has been met. Holding its contents to the end keeps its children's handles from
 * being reused, so a type that occurs many times in the tree is decoded once, and shared. */
struct visit {
    MPI_Datatype type;
    struct ud_contents contents;
    struct ud_element element;
};

struct decoder {
    struct ud_arena *arena;
    void *visits; /* for tsearch */
    int error;
};

static struct ud_element decode(struct decoder *decoder, MPI_Datatype type);

static MPI_Count take_one(struct ud_contents *contents, enum ud_argument kind)
{
    return *ud_contents_take(contents, kind, 1);
}

/* `length` consecutive elements, the first at `offset`. */
static struct ud_type_shape block(struct decoder *decoder, struct ud_element element,
                                  MPI_Count length, uintptr_t offset)
{
    return ud_shape_shift(
        ud_shape_repeat(decoder->arena, element.shape, (uint64_t)length, element.extent), offset);
}

static struct ud_type_shape join(struct decoder *decoder, struct ud_type_shape first,
                                 struct ud_type_shape second)
{
    struct ud_sequence sequence = {0};
    ud_sequence_append(decoder->arena, &sequence, first);
    ud_sequence_append(decoder->arena, &sequence, second);
    return ud_sequence_finish(decoder->arena, &sequence);
}

/* The other named pairs have their hole at the end, where the extent accounts for it. */
static struct ud_type_shape short_int(struct decoder *decoder)
{
    struct pair {
        short value;
        int index;
    };
    return join(decoder, ud_shape_bytes(sizeof(short)),
                ud_shape_shift(ud_shape_bytes(sizeof(int)), offsetof(struct pair, index)));
}

#if UD_HAS_VALUE_INDEX
/* MPI tells no displacement for the index, but it is what the type ends with. */
static struct ud_type_shape value_index(struct decoder *decoder, const struct visit *visit)
{
    MPI_Count lower, span;
    PMPI_Type_get_true_extent_x(visit->type, &lower, &span);
    struct ud_type_shape index = decode(decoder, visit->contents.types[1]).shape;
    return join(decoder, decode(decoder, visit->contents.types[0]).shape,
                ud_shape_shift(index, (uintptr_t)span - ud_shape_size(&index)));
}
#endif

/* Here and below, a distance of kind UD_ADDRESS is in bytes, and one of UD_COUNT in elements. */
static uintptr_t in_bytes(MPI_Count distance, enum ud_argument kind, struct ud_element element)
{
    return (uintptr_t)distance * (kind == UD_ADDRESS ? 1 : element.extent);
}

static struct ud_type_shape vector(struct decoder *decoder, struct ud_contents *contents,
                                   enum ud_argument kind)
{
    struct ud_element element = decode(decoder, contents->types[0]);
    MPI_Count count = take_one(contents, UD_COUNT);
    MPI_Count length = take_one(contents, UD_COUNT);
    uintptr_t stride = in_bytes(take_one(contents, kind), kind, element);
    return ud_shape_repeat(decoder->arena, block(decoder, element, length, 0), (uint64_t)count,
                           stride);
}

/* The four indexed constructors, and struct. */
static struct ud_type_shape blocks(struct decoder *decoder, struct ud_contents *contents,
                                   enum ud_argument kind)
{
    bool one_length = contents->combiner == MPI_COMBINER_INDEXED_BLOCK ||
                      contents->combiner == MPI_COMBINER_HINDEXED_BLOCK;
    MPI_Count count = take_one(contents, UD_COUNT);
    const MPI_Count *lengths = ud_contents_take(contents, UD_COUNT, one_length ? 1 : count);
    const MPI_Count *places = ud_contents_take(contents, kind, count);

    struct ud_sequence sequence = {0};
    struct ud_element element = {0};
    struct ud_type_shape shape = {0};
    for (MPI_Count i = 0; i < count; i++) {
        bool new_type = i < contents->type_count;
        if (new_type)
            element = decode(decoder, contents->types[i]);
        if (new_type || (!one_length && lengths[i] != lengths[i - 1]))
            shape = block(decoder, element, lengths[i], 0);
        ud_sequence_append(decoder->arena, &sequence,
                           ud_shape_shift(shape, in_bytes(places[i], kind, element)));
    }
    return ud_sequence_finish(decoder->arena, &sequence);
}

/* The dimension that varies `nth` fastest. */
static MPI_Count dimension(MPI_Count nth, MPI_Count dimensions, MPI_Count order)
{
    return order == MPI_ORDER_FORTRAN ? nth : dimensions - 1 - nth;
}

static struct ud_type_shape subarray(struct decoder *decoder, struct ud_contents *contents)
{
    MPI_Count dimensions = take_one(contents, UD_INTEGER);
    const MPI_Count *sizes = ud_contents_take(contents, UD_COUNT, dimensions);
    const MPI_Count *lengths = ud_contents_take(contents, UD_COUNT, dimensions);
    const MPI_Count *starts = ud_contents_take(contents, UD_COUNT, dimensions);
    MPI_Count order = take_one(contents, UD_INTEGER);

    struct ud_element slice = decode(decoder, contents->types[0]);
    for (MPI_Count nth = 0; nth < dimensions; nth++) {
        MPI_Count d = dimension(nth, dimensions, order);
        slice.shape = block(decoder, slice, lengths[d], in_bytes(starts[d], UD_COUNT, slice));
        slice.extent *= (uintptr_t)sizes[d];
    }
    return slice.shape;
}

/* Every distribution is a cyclic one, with blocks of this length. */
static MPI_Count cycle_length(MPI_Count distribution, MPI_Count argument, MPI_Count size,
                              MPI_Count processes)
{
    if (distribution == MPI_DISTRIBUTE_NONE)
        return size;
    if (argument != MPI_DISTRIBUTE_DFLT_DARG)
        return argument;
    return distribution == MPI_DISTRIBUTE_BLOCK ? (size + processes - 1) / processes : 1;
}

/* Of `size` slices, the blocks of `length` that start at `first` and then once in each `period`. */
static struct ud_type_shape cyclic(struct decoder *decoder, struct ud_element slice, MPI_Count size,
                                   MPI_Count first, MPI_Count length, MPI_Count period)
{
    MPI_Count whole = first + length <= size ? (size - first - length) / period + 1 : 0;
    MPI_Count rest = first + whole * period;
    struct ud_type_shape head =
        block(decoder, slice, whole ? length : 0, in_bytes(first, UD_COUNT, slice));
    head =
        ud_shape_repeat(decoder->arena, head, (uint64_t)whole, in_bytes(period, UD_COUNT, slice));
    if (rest >= size)
        return head;
    return join(decoder, head, block(decoder, slice, size - rest, in_bytes(rest, UD_COUNT, slice)));
}

static struct ud_type_shape darray(struct decoder *decoder, struct ud_contents *contents)
{
    MPI_Count rank = ud_contents_take(contents, UD_INTEGER, 2)[1];
    MPI_Count dimensions = take_one(contents, UD_INTEGER);
    const MPI_Count *sizes = ud_contents_take(contents, UD_COUNT, dimensions);
    const MPI_Count *distributions = ud_contents_take(contents, UD_INTEGER, dimensions);
    const MPI_Count *arguments = ud_contents_take(contents, UD_INTEGER, dimensions);
    const MPI_Count *grid = ud_contents_take(contents, UD_INTEGER, dimensions);
    MPI_Count order = take_one(contents, UD_INTEGER);

    struct ud_element slice = decode(decoder, contents->types[0]);
    for (MPI_Count nth = 0; nth < dimensions; nth++) {
        MPI_Count d = dimension(nth, dimensions, order);
        MPI_Count coordinate = rank; /* the grid is row-major, whatever the array's order */
        for (MPI_Count faster = d + 1; faster < dimensions; faster++)
            coordinate /= grid[faster];
        coordinate %= grid[d];
        MPI_Count length = cycle_length(distributions[d], arguments[d], sizes[d], grid[d]);
        slice.shape =
            cyclic(decoder, slice, sizes[d], coordinate * length, length, grid[d] * length);
        slice.extent *= (uintptr_t)sizes[d];
    }
    return slice.shape;
}

static struct ud_type_shape construct(struct decoder *decoder, struct visit *visit, uint64_t size)
{
    struct ud_contents *contents = &visit->contents;
    switch (contents->combiner) {
    case MPI_COMBINER_NAMED:
    case MPI_COMBINER_F90_INTEGER:
    case MPI_COMBINER_F90_REAL:
    case MPI_COMBINER_F90_COMPLEX:
        return visit->type == MPI_SHORT_INT ? short_int(decoder) : ud_shape_bytes(size);
#if UD_HAS_VALUE_INDEX
    case MPI_COMBINER_VALUE_INDEX:
        return value_index(decoder, visit);
#endif
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return decode(decoder, contents->types[0]).shape;
    case MPI_COMBINER_CONTIGUOUS:
        return block(decoder, decode(decoder, contents->types[0]), take_one(contents, UD_COUNT), 0);
    case MPI_COMBINER_VECTOR:
        return vector(decoder, contents, UD_COUNT);
    case MPI_COMBINER_HVECTOR:
        return vector(decoder, contents, UD_ADDRESS);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
        return blocks(decoder, contents, UD_COUNT);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return blocks(decoder, contents, UD_ADDRESS);
    case MPI_COMBINER_SUBARRAY:
        return subarray(decoder, contents);
    case MPI_COMBINER_DARRAY:
        return darray(decoder, contents);
    default:
        return ud_shape_bytes(0); /* which the check of the size rejects */
    }
}

/* The extent is the MPI's own, since padding and the bounds of empty blocks vary between MPIs. */
static int examine(struct decoder *decoder, struct visit *visit)
{
    MPI_Count size, lower, extent;
    if (PMPI_Type_size_x(visit->type, &size) ||
        PMPI_Type_get_extent_x(visit->type, &lower, &extent))
        return MPI_ERR_TYPE;
    if (size < 0)
        return MPI_ERR_COUNT;
    visit->element.extent = (uintptr_t)extent;
    int error = ud_contents_read(visit->type, &visit->contents);
    if (error || (!size && !visit->contents.type_count))
        return error;

    visit->element.shape = construct(decoder, visit, (uint64_t)size);
    if (decoder->arena->out_of_memory)
        return MPI_ERR_NO_MEM;
    if (decoder->arena->too_large)
        return MPI_ERR_COUNT;
    return ud_shape_size(&visit->element.shape) == (uint64_t)size ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int compare_visits(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const struct visit *)a)->type;
    uintptr_t right = (uintptr_t)((const struct visit *)b)->type;
    return (left > right) - (left < right);
}

static void free_visit(void *visit)
{
    ud_contents_free(&((struct visit *)visit)->contents);
    free(visit);
}

static struct ud_element decode(struct decoder *decoder, MPI_Datatype type)
{
    if (decoder->error)
        return (struct ud_element){0};
    struct visit **known = tfind(&(struct visit){.type = type}, &decoder->visits, compare_visits);
    if (known)
        return (*known)->element;

    struct visit *visit = calloc(1, sizeof *visit);
    if (visit)
        visit->type = type;
    if (!visit || !tsearch(visit, &decoder->visits, compare_visits)) {
        free(visit);
        decoder->error = MPI_ERR_NO_MEM;
        return (struct ud_element){0};
    }
    int error = examine(decoder, visit);
    if (!decoder->error) /* a child's error is the cause */
        decoder->error = error;
    return visit->element;
}

int ud_decode_type(MPI_Datatype type, struct ud_arena *arena, struct ud_element *element)
{
    struct decoder decoder = {.arena = arena};
    *element = decode(&decoder, type);
    tdestroy(decoder.visits, free_visit);
    return decoder.error;
}
