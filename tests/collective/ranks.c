/* Mixed operations under `undying run`, while the kernel kills ranks between any two instructions.
 * Each survivor checks its own results, and prints a digest of the outcomes that all must share. */
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/harness/rank.h"

#define WORLD MPI_COMM_WORLD

enum { ALLREDUCE, BARRIER, ALLGATHER, BROADCAST, REDUCE, GATHER, SCATTER, KINDS };
enum { MOST_RANKS = 16, STRIDE = 509 }; /* of the words that are checked in a large buffer */

static uint64_t *input, *output;
static uint64_t digest;

static uint64_t word_of(uint64_t call, int owner, size_t word)
{
    return (call * 0x9e3779b97f4a7c15U + word + 1) * (2 * (uint64_t)owner + 0xd1342543de82ef95U) +
           (UINT64_C(1) << 3 * owner);
}

/* The sampled words come last in each part too, so that a part that is cut short shows. */
#define FOR_SAMPLES(word, words)                                                                   \
    for (size_t word = ((words)-1) % STRIDE; (word) < (words); (word) += STRIDE)

static void fill_part(uint64_t *part, size_t words, uint64_t call, int owner)
{
    FOR_SAMPLES (word, words)
        part[word] = word_of(call, owner, word);
}

static unsigned missing_ranks(void)
{
    int listed[MOST_RANKS];
    int count = 0;
    unsigned missing = 0;
    CHECK(undying_comm_missing(WORLD, MOST_RANKS, listed, &count) == MPI_SUCCESS);
    while (count--)
        missing |= 1U << listed[count];
    CHECK(!(missing & ~(unsigned)argument("victims", 0)));
    return missing;
}

static void check_sum(size_t words, uint64_t call, unsigned missing)
{
    FOR_SAMPLES (word, words) {
        uint64_t sum = 0;
        for (int owner = 0; owner < ranks; owner++)
            sum += missing >> owner & 1 ? 0 : word_of(call, owner, word);
        CHECK(output[word] == sum);
    }
}

static void check_part(const uint64_t *part, size_t words, uint64_t call, int owner,
                       bool is_missing)
{
    FOR_SAMPLES (word, words)
        CHECK(part[word] == (is_missing ? 0 : word_of(call, owner, word)));
}

/* Makes a call in its blocking, nonblocking or persistent form. */
#define CALL(form, blocking, nonblocking, ...)                                                     \
    ((form) == 0   ? blocking(__VA_ARGS__)                                                         \
     : (form) == 1 ? complete(nonblocking(__VA_ARGS__, &request), false)                           \
                   : complete(blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request), true))

static MPI_Request request;

static int complete(int error, bool persistent)
{
    CHECK(!error && (!persistent || MPI_Start(&request) == MPI_SUCCESS));
    error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!persistent || MPI_Request_free(&request) == MPI_SUCCESS);
    return error;
}

static int operate(int kind, uint64_t call, int count, int root)
{
    int form = (int)(lrand48() % 3);
    bool in_place = lrand48() % 2 && (kind == ALLREDUCE || rank == root);
    MPI_Datatype type = MPI_UINT64_T;
    size_t words = (size_t)count;
    if (kind == SCATTER)
        for (int owner = 0; rank == root && owner < ranks; owner++)
            fill_part(input + (size_t)owner * words, words, call, owner);
    else if (kind == BROADCAST)
        fill_part(output, words, call, rank);
    else
        fill_part(in_place && kind != ALLGATHER && kind != GATHER ? output : input, words, call,
                  rank);
    const void *part = in_place ? MPI_IN_PLACE : input;
    switch (kind) {
    case ALLREDUCE:
        return CALL(form, MPI_Allreduce, MPI_Iallreduce, part, output, count, type, MPI_SUM, WORLD);
    case BARRIER:
        return CALL(form, MPI_Barrier, MPI_Ibarrier, WORLD);
    case ALLGATHER:
        return CALL(form, MPI_Allgather, MPI_Iallgather, input, count, type, output, count, type,
                    WORLD);
    case BROADCAST:
        return CALL(form, MPI_Bcast, MPI_Ibcast, output, count, type, root, WORLD);
    case REDUCE:
        return CALL(form, MPI_Reduce, MPI_Ireduce, part, output, count, type, MPI_SUM, root, WORLD);
    case GATHER:
        return CALL(form, MPI_Gather, MPI_Igather, input, count, type, output, count, type, root,
                    WORLD);
    default:
        return CALL(form, MPI_Scatter, MPI_Iscatter, input, count, type, output, count, type, root,
                    WORLD);
    }
}

