/* All values are small whole numbers, so sums are exact in any order, also as floats. */
#include "src/bench/data.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096, PERIOD = 61, STAMPS = 251, MARKS = 67 };

struct record {
    double value;
    int gap, copy, other_gap;
    char letters[4], last_gap[8];
};

static const struct {
    size_t size, extent;
} elements[] = {[UD_BENCH_DOUBLE] = {8, 8},
                [UD_BENCH_FLOAT] = {4, 4},
                [UD_BENCH_INT] = {4, 4},
                [UD_BENCH_STRIDED] = {8, 16},
                [UD_BENCH_STRUCT] = {16, sizeof(struct record)}};

static inline void put(enum ud_bench_type type, void *to, int value)
{
    if (type == UD_BENCH_FLOAT)
        *(float *)to = (float)value;
    else if (type == UD_BENCH_INT)
        *(int *)to = value;
    else
        *(double *)to = value;
    if (type == UD_BENCH_STRUCT)
        ((struct record *)to)->copy = value;
}

static inline bool holds(enum ud_bench_type type, const void *at, int value)
{
    if (type == UD_BENCH_FLOAT)
        return *(const float *)at == (float)value;
    if (type == UD_BENCH_INT)
        return *(const int *)at == value;
    return *(const double *)at == value &&
           (type != UD_BENCH_STRUCT || ((const struct record *)at)->copy == value);
}

static size_t elements_in(const struct ud_bench_cell *cell)
{
    size_t size = elements[cell->type].size;
    return cell->operation == UD_BENCH_BARRIER ? 0 : cell->bytes / size + (cell->bytes % size != 0);
}

static size_t whole_pages(size_t bytes)
{
    return (bytes / PAGE + 1) * PAGE;
}

size_t ud_bench_data_size(const struct ud_bench_cell *cell, int ranks)
{
    size_t blocks = cell->operation >= UD_BENCH_ALLGATHER ? (size_t)ranks : 1;
    if (elements_in(cell) > INT_MAX / blocks)
        return SIZE_MAX;
    size_t span = elements_in(cell) * elements[cell->type].extent;
    return whole_pages(span) + whole_pages(blocks * span);
}

static void describe(struct ud_bench_data *data)
{
    struct ud_bench_arguments *common = &data->common;
    enum ud_bench_type type = data->cell.type;
    common->count = type == UD_BENCH_STRIDED ? 1 : (int)data->elements;
    common->type = type == UD_BENCH_FLOAT ? MPI_FLOAT : type == UD_BENCH_INT ? MPI_INT : MPI_DOUBLE;
    if (type < UD_BENCH_STRIDED)
        return;
    MPI_Datatype inner;
    if (type == UD_BENCH_STRIDED)
        MPI_Type_vector((int)data->elements, 1, 2, MPI_DOUBLE, &inner);
    else
        MPI_Type_create_struct(
            3, (int[]){1, 1, 4},
            (MPI_Aint[]){0, offsetof(struct record, copy), offsetof(struct record, letters)},
            (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_CHAR}, &inner);
    MPI_Type_create_resized(
        inner, 0, (MPI_Aint)(type == UD_BENCH_STRIDED ? data->span : data->extent), &common->type);
    MPI_Type_free(&inner);
    MPI_Type_commit(&common->type);
}

static bool list_blocks(struct ud_bench_arguments *common, int ranks)
{
    common->counts = calloc((size_t)ranks, sizeof(int));
    common->displacements = calloc((size_t)ranks, sizeof(int));
    common->wide_counts = calloc((size_t)ranks, sizeof(MPI_Count));
    common->wide_displacements = calloc((size_t)ranks, sizeof(MPI_Aint));
    if (!common->counts || !common->displacements || !common->wide_counts ||
        !common->wide_displacements)
        return false;
    for (int i = 0; i < ranks; i++) {
        common->wide_counts[i] = common->counts[i] = common->count;
        common->wide_displacements[i] = common->displacements[i] = i * common->count;
    }
    return true;
}

bool ud_bench_data_open(struct ud_bench_data *data, const struct ud_bench_cell *cell, int rank,
                        int ranks, char *memory)
{
    *data = (struct ud_bench_data){.cell = *cell,
                                   .rank = rank,
                                   .ranks = ranks,
                                   .elements = elements_in(cell),
                                   .extent = elements[cell->type].extent};
    data->span = data->elements * data->extent;
    char *all_blocks = memory + whole_pages(data->span);
    bool scatters = ud_bench_base(cell->operation) == UD_BENCH_SCATTER;
    data->send = scatters ? all_blocks : memory;
    data->receive = scatters ? memory : all_blocks;
    describe(data);
    return cell->operation < UD_BENCH_ALLGATHERV || list_blocks(&data->common, ranks);
}

