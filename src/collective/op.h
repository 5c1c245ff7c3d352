/* An operation from its start until it is stable. The files below call only those before them.
 *
 *   areas.c    the bytes that a step names
 *   pair.c     an uneven gather or scatter as two operations
 *   early.c    messages that come before their step
 *   post.c     frames and messages on their way out
 *   steps.c    one slice's way through its script
 *   flow.c     the slices, and the barriers around them
 *   team.c     scripts, cached
 *   recipe.c   the choices for small operations, cached
 *   outcome.c  how an operation begins in a view, and how it ends
 *   repair.c   asking for what has not come, and answering
 *   lane.c     numbers, stability and parting
 *   plain.c    the quick way through small operations
 *   events.c   frames, ticks and deaths */
#ifndef UNDYING_COLLECTIVE_OP_H
#define UNDYING_COLLECTIVE_OP_H

#include <string.h>

#include "src/collective/collective.h"
#include "src/plan/roster.h"

/* The header's flags in this protocol. UD_FINAL keeps its meaning. */
enum {
    UD_ENDS_PART = 1, /* UD_PART: the last slice */
    UD_KEPT = 2,      /* UD_PART: the payload stays where it is until it has been taken */
    UD_LOST = 4,      /* UD_WANT: it is known to be lost, so send it again */
    UD_DOUBTS = 8,    /* UD_WANT: answer with UD_ABSENT if that is so */
    UD_PARTING = 16,  /* UD_WANT */
    UD_NO_LANE = 1,   /* UD_ABSENT */
    UD_LONG_PAST = 2, /* UD_ABSENT: the operation is stable */
};

/* The slices of the barriers before and after the data. */
#define UD_OPENING_SLICE (UINT32_MAX - 1)
#define UD_CLOSING_SLICE UINT32_MAX

#define UD_FAREWELL_LANE (UINT32_C(1) << 31)

enum { UD_FAR_BEHIND = UINT8_MAX };
enum { UD_GOES_ON_BIT = 1 }; /* of a signature */

/* What a rank has sent, for as long as a peer may ask for it again. */
struct ud_message {
    struct ud_message *next;
    struct ud_pool *pool;   /* of which it is a block */
    struct ud_chunk *chunk; /* NULL: the bytes follow */
    uint32_t slice, length;
    uint32_t to; /* UD_NOBODY: several */
    uint16_t tag;
    uint8_t flags;
    _Alignas(16) char bytes[];
};
_Static_assert(sizeof(struct ud_pool_block) + sizeof(struct ud_message) == UD_BLOCK_PREFIX,
               "a mate finds the seal at this distance before the bytes");

/* A slice that is under way. */
struct ud_cursor {
    const struct ud_step *step; /* the next one */
    struct ud_message *sent;    /* the latest first */
    bool lost;                  /* the message that the step waits for */
};

enum ud_op_phase {
    UD_GATED,   /* a checkpoint, until all operations before it are finished */
    UD_OPENING, /* a barrier, which shows that no survivor has finished in an earlier view */
    UD_MOVING,
    UD_CLOSING, /* a barrier, which commits */
    UD_RESTING,
};

struct ud_op {
    struct ud_task task;
    struct ud_lane *lane;
    struct ud_receipt *receipt; /* NULL once it is done, and for the library's own operations */
    struct ud_course course;
    uint32_t number;
    uint32_t slices;
    uint16_t signature;
    uint8_t behind; /* the most of any rank heard from, as in the header */

    /* The outcome. A rank that has `ended` a rooted operation may still run it for others. */
    bool ended;
    uint8_t fault;
    uint32_t missing;
    char *result; /* a copy, unless the operation is rooted or committed */
    uint64_t result_size;

    /* The run in one view. In the barriers, there is one slice. */
    uint8_t phase;
    bool is_plain;             /* it waits for a message, and plain.c can go on from there */
    uint8_t reruns;            /* counted no further than it takes to hold one back */
    bool is_held;              /* a rerun that waits for a pause in the news of deaths */
    bool has_added_torn_bytes; /* a peer has withdrawn bytes that were already added; only a death
                                  can follow */
    bool has_more;             /* it has stopped with work left, to let other things run */
    uint32_t view;
    struct ud_script *script, *barrier;
    uint32_t begun, complete; /* slices */
    uint32_t *taken;          /* by reader; NULL if no slice has to wait for one */
    char *work;
    struct ud_message *kept_until_stable; /* messages that no UD_TAKEN releases */

    char *saved; /* a copy of the input, for a rerun */
    uint32_t saved_slices;

    char *operand; /* of a pending chore */
    uint32_t chore_slice, chores;

    TAILQ_ENTRY(ud_op) in_running, in_with_losses;
    bool has_lost_message, is_asking;
    uint8_t retries; /* since the last progress */
    ud_time due;     /* 0: there was progress, so the next tick sets it anew */

