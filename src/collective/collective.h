/* Barriers, reductions, gathers and agreements, with one outcome whoever dies. Events come in as
 * calls, and sends go out through the host. It does no I/O, reads no clock and has no globals.
 *
 * A *team* is a communicator's members. A *lane* is a sequence of operations that all of them start
 * in the same order: a communicator's blocking calls, its nonblocking ones, its agreements, or the
 * starts of one persistent request. A *view* is the members that a rank knows to be dead.
 *
 * Without faults, an operation follows its script and nothing else. A rank that waits too long asks
 * for the message again, so any frame may be lost, late or repeated.
 *
 * At a death, each rank runs its unfinished operations again in the new view, and takes no message
 * of another view. A rank that has finished takes no part, and answers with its outcome instead. So
 * a rerun can only complete if no survivor has finished, and all survivors end alike.
 *
 * A finished operation is therefore kept until it is *stable*, which is when all have finished it.
 * The messages of later operations show that; where all of those are rooted, a barrier is put in.
 */
#ifndef UNDYING_COLLECTIVE_COLLECTIVE_H
#define UNDYING_COLLECTIVE_COLLECTIVE_H

#include "src/collective/pool.h"
#include "src/engine/store.h"
#include "src/plan/script.h"
#include "src/wire/fault.h"

/* result = left op right, on packed elements. `result` may be either operand. */
typedef void ud_kernel(void *result, const void *left, const void *right, size_t bytes);

struct ud_buffer {
    char *start;
    const void *layout; /* NULL: dense bytes; otherwise the host packs and unpacks */
};

/* Where a rank's part lies in a buffer that holds everybody's, and its packed size. */
struct ud_slot {
    int64_t offset;
    uint64_t size;
};

/* One operation. The buffers and slots are the caller's again once its receipt is done. */
struct ud_task {
    uint8_t operation;  /* enum ud_operation, but no broadcast */
    bool goes_on;       /* without the parts of the dead */
    bool uneven;        /* the parts' sizes may differ */
    bool ordered;       /* the operator is not commutative */
    uint8_t parting;    /* enum ud_parting */
    uint8_t half;       /* 0 but in this layer's own tasks */
    uint32_t root;      /* UD_NOBODY unless rooted */
    uint32_t element;   /* a reduction's, in packed bytes */
    uint64_t size;      /* of this rank's part, in packed bytes */
    ud_kernel *combine; /* NULL: the caller combines, see ud_chore_of */
    struct ud_buffer input, output;
    /* For the buffer that holds everybody's parts: by rank, or else `stride` bytes apart. */
    const struct ud_slot *slots;
    int64_t stride;
    char *
        room; /* `size` bytes for a copy of an input that is in place, or NULL to take the pool's */
};

/* Two barriers in a row let ranks leave a lane, or the job. Once one rank is through the second,
 * all are through the first and need nothing more. So any sign of that ends the second. */
enum ud_parting { UD_NOT_PARTING, UD_FIRST_PARTING, UD_SECOND_PARTING };

struct ud_receipt {
    bool done;
    uint8_t fault; /* enum ud_fault */
    /* The result lacks so many members: the first that this rank has learnt to be dead. With
     * UD_DESERTED, the process that is to blame. */
    uint32_t missing;
    struct ud_op *op;  /* until it is done */
    uint32_t expected; /* until then too: about how long its messages are */
};

/* Starts zeroed but for the first four fields. */
struct ud_team {
    const struct ud_roster *roster; /* with the deaths that are known; replace it by ud_team_view */
    const struct ud_network *network;
    uint32_t rank;
    uint32_t nodes; /* before any death */
    LIST_HEAD(, ud_lane) lanes;
    struct ud_map scripts;
    struct ud_script *barrier;
};

enum { UD_RECIPES = 16 };

struct ud_lane {
    struct ud_entry entry;
    struct ud_collective *collective;
    struct ud_team *team;
    struct ud_key key;

    /* Operations are numbered from 0 on, and compared by difference. */
    uint32_t stable;   /* all ranks have finished all before it */
    uint32_t settled;  /* the same, but with operations that are yet to be freed */
    uint32_t finished; /* this rank has */
    uint32_t next;
    struct ud_op **ops; /* from `stable` on, by number & mask */
    uint32_t mask;
    uint32_t pending;          /* receipts that are not done */
    uint32_t since_checkpoint; /* in weights of operations */
    uint8_t fault;             /* ends every operation at once */
    bool used, closing;
    bool has_pairs;                       /* so that every call takes two numbers */
    struct ud_script *script;             /* the latest */
    size_t promised;                      /* by the pool */
    struct ud_lane *farewell, *departing; /* a closing lane and the one of its partings */
    LIST_ENTRY(ud_lane) siblings;
    struct ud_op *first_ops[8];
    struct ud_recipe *recipes[UD_RECIPES]; /* or NULL; see recipe.c */
};