/* Returns the ranks that the result lacks, or all bits if the call has failed. */
static unsigned make_call(int kind, uint64_t call, bool goes_on)
{
    size_t words = (size_t)argument("size", 8) / sizeof(uint64_t);
    if (kind == ALLGATHER || kind >= GATHER)
        words = (words + (size_t)ranks - 1) / (size_t)ranks;
    int root = (int)(lrand48() % ranks);
    int error = operate(kind, call, (int)words, root);
    unsigned missing = error ? ~0U : kind == BROADCAST ? 0 : missing_ranks();
    if (kind <= BROADCAST)
        digest = digest * 1000003 + missing + 1;
    if (error) {
        bool is_root_lost = kind >= BROADCAST && argument("victims", 0) >> root & 1;
        bool may_lack = !goes_on && (kind < BROADCAST ||
                                     (kind != SCATTER && kind != BROADCAST && rank == root));
        CHECK(class_of(error) == UNDYING_ERR_PROC_FAILED && (is_root_lost || may_lack));
    } else if (kind == ALLREDUCE || (kind == REDUCE && rank == root)) {
        check_sum(words, call, missing);
    } else if (kind == ALLGATHER || (kind == GATHER && rank == root)) {
        for (int owner = 0; owner < ranks; owner++)
            check_part(output + (size_t)owner * words, words, call, owner, missing >> owner & 1);
    } else if (kind == BROADCAST || kind == SCATTER) {
        check_part(output, words, call, kind == SCATTER ? rank : root, false);
    }
    CHECK(goes_on || error || !missing);
    return missing;
}

/* Victims with an even number die within 10 ms of each other. */
static void arm(void)
{
    double window = (double)argument("window_ms", 50) / 1e3;
    srand48(argument("seed", 0));
    double together = drand48() * window;
    srand48(argument("seed", 0) * MOST_RANKS + rank + 1);
    long delay = (long)(1e9 * (rank % 2 ? drand48() * window : together + drand48() / 100)) + 1;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {delay / 1000000000, delay % 1000000000}};
    CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, 0, &when, NULL));
}

/* Goes on until an allreduce has shown the deaths, and for one more round of all kinds. */
static void chaos(void)
{
    unsigned victims = (unsigned)argument("victims", 0);
    bool goes_on = argument("goes_on", 0);
    size_t bytes = (size_t)argument("size", 8) + MOST_RANKS * sizeof(uint64_t);
    CHECK((input = calloc(1, bytes)) && (output = calloc(1, bytes)));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS || !goes_on);
    if (victims >> rank & 1)
        arm();
    srand48(argument("seed", 0));
    uint64_t call = 0;
    for (unsigned missing = 0; (missing & victims) != victims; call++) {
        int kind = (int)(lrand48() % (KINDS + 1)) % KINDS;
        unsigned lacking = make_call(kind, call, goes_on);
        missing = kind == ALLREDUCE ? lacking : 0;
    }
    for (int kind = 0; kind < KINDS; kind++)
        make_call(kind, call++, goes_on);
    while (victims >> rank & 1)
        pause();
    printf("digest %016llx\n", (unsigned long long)digest);
    free(input);
    free(output);
}

/* The mode is a communicator's or a request's own, and ranks must agree on it. */
static void modes(void)
{
    MPI_Info info;
    MPI_Comm lenient;
    MPI_Request requests[2];
    int sum = 0;
    int one = 1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Info_create(&info);
    MPI_Info_set(info, "undying_on_death", "Continue");
    MPI_Comm_dup_with_info(WORLD, info, &lenient);
    MPI_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, info, &requests[0]);
    MPI_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, rank ? info : MPI_INFO_NULL,
                       &requests[1]);
    MPI_Start(&requests[1]);
    CHECK(class_of(MPI_Wait(&requests[1], MPI_STATUS_IGNORE)) == MPI_ERR_INFO_VALUE);
    CHECK(class_of(MPI_Allreduce(MPI_IN_PLACE, (int[2]){0}, 1 + !rank, MPI_INT, MPI_SUM, WORLD)) ==
          MPI_ERR_TRUNCATE);
    CHECK(class_of(MPI_Allreduce(&one, &sum, rank ? 1 : -1, MPI_INT, MPI_SUM, WORLD)) ==
          (rank ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT));
    CHECK(undying_comm_agree(WORLD, &one) == MPI_SUCCESS);
    if (rank == 1)
        raise(SIGKILL);

    CHECK(class_of(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD)) ==
          UNDYING_ERR_PROC_FAILED);
    CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, lenient) == MPI_SUCCESS &&
          sum == ranks - 1);
    sum = 0;
    MPI_Start(&requests[0]);
    CHECK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE) == MPI_SUCCESS && sum == ranks - 1);
    CHECK(missing_ranks() == 2);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Info_free(&info);
}

static void deserter(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(rank == 1 || class_of(MPI_Barrier(WORLD)) == MPI_ERR_OTHER);
}

