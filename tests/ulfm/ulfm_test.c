#include <mpi.h>

#include "tests/harness/job.h"

#define HERE "tests/ulfm/"
#define RANKS HERE "ranks "

/* No case relies on it, and it ends a job that a kill has blocked in the MPI. */
#define PATIENT "UNDYING_STALL_LIMIT=10s "

static void need_error_classes(void)
{
#if !defined MPI_ERR_REVOKED && !defined MPIX_ERR_REVOKED
    cr_skip_test("this MPI has no error classes for deaths");
#endif
}

TestSuite(ulfm, .init = need_error_classes);
TestSuite(examples, .init = need_error_classes);

static void expect_survivors(const char *command, int ranks, int finishing, const char *environment)
{
    expect_success(
        (struct job){command, ranks, 1, SUPERVISED, text(PATIENT "%s", environment), .timeout = 40},
        finishing);
}

Test(ulfm, agreement_reports_deaths_until_all_have_acknowledged_them_in_either_mode)
{
    expect_survivors(RANKS "acknowledgements", 4, 2, "");
    expect_survivors(RANKS "acknowledgements", 4, 2, "UNDYING_ON_DEATH=continue");
}

Test(ulfm, revocation_outlives_its_sender_and_ends_pending_and_later_calls)
{
    expect_survivors(RANKS "revocation", 4, 3, "");
}

Test(ulfm, a_revoked_communicators_messages_reach_no_later_one)
{
    expect_survivors(RANKS "renewals", 2, 2, "");
}

Test(ulfm, revocation_ends_sends_to_a_rank_that_has_never_used_the_communicator)
{
    expect_survivors(RANKS "idle_receiver", 2, 2, "");
}

Test(ulfm, shrink_sends_nothing_that_the_program_could_receive)
{
    expect_survivors(RANKS "posted_during_shrink", 2, 2, "");
}

Test(ulfm, programs_recover_down_to_one_rank)
{
    expect_survivors(RANKS "attrition", 5, 1, "");
}

Test(ulfm, shrink_leaves_out_a_rank_that_dies_while_it_waits)
{
    expect_survivors(RANKS "second_death", 4, 2, "");
}

Test(ulfm, under_a_plain_preload_revocation_is_the_mpis_own_or_is_refused)
{
    if (is_open_mpi) {
        expect_success((struct job){RANKS "unsupervised", 2, .options = "--with-ft ulfm"}, 2);
        return;
    }
    const struct result *result =
        expect_success((struct job){RANKS "unsupervised refused=1", 2}, 2);
    expect_that(result, occurrences(result, "needs `undying run`") == 2);
}

Test(ulfm, works_in_fortran)
{
    if (run_shell(20, "test -s " HERE "fortran_USE_MPI")->status != 0)
        cr_skip_test(
            "gfortran cannot read this MPI's modules: pass --action_env=FC=<its compiler>");
    if (SANITIZED)
        cr_skip_test("the programs are built without the sanitizer");
    expect_survivors(HERE "fortran_USE_MPI", 3, 2, "");
    expect_survivors(HERE "fortran_USE_MPI_F08", 3, 2, "");
}

/* A kill at any moment may block the MPI itself, which must then end the job with a message. On a
 * fast machine the work may also be done before the kill. */
static void expect_example(const char *command, const char *kills, const char *answer)
{
    const struct result *result =
        run_job((struct job){command, 4, 1, SUPERVISED, "UNDYING_STALL_LIMIT=2s OMP_NUM_THREADS=1",
                             .options = text("--on-death continue %s", kills)});
    if (occurrences(result, "ending the job"))
        expect_that(result, result->status == 75 && occurrences(result, "died"));
    else
        expect_that(result, result->status == 0 && occurrences(result, answer));
}

Test(examples, the_farm_outlives_workers_and_its_leader)
{
    const char *answer = "there are 148933 primes below 2000000";
    expect_example("examples/farm", "--kill 2@30ms --kill 3@60ms", answer);
    expect_example("examples/farm", "--kill 0@30ms", answer);
}

Test(examples, the_training_in_python_ends_with_the_right_model)
{
    const char *python = python_or_skip();
    expect_survivors(text("--kill 0@0.1s %s -B examples/train.py", python), 3, 0,
                     "OMP_NUM_THREADS=1");
}
