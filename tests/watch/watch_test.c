#include "tests/harness/job.h"

#define HERE "tests/watch/"
#define RANKS HERE "ranks "
#define TOOL HERE "libprofiler.so"
#define IMPATIENT "UNDYING_STALL_LIMIT=100ms"

enum { TIMEOUT = 40 };

static void expect_profiled(struct job job, int finishing)
{
    job.ranks = 2;
    job.timeout = TIMEOUT;
    job.environment = "UNDYING_STATS=1 UNDYING_COLLECTIVES=bcast";
    const struct result *result = expect_success(job, finishing);
    expect_that(result, occurrences(result, "saw 1 init, 1 wait, 1 broadcast") == finishing &&
                            statistic(result, "served") == 2L * finishing);
}

Test(profilers, in_the_program_see_their_calls_and_the_job_is_served_and_protected)
{
    expect_profiled((struct job){HERE "profiled value lose=1", .launch = SUPERVISED}, 1);
}

Test(profilers, work_before_and_after_the_interposer)
{
    expect_profiled((struct job){HERE "unprofiled value", .preload = TOOL}, 2);
    expect_profiled(
        (struct job){HERE "unprofiled value", .launch = PLAIN, .preload = INTERPOSER " " TOOL}, 2);
}

Test(profilers, that_get_past_the_interposer_get_an_error_and_no_false_completion)
{
    const struct result *result = expect_success((struct job){HERE "unprofiled bypass", 2}, 2);
    expect_that(result, occurrences(result, "got past the interposer") >= 4);
}

static const struct result *supervise(const char *scenario, int ranks, const char *environment)
{
    return run_job((struct job){text(RANKS "%s", scenario), ranks, 1, SUPERVISED, environment,
                                .timeout = TIMEOUT});
}

static void expect_survival(const char *scenario, int ranks, int finishing, const char *environment)
{
    const struct result *result = supervise(scenario, ranks, environment);
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == finishing);
}

static void expect_end(const char *scenario, int ranks, const char *environment, const char *words)
{
    const struct result *result = supervise(scenario, ranks, environment);
    expect_that(result, result->status != 0 && result->status != 124 &&
                            occurrences(result, words) && !occurrences(result, "has finished"));
}

Test(messages, behave_as_the_mpis_own_while_nobody_dies)
{
    expect_survival("healthy", 3, 3, "");
}

Test(messages, fail_if_they_need_the_dead_and_are_delivered_if_they_have_come)
{
    expect_survival("messages", 3, 2, "");
}

Test(messages, fail_on_several_threads_at_once)
{
    expect_survival("threads threads=1", 3, 2, "");
}

Test(messages, end_the_job_at_once_by_default_and_name_the_call_and_the_dead)
{
    expect_end("stall in=receive", 2, "UNDYING_STALL_LIMIT=1000s",
               "fatal error in MPI_Recv, after rank 1 died first (MPIX_ERR_PROC_FAILED: ");
}

Test(stall_limit, covers_requests_windows_files_and_intercommunicators)
{
    expect_end("stall in=request", 2, "UNDYING_STALL_LIMIT=500ms",
               "MPI_Test for MPI_Ialltoall, and rank 1 is dead");
    expect_end("stall in=api", 2, IMPATIENT, "rank 0 has waited 0.1 s in MPI_Wait");
    expect_end("stall in=window", 2, IMPATIENT, "in MPI_Win_free, and rank 1 is dead");
    expect_end("stall in=file", 2, IMPATIENT, "in MPI_File_set_view, and rank 1 is dead");
    expect_end("stall in=open", 2, IMPATIENT, "in MPI_File_open, ");
    expect_end("stall in=intercommunicator", 2, IMPATIENT, "in MPI_Bcast, and rank 1 is dead");
}

Test(stall_limit, spares_calls_that_the_dead_are_no_part_of)
{
    expect_survival("bystanders", 3, 2, "UNDYING_STALL_LIMIT=300ms");
}

Test(collectives, that_stay_the_mpis_fail_on_all_survivors_if_a_rank_dies_while_it_waits)
{
    expect_survival("led", 3, 2, "");
    expect_survival("led", 3, 2, "UNDYING_ON_DEATH=continue");
}

Test(communicators, take_their_mode_from_an_info_key_and_keep_it_in_a_shrink)
{
    expect_survival("modes", 4, 2, "");
}

Test(backstop, ends_a_job_in_which_all_survivors_wait)
{
    /* Rank 1 waits in MPI_Finalize, and gets through if the others are ended before it is. */
    const struct result *result = supervise("deadlock", 4, "UNDYING_STALL_LIMIT=300ms");
    expect_that(result, result->status == 75 &&
                            occurrences(result, "in MPI_Recv, and so has every survivor in some "
                                                "call, after rank 0 died first"));
}

Test(backstop, spares_a_slow_file_and_any_slow_collective_after_a_shrink)
{
    expect_survival("checkpoint", 3, 2, "UNDYING_STALL_LIMIT=300ms");
}
