#include "tests/harness/job.h"

Test(huge, counts_and_totals_may_exceed_32_bits)
{
    for (int nodes = 1; nodes <= 2; nodes++) {
        const struct result *result =
            expect_success((struct job){"tests/collectives/huge run", 2, nodes,
                                        .environment = "UNDYING_STATS=1", .timeout = 400},
                           2);
        expect_that(result, statistic(result, "served") == 2 * 8 &&
                                statistic(result, "passed to the MPI") == 0);
    }
}
