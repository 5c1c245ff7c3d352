/* Ranks that end in each way that `undying run` must tell apart. Rank 1 is the odd one. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/harness/rank.h"

static bool is_set(const char *name, const char *value)
{
    return strcmp(word_argument(name, ""), value) == 0;
}

/* Holds the victim back until all are here. An agreement could end after its death, and would then
 * count as a recovery. */
static void line_up(int victim)
{
    for (int root = 0; root < ranks; root++)
        CHECK(root == victim || !MPI_Bcast(&(int){0}, 1, MPI_INT, root, MPI_COMM_WORLD));
}

static void await_deaths(int deaths)
{
    for (int count = 0; count < deaths; pause_for(0.005))
        CHECK(undying_comm_dead(MPI_COMM_WORLD, 0, NULL, &count) == MPI_SUCCESS);
}

/* Learns of rank 1's death in a way that does not count as recovering from it. */
static void miss_rank_1(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Bcast(&(int){0}, 1, MPI_INT, 1, MPI_COMM_WORLD) != MPI_SUCCESS);
}

static void end_as(const char *name)
{
    if (is_set(name, "kill"))
        raise(SIGKILL);
    if (is_set(name, "term"))
        raise(SIGTERM);
    if (is_set(name, "exit"))
        _exit((int)argument("status", 0));
    if (is_set(name, "crash")) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (is_set(name, "abort"))
        MPI_Abort(MPI_COMM_WORLD, (int)argument("status", 0));
    if (is_set(name, "fatal"))
        MPI_Type_contiguous(-1, MPI_INT, &(MPI_Datatype){MPI_DATATYPE_NULL});
}

static void ending(void)
{
    line_up(1);
    if (rank == 1)
        end_as("first");
    if (is_set("then", "list"))
        await_deaths(1);
    else if (!is_set("then", ""))
        miss_rank_1();
    if (rank == 0)
        end_as("then");
}

static void idle(void)
{
    await_deaths((int)argument("deaths", 0));
}

/* Rank 1 dies just after the others have agreed to end, and rank 0 needs longer than an evicted
 * rank would be given. */
static void slow_result(void)
{
    MPI_Finalize();
    if (rank == 1)
        raise(SIGKILL);
    pause_for(rank ? 0 : 2.5);
    printf("result of rank %d\n", rank);
    exit(EXIT_SUCCESS);
}

static int dawdle(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    pause_for(0.4);
    return MPI_SUCCESS;
}

static void die(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

/* Rank 1 dies in the launcher's barrier, deep inside the MPI's own MPI_Finalize, and rank 0 then
 * completes that barrier. MPICH deletes the world's attributes before it. */
static void late_barrier(void)
{
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, dawdle, &key, NULL);
    line_up(1);
    signal(SIGALRM, die);
    if (rank == 1)
        ualarm(150000, 0);
    else
        MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Finalize();
    pause_for(rank == 1 ? 1e6 : 0.3);
    rank_finish();
    exit(EXIT_SUCCESS);
}

static void nested(void)
{
    line_up(1);
    if (rank == 1) {
        CHECK(system(word_argument("command", "false")) == 0);
        raise(SIGKILL);
    }
    await_deaths(1);
}

static void attempts(void)
{
    const char *attempt = getenv("UNDYING_RUN_ATTEMPT");
    CHECK(attempt);
    printf("rank %d of %d in attempt %s\n", rank, ranks, attempt);
    fflush(stdout);
    line_up((int)argument("victim", 1));
    if (rank == argument("victim", 1) && strtol(attempt, NULL, 10) <= argument("failing", 0)) {
        CHECK(system(word_argument("command", "true")) == 0);
        end_as("first");
    }
}

/* Sums up which ranks are there, until none of `gone` is, and for some steps more. Returns a digest
 * of all the sums. */
static uint64_t sum_until(unsigned gone, unsigned survivors, uint64_t digest)
{
    for (int steps = 20; steps;) {
        unsigned present = 0;
        CHECK(MPI_Allreduce(&(unsigned){1U << rank}, &present, 1, MPI_UNSIGNED, MPI_SUM,
                            MPI_COMM_WORLD) == MPI_SUCCESS);
        CHECK((present & survivors) == survivors && !(present & ~(survivors | gone)));
        steps -= present == survivors;
        digest = digest * 31 + present;
    }
    return digest;
}

/* Amid the sums, `command` crashes the node of the ranks in `node`. Later `victim` is killed. */
static void sums(void)
{
    unsigned node = (unsigned)argument("node", 0);
    unsigned victim = 1U << argument("victim", 0);
    unsigned all = (1U << ranks) - 1;
    uint64_t digest = sum_until(0, all, 0);
    CHECK(undying_comm_agree(MPI_COMM_WORLD, &(int){1}) == MPI_SUCCESS);
    if (rank == __builtin_ctz(node))
        CHECK(popen(word_argument("command", "false"), "w"));
    digest = sum_until(node, all & ~node, digest);
    CHECK(undying_comm_agree(MPI_COMM_WORLD, &(int){1}) == MPI_SUCCESS);
    if (victim >> rank & 1)
        raise(SIGKILL);
    digest = sum_until(victim, all & ~node & ~victim, digest);
    uint64_t first = digest;
    CHECK(MPI_Bcast(&first, 1, MPI_UINT64_T, ranks - 1, MPI_COMM_WORLD) == MPI_SUCCESS);
    CHECK(first == digest);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"ending", ending},     {"idle", idle}, {"slow_result", slow_result},   {"nested", nested},
        {"attempts", attempts}, {"sums", sums}, {"late_barrier", late_barrier}, {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
