#include "tests/collectives/call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/collectives/invoke.h"
#include "tests/collectives/values.h"

enum { MARGIN = 64, NOBODY = -2, NONSENSE = -7 };

/* A block holds the part of the rank `before` when the call begins, and that of `after` when it
 * ends. Either may be NOBODY; `after` may be ALL_COMBINED. */
struct block {
    int count, displacement;
    int before, after;
};

struct buffer {
    MPI_Datatype type;
    int per_unit, element_size;
    MPI_Aint extent;
    int block_count;
    struct block blocks[MAX_RANKS];
    char *memory, *image; /* The image is a copy from before the call. */
    size_t size;
    MPI_Aint origin; /* the address for MPI, relative to `memory` */

    struct side side;
    int counts[MAX_RANKS], displacements[MAX_RANKS];
    MPI_Count wide_counts[MAX_RANKS];
    MPI_Aint wide_displacements[MAX_RANKS];
};

struct run {
    struct call call;
    int rank, ranks;
    uint64_t round, hash;
    bool active;
    struct buffer send, receive;
    struct request request;
    MPI_Op kept_op;
};

#ifdef OPEN_MPI
static const bool is_open_mpi = true;
#else
static const bool is_open_mpi = false;
#endif

static long begun, passable;

/* The library may leave these to the MPI, since only the application may run its operator. */
static bool is_passable(const struct call *call)
{
    return call->user_type && call->mode != BLOCKING;
}

/* Open MPI's own nonblocking reductions crash on a freed operator, and on a type with an offset. */
static bool needs_care(const struct call *call)
{
    return is_open_mpi && is_passable(call);
}

static void require(const struct run *run, bool condition, const char *problem)
{
    if (condition)
        return;
    static const char *const operations[] = {"bcast",     "barrier", "reduce",  "allreduce",
                                             "allgather", "gather",  "scatter", "allgatherv",
                                             "gatherv",   "scatterv"};
    const struct call *call = &run->call;
    fprintf(stderr,
            "%s: %s, mode %d, interface %d, rank %d of %d, root %d, count %d, in place %d, "
            "unaligned %d, seed %llu, round %llu, cargo %d, %s on %s, user type %d, commutes %d\n",
            problem, operations[call->operation], call->mode, call->interface, run->rank,
            run->ranks, call->root, call->count, call->in_place, call->unaligned,
            (unsigned long long)call->seed, (unsigned long long)run->round, call->cargo,
            call->op ? call->op->name : "-", call->type ? call->type->name : "-", call->user_type,
            call->commutes);
    CHECK(condition);
}

static uint64_t draw(const struct run *run, int purpose, int index)
{
    return next_random(&(uint64_t){run->call.seed << 16 ^ (uint64_t)(purpose << 8 | index)});
}

/* In a v form, a third of the blocks are empty and a third are full. */
static int units_of(const struct run *run, int owner)
{
    uint64_t dice = draw(run, 0, owner);
    if (run->call.operation < ALLGATHERV || dice % 3 == 0)
        return run->call.count;
    return dice % 3 == 1 ? 0 : (int)(dice / 3 % (uint64_t)(run->call.count + 1));
}

static void choose_type(const struct run *run, struct buffer *buffer)
{
    MPI_Aint lower;
    buffer->type =
        type_for(&run->call, draw(run, buffer == &run->send ? 1 : 2, run->rank), &buffer->per_unit);
    MPI_Type_size(buffer->type, &buffer->element_size);
    MPI_Type_get_extent(buffer->type, &lower, &buffer->extent);
}

static void lay_one_block(const struct run *run, struct buffer *buffer, int before, int after)
{
    buffer->block_count = 1;
    buffer->blocks[0] =
        (struct block){units_of(run, run->rank) * buffer->per_unit, 0, before, after};
}

/* A v form's blocks are shuffled, have gaps, and may start below the buffer's address. Each rank
 * lays them out in its own way. */
