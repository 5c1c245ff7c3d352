#include "src/launch/tally.h"

#include <string.h>

/* A survivor can crash inside its MPI, and be reported, just before the kill that caused that. */
#define SAME_MOMENT (100 * UD_MILLISECOND)

static void grow(struct ud_tally *tally, size_t ranks)
{
    UD_MUST_ALLOCATE(UD_RESERVE(&tally->fates, ranks));
    while (tally->fates.count < ranks)
        tally->fates.items[tally->fates.count++] = (struct ud_fate){.report.first_dead = UD_NOBODY};
}

static void end(struct ud_tally *tally, uint32_t rank, enum ud_ending ending, ud_time now)
{
    struct ud_fate *fate = &tally->fates.items[rank];
    struct ud_report *report = &fate->report;
    report->ending =
        (uint8_t)(ending == UD_DISMISSED && fate->taken_for_dead ? UD_EVICTED : ending);
    fate->ended_at = now;
    if (report->ending <= UD_DISMISSED)
        return;
    UD_MUST_ALLOCATE(UD_APPEND(&tally->events, rank));
    /* A rank that is cut off takes the wrong ones for dead, and any may once all are ending. */
    if (ending == UD_EVICTED || report->first_dead >= tally->fates.count)
        report->first_dead = UD_NOBODY;
    if (report->first_dead != UD_NOBODY && !tally->doomed)
        tally->fates.items[report->first_dead].taken_for_dead = true;
    if (!tally->finale_over && (ending == UD_ABORTED || report->stage < UD_RUNNING))
        tally->doomed = true;
}

/* A program that never starts an MPI may exit with 0. But once any rank has started one, it waits
 * in MPI_Init for those that have exited. */
static bool has_left_before_init(const struct ud_tally *tally, const struct ud_report *report)
{
    return tally->mpi_started && report->ending == UD_FINISHED && report->stage == UD_LAUNCHED &&
           report->bypass != UD_BYPASS;
}

static void note_start(struct ud_tally *tally, const struct ud_report *report, ud_time now)
{
    tally->library_started |= report->stage > UD_LAUNCHED;
    if (tally->mpi_started || !(tally->library_started || report->bypass == UD_BYPASS))
        return;
    tally->mpi_started = true;
    for (uint32_t rank = 0; rank < tally->fates.count; rank++)
        if (has_left_before_init(tally, &tally->fates.items[rank].report))
            end(tally, rank, UD_LEFT, now);
}

static void check_size(struct ud_tally *tally, const struct ud_report *report)
{
    uint32_t expected = tally->asked ? tally->asked : report->launched;
    bool launcher_wrong = report->launched && report->launched != expected;
    if (!tally->wrong_size && expected &&
        (launcher_wrong || (report->world && report->world != expected))) {
        tally->wrong_size = launcher_wrong ? report->launched : report->world;
        tally->launcher_misfit = !launcher_wrong;
        tally->doomed = true;
    }
}

static void close_fate(struct ud_tally *tally, struct ud_fate *fate)
{
    fate->closed = true;
    tally->closed++;
}

void ud_tally_report(struct ud_tally *tally, uint32_t rank, const struct ud_report *report,
                     bool last, ud_time now)
{
    uint32_t size = report->launched ? report->launched : tally->asked;
    grow(tally, ud_max(ud_max(size, report->world), (uint64_t)rank + 1));
    struct ud_fate *fate = &tally->fates.items[rank];
    if (fate->closed)
        return;
    check_size(tally, report);
    note_start(tally, report, now);
    tally->joined += !fate->joined;
    fate->joined = true;
    if (!fate->report.ending) {
        tally->running += fate->report.stage < UD_RUNNING && report->stage >= UD_RUNNING;
        tally->finale_over |= report->stage == UD_FINALIZED;
        fate->report = *report;
        if (report->ending)
            end(tally, rank, has_left_before_init(tally, report) ? UD_LEFT : report->ending, now);
    }
    if (last)
        close_fate(tally, fate);
}