/* Rank 0 lags, and the others could leave each of its reductions at once. */
static void lead(void)
{
    static double part[512];
    static double sum[512];
    long before = 0;
    for (int call = 0; call < 30000; call++) {
        before = call == 1000 ? resident_kib() : before;
        if (rank == 0 && call % 10000 == 2000)
            pause_for(0.1);
        CHECK(MPI_Reduce(part, sum, call % 2 ? 1 : 512, MPI_DOUBLE, MPI_SUM, 0, WORLD) ==
              MPI_SUCCESS);
        if (call % 10 == 0) {
            MPI_Allreduce_init(part, sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
            CHECK(call % 10000 >= 2000 && call % 10000 < 8000 ? !MPI_Request_free(&request)
                                                              : !complete(MPI_SUCCESS, true));
        }
    }
    for (int call = 0; call < 30000; call++) {
        if (rank == 0 && call == 2000)
            pause_for(0.2);
        MPI_Reduce_init(part, sum, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD, MPI_INFO_NULL, &request);
        CHECK(!complete(MPI_SUCCESS, true));
    }
    printf("grown by %ld KiB\n", resident_kib() - before);
}

/* The root is elsewhere, and the others' calls end at once, since no result is due there. */
static void lead_after_death(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == 1)
        raise(SIGKILL);
    CHECK(undying_comm_agree(WORLD, &(int){1}) == MPI_SUCCESS);
    int error = rank ? MPI_SUCCESS : UNDYING_ERR_PROC_FAILED;
    for (int call = 0; !error && call < 10000; call++)
        error = MPI_Reduce(&call, NULL, 1, MPI_INT, MPI_SUM, 0, WORLD);
    CHECK(class_of(error) == UNDYING_ERR_PROC_FAILED);
    /* The root catches up in steps, and must then be told that the other has given up. */
    for (int call = 0; call < 5000; call++) {
        CHECK(call % 16 || undying_comm_agree(WORLD, &(int){1}) == MPI_SUCCESS);
        CHECK(MPI_Reduce(&call, &error, 1, MPI_INT, MPI_SUM, 0, WORLD) != MPI_SUCCESS);
    }
    error = MPI_Scatter((int[3]){0}, 1, MPI_INT, &(int){0}, 1, MPI_INT, 2, WORLD);
    CHECK(class_of(error) == UNDYING_ERR_PROC_FAILED);
    CHECK(undying_comm_agree(WORLD, &(int){1}) == MPI_SUCCESS);
}

/* Rank 2 runs far ahead with calls that fail at once, which must not spoil the later ones. */
static void lead_past_dead_root(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == 1)
        raise(SIGKILL);
    CHECK(undying_comm_agree(WORLD, &(int){1}) == MPI_SUCCESS);
    pause_for(rank ? 0 : 0.1);
    int sum = 1;
    for (int call = 0; call < 10000; call++)
        CHECK(MPI_Reduce(&call, NULL, 1, MPI_INT, MPI_SUM, 1, WORLD) != MPI_SUCCESS);
    CHECK(!MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD) && sum == 2);
}

/* Rank 1 comes late, so that it never waits in the barrier. */
static void one_look(void)
{
    MPI_Win window = MPI_WIN_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group other = MPI_GROUP_NULL;
    int value = 0;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_excl(world, 1, &rank, &other);
    for (int round = 0; round < 20; round++) {
        int found = 1;
        (rank ? MPI_Win_post : MPI_Win_start)(other, 0, window);
        MPI_Barrier(WORLD);
        CHECK(rank ||
              !(round % 2 ? MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD) : MPI_Win_complete(window)));
        pause_for(rank ? 0.002 : 0);
        MPI_Barrier(WORLD);
        CHECK(!rank || !(round % 2 ? MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE)
                                   : MPI_Win_test(window, &found)));
        CHECK(found);
        if (round % 2 && rank)
            CHECK(!MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE) &&
                  !MPI_Win_wait(window));
        else if (round % 2)
            MPI_Win_complete(window);
    }
    MPI_Group_free(&other);
    MPI_Group_free(&world);
    MPI_Win_free(&window);
}

/* This is how mpi4py agrees on an MPI without ULFM, and tests that. */
static void crossed(void)
{
    int sum = 1;
    CHECK(rank || !MPI_Barrier(WORLD));
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    CHECK(!rank || !MPI_Barrier(WORLD));
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && sum == 2);
}

/* Rank 0 sleeps while its thread adds, and rank 1 adds for itself. */
static void rounding(void)
{
    double part = rank ? 0x1p-80 : 1;
    double sum = 0;
    fesetround(FE_UPWARD);
    pause_for(rank ? 0.02 : 0);
    MPI_Iallreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    pause_for(rank ? 0 : 0.1);
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && sum > 1);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"chaos", chaos},
                                                {"modes", modes},
                                                {"deserter", deserter},
                                                {"lead", lead},
                                                {"lead_after_death", lead_after_death},
                                                {"one_look", one_look},
                                                {"crossed", crossed},
                                                {"lead_past_dead_root", lead_past_dead_root},
                                                {"rounding", rounding},
                                                {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