static void lay_all_blocks(const struct run *run, struct buffer *buffer)
{
    bool is_free = run->call.operation >= ALLGATHERV && draw(run, 3, run->rank) % 4;
    int order[MAX_RANKS] = {0};
    for (int i = 0; i < run->ranks; i++) {
        int other = is_free ? (int)(draw(run, 4 + run->rank, i) % (uint64_t)(i + 1)) : i;
        order[i] = order[other];
        order[other] = i;
    }
    buffer->block_count = run->ranks;
    for (int i = 0, next = is_free ? -2 : 0; i < run->ranks; i++) {
        int owner = order[i];
        bool is_input = buffer == &run->send || (run->call.in_place && owner == run->rank);
        next += is_free ? (int)(draw(run, 40, owner) % 4) : 0;
        buffer->blocks[owner] =
            (struct block){units_of(run, owner) * buffer->per_unit, next, is_input ? owner : NOBODY,
                           buffer == &run->send ? NOBODY : owner};
        next += buffer->blocks[owner].count;
    }
}

static void lay_out(struct run *run)
{
    const struct call *call = &run->call;
    enum operation operation = call->operation;
    bool is_root = run->rank == call->root || operation == ALLREDUCE || operation == ALLGATHER ||
                   operation == ALLGATHERV;
    bool in_place = call->in_place && is_root;
    bool scatters = operation == SCATTER || operation == SCATTERV;
    struct buffer *own = scatters ? &run->receive : &run->send;
    struct buffer *common = scatters ? &run->send : &run->receive;
    if (operation == BROADCAST) {
        lay_one_block(run, common, is_root ? call->root : NOBODY, is_root ? NOBODY : call->root);
    } else if (operation != BARRIER) {
        if (in_place)
            own->side.address = MPI_IN_PLACE;
        else
            lay_one_block(run, own, scatters ? NOBODY : run->rank, scatters ? run->rank : NOBODY);
        if (is_root && reduces(operation))
            lay_one_block(run, common, in_place ? run->rank : NOBODY, ALL_COMBINED);
        else if (is_root)
            lay_all_blocks(run, common);
    }
}

static void allocate(const struct run *run, struct buffer *buffer)
{
    MPI_Aint first = 0, span = 0, low = 0, high = 0;
    if (buffer->element_size) /* Open MPI gives an empty type absurd bounds. */
        MPI_Type_get_true_extent(buffer->type, &first, &span);
    for (int i = 0; i < 2 * buffer->block_count; i++) {
        const struct block *block = &buffer->blocks[i / 2];
        MPI_Aint at = (block->displacement + i % 2 * block->count) * buffer->extent;
        low = at < low ? at : low;
        high = at > high ? at : high;
    }
    buffer->origin = MARGIN + (first + low < 0 ? (15 - first - low) / 16 * 16 : 0);
    buffer->origin +=
        run->call.unaligned
            ? (MPI_Aint)(draw(run, buffer == &run->send ? 41 : 42, run->rank) % 15 + 1)
            : 0;
    buffer->size = (size_t)(buffer->origin + (first > 0 ? first : 0) + high + span + MARGIN);
    buffer->memory = malloc(buffer->size);
    buffer->image = malloc(buffer->size);
    CHECK(buffer->memory && buffer->image);
}

/* Arguments that do not count on this rank are nonsense. */
static void describe(const struct run *run, struct buffer *buffer)
{
    buffer->side.count = NONSENSE;
    buffer->side.type = MPI_DATATYPE_NULL;
    if (!buffer->block_count)
        return;
    allocate(run, buffer);
    buffer->side = (struct side){buffer->memory + buffer->origin,
                                 buffer->blocks[0].count,
                                 buffer->type,
                                 buffer->counts,
                                 buffer->displacements,
                                 buffer->wide_counts,
                                 buffer->wide_displacements};
    for (int i = 0; i < buffer->block_count; i++) {
        buffer->wide_counts[i] = buffer->counts[i] = buffer->blocks[i].count;
        buffer->wide_displacements[i] = buffer->displacements[i] = buffer->blocks[i].displacement;
    }
}