struct ud_collective_host {
    /* May drop the frame, unless it is UD_FINAL. `to` may be known dead, or UD_NODE_MATES. A mate
     * that waits for a UD_PART looks for it, and need not be told. A payload without a seal is
     * valid during the call only. Must not call back. */
    void (*send)(struct ud_collective *collective, uint32_t to, const struct ud_frame *frame);
    /* A mate reads a payload of over `inline_limit` bytes from `shown` or the store. */
    bool (*is_mate)(const struct ud_collective *collective, uint32_t process);
    void (*pack)(const void *layout, const void *start, uint64_t offset, void *to, size_t length);
    void (*unpack)(const void *layout, void *start, uint64_t offset, const void *from,
                   size_t length);
    /* One of the two lacks news of a death. */
    void (*views_differ)(struct ud_collective *collective, uint32_t process);
    /* The lane has closed, and is the caller's again. */
    void (*closed)(struct ud_lane *lane);
    /* memcpy, for long runs that may be for a mate to read. May be NULL. */
    void (*copy)(struct ud_collective *collective, void *to, const void *from, size_t length);
};

TAILQ_HEAD(ud_ops, ud_op);

/* One process's state. Fill in the first group of fields, and call ud_collective_open. */
struct ud_collective {
    const struct ud_collective_host *host;
    struct ud_store *store;
    struct ud_pool shown; /* memory that mates can read, from ud_fixed_pool; may stay zeroed */
    uint32_t self;
    uint32_t inline_limit;
    size_t early_limit; /* bytes, for messages that come before their step */
    ud_time min_patience, max_patience;
    bool unattended; /* nothing runs between the application's calls, so no frame may be dropped */
    bool weightless; /* for studies of time alone: no bytes are moved */
    uint8_t miniature; /* for tests: see struct ud_problem */

    uint32_t job_view; /* the caller's to keep: the sum of the marks of all dead processes */
    bool finalizing;   /* the caller's to set: it starts no more operations but partings */

    struct ud_map lanes;
    struct ud_ops running, with_losses; /* the latter have lost a message, and wait to ask for it */
    uint32_t asking;                    /* operations that have asked for a lost message */
    struct ud_map early;
    TAILQ_HEAD(, ud_early) early_in_turn;
    size_t early_bytes;
    struct ud_shelf shelf;
    struct ud_pool pool;
    uint64_t reruns, resent;
};

void ud_collective_open(struct ud_collective *collective);
/* Drops every lane, with the host's `closed` for each. The pool is left for the caller to free,
 * once no transport refers to it. */
void ud_collective_close(struct ud_collective *collective);

/* Frames from UD_PART to UD_ABSENT, whose sender is not known dead. */
void ud_collective_receive(struct ud_collective *collective, const struct ud_frame *frame);

/* Acts on deadlines up to `now`, and returns the next one. */
ud_time ud_collective_tick(struct ud_collective *collective, ud_time now);

/* Writes processes whose messages are awaited, at most `capacity`. Returns how many. */
uint32_t ud_collective_awaited(const struct ud_collective *collective, uint32_t *processes,
                               uint32_t capacity);

/* The death event, which must come before the team's next start. The old roster is the caller's. */
void ud_team_view(struct ud_team *team, const struct ud_roster *roster);
/* Once its lanes have closed. */
void ud_team_close(struct ud_team *team);

/* The `key.request` of the lanes in which a process takes part even while it is finalizing: those
 * that end the job, and those that settle a dead root's broadcasts. */
enum { UD_FINALE_LANE = 2, UD_RESCUE_LANE = INT32_MAX };

/* `key.request` is below 2^31. */
void ud_lane_open(struct ud_lane *lane, struct ud_collective *collective, struct ud_team *team,
                  struct ud_key key);

/* Plans the task and reserves its memory, so that starting it allocates nothing. False if out of
 * memory. */
bool ud_lane_prepare(struct ud_lane *lane, const struct ud_task *task);

void ud_lane_start(struct ud_lane *lane, const struct ud_task *task, struct ud_receipt *receipt);

/* Starts a barrier that has no receipt. It goes on without the dead. */
void ud_lane_add_barrier(struct ud_lane *lane);

/* Uses up the number of an operation that this rank cannot start. The others' ends with an error.
 */
void ud_lane_refuse(struct ud_lane *lane, enum ud_operation operation);

/* Ends started and later operations with `fault`, and lets go of the finished ones. Ranks that ask
 * get that fault too, unless it is an eviction or a revocation, which they learn of anyway. */
void ud_lane_fail(struct ud_lane *lane, enum ud_fault fault);

/* No more operations will start. The host's `closed` follows once no rank needs the lane: from
 * within this call if it has failed or was never used, or else from any later event. */
void ud_lane_close(struct ud_lane *lane);

/* For a receipt that is not done: does the work that is left over from earlier events, and returns
 * the process whose message is awaited, or UD_NOBODY. */
uint32_t ud_attend(struct ud_receipt *receipt);

/* For a receipt that is not done: a quicker way in for the frame that it is likely to wait for.
 * False if the frame has to go through ud_collective_receive. */
bool ud_offer(struct ud_receipt *receipt, const struct ud_frame *frame);

/* Ends an operation that is not done. The other ranks' ends with that fault too, if it can. */
void ud_end_early(struct ud_receipt *receipt, enum ud_fault fault);

/* Where a task has no kernel, its operation pauses at each combination. The caller copies the
 * operands, and may let other events happen while it combines them. */
struct ud_chore {
    const void *left, *right;
    size_t bytes; /* 0: there is nothing to do */
    uint32_t ticket;
};
struct ud_chore ud_chore_of(const struct ud_receipt *receipt);
/* Ignored if the operation has since ended or begun again. */
void ud_chore_done(struct ud_receipt *receipt, uint32_t ticket, const void *result);

#endif