    struct ud_cursor cursors[UD_DEPTH]; /* by slice; valid from when the slice has begun */
};

static inline struct ud_collective *ud_collective_of(const struct ud_op *op)
{
    return op->lane->collective;
}

static inline bool ud_is_rooted(const struct ud_op *op)
{
    return op->task.root != UD_NOBODY;
}

static inline bool ud_is_root(const struct ud_op *op)
{
    return op->task.root == op->lane->team->rank;
}

static inline bool ud_is_running(const struct ud_op *op)
{
    return op->phase != UD_GATED && op->phase != UD_RESTING;
}

static inline const struct ud_script *ud_script_of(const struct ud_op *op)
{
    return op->phase == UD_MOVING ? op->script : op->barrier;
}

static inline bool ud_is_through(const struct ud_op *op, uint32_t slice)
{
    const struct ud_script *script = ud_script_of(op);
    return op->cursors[slice % UD_DEPTH].step == script->steps + script->step_count;
}

static inline uint32_t ud_slices_begun(const struct ud_op *op)
{
    return op->phase == UD_MOVING ? op->begun : 1;
}

/* Where a rank's part begins in the buffer that holds everybody's, which may be MPI_BOTTOM. */
static inline char *ud_slot_address(const struct ud_op *op, const char *start, uint32_t rank)
{
    int64_t offset = op->task.slots ? op->task.slots[rank].offset : rank * op->task.stride;
    return (char *)((uintptr_t)start + (uintptr_t)offset);
}

/* How the header names a slice of the current phase. */
static inline uint32_t ud_slice_name(const struct ud_op *op, uint32_t slice)
{
    return op->phase == UD_MOVING    ? slice
           : op->phase == UD_OPENING ? UD_OPENING_SLICE
                                     : UD_CLOSING_SLICE;
}

/* `index` is as in a range. */
static inline uint32_t ud_rank_of_part(const struct ud_op *op, uint32_t index)
{
    return ud_is_direct(op->course.pattern) ? index : op->lane->team->roster->rank_at[index];
}

static inline char *ud_bytes_of(struct ud_message *message)
{
    return message->chunk ? message->chunk->bytes : message->bytes;
}

static inline uint64_t ud_part_size(const struct ud_op *op, uint32_t rank)
{
    return op->task.slots ? op->task.slots[rank].size : op->task.size;
}

static inline uint32_t ud_slices_in(const struct ud_op *op, uint64_t size)
{
    return size <= op->course.slice ? 1 : (uint32_t)((size - 1) / op->course.slice + 1);
}

struct ud_part_sizes {
    uint64_t largest, total;
};

/* As far as this rank knows them. */
static inline struct ud_part_sizes ud_part_sizes_of(const struct ud_task *task, uint32_t ranks)
{
    struct ud_part_sizes sizes = {task->size, task->size};
    if (task->operation >= UD_ALLGATHER)
        sizes.total = task->slots ? 0 : task->size * ranks;
    for (uint32_t rank = 0; task->slots && rank < ranks; rank++) {
        sizes.largest = ud_max(sizes.largest, task->slots[rank].size);
        sizes.total += task->slots[rank].size;
    }
    return sizes;
}

static inline uint32_t ud_deaths_in(const struct ud_roster *roster)
{
    return roster->size - roster->live;
}

static inline bool ud_keeps_result(const struct ud_op *op)
{
    return op->lane->team->roster->size > 2 && !ud_is_rooted(op) && !op->course.committed &&
           op->result_size;
}

/* Before the first message, since others may succeed once that has left. False if out of memory. */
static inline bool ud_take_room_for_result(struct ud_op *op)
{
    struct ud_collective *collective = ud_collective_of(op);
    return !ud_keeps_result(op) || op->result ||
           (op->result =
                ud_pool_take(&collective->pool, collective->weightless ? 0 : op->result_size));
}

static UD_INLINE void ud_copy_bytes(struct ud_collective *collective, void *to, const void *from,
                                    size_t length)
{
    if (length == sizeof(uint64_t)) /* the commonest size is not worth a call */
        memcpy(to, from, sizeof(uint64_t));
    else if (length > collective->inline_limit && collective->host->copy)
        collective->host->copy(collective, to, from, length);
    else if (length)
        memcpy(to, from, length);
}

/* areas.c */
uint32_t ud_step_length(const struct ud_op *op, const struct ud_step *step, uint32_t slice);
/* For the dense areas of a reduction. */
char *ud_address_in(const struct ud_op *op, uint8_t area, const struct ud_step *step,
                    uint32_t slice);
void ud_read_area(const struct ud_op *op, const struct ud_step *step, uint32_t slice, char *to);
void ud_write_area(const struct ud_op *op, const struct ud_step *step, uint32_t slice,
                   const char *from);