/* The call gets types and an operator of its own, which are freed as soon as it returns. */
static void make_call(struct run *run)
{
    struct side send = run->send.side, receive = run->receive.side;
    int per_unit;
    MPI_Datatype send_type = type_for(&run->call, draw(run, 1, run->rank), &per_unit);
    MPI_Datatype receive_type = type_for(&run->call, draw(run, 2, run->rank), &per_unit);
    MPI_Op op = op_for(&run->call);
    send.type = run->send.block_count ? send_type : send.type;
    receive.type =
        run->receive.block_count || reduces(run->call.operation) ? receive_type : receive.type;
    receive.count = reduces(run->call.operation) ? run->call.count : receive.count;
    require(run, invoke(&run->call, &send, &receive, op, &run->request) == MPI_SUCCESS,
            "the call failed");
    free_type(send_type);
    free_type(receive_type);
    if (needs_care(&run->call))
        run->kept_op = op;
    else if (run->call.user_type)
        MPI_Op_free(&op);
}

struct run *prepare(struct call call)
{
    struct run *run = calloc(1, sizeof *run);
    CHECK(run);
    call.interface = (enum interface)argument("interface", call.interface);
    if (needs_care(&call) && call.user_type != GIANT_ELEMENT)
        call.user_type = PREDEFINED_WORD;
    run->call = call;
    MPI_Comm_rank(call.comm, &run->rank);
    MPI_Comm_size(call.comm, &run->ranks);
    CHECK(run->ranks <= MAX_RANKS);
    run->call.root %= run->ranks;
    choose_type(run, &run->send);
    choose_type(run, &run->receive);
    lay_out(run);
    describe(run, &run->send);
    describe(run, &run->receive);
    if (call.mode == RESTARTABLE)
        make_call(run);
    return run;
}

static size_t packed_size_of(const struct buffer *buffer, const struct block *block)
{
    return (size_t)block->count * (size_t)buffer->element_size;
}

/* From or to MPI_PACKED. Once hundreds of types exist, MPICH 4's MPI_Pack and MPI_Unpack stop
 * short. Open MPI's messages to oneself garble some types. */