void ud_tally_disconnect(struct ud_tally *tally, uint32_t rank, bool host_silent, ud_time now)
{
    struct ud_fate *fate = rank < tally->fates.count ? &tally->fates.items[rank] : NULL;
    if (!fate || fate->closed)
        return;
    fate->host_silent = host_silent;
    if (!fate->report.ending)
        end(tally, rank, UD_VANISHED, now);
    fate->ended_at = now;
    close_fate(tally, fate);
}

void ud_tally_close(struct ud_tally *tally, ud_time now)
{
    bool doomed = tally->doomed;
    for (uint32_t rank = 0; rank < tally->fates.count; rank++) {
        struct ud_fate *fate = &tally->fates.items[rank];
        if (!fate->joined && doomed && tally->events.count)
            fate->report.ending = UD_DISMISSED; /* the job ended before it was launched */
        ud_tally_disconnect(tally, rank, fate->joined, now);
    }
}

void ud_tally_free(struct ud_tally *tally)
{
    free(tally->fates.items);
    free(tally->events.items);
}

/* Reports can overtake each other, so a rank's own knowledge of an earlier death counts for more
 * than their order. */
static uint32_t first_event(const struct ud_tally *tally)
{
    const struct ud_fate *fates = tally->fates.items;
    uint32_t first = tally->events.items[0];
    for (size_t steps = 0; steps < tally->events.count; steps++) {
        uint32_t earlier = fates[first].report.first_dead;
        if (earlier == UD_NOBODY || fates[earlier].report.ending <= UD_DISMISSED)
            break;
        first = earlier;
    }
    for (size_t i = 0; i < tally->events.count && !ud_is_loss(fates[first].report.ending); i++) {
        const struct ud_fate *other = &fates[tally->events.items[i]];
        if (other->report.ending == UD_KILLED && other->report.signal == SIGKILL &&
            other->report.first_dead == UD_NOBODY &&
            other->ended_at < fates[first].ended_at + SAME_MOMENT)
            return tally->events.items[i];
    }
    return first;
}

struct ud_job_verdict ud_tally_verdict(const struct ud_tally *tally)
{
    struct ud_job_verdict verdict = {.first = UD_NOBODY};
    uint32_t recovered = 0;
    for (size_t rank = 0; rank < tally->fates.count; rank++) {
        const struct ud_report *report = &tally->fates.items[rank].report;
        verdict.lost += ud_is_loss(report->ending);
        verdict.finished += report->ending == UD_FINISHED;
        verdict.continuing |= report->recovered == UD_ANY_LOSS;
        if (report->ending == UD_FINISHED && report->recovered > recovered)
            recovered = report->recovered;
    }
    if (tally->wrong_size)
        verdict.status = EXIT_FAILURE;
    if (tally->wrong_size || !tally->events.count)
        return verdict;
    verdict.first = first_event(tally);
    if (!tally->doomed && verdict.finished &&
        verdict.finished + verdict.lost == tally->fates.count && recovered >= verdict.lost)
        return verdict;
    const struct ud_report *first = &tally->fates.items[verdict.first].report;
    verdict.loss = ud_is_loss(first->ending);
    verdict.status = verdict.loss ? UD_EXIT_LOSS : first->status;
    return verdict;
}

static int by_host_and_time(const void *left, const void *right)
{
    const struct ud_fate *a = left;
    const struct ud_fate *b = right;
    int order = strcmp(a->report.host, b->report.host);
    return order ? order : (a->ended_at > b->ended_at) - (a->ended_at < b->ended_at);
}

void ud_tally_hosts(const struct ud_tally *tally, struct ud_words *lost, struct ud_words *working)
{
    size_t count = tally->fates.count;
    struct ud_fate *sorted = calloc(count + 1, sizeof *sorted);
    UD_MUST_ALLOCATE(sorted);
    memcpy(sorted, tally->fates.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_host_and_time);
    for (const struct ud_fate *fate = sorted; fate < sorted + count; fate++)
        if (fate->joined && strcmp(fate->report.host, fate[1].report.host) != 0)
            ud_words_add(fate->host_silent ? lost : working, "%s", fate->report.host);
    free(sorted);
}