void ud_copy_area(const struct ud_op *op, const struct ud_step *step, uint32_t slice);
void ud_save_input(struct ud_op *op, uint32_t slice);
void ud_zero_missing_parts(const struct ud_op *op);
/* Between the output and `result`. */
void ud_move_result(const struct ud_op *op, bool to_output);
/* From a gather's or scatter's input to `packed`, or from there to its output. */
void ud_move_part(const struct ud_op *op, uint32_t rank, char *packed, bool to_output);

/* pair.c */
enum ud_half { UD_WHOLE, UD_RELAYED_HALF, UD_DIRECT_HALF };
struct ud_pair {
    struct ud_receipt receipts[2]; /* of the halves */
    struct ud_receipt *receipt;    /* the caller's; NULL until both have been started */
    struct ud_task task;
    struct ud_lane *lane;
    uint32_t relayed_below;
    bool is_emptied;
    char cells[];
};
static inline bool ud_is_paired(const struct ud_lane *lane, const struct ud_task *task)
{
    return task->uneven && task->operation >= UD_GATHER && !task->half && lane->has_pairs;
}
/* Describes the halves but for the cells, and returns the bytes that the pair takes. */
size_t ud_plan_pair(struct ud_lane *lane, const struct ud_task *task, struct ud_task halves[2]);
/* NULL if out of memory. */
struct ud_pair *ud_new_pair(struct ud_lane *lane, const struct ud_task *task,
                            struct ud_task halves[2]);
/* For a half that still has its receipt. */
struct ud_pair *ud_pair_of(const struct ud_op *op);
void ud_abandon_half(const struct ud_op *op);
/* Brings the caller's receipt up to date, and frees the pair once that is done. Returns the direct
 * half if it has to end with the relayed one's fault, since it may wait for what never comes. */
struct ud_op *ud_join_halves(struct ud_pair *pair);

/* early.c. Taking removes the frame, which stays valid until it is dropped. */
struct ud_early {
    struct ud_entry entry;
    TAILQ_ENTRY(ud_early) in_turn;
    struct ud_frame frame; /* without bytes, if there was no room for them */
    uint32_t weight;
};
void ud_keep_early(struct ud_collective *collective, const struct ud_frame *frame);
struct ud_early *ud_take_early(struct ud_collective *collective, const struct ud_header *header);
void ud_drop_early(struct ud_collective *collective, struct ud_early *early);
void ud_clear_early(struct ud_collective *collective);

/* post.c */
static inline struct ud_header ud_op_header(const struct ud_op *op, enum ud_kind kind,
                                            uint32_t slice, uint16_t step)
{
    return (struct ud_header){.version = UD_WIRE_VERSION,
                              .kind = (uint8_t)kind,
                              .behind = op->behind,
                              .sender = ud_collective_of(op)->self,
                              .communicator = op->lane->key.communicator,
                              .request = op->lane->key.request,
                              .view = op->view,
                              .signature = op->signature,
                              .step = step,
                              .slice = slice,
                              .number = op->number};
}
void ud_post_signal(struct ud_collective *collective, uint32_t to, struct ud_header header);
/* These two are NULL if out of memory. The second chooses where the bytes are best kept. */
static UD_INLINE struct ud_message *ud_message_in(struct ud_pool *pool, uint32_t to,
                                                  uint32_t length)
{
    struct ud_message *message = ud_pool_take(pool, sizeof *message + length);
    if (message)
        *message = (struct ud_message){
            .pool = pool, .length = length, .to = to == UD_NODE_MATES ? UD_NOBODY : to};
    return message;
}
struct ud_message *ud_new_message(struct ud_op *op, uint32_t to, uint32_t length);
void ud_post_message(const struct ud_op *op, uint32_t to, const struct ud_message *message);
void ud_post_outcome(const struct ud_op *op, uint32_t to);
void ud_post_want(const struct ud_op *op, uint32_t slice);
void ud_release_messages(struct ud_collective *collective, struct ud_message **list);
/* The first slice whose message is lost, or UD_NOBODY. */
uint32_t ud_first_loss(const struct ud_op *op);
/* Whether the message that the slice waits for is lost. */
void ud_note_loss(struct ud_op *op, uint32_t slice, bool is_lost);
void ud_note_op_progress(struct ud_op *op);

/* These return what has become of the operation: a fault, or UD_GOING. UD_OK means that a slice or
 * a run is complete. */
enum { UD_GOING = UD_FAULTS };