static void convert(const void *from, int from_count, MPI_Datatype from_type, void *to,
                    int to_count, MPI_Datatype to_type)
{
    if (!is_open_mpi)
        MPI_Sendrecv(from, from_count, from_type, 0, 0, to, to_count, to_type, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    else if (to_type == MPI_PACKED)
        MPI_Pack(from, from_count, from_type, to, to_count, &(int){0}, MPI_COMM_SELF);
    else
        MPI_Unpack(from, from_count, &(int){0}, to, to_count, to_type, MPI_COMM_SELF);
}

static char *place_of(const struct buffer *buffer, const struct block *block, char *memory)
{
    return memory + buffer->origin + block->displacement * buffer->extent;
}

static void unpack(const struct buffer *buffer, const struct block *block, const char *packed,
                   char *memory)
{
    convert(packed, (int)packed_size_of(buffer, block), MPI_PACKED, place_of(buffer, block, memory),
            block->count, buffer->type);
}

static void write_inputs(const struct run *run, struct buffer *buffer)
{
    if (!buffer->block_count)
        return;
    fill(buffer->memory, buffer->size, ~run->round - (uint64_t)run->rank * 1000);
    for (const struct block *block = buffer->blocks; block < buffer->blocks + buffer->block_count;
         block++) {
        size_t size = packed_size_of(buffer, block);
        if (block->before == NOBODY || !size)
            continue;
        char *packed = malloc(size);
        CHECK(packed);
        make_part(&run->call, run->round, block->before, run->ranks, packed, size);
        unpack(buffer, block, packed, buffer->memory);
        free(packed);
    }
    memcpy(buffer->image, buffer->memory, buffer->size);
}

static void check_block(struct run *run, struct buffer *buffer, const struct block *block)
{
    size_t size = packed_size_of(buffer, block);
    char *packed = malloc(2 * size);
    CHECK(packed);
    convert(place_of(buffer, block, buffer->memory), block->count, buffer->type, packed, (int)size,
            MPI_PACKED);
    make_part(&run->call, run->round, block->after, run->ranks, packed + size, size);
    require(run, same_part(&run->call, packed, packed + size, size), "wrong result");
    for (size_t i = 0; i < size && run->call.values == WILD; i++)
        run->hash = run->hash * 31 + (unsigned char)packed[i];
    /* With the same bytes in both, they can differ only outside the blocks. */
    unpack(buffer, block, packed, buffer->image);
    unpack(buffer, block, packed, buffer->memory);
    free(packed);
}

static void check(struct run *run, struct buffer *buffer)
{
    for (const struct block *block = buffer->blocks; block < buffer->blocks + buffer->block_count;
         block++)
        if (block->after != NOBODY && packed_size_of(buffer, block))
            check_block(run, buffer, block);
    require(run, !buffer->block_count || memcmp(buffer->memory, buffer->image, buffer->size) == 0,
            "an input or a gap has changed");
    /* The buffer is the program's again, so nothing may still read it. */
    if (buffer->block_count)
        memset(buffer->memory, 0xee, buffer->size);
}

void begin(struct run *run)
{
    run->round++;
    run->active = true;
    begun++;
    passable += is_passable(&run->call);
    write_inputs(run, &run->send);
    write_inputs(run, &run->receive);
    if (run->call.mode != RESTARTABLE)
        make_call(run);
    else
        require(run,
                (run->call.interface == C_API ? undying_start(&run->request.api)
                                              : MPI_Start(&run->request.mpi)) == MPI_SUCCESS,
                "the start failed");
}

static bool complete(struct run *run, bool waits)
{
    struct request *request = &run->request;
    int done = waits, error;
    if (run->call.interface == C_API)
        error = waits ? undying_wait(&request->api, MPI_STATUS_IGNORE)
                      : undying_test(&request->api, &done, MPI_STATUS_IGNORE);
    else
        error = waits ? MPI_Wait(&request->mpi, MPI_STATUS_IGNORE)
                      : MPI_Test(&request->mpi, &done, MPI_STATUS_IGNORE);
    require(run, error == MPI_SUCCESS, "the request failed");
    bool is_null = run->call.interface == C_API ? request->api == UNDYING_REQUEST_NULL
                                                : request->mpi == MPI_REQUEST_NULL;
    require(run, is_null == (done && run->call.mode == NONBLOCKING), "wrong handle");
    return done;
}

bool finish(struct run *run, bool waits)
{
    if (!run->active)
        return true;
    if (run->call.mode != BLOCKING && !complete(run, waits))
        return false;
    run->active = false;
    run->hash = 0;
    check(run, &run->send);
    check(run, &run->receive);
    return true;
}

uint64_t result_hash(const struct run *run)
{
    return run->hash;
}

static void free_buffer(struct buffer *buffer)
{
    free_type(buffer->type);
    free(buffer->memory);
    free(buffer->image);
}

void release(struct run *run)
{
    if (run->call.mode == RESTARTABLE)
        require(run,
                (run->call.interface == C_API ? undying_request_free(&run->request.api)
                                              : MPI_Request_free(&run->request.mpi)) == MPI_SUCCESS,
                "the request was not freed");
    if (needs_care(&run->call))
        MPI_Op_free(&run->kept_op);
    free_buffer(&run->send);
    free_buffer(&run->receive);
    free(run);
}

void perform(struct call call)
{
    struct run *run = prepare(call);
    for (int round = 0; round < (call.mode == RESTARTABLE ? 3 : 1); round++) {
        begin(run);
        finish(run, true);
    }
    release(run);
}

void print_counts(void)
{
    printf("begun %ld, passable %ld\n", begun, passable);
}