void ud_bench_data_close(struct ud_bench_data *data)
{
    if (data->cell.type >= UD_BENCH_STRIDED)
        MPI_Type_free(&data->common.type);
    free(data->common.counts);
    free(data->common.displacements);
    free(data->common.wide_counts);
    free(data->common.wide_displacements);
}

static struct ud_bench_blocks blocks_of(char *start, int count, int first_rank)
{
    return (struct ud_bench_blocks){start, count, 1, first_rank % MARKS};
}

static struct ud_bench_blocks sum_of_all(const struct ud_bench_data *data)
{
    struct ud_bench_blocks sum = {data->receive, 1, data->ranks, 0};
    for (int rank = 0; rank < data->ranks; rank++)
        sum.first_mark += rank % MARKS;
    return sum;
}

struct ud_bench_role ud_bench_role_for(const struct ud_bench_data *data, int root)
{
    struct ud_bench_role role = {.arguments = data->common};
    role.arguments.send = data->send;
    role.arguments.receive = data->receive;
    role.arguments.root = root;
    enum ud_bench_operation operation = ud_bench_base(data->cell.operation);
    int rank = data->rank;
    bool is_root =
        rank == root || operation == UD_BENCH_ALLREDUCE || operation == UD_BENCH_ALLGATHER;
    bool in_place = is_root && data->cell.in_place;
    if (operation == UD_BENCH_BCAST) {
        *(is_root ? &role.input : &role.output) = blocks_of(data->receive, 1, root);
    } else if (operation == UD_BENCH_SCATTER) {
        role.input = blocks_of(data->send, is_root ? data->ranks : 0, 0);
        role.output = blocks_of(data->receive, !in_place, rank);
        role.arguments.receive = in_place ? MPI_IN_PLACE : data->receive;
    } else if (operation != UD_BENCH_BARRIER) {
        bool gathers = operation >= UD_BENCH_ALLGATHER;
        char *own_place = data->receive + (gathers ? (size_t)rank * data->span : 0);
        role.input = blocks_of(in_place ? own_place : data->send, 1, rank);
        if (is_root)
            role.output = gathers ? blocks_of(data->receive, data->ranks, 0) : sum_of_all(data);
        role.arguments.send = in_place ? MPI_IN_PLACE : data->send;
    }
    return role;
}

static inline int value_in(const struct ud_bench_blocks *blocks, int block, int base)
{
    return base * blocks->weight + blocks->first_mark + block % MARKS;
}

/* Values repeat with a short period, so that memcpy and memcmp can do most of the work. */
static size_t period_of(const struct ud_bench_data *data)
{
    return data->elements < PERIOD ? data->elements : PERIOD;
}

void ud_bench_data_fill(const struct ud_bench_data *data, const struct ud_bench_role *role)
{
    size_t span = data->span, period = period_of(data);
    if (role->output.count)
        memset(role->output.start, 0, (size_t)role->output.count * span);
    for (int block = 0; block < role->input.count; block++) {
        char *start = role->input.start + (size_t)block * span;
        memset(start, 0, period * data->extent);
        for (size_t i = 0; i < period; i++)
            put(data->cell.type, start + i * data->extent,
                value_in(&role->input, block, (int)i + 1));
        for (size_t done = period * data->extent; done < span; done *= 2)
            memcpy(start + done, start, done < span - done ? done : span - done);
    }
}

bool ud_bench_data_is_right(const struct ud_bench_data *data, const struct ud_bench_role *role)
{
    size_t period = period_of(data), shift = period * data->extent;
    bool right = true;
    for (int block = 0; block < role->output.count; block++) {
        const char *start = role->output.start + (size_t)block * data->span;
        for (size_t i = 0; i < period; i++)
            right &= holds(data->cell.type, start + i * data->extent,
                           value_in(&role->output, block, (int)i + 1));
        right &= memcmp(start, start + shift, data->span - shift) == 0;
    }
    return right;
}

void ud_bench_data_stamp(const struct ud_bench_data *data, const struct ud_bench_role *role,
                         long call)
{
    for (int block = 0; block < role->input.count; block++) {
        char *start = role->input.start + (size_t)block * data->span;
        int value = value_in(&role->input, block, (int)(call % STAMPS));
        for (size_t at = 0; at < data->span; at += PAGE)
            put(data->cell.type, start + at, value);
    }
}

bool ud_bench_data_has_stamps(const struct ud_bench_data *data, const struct ud_bench_role *role,
                              long call)
{
    bool right = true;
    for (int block = 0; block < role->output.count; block++) {
        const char *start = role->output.start + (size_t)block * data->span;
        int value = value_in(&role->output, block, (int)(call % STAMPS));
        for (size_t at = 0; at < data->span; at += PAGE)
            right &= holds(data->cell.type, start + at, value);
    }
    return right;
}
