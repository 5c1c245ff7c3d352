#include <stdlib.h>
#include <string.h>

#include "tests/harness/job.h"

#define BENCH UNDYING " bench --rounds 1 --time 1us "
#define SABOTAGE "tests/bench/libsabotage.so"

Test(bench, times_every_operation_and_preloads_the_interposer_itself)
{
    const struct result *result =
        run_job((struct job){BENCH "--format csv --operations all --sizes '8, 5 KiB'", 2, 1, PLAIN,
                             "UNDYING_STATS=1 UNDYING_COLLECTIVES=none"});
    expect_that(result, result->status == 0 &&
                            occurrences(result, "operation,form,bytes,undying_us,mpi_us,gain\n"));
    expect_that(result, occurrences(result, ",blocking,8,") == 9 &&
                            occurrences(result, ",blocking,5120,") == 9 &&
                            occurrences(result, "barrier,blocking,0,"));
    expect_that(result, !occurrences(result, "wrong") && !occurrences(result, ",-"));
    expect_that(result, occurrences(result, "(10 of 10)") &&
                            occurrences(result, "export UNDYING_COLLECTIVES=") == 1 &&
                            statistic(result, "served") > 0);
}

Test(bench, gets_through_every_form_whatever_the_mpi_breaks)
{
    const struct result *result = run_job((struct job){
        BENCH "--format csv --operations all --forms all --sizes 8,300000", 3, 1, PLAIN});
    expect_that(result, result->status == 0 && occurrences(result, ",persistent,") == 19 &&
                            occurrences(result, ",nonblocking,") == 19);
}

Test(bench, leaves_a_slower_operation_to_the_mpi)
{
    const struct result *result = run_job(
        (struct job){BENCH "--operations scatter --sizes 8", 2, 1, PRELOADED, .preload = SABOTAGE});
    expect_that(
        result,
        result->status == 0 &&
            occurrences(
                result,
                "export UNDYING_COLLECTIVES=bcast,barrier,reduce,allreduce,allgather,gather\n"));
}

Test(bench, fails_on_a_wrong_result)
{
    const struct result *result = run_job(
        (struct job){BENCH "--operations gather --sizes 8", 2, 1, PRELOADED, .preload = SABOTAGE});
    expect_that(result, result->status == 1 && occurrences(result, " wrong ") == 2 &&
                            !occurrences(result, "export"));
}

Test(bench, takes_no_commas_for_thousands)
{
    const struct result *result = run_shell(60, BENCH "--sizes 1,048,576");
    expect_that(result, result->status == 2 && occurrences(result, "not thousands"));
}

Test(bench, explains_bad_arguments)
{
    const struct result *result =
        run_shell(60, BENCH "--sizes 8,big; " BENCH "--forms none; " BENCH);
    expect_that(result,
                result->status == 2 && occurrences(result, "--sizes=\"big\" is not valid") &&
                    occurrences(result, "nothing to time") && occurrences(result, "only one rank"));
}

static long served_by(const char *method, long *calls)
{
    const struct result *result =
        run_job((struct job){text("benchmarks/collectives --seconds 0.001 --method %s "
                                  "bcast,persistent,strided,9000,rotating,apart",
                                  method),
                             2, .environment = "UNDYING_STATS=1"});
    const char *row = strstr(result->output, "rotating,apart,");
    expect_that(result, result->status == 0 && row);
    *calls = strtol(strchr(row + strlen("rotating,apart,"), ',') + 1, NULL, 10);
    return statistic(result, "served");
}

Test(benchmarks, reach_the_mpi_past_the_interposer)
{
    long calls = 0;
    long served = served_by("call", &calls);
    cr_assert(calls > 0 && served >= 2 * calls);
    cr_assert_leq(served_by("own", &calls), 2, "only the closing barrier may be served");
}

/* The machine is four times as slow in round 2, which only the peer `a` has all figures for. */
Test(benchmarks, pair_figures_by_round_and_pick_the_fastest_peer)
{
    const struct result *result =
        run_shell(60, "cd $TEST_TMPDIR; { echo heading; printf "
                      "'node,%%s,call,reduce,blocking,int,8,fixed,apart,%%s\\n' "
                      "1,undying 1 1,a 2 1,b 9 1,c wrong 2,undying 4 2,a 8 2,b crashed; } | "
                      "awk -F, -v csv=rows -v curves=curves -f $OLDPWD/benchmarks/summarize.awk && "
                      "cat rows curves");
    expect_that(result, occurrences(result, "apart,undying,2.5,5,a,2.000\n") &&
                            occurrences(result, "reduce,blocking,8,2\n") &&
                            occurrences(result, "Left out of node: c: wrong"));
}
