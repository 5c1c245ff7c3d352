/* The bytes that a step names: a share of a reduction's slice, or one slice of several ranks'
 * parts. A message holds them packed, one part after the other. */
#include "src/collective/op.h"

/* Packed bytes, from `offset` on. */
struct place {
    struct ud_buffer buffer;
    uint64_t offset;
};

static uint32_t slice_length(const struct ud_op *op, uint64_t size, uint32_t slice)
{
    uint64_t before = (uint64_t)slice * op->course.slice;
    return size <= before ? 0 : (uint32_t)ud_min(size - before, op->course.slice);
}

/* Where a share begins in its slice. */
static uint32_t share_offset(const struct ud_op *op, uint32_t slice, uint32_t share,
                             uint32_t shares)
{
    uint32_t length = slice_length(op, op->task.size, slice);
    if (share == 0 || share == shares)
        return share ? length : 0;
    return (uint32_t)((uint64_t)(length / op->task.element) * share / shares) * op->task.element;
}

static uint32_t part_length(const struct ud_op *op, uint32_t index, uint32_t slice)
{
    return slice_length(
        op, op->task.slots ? ud_part_size(op, ud_rank_of_part(op, index)) : op->task.size, slice);
}

uint32_t ud_step_length(const struct ud_op *op, const struct ud_step *step, uint32_t slice)
{
    struct ud_range range = step->range;
    if (op->phase != UD_MOVING)
        return 0;
    if (range.shares)
        return share_offset(op, slice, range.first + range.count, range.shares) -
               share_offset(op, slice, range.first, range.shares);
    if (!op->task.slots)
        return range.count * slice_length(op, op->task.size, slice);
    uint32_t length = 0;
    for (uint32_t index = range.first; index < range.first + range.count; index++)
        length += part_length(op, index, slice);
    return length;
}

static struct ud_buffer slot_in(const struct ud_op *op, struct ud_buffer buffer, uint32_t rank)
{
    buffer.start = ud_slot_address(op, buffer.start, rank);
    return buffer;
}

/* `index` is a share or a part, as in a range. */
static inline struct place place_in(const struct ud_op *op, uint8_t area, uint32_t index,
                                    uint32_t shares, uint32_t slice)
{
    uint64_t within = shares ? share_offset(op, slice, index, shares) : 0;
    if (area == UD_WORK) {
        uint64_t turn = shares ? slice % UD_DEPTH : index - op->script->work_first;
        return (struct place){{op->work, NULL}, turn * op->course.slice + within};
    }
    struct place place = {area == UD_INPUT ? op->task.input : op->task.output,
                          (uint64_t)slice * op->course.slice + within};
    bool holds_all = !shares && (area == UD_INPUT) == (op->task.operation == UD_SCATTER);
    if (area == UD_INPUT && op->saved)
        place.buffer = (struct ud_buffer){
            op->saved + (holds_all ? ud_rank_of_part(op, index) * op->task.size : 0), NULL};
    else if (holds_all)
        place.buffer = slot_in(op, place.buffer, ud_rank_of_part(op, index));
    return place;
}

static inline void pack(const struct ud_op *op, struct place from, void *to, size_t length)
{
    struct ud_collective *collective = ud_collective_of(op);
    if (!length || collective->weightless)
        return;
    if (from.buffer.layout)
        collective->host->pack(from.buffer.layout, from.buffer.start, from.offset, to, length);
    else
        ud_copy_bytes(collective, to, from.buffer.start + from.offset, length);
}

static inline void unpack(const struct ud_op *op, struct place to, const void *from, size_t length)
{
    struct ud_collective *collective = ud_collective_of(op);
    if (!length || collective->weightless)
        return;
    if (to.buffer.layout)
        collective->host->unpack(to.buffer.layout, to.buffer.start, to.offset, from, length);
    else
        ud_copy_bytes(collective, to.buffer.start + to.offset, from, length);
}

char *ud_address_in(const struct ud_op *op, uint8_t area, const struct ud_step *step,
                    uint32_t slice)
{
    struct place place = place_in(op, area, step->range.first, step->range.shares, slice);
    return place.buffer.start + place.offset;
}

/* A reduction's range is one piece, and a gather's has one for each part. */
static uint32_t pieces_of(const struct ud_step *step)
{
    return step->range.shares ? 1 : step->range.count;
}

static uint32_t piece_length(const struct ud_op *op, const struct ud_step *step, uint32_t piece,
                             uint32_t slice)
{
    return step->range.shares ? ud_step_length(op, step, slice)
                              : part_length(op, step->range.first + piece, slice);
}

