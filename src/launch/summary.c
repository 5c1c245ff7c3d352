#include "src/launch/summary.h"

#include <string.h>

enum { MOST_LISTED = 12 };

static const char *host_of(const struct ud_tally *tally, uint32_t rank)
{
    const struct ud_fate *fate = &tally->fates.items[rank];
    return fate->joined ? fate->report.host : "an unknown host";
}

void ud_tell_of_event(FILE *out, const struct ud_tally *tally, uint32_t rank)
{
    const struct ud_fate *fate = &tally->fates.items[rank];
    const struct ud_report *report = &fate->report;
    /* An abort has its own message, and a status after MPI_Finalize is no death. */
    if (tally->wrong_size || report->ending == UD_ABORTED ||
        (report->ending == UD_FAILED && !report->signal &&
         (report->stage == UD_FINALIZED || report->stage == UD_LAUNCHED)))
        return;
    bool early = report->stage < UD_RUNNING && report->bypass != UD_BYPASS;
    fprintf(out, "undying: rank %u on %s ", rank, host_of(tally, rank));
    if (report->ending == UD_EVICTED)
        fputs("is lost by eviction\n", out);
    else if (report->ending == UD_VANISHED)
        fprintf(out, "is lost: its supervisor %s\n",
                fate->joined ? "or its host is gone" : "has never reported");
    else if (report->signal)
        fprintf(out, "died: signal %d (%s)%s\n", report->signal, strsignal(report->signal),
                early ? " before MPI_Init was done" : "");
    else
        fprintf(out, "died: exit status %d before %s\n", report->status,
                early ? "MPI_Init was done" : "MPI_Finalize");
}

static bool is_lost(const struct ud_tally *tally, uint32_t rank)
{
    return rank < tally->fates.count && ud_is_loss(tally->fates.items[rank].report.ending);
}

/* As in "0 on node1, 4-7 on node2". */
static void list_lost(FILE *out, const struct ud_tally *tally, uint32_t left)
{
    int listed = 0;
    for (uint32_t rank = 0; left && listed < MOST_LISTED; rank++) {
        if (!is_lost(tally, rank))
            continue;
        uint32_t first = rank;
        const char *host = host_of(tally, rank);
        while (is_lost(tally, rank + 1) && strcmp(host_of(tally, rank + 1), host) == 0)
            rank++;
        fprintf(out, "%s%u", listed++ ? ", " : "", first);
        if (rank > first)
            fprintf(out, "-%u", rank);
        fprintf(out, " on %s", host);
        left -= rank - first + 1;
    }
    if (left)
        fprintf(out, " and %u more", left);
}

static void tell_of_wrong_size(FILE *out, const struct ud_tally *tally)
{
    if (tally->launcher_misfit)
        fprintf(out,
                "undying: the launcher has started %zu ranks, but their MPI_COMM_WORLD has %u; "
                "it is not the launcher for the program's MPI, or srun needs another --mpi\n",
                tally->fates.count, tally->wrong_size);
    else
        fprintf(out, "undying: %u ranks were asked for, but the launcher has started %u\n",
                tally->asked, tally->wrong_size);
}

void ud_tell_of_verdict(FILE *out, const struct ud_tally *tally,
                        const struct ud_job_verdict *verdict)
{
    if (tally->wrong_size)
        tell_of_wrong_size(out, tally);
    if (verdict->first == UD_NOBODY)
        return;
    const struct ud_report *first = &tally->fates.items[verdict->first].report;
    fprintf(out, "undying: %u of %zu ranks finished", verdict->finished, tally->fates.count);
    if (verdict->lost) {
        fprintf(out, "; lost rank%s ", verdict->lost > 1 ? "s" : "");
        list_lost(out, tally, verdict->lost);
    }
    if (!ud_is_loss(first->ending))
        fprintf(out, "; rank %u on %s %s with status %d", verdict->first, first->host,
                first->ending == UD_ABORTED ? "ended the job" : "failed first", first->status);
    else if (verdict->loss && verdict->lost > 1)
        fprintf(out, "; rank %u was the first", verdict->first);
    if (verdict->loss)
        fprintf(out, "; status %d (%s--restarts N launches the job again)", UD_EXIT_LOSS,
                verdict->continuing
                    ? ""
                    : "--on-death continue accepts a loss that the others outlive; ");
    fputc('\n', out);
}
