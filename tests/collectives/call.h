/* One collective call, described alike on all ranks, and checked against a plain loop. */
#ifndef UNDYING_TESTS_COLLECTIVES_CALL_H
#define UNDYING_TESTS_COLLECTIVES_CALL_H

#include "tests/harness/rank.h"
#include "tests/operator/reference.h"

enum operation {
    BROADCAST,
    BARRIER,
    REDUCE,
    ALLREDUCE,
    ALLGATHER,
    GATHER,
    SCATTER,
    ALLGATHERV,
    GATHERV,
    SCATTERV,
    OPERATIONS
};
enum mode { BLOCKING, NONBLOCKING, RESTARTABLE, MODES };

/* An MPI without the _c forms gets the plain ones. */
enum interface { PLAIN_MPI, LARGE_MPI, C_API, INTERFACES };

/* What gathers and broadcasts move. With the last two, each buffer has a type of its own. */
enum cargo { RAW_BYTES, PADDED_PAIRS, SIX_INTS, RANDOM_TYPES, CARGOES };

/* The types for a user's operator. The last has elements of 160 KB. */
enum user_type {
    NO_USER_TYPE,
    PREDEFINED_WORD,
    GAPPED_WORDS,
    WORDS_BELOW_START,
    GIANT_ELEMENT,
    USER_TYPES
};

struct call {
    enum operation operation;
    enum mode mode;
    enum interface interface;
    MPI_Comm comm;
    int root;
    int count; /* in units of the cargo or type; the v forms' blocks have up to so many */
    bool in_place;
    bool unaligned;
    uint64_t seed;
    enum cargo cargo;

    /* A reduction has a predefined operator and type, or else a user's. */
    const struct basic_op *op;
    const struct basic_type *type;
    enum values values; /* WILD sums and products are not compared with the loop's */
    enum user_type user_type;
    bool commutes;
};

static inline bool reduces(enum operation operation)
{
    return operation == REDUCE || operation == ALLREDUCE;
}

struct run;

/* Makes the buffers, and a persistent call's request. */
struct run *prepare(struct call call);
/* Writes new inputs, and makes the call or starts the request. */
void begin(struct run *run);
/* Tests the request, or waits for it. Once it has completed, checks every byte of the buffers. */
bool finish(struct run *run, bool waits);
/* Of the packed result that was checked last, if the call has WILD values. */
uint64_t result_hash(const struct run *run);
void release(struct run *run);

/* All of that; a persistent request runs three times. */
void perform(struct call call);

/* Says how many calls this rank has begun, and how many of them may go to the MPI. */
void print_counts(void);

#endif
