/* Plans for barriers, reductions and gathers.
 *
 * A rank's *part* is what it contributes or, in a scatter, receives. The parts are cut into
 * *slices*, and a *script* lists the steps that one rank takes for each slice, in order. The
 * *course* holds what all ranks choose alike before they plan: it depends on the call and on the
 * communicator's first members, and not on who has died since. */
#ifndef UNDYING_PLAN_SCRIPT_H
#define UNDYING_PLAN_SCRIPT_H

#include "src/base/map.h"
#include "src/plan/operation.h"
#include "src/plan/plan.h"

enum {
    UD_DEPTH = 8,                                           /* slices that are under way at once */
    UD_LARGEST_MESSAGE = UD_MAX_CHUNK - UD_MAX_CHUNK / 128, /* fills whole packets over TCP */
    UD_SMALL_PART = 32 * 1024, /* a rank may leave a rooted operation before so much is taken */
    /* Before it has taken anything, a rank can be sent so many bytes of one operation. Only the
     * root of a gather among more than 1,024 ranks can get more. */
    UD_MOST_UNDER_WAY = UD_DEPTH * (4 << 20),
    UD_MAX_TEAM = 1 << 20,
};

enum ud_pattern {
    UD_EXCHANGE,       /* allreduce: in each round, a few ranks swap all that they have */
    UD_SPLIT_EXCHANGE, /* allreduce: each rank combines a share, and hands it to all */
    UD_COLLECT,        /* reduce: up a tree */
    UD_SPLIT_COLLECT,  /* reduce: each rank combines a share, and hands it to the root */
    UD_CIRCULATE,      /* allgather */
    UD_TREE_GATHER,
    UD_TREE_SCATTER,
    UD_DIRECT_GATHER, /* these two stay the same whoever dies */
    UD_DIRECT_SCATTER,
};

/* With a roster and a rank, this determines a script. */
struct ud_outline {
    uint8_t pattern;
    uint8_t size_class; /* log2 of a slice's bytes, rounded up; 0 in a reduction of a few bytes */
    bool ordered;       /* the operator is not commutative */
    bool staged;        /* the buffers have gaps, so combining needs a packed copy */
    uint32_t root;
    bool in_ring;
};

struct ud_problem {
    enum ud_operation operation;
    bool uneven, ordered;
    bool in_cells;           /* it relays the small parts of an uneven gather or scatter */
    bool by_caller;          /* only the application's thread can combine */
    uint32_t element;        /* a reduction is cut at multiples of this many bytes */
    uint64_t largest, total; /* bytes: of one part, and of the result */
    uint32_t ranks, nodes;
    uint8_t miniature; /* for tests: choose as if all sizes were 2^miniature times as large */
};

struct ud_course {
    uint8_t pattern, size_class;
    /* A closing barrier commits the operation, since it is too large to keep for a rerun. */
    bool committed;
    bool in_ring;           /* the nodes pass their pieces to one neighbour only */
    uint32_t slice;         /* bytes of each part */
    uint32_t small_part;    /* a direct pattern's sender waits until a larger one has been taken */
    uint32_t relayed_below; /* a direct pattern leaves smaller parts to another operation */
};

struct ud_course ud_choose_course(struct ud_problem problem);

/* The parts of an uneven gather or scatter go along a tree if they have fewer bytes than this. */
uint32_t ud_relayed_below(uint32_t ranks, uint32_t nodes, uint8_t miniature);

static inline bool ud_is_direct(uint8_t pattern)
{
    return pattern >= UD_DIRECT_GATHER;
}

static inline bool ud_is_reduction(uint8_t pattern)
{
    return pattern <= UD_SPLIT_COLLECT;
}

enum ud_area {
    UD_INPUT,
    UD_OUTPUT,
    UD_WORK,      /* the library's own, for one slice */
    UD_LAST_SENT, /* the latest message that this rank has made for the slice */
};

enum ud_action {
    UD_SEND,
    UD_COPY,       /* to = from */
    UD_TAKE,       /* to = message */
    UD_ADD_AFTER,  /* to = from op message */
    UD_ADD_BEFORE, /* to = message op from */
};

/* In a reduction, `count` of a slice's `shares` equal shares. Otherwise `shares` is 0, and these
 * are the parts of the ranks in the roster's seats; in a direct pattern, of the ranks themselves.
 */
struct ud_range {
    uint32_t first, count, shares;
};

struct ud_step {
    uint8_t action, from, to;
    uint16_t tag;  /* tells a pair's messages apart */
    uint32_t peer; /* a process or UD_NODE_MATES; UD_NOBODY takes the message UD_LAST_SENT */
    struct ud_range range;
};

struct ud_partner {
    uint32_t process, rank;
};

/* Immutable but for its count of users, and one allocation: release it with free(). */
struct ud_script {
    struct ud_entry entry; /* for whoever caches it */
    uint32_t users;
    uint32_t view;
    struct ud_outline outline;
    uint32_t work_first, work_count; /* the parts that UD_WORK holds; one slice in a reduction */
    uint32_t step_count, reader_count, writer_count;
    const struct ud_partner *readers, *writers; /* whom it sends to and takes from, by process */
    struct ud_step steps[];
};

/* `rank` must be alive in the roster, and so must a root. NULL if out of memory. */
struct ud_script *ud_write_script(struct ud_outline outline, const struct ud_network *network,
                                  const struct ud_roster *roster, uint32_t rank);

/* NULL if the script sends nothing to that process. */
const struct ud_partner *ud_find_reader(const struct ud_script *script, uint32_t process);

#endif
