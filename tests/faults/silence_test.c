/* These cases wait out the silence limit, so several run at once. */
#include <mpi.h>

#include "tests/faults/aftermath.h"

#define IMPATIENT "UNDYING_SILENCE_LIMIT=1s"

Test(silence, spares_a_rank_that_is_busy)
{
    expect_deaths(
        (struct job){RANKS "busy seconds=3 size=16000000", 4, 2, .environment = IMPATIENT}, 0);
}

Test(silence, spares_ranks_whose_mates_broadcast_without_pause)
{
    expect_deaths((struct job){RANKS "noisy_mates", 3, .environment = IMPATIENT}, 0);
}

Test(silence, spares_a_rank_that_copies_slowly)
{
    for (int slow = 0; slow <= 2; slow += 2)
        expect_deaths(
            (struct job){text(RANKS "slow_copy slow=%d", slow), 3, .environment = IMPATIENT}, 0);
}

Test(silence, ends_an_evicted_rank_that_is_stuck_in_the_mpi)
{
    const struct result *result =
        expect_success((struct job){RANKS "stopped victims=2 wake=1 scan=1", 4, 1, SUPERVISED,
                                    IMPATIENT " UNDYING_STALL_LIMIT=200ms"},
                       3);
    expect_that(result, occurrences(result, "it was evicted, and is stuck in MPI_") == 1);
}

Test(silence, spares_a_job_that_is_suspended)
{
    const struct result *result = run_shell(
        120, "out=$TEST_TMPDIR/out; : >$out; " IMPATIENT " MPIR_CVAR_NUM_CLIQUES=2 " UNDYING
             " run -n 4 " RANKS "steady seconds=5 >>$out & "
             "until [ $(grep -c pid $out) = 4 ]; do sleep 0.05; done; pids=$(awk '/pid/ {print "
             "$2}' $out); "
             "kill -STOP $pids && sleep 3 && kill -CONT $pids && wait $! && cat $out");
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == 4 &&
                            !occurrences(result, "evicted"));
}

Test(silence, evicts_a_stopped_rank_which_wakes_to_errors)
{
    for (int nodes = 1; nodes <= 4; nodes *= 4) {
        const struct result *result =
            expect_success((struct job){RANKS "stopped victims=2 wake=1 size=1000000", 4, nodes,
                                        SUPERVISED, IMPATIENT},
                           4);
        expect_that(result, occurrences(result, "rank 1 is evicted: it has been silent") &&
                                occurrences(result, "had errors") == 1);
    }
}

Test(silence, ends_the_job_though_the_evicted_rank_never_wakes_or_fails_fatally)
{
    expect_success((struct job){RANKS "stopped victims=2", 4, 2, SUPERVISED, IMPATIENT}, 3);
    const struct result *result = expect_success(
        (struct job){RANKS "stopped victims=2 wake=1 fatal=1", 4, 2, SUPERVISED, IMPATIENT}, 3);
    expect_that(result, occurrences(result, "it was evicted, and its errors are fatal") == 1);
    expect_no_leftovers();
}

Test(silence, lets_an_evicted_rank_abort_only_itself)
{
    const struct result *result = expect_success(
        (struct job){RANKS "stopped victims=2 wake=1 abort=1", 4, 1, SUPERVISED, IMPATIENT}, 3);
    expect_that(result, occurrences(result, "had errors") == 1 &&
                            occurrences(result, "is lost by eviction") == 1);
}

/* MPICH 4.0 defines this handler, but fails an assertion when it is set. */
#if defined MPI_ERRORS_ABORT && (!defined MPICH_NUMVERSION || MPICH_NUMVERSION >= 50000000)
Test(silence, ends_only_the_evicted_rank_whose_errors_abort)
{
    const struct result *result = expect_success(
        (struct job){RANKS "stopped victims=2 wake=1 errors_abort=1", 4, 1, SUPERVISED, IMPATIENT},
        3);
    expect_that(result, occurrences(result, "it was evicted, and its errors are fatal") == 1);
}
#endif
