/* The scenarios. Every rank draws the same calls from `dice`, and its own choices from `whim`. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/collectives/call.h"

static uint64_t dice, whim;

static int below(uint64_t *state, int bound)
{
    return (int)(next_random(state) % (uint64_t)bound);
}

/* From 1 to `most`, evenly over the orders of magnitude. */
static int any_size(int most)
{
    int bound = most >> below(&dice, 32 - __builtin_clz((unsigned)most));
    return 1 + below(&dice, bound);
}

static const struct basic_type *type_named(const char *name)
{
    const struct basic_type *type = basic_types;
    while (strcmp(type->name, name) != 0)
        type++;
    return type;
}

/* A call of about `bytes` a rank, with all else at random, but for users' operators. */
static struct call any_call(enum operation operation, int bytes)
{
    static const int unit_sizes[] = {
        [RAW_BYTES] = 1, [PADDED_PAIRS] = 12, [SIX_INTS] = 24, [RANDOM_TYPES] = 4096};
    struct call call = {operation, .comm = MPI_COMM_WORLD};
    call.mode = (enum mode)below(&dice, MODES);
    call.interface = (enum interface)below(&dice, INTERFACES);
    call.root = below(&dice, ranks);
    call.in_place = below(&dice, 3) == 0;
    call.unaligned = below(&dice, 3) == 0;
    call.seed = next_random(&dice) >> 40;
    call.cargo = (enum cargo)below(&dice, CARGOES);
    int types = 0;
    while (basic_types[types].name)
        types++;
    while (reduces(operation) && !(call.op && is_allowed(call.op->op, call.type))) {
        call.op = &basic_ops[below(&dice, 12)];
        call.type = &basic_types[below(&dice, types)];
    }
    int unit = call.type ? (int)packed_size(call.type) : unit_sizes[call.cargo];
    call.count = (bytes + unit - 1) / unit;
    return call;
}

static struct call with_user_operator(struct call call, enum user_type type, int bytes)
{
    call.user_type = type;
    call.commutes = below(&dice, 3) == 0;
    call.count = type == GIANT_ELEMENT ? 1 + bytes / 160000 : (bytes + 15) / 16;
    return call;
}

static void every_form(void)
{
    static const int sizes[] = {0, 8, 3000, 100000};
    for (enum operation operation = 0; operation < OPERATIONS; operation++)
        for (int form = 0; form < MODES * INTERFACES; form++)
            for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
                struct call call = any_call(operation, sizes[i]);
                call.mode = (enum mode)(form % MODES);
                call.interface = (enum interface)(form / MODES);
                perform(call);
            }
}

/* Around each power of two, where the schedule or the chunking may change, up to beyond a window.
 */
static void every_size(void)
{
    for (int bytes = 16; bytes <= argument("most", 1 << 20); bytes *= 2)
        for (enum operation operation = REDUCE; operation < OPERATIONS; operation++)
            for (int step = -1; step <= 1; step += bytes > 100000 ? 3 : 1) {
                struct call call = any_call(operation, 0);
                call.mode = bytes > 100000 ? (enum mode)(call.mode % RESTARTABLE) : call.mode;
                call.cargo = RAW_BYTES;
                call.op = basic_ops;
                call.type = type_named("MPI_UINT8_T");
                call.count = bytes + step;
                perform(call);
            }
}

/* Each type also gets one long array, whose chunks must not end inside an element. */
static void every_operator(void)
{
    for (const struct basic_type *type = basic_types; type->name; type++) {
        int count = 150000 / (int)packed_size(type);
        for (const struct basic_op *op = basic_ops; op->name; op++) {
            if (!is_allowed(op->op, type))
                continue;
            struct call call = any_call(below(&dice, 2) ? REDUCE : ALLREDUCE, 0);
            call.op = op;
            call.type = type;
            call.count = count;
            perform(call);
            count = any_size(100);
        }
    }
}

static uint64_t hash_of(struct call call)
{
    struct run *run = prepare(call);
    begin(run);
    finish(run, true);
    uint64_t hash = result_hash(run);
    release(run);
    return hash;
}

/* With NaNs, infinities and both zeros, extremes are exact. Sums round, but alike on all ranks and
 * in every repetition, whoever comes late. */
