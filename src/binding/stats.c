#include "src/binding/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "src/binding/meeting.h"
#include "src/binding/operations.h"

/* The first call to return after the news of a death is the one that has had to recover from it. */
static void add(struct ud_figures *figures, uint64_t calls, uint64_t bytes, ud_time time)
{
    uint32_t deaths = ud_runtime()->deaths.dead_count;
    pthread_mutex_lock(&ud_library.counting);
    figures->calls += calls;
    figures->bytes += bytes;
    figures->time += time;
    if (deaths > ud_library.totals.deaths)
        ud_library.totals.recovery += time;
    ud_library.totals.deaths = ud_max(ud_library.totals.deaths, deaths);
    pthread_mutex_unlock(&ud_library.counting);
}

static enum ud_handling why_passed(const struct ud_arguments *arguments)
{
    if (!ud_is_serving())
        return UD_JOB_PASSED;
    if (!ud_is_wanted(arguments->operation))
        return UD_NOT_WANTED;
    struct ud_comm *comm = ud_comm_enter(arguments->comm);
    if (!comm)
        return UD_COMM_PASSED;
    bool reachable = ud_can_operate(comm->group);
    ud_leave();
    return reachable ? UD_OPERANDS_PASSED : UD_TRANSPORT_PASSED;
}

/* The size of this rank's own part, in a call that has succeeded. Between the two groups of an
 * intercommunicator some ranks have no part, and their arguments may be anything. */
static uint64_t bytes_of(const struct ud_arguments *arguments)
{
    bool scatters = arguments->operation == UD_SCATTER;
    bool is_rooted = arguments->operation != UD_ALLREDUCE && arguments->operation != UD_ALLGATHER;
    if (arguments->operation == UD_BARRIER ||
        (is_rooted && (arguments->root == MPI_ROOT || arguments->root == MPI_PROC_NULL)))
        return 0;
    struct ud_side side = scatters ? arguments->receive : arguments->send;
    if (side.buffer == MPI_IN_PLACE) {
        int rank = 0;
        PMPI_Comm_rank(arguments->comm, &rank);
        side = scatters ? arguments->send : arguments->receive;
        side.count = arguments->uneven ? ud_count_at(arguments, (uint32_t)rank) : side.count;
    }
    MPI_Count size = 0;
    if (side.count > 0)
        PMPI_Type_size_x(side.type, &size);
    return (uint64_t)side.count * (uint64_t)size;
}

void ud_count_call(const struct ud_arguments *arguments, bool is_init, bool passed, int error,
                   ud_time began)
{
    ud_time time = ud_now() - began;
    bool counts = passed || !is_init;
    add(&ud_library.totals.of[arguments->operation][passed ? why_passed(arguments) : UD_SERVED],
        counts, counts && !error ? bytes_of(arguments) : 0, time);
}

void ud_count_served(enum ud_operation operation, uint64_t calls, uint64_t bytes, ud_time began)
{
    add(&ud_library.totals.of[operation][UD_SERVED], calls, calls * bytes, ud_now() - began);
}

void ud_count_agreement(ud_time began)
{
    uint32_t deaths = ud_runtime()->deaths.dead_count;
    pthread_mutex_lock(&ud_library.counting);
    if (deaths)
        ud_library.totals.recovery += ud_now() - began;
    ud_library.totals.deaths = ud_max(ud_library.totals.deaths, deaths);
    pthread_mutex_unlock(&ud_library.counting);
}

struct ud_totals ud_own_totals(void)
{
    pthread_mutex_lock(&ud_library.counting);
    struct ud_totals totals = ud_library.totals;
    pthread_mutex_unlock(&ud_library.counting);
    totals.ranks = 1;
    totals.deaths = ud_runtime()->deaths.dead_count;
    return totals;
}

/* The totals as words: first those that are summed, then those of which the largest counts. */
enum {
    WORDS = sizeof(struct ud_totals) / sizeof(uint64_t),
    SUMMED = offsetof(struct ud_totals, deaths) / sizeof(uint64_t)
};

