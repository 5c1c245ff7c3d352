/* From the supervisors' reports to the job's status. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/launch/summary.h"

static struct ud_tally tally;
static ud_time now;
static uint32_t size;

static struct ud_report report_of(uint32_t rank, enum ud_rank_stage stage)
{
    struct ud_report report = {size, stage >= UD_RUNNING ? size : 0, UD_NOBODY, .stage = stage};
    sprintf(report.host, "node%u", rank / 2);
    return report;
}

static void start(uint32_t ranks, enum ud_rank_stage stage)
{
    ud_tally_free(&tally);
    tally = (struct ud_tally){.asked = size = ranks};
    for (uint32_t rank = 0; rank < ranks; rank++) {
        struct ud_report report = report_of(rank, stage);
        ud_tally_report(&tally, rank, &report, false, now);
    }
}

/* `detail` is the deaths that a finished rank has recovered from, or the first that another knew.
 */
static void end(uint32_t rank, enum ud_ending ending, int status, uint32_t detail)
{
    enum ud_rank_stage stage = tally.fates.items[rank].report.stage;
    struct ud_report report =
        report_of(rank, ending == UD_FINISHED && stage ? UD_FINALIZED : stage);
    report.ending = ending;
    report.status = (uint8_t)status;
    report.signal = status > 128 ? (uint8_t)(status - 128) : 0;
    *(ending == UD_FINISHED ? &report.recovered : &report.first_dead) = detail;
    ud_tally_report(&tally, rank, &report, true, now += UD_SECOND);
}

static int status(void)
{
    return ud_tally_verdict(&tally).status;
}

static const char *closing_line(void)
{
    static char line[1024];
    struct ud_job_verdict verdict = ud_tally_verdict(&tally);
    FILE *out = fmemopen(line, sizeof line, "w");
    ud_tell_of_verdict(out, &tally, &verdict);
    fclose(out);
    return line;
}

Test(status, after_losses_is_0_only_if_the_user_or_the_program_has_accepted_all)
{
    for (uint32_t i = 0; i <= 3; i++) {
        uint32_t recovered = i < 3 ? i : UD_ANY_LOSS;
        start(4, UD_RUNNING);
        end(1, UD_KILLED, 137, UD_NOBODY);
        end(2, UD_LEFT, 0, 1);
        end(0, UD_FINISHED, 0, recovered);
        end(3, UD_FINISHED, 0, 0);
        cr_expect(status() == (recovered >= 2 ? 0 : 75));
    }
    start(1, UD_RUNNING);
    end(0, UD_KILLED, 137, UD_NOBODY);
    cr_expect(status() == 75);
}

/* Each rank knows of the first death, or its report comes after that one's. */
Test(status, follows_the_first_event_in_whatever_order_the_reports_arrive)
{
    static const enum ud_ending later[] = {UD_FAILED, UD_ABORTED, UD_KILLED, UD_LEFT};
    srand48(1);
    for (int round = 0; round < 2000; round++) {
        start(6, UD_RUNNING);
        bool loss = round % 2;
        uint32_t first = (uint32_t)lrand48() % 6;
        uint32_t shift = (uint32_t)lrand48() % 6;
        for (uint32_t i = 0; i < 6; i++) {
            uint32_t rank = (i + shift) % 6;
            bool knows = !tally.fates.items[first].closed || lrand48() % 2;
            if (rank == first)
                end(rank, loss ? UD_KILLED : UD_FAILED, loss ? 137 : 139, UD_NOBODY);
            else
                end(rank, later[lrand48() % 4], 1, knows ? first : UD_NOBODY);
        }
        struct ud_job_verdict verdict = ud_tally_verdict(&tally);
        cr_assert(verdict.first == first && verdict.loss == loss &&
                  verdict.status == (loss ? 75 : 139));
    }
}

Test(status, blames_a_kill_for_a_crash_at_the_same_moment)
{
    start(2, UD_RUNNING);
    end(0, UD_FAILED, 134, UD_NOBODY);
    now -= UD_SECOND - UD_MILLISECOND;
    end(1, UD_KILLED, 137, UD_NOBODY);
    cr_expect(status() == 75);
}

Test(status, blames_a_stopped_rank_that_the_others_have_given_up_on)
{
    start(3, UD_RUNNING);
    end(0, UD_ABORTED, 1, 2);
    cr_assert(tally.doomed);
    end(1, UD_DISMISSED, 137, 2);
    end(2, UD_DISMISSED, 137, UD_NOBODY);
    cr_expect(status() == 75 && strstr(closing_line(), "lost rank 2 on node1; status 75"));
}

Test(status, of_75_that_is_a_ranks_own_is_no_loss)
{
    start(1, UD_RUNNING);
    end(0, UD_FAILED, 75, UD_NOBODY);
    cr_expect(status() == 75 && !ud_tally_verdict(&tally).loss);
}

Test(tally, dooms_a_job_in_which_only_some_ranks_start_an_mpi)
{
    for (int early = 0; early < 2; early++) {
        start(2, UD_LAUNCHED);
        struct ud_report starting = report_of(1, UD_STARTING);
        if (early)
            ud_tally_report(&tally, 1, &starting, false, now);
        end(0, UD_FINISHED, 0, 0);
        cr_assert(tally.doomed == early);
        ud_tally_report(&tally, 1, &starting, false, now);
        cr_assert(tally.doomed && status() == 75);
    }
}

Test(tally, names_lost_ranks_and_hosts)
{
    start(6, UD_RUNNING);
    end(0, UD_KILLED, 137, UD_NOBODY);
    ud_tally_disconnect(&tally, 0, true, now);
    ud_tally_disconnect(&tally, 4, true, now); /* a supervisor alone, as rank 5 goes on to show */
    end(1, UD_FINISHED, 0, 0);
    end(5, UD_FINISHED, 0, 0);
    ud_tally_close(&tally, now);
    cr_expect(strstr(closing_line(),
                     "2 of 6 ranks finished; lost ranks 0 on node0, 2-3 on node1, 4 on node2; "));
    struct ud_words lost = {0};
    struct ud_words working = {0};
    ud_tally_hosts(&tally, &lost, &working);
    cr_expect(lost.count == 1 && ud_words_have(&lost, "node1") && working.count == 2);
    ud_words_free(&lost);
    ud_words_free(&working);
}

Test(tally, closes_with_one_short_line_however_many_are_lost)
{
    start(100000, UD_RUNNING);
    ud_tally_close(&tally, now);
    cr_expect(strstr(closing_line(), " and 99976 more; ") && strlen(closing_line()) < 400);
}