static void wild_values(void)
{
    static const char *const names[] = {"MPI_FLOAT",       "MPI_DOUBLE",
                                        "MPI_LONG_DOUBLE", "MPI_C_DOUBLE_COMPLEX",
                                        "MPI_DOUBLE_INT",  "MPI_2REAL"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        for (const struct basic_op *op = basic_ops; op->name; op++)
            for (int count = 3; count < 50000 && is_allowed(op->op, type_named(names[i]));
                 count *= 90) {
                struct call call = any_call(ALLREDUCE, 0);
                call.op = op;
                call.type = type_named(names[i]);
                call.count = count;
                call.values = WILD;
                uint64_t own = hash_of(call), first = own;
                MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
                if (rank == call.root)
                    pause_for(0.001);
                call.unaligned = !call.unaligned;
                CHECK(own == first && hash_of(call) == own);
            }
}

static void user_operators(void)
{
    static const int sizes[] = {0, 16, 2000, 200000};
    for (enum user_type type = PREDEFINED_WORD; type < USER_TYPES; type++)
        for (int form = 0; form < MODES * 2; form++)
            for (size_t i = type == GIANT_ELEMENT ? 3 : 0; i < sizeof sizes / sizeof *sizes; i++) {
                struct call call =
                    with_user_operator(any_call(form % 2 ? REDUCE : ALLREDUCE, 0), type, sizes[i]);
                call.mode = (enum mode)(form / 2);
                perform(call);
            }
}

static void in_place_at_every_root(void)
{
    for (enum operation operation = REDUCE; operation < OPERATIONS; operation++)
        for (int root = 0; root < ranks; root++)
            for (int bytes = 20; bytes < 200000; bytes *= 70) {
                struct call call = any_call(operation, bytes);
                call.root = root;
                call.in_place = true;
                perform(call);
            }
}

static void uneven_blocks(void)
{
    for (int i = 0; i < 150; i++)
        perform(any_call((enum operation)(ALLGATHERV + i % 3), any_size(200000)));
}

static void shuffle(struct run **runs, int count)
{
    for (int i = 1; i < count; i++) {
        int other = below(&whim, i + 1);
        struct run *run = runs[i];
        runs[i] = runs[other];
        runs[other] = run;
    }
}

/* Each rank completes them in an order of its own: odd ranks by waiting, even ones by testing. */
static void finish_all(struct run **runs, int count)
{
    shuffle(runs, count);
    for (bool done = false; !done; sched_yield()) {
        done = true;
        for (int i = 0; i < count; i++)
            done &= finish(runs[i], rank % 2);
    }
}

static struct call any_request(enum mode mode, int most)
{
    enum operation operation = (enum operation)below(&dice, OPERATIONS);
    struct call call = any_call(operation, any_size(most));
    call.mode = mode;
    return call;
}

static void many_in_flight(void)
{
    enum { COUNT = 150 };
    struct run *runs[COUNT];
    for (int i = 0; i < COUNT; i++) {
        runs[i] = prepare(any_request(NONBLOCKING, 300000));
        begin(runs[i]);
        if (i % 40 == 39)
            perform(any_request(BLOCKING, 300000));
    }
    finish_all(runs, COUNT);
    for (int i = 0; i < COUNT; i++)
        release(runs[i]);
}

static void starts_in_any_order(void)
{
    enum { COUNT = 40 };
    struct run *runs[COUNT];
    for (int i = 0; i < COUNT; i++)
        runs[i] = prepare(any_request(RESTARTABLE, 300000));
    for (int round = 0; round < 4; round++) {
        shuffle(runs, COUNT);
        for (int i = 0; i < COUNT; i++)
            begin(runs[i]);
        finish_all(runs, COUNT);
    }
    for (int i = 0; i < COUNT; i++)
        release(runs[i]);
}

static MPI_Comm any_communicator(void)
{
    MPI_Comm comm;
    int colours = 1 + below(&dice, 2);
    int key = below(&whim, 100);
    MPI_Comm_split(MPI_COMM_WORLD, below(&whim, colours), key, &comm);
    return comm;
}

/* Bursts of calls on several communicators at once, which are freed while requests still run. */
static void random_program(void)
{
    enum { BURST = 12 };
    for (long burst = argument("bursts", 25); burst--;) {
        MPI_Comm comms[] = {MPI_COMM_WORLD, any_communicator(), any_communicator(), MPI_COMM_SELF};
        struct run *runs[BURST];
        for (int i = 0; i < BURST; i++) {
            int bytes = below(&dice, 10) ? any_size(400000) : 0;
            struct call call = any_call((enum operation)below(&dice, OPERATIONS), bytes);
            if (reduces(call.operation) && below(&dice, 3) == 0)
                call = with_user_operator(call, (enum user_type)(1 + below(&dice, USER_TYPES - 1)),
                                          bytes);
            /* Open MPI crashes if a communicator is freed under a reduction that is left to it. */
            int which = below(&dice, 10) / 3;
            call.comm = comms[which == 1 && call.user_type ? 2 : which];
            runs[i] = prepare(call);
            begin(runs[i]);
            finish(runs[below(&whim, i + 1)], false);
        }
        MPI_Comm_free(&comms[1]);
        finish_all(runs, BURST);
        for (int i = 0; i < BURST; i++)
            release(runs[i]);
        MPI_Comm_free(&comms[2]);
    }
}

/* All ranks share this machine's clock, so none may leave before the late one's time of arrival. */
static void barriers_hold(void)
{
    for (int form = 0; form < MODES * INTERFACES; form++) {
        struct run *run =
            prepare((struct call){BARRIER, (enum mode)(form % MODES),
                                  (enum interface)(form / MODES), .comm = MPI_COMM_WORLD});
        for (int late = 0; late < ranks; late++) {
            if (rank == late)
                pause_for(0.002);
            double arrival = seconds();
            begin(run);
            finish(run, true);
            double departure = seconds();
            MPI_Bcast(&arrival, 1, MPI_DOUBLE, late, MPI_COMM_WORLD);
            CHECK(departure >= arrival);
        }
        release(run);
    }
}

/* A rank in a collective must move the MPI's own sends. One that has started a collective must do
 * its share while it waits in the MPI, even where that takes a user's operator. */
static void beside_messages(void)
{
    static char message[1 << 20];
    int last = ranks - 1;
    for (int i = 0; i < 4 * OPERATIONS; i++) {
        int bytes = i % 2 ? 200000 : 16;
        struct call call = any_call((enum operation)(i / 4), bytes);
        if (reduces(call.operation) && i % 4 < 2)
            call = with_user_operator(call, GAPPED_WORDS, bytes);
        MPI_Request send = MPI_REQUEST_NULL;
        if (rank == 0)
            MPI_Isend(message, sizeof message, MPI_BYTE, last, 0, MPI_COMM_WORLD, &send);
        if (rank == last)
            MPI_Recv(message, sizeof message, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        call.mode = BLOCKING;
        perform(call);
        MPI_Wait(&send, MPI_STATUS_IGNORE);

        call.mode = below(&dice, 2) ? NONBLOCKING : RESTARTABLE;
        struct run *run = prepare(call);
        begin(run);
        if (rank > 0)
            MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        finish(run, true);
        if (rank < last)
            MPI_Send(NULL, 0, MPI_BYTE, rank + 1, 1, MPI_COMM_WORLD);
        release(run);
    }
}

static const struct scenario parts[] = {{"forms", every_form},
                                        {"sizes", every_size},
                                        {"operators", every_operator},
                                        {"wild", wild_values},
                                        {"users", user_operators},
                                        {"roots", in_place_at_every_root},
                                        {"uneven", uneven_blocks},
                                        {"flight", many_in_flight},
                                        {"starts", starts_in_any_order},
                                        {"random", random_program},
                                        {"barriers", barriers_hold},
                                        {"messages", beside_messages},
                                        {0}};

/* A job takes long to start, so one runs all the parts that the argument parts=a,b names. */
static void run_parts(void)
{
    for (const struct scenario *part = parts; part->name; part++) {
        dice = (uint64_t)argument("seed", 1) << 32;
        whim = ~dice + ((uint64_t)rank << 24);
        if (strstr(word_argument("parts", part->name), part->name))
            part->run();
    }
    print_counts();
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv, (const struct scenario[]){{"run", run_parts}, {0}});
}