void ud_add_totals(void *result, const void *left, const void *right, size_t bytes)
{
    uint64_t words[2][WORDS];
    memcpy(words[0], left, bytes);
    memcpy(words[1], right, bytes);
    for (int i = 0; i < WORDS; i++)
        words[0][i] = i < SUMMED ? words[0][i] + words[1][i] : ud_max(words[0][i], words[1][i]);
    memcpy(result, words[0], bytes);
}

void ud_add_totals_through_mpi(struct ud_totals *totals)
{
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Iallreduce(MPI_IN_PLACE, totals, SUMMED, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
    ud_await(&request);
}

static void print_row(FILE *out, enum ud_operation operation, enum ud_handling verdict,
                      const struct ud_figures *figures, uint64_t ranks)
{
    static const char *const operations[] = {UD_OPERATION_NAMES};
    static const char *const reasons[UD_VERDICTS] = {
        [UD_SERVED] = "",
        [UD_JOB_PASSED] = "the library stands aside, for the reason in each rank's line",
        [UD_NOT_WANTED] = "UNDYING_COLLECTIVES leaves it out",
        [UD_COMM_PASSED] = "an intercommunicator, or one that the library has not seen made",
        [UD_TRANSPORT_PASSED] = "the library has no thread, or no network of its own",
        [UD_OPERANDS_PASSED] = "the MPI must apply this operator, or handle this type"};
    fprintf(out, "undying: %-9s %12" PRIu64 " %16" PRIu64 " %12.6f  %s%s\n", operations[operation],
            figures->calls, figures->bytes, (double)figures->time / 1e9 / (double)ranks,
            verdict == UD_SERVED ? "Undying" : "the MPI: ", reasons[verdict]);
}

static void print_table(FILE *out, const struct ud_totals *totals)
{
    fprintf(out,
            "undying: totals of %" PRIu64 " of the job's %u processes; seconds are their mean\n",
            totals->ranks, ud_runtime()->size);
    fprintf(out, "undying: %-9s %12s %16s %12s  %s\n", "operation", "calls", "bytes", "seconds",
            "run by");
    for (int operation = 0; operation < UD_OPERATIONS; operation++)
        for (int verdict = 0; verdict < UD_VERDICTS; verdict++)
            if (totals->of[operation][verdict].calls)
                print_row(out, operation, verdict, &totals->of[operation][verdict], totals->ranks);
    if (totals->deaths)
        fprintf(out, "undying: deaths: %" PRIu64 "; recovery: %.6f s where it took longest\n",
                totals->deaths, (double)totals->recovery / 1e9);
    else
        fprintf(out, "undying: deaths: 0\n");
}

/* In one write, so that the other ranks' lines do not come between the rows. */
void ud_print_totals(const struct ud_totals *totals)
{
    char table[8192] = "";
    FILE *out = fmemopen(table, sizeof table - 1, "w");
    print_table(out ? out : stderr, totals);
    if (out)
        fclose(out);
    fputs(table, stderr);
}

void ud_print_rank_line(uint32_t rank, uint64_t passed, const char *remark)
{
    const struct ud_runtime *runtime = ud_runtime();
    const struct ud_broadcasts *broadcasts = &runtime->broadcasts;
    const struct ud_link *link = runtime->link;
    char transports[128];
    snprintf(transports, sizeof transports, "%s%s%s%s", runtime->shm ? "shm" : "",
             runtime->shm && link ? "+" : "", link ? link->name : "",
             runtime->shm || link ? "" : "none");
    ud_say("rank %u%s: served %" PRIu64 ", corrected %" PRIu64 ", repaired %" PRIu64
           ", passed to the MPI %" PRIu64 ", refused frames %" PRIu64 "; transport %s%s%s",
           rank, runtime->deaths.plays_dead ? " (plays dead)" : "",
           broadcasts->served + runtime->collectives.served, broadcasts->engine.corrected,
           broadcasts->engine.repaired, passed, link ? link->refused : 0, transports,
           remark ? ", since " : "", remark ? remark : "");
}
