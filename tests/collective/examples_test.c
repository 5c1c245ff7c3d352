/* The examples that go on without a rank, run as their comments say. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/job.h"

static const struct result *run(const char *command, int ranks, const char *kills)
{
    return run_job((struct job){command, ranks, 1, SUPERVISED, "OMP_NUM_THREADS=1",
                                .options = text("--on-death continue %s", kills)});
}

Test(examples, the_estimate_outlives_rank_0_and_another)
{
    const struct result *result = run("examples/pi", 6, "--kill 0@0.1s --kill 4@0.2s");
    const char *answer = strstr(result->output, "pi is ");
    expect_that(result, result->status == 0 && answer);
    expect_that(result, fabs(strtod(answer + strlen("pi is "), NULL) - M_PI) < 0.05);
    expect_that(result, occurrences(result, text("%.13s", answer)) == 4 &&
                            occurrences(result, "; 4 ranks threw") == 4);
}

Test(examples, a_missing_result_is_made_again)
{
    const struct result *result = run("examples/redo", 4, "--kill 2@0.1s");
    expect_that(result, result->status == 0 && occurrences(result, "task of rank 2 again") == 1 &&
                            occurrences(result, "from 1 to 4 is 30"));
}

Test(examples, a_lost_workers_rows_are_zeros_in_python)
{
    const char *python = python_or_skip();
    const struct result *result = run(text("%s -B examples/rows.py", python), 4, "--kill 2@0.1s");
    expect_that(result, result->status == 0 &&
                            occurrences(result, "sums: 1000 1000 1000 1000 0 0 1000 1000"));
}