static struct place piece_in(const struct ud_op *op, uint8_t area, const struct ud_step *step,
                             uint32_t piece, uint32_t slice)
{
    return place_in(op, area, step->range.first + piece, step->range.shares, slice);
}

void ud_read_area(const struct ud_op *op, const struct ud_step *step, uint32_t slice, char *to)
{
    for (uint32_t piece = 0; piece < pieces_of(step); piece++) {
        uint32_t length = piece_length(op, step, piece, slice);
        pack(op, piece_in(op, step->from, step, piece, slice), to, length);
        to += length;
    }
}

/* A rank that only reruns an operation for others has no output any more. */
static bool may_write(const struct ud_op *op, const struct ud_step *step)
{
    return !op->ended || step->to != UD_OUTPUT;
}

void ud_write_area(const struct ud_op *op, const struct ud_step *step, uint32_t slice,
                   const char *from)
{
    for (uint32_t piece = 0; piece < pieces_of(step) && may_write(op, step); piece++) {
        uint32_t length = piece_length(op, step, piece, slice);
        unpack(op, piece_in(op, step->to, step, piece, slice), from, length);
        from += length;
    }
}

/* A copy is always of one piece. */
void ud_copy_area(const struct ud_op *op, const struct ud_step *step, uint32_t slice)
{
    uint32_t length = ud_step_length(op, step, slice);
    if (!length || !may_write(op, step))
        return;
    struct place from = piece_in(op, step->from, step, 0, slice);
    struct place to = piece_in(op, step->to, step, 0, slice);
    if (from.buffer.start == to.buffer.start && from.buffer.layout == to.buffer.layout)
        return;
    if (!to.buffer.layout) {
        pack(op, from, to.buffer.start + to.offset, length);
    } else if (!from.buffer.layout) {
        unpack(op, to, from.buffer.start + from.offset, length);
    } else {
        char stage[8192];
        for (uint32_t part = 0; length; length -= part, from.offset += part, to.offset += part) {
            part = (uint32_t)ud_min(length, sizeof stage);
            pack(op, from, stage, part);
            unpack(op, to, stage, part);
        }
    }
}

/* A slice at a time, as each begins for the first time, while its bytes are on their way into the
 * cache anyway. */
void ud_save_input(struct ud_op *op, uint32_t slice)
{
    if (slice < op->saved_slices)
        return;
    op->saved_slices++;
    uint64_t size = op->task.size;
    uint64_t offset = (uint64_t)slice * op->course.slice;
    if (op->task.operation != UD_SCATTER)
        pack(op, (struct place){op->task.input, offset}, op->saved + offset,
             slice_length(op, size, slice));
    else
        for (uint32_t rank = 0; rank < op->lane->team->roster->size; rank++)
            pack(op, (struct place){slot_in(op, op->task.input, rank), 0}, op->saved + rank * size,
                 size);
}

void ud_zero_missing_parts(const struct ud_op *op)
{
    static const char zeros[4096];
    const struct ud_roster *roster = op->lane->team->roster;
    for (uint32_t rank = 0; rank < roster->size; rank++) {
        uint64_t size = ud_is_dead(roster, rank) ? ud_part_size(op, rank) : 0;
        for (uint64_t at = 0; at < size; at += sizeof zeros)
            unpack(op, (struct place){slot_in(op, op->task.output, rank), at}, zeros,
                   ud_min(size - at, sizeof zeros));
    }
}

void ud_move_result(const struct ud_op *op, bool to_output)
{
    bool gathers = op->task.operation == UD_ALLGATHER;
    char *packed = op->result;
    for (uint32_t rank = 0; rank < (gathers ? op->lane->team->roster->size : 1); rank++) {
        struct place place = {gathers ? slot_in(op, op->task.output, rank) : op->task.output, 0};
        if (to_output)
            unpack(op, place, packed, ud_part_size(op, rank));
        else
            pack(op, place, packed, ud_part_size(op, rank));
        packed += ud_part_size(op, rank);
    }
}

void ud_move_part(const struct ud_op *op, uint32_t rank, char *packed, bool to_output)
{
    struct ud_buffer buffer = to_output ? op->task.output : op->task.input;
    struct place place = {ud_is_root(op) ? slot_in(op, buffer, rank) : buffer, 0};
    if (to_output)
        unpack(op, place, packed, ud_part_size(op, rank));
    else
        pack(op, place, packed, ud_part_size(op, rank));
}