/* steps.c */
/* The message that a slice waits for, if it has come early. */
static inline struct ud_early *ud_take_awaited(const struct ud_op *op, uint32_t slice)
{
    if (!ud_collective_of(op)->early.count)
        return NULL;
    const struct ud_step *step = op->cursors[slice % UD_DEPTH].step;
    struct ud_header name = ud_op_header(op, UD_PART, ud_slice_name(op, slice), step->tag);
    name.sender = step->peer;
    return ud_take_early(ud_collective_of(op), &name);
}
int ud_run_slice(struct ud_op *op, uint32_t slice);
/* `frame` is the message that the slice's step waits for. */
int ud_take_message(struct ud_op *op, uint32_t slice, const struct ud_frame *frame);
int ud_fault_of_signature(const struct ud_op *op, uint16_t signature);

/* flow.c */
void ud_begin_phase(struct ud_op *op, enum ud_op_phase phase);
int ud_advance(struct ud_op *op);
int ud_on_part(struct ud_op *op, const struct ud_frame *frame);
int ud_on_taken(struct ud_op *op, const struct ud_header *header);
/* The slice whose step waits for the message that `header` names, or UD_NOBODY. */
uint32_t ud_slice_awaiting(const struct ud_op *op, const struct ud_header *header);
/* How many slices must be taken by a reader before this rank's data is through. */
uint32_t ud_slices_to_confirm(const struct ud_op *op, uint32_t rank);
void ud_release_slices(struct ud_op *op);

/* team.c. The first two give a new reference, or NULL if out of memory. */
struct ud_script *ud_script_for(struct ud_lane *lane, struct ud_outline outline);
struct ud_script *ud_barrier_for(struct ud_team *team);
void ud_release_script(struct ud_script *script);
void ud_forget_scripts(struct ud_team *team);

/* outcome.c */
void ud_describe_op(struct ud_op *op, struct ud_lane *lane, const struct ud_task *task);
struct ud_outline ud_outline_of(const struct ud_op *op);
int ud_begin_op(struct ud_op *op);
int ud_on_new_view(struct ud_op *op);
int ud_on_outcome(struct ud_op *op, const struct ud_frame *frame);
/* Acts on what has become of the operation. True if it has ended by that. */
bool ud_conclude(struct ud_op *op, int state);
void ud_free_op(struct ud_op *op);

/* repair.c */
void ud_ask_again(struct ud_op *op);
void ud_ask_for_losses(struct ud_collective *collective);
int ud_on_question(struct ud_op *op, const struct ud_header *header);
void ud_answer_without_op(struct ud_collective *collective, const struct ud_lane *lane,
                          const struct ud_header *header);
int ud_on_absent(struct ud_op *op, const struct ud_header *header);

/* lane.c. Each of the last two may close the lane, so nothing may touch it afterwards. */
static inline struct ud_op *ud_op_numbered(const struct ud_lane *lane, uint32_t number)
{
    return number - lane->stable < lane->next - lane->stable ? lane->ops[number & lane->mask]
                                                             : NULL;
}
/* Memory for the next operation, not cleared. NULL if there is none. */
struct ud_op *ud_take_op(struct ud_lane *lane);
static inline void ud_number_op(struct ud_lane *lane, struct ud_op *op)
{
    op->number = lane->next++;
    op->behind = (uint8_t)ud_min(op->number - lane->finished, UD_FAR_BEHIND);
    lane->ops[op->number & lane->mask] = op;
}
static inline void ud_attach_receipt(struct ud_op *op, struct ud_receipt *receipt)
{
    *receipt = (struct ud_receipt){.op = op,
                                   .expected = (uint32_t)ud_min(op->task.size, op->course.slice)};
    op->receipt = receipt;
    op->lane->pending++;
}
static inline void ud_detach_receipt(struct ud_op *op, uint8_t fault)
{
    *op->receipt = (struct ud_receipt){true, fault, op->missing, NULL, 0};
    op->receipt = NULL;
    op->task.slots = NULL;
    op->lane->pending--;
}
/* The first unfinished operation has ended. */
static inline void ud_count_finished(struct ud_lane *lane, const struct ud_op *op)
{
    lane->finished++;
    if (op->behind != UD_FAR_BEHIND && (int32_t)(op->number - op->behind - lane->settled) > 0)
        lane->settled = op->number - op->behind;
}
/* For a task that has no recipe. */
void ud_start_afresh(struct ud_lane *lane, const struct ud_task *task, struct ud_receipt *receipt);
/* Call after each start, while its first messages are on their way. Frees the stable operations,
 * and adds a checkpoint if one is due. `ended` is as below. */
void ud_tidy_lane(struct ud_lane *lane, const struct ud_task *task, struct ud_op *ended);
void ud_deliver_if_due(struct ud_op *op);
/* `ended` is an operation that has just ended, or NULL. */
void ud_update_lane(struct ud_lane *lane, struct ud_op *ended);
void ud_drop_lane(struct ud_lane *lane);

/* plain.c. False if the frame is not just what the operation waits for. Otherwise the operation and
 * its lane may be gone. */
bool ud_take_plain_part(struct ud_op *op, const struct ud_frame *frame);

#endif
