#include "tests/harness/job.h"

Test(graphs, of_plans_carry_neighbourhood_collectives)
{
    expect_success((struct job){"tests/graph/ranks exported", 6, 2, PLAIN}, 6);
}

Test(graphs, of_the_users_are_followed_or_refused_by_name)
{
    const struct result *result = expect_success((struct job){"tests/graph/ranks given", 6}, 6);
    expect_that(result, occurrences(result, "undying:") == 3 &&
                            occurrences(result, "rank 5 is in a cycle"));
    expect_that(result, occurrences(result, "rank 5 cannot be reached") &&
                            occurrences(result, "rank 5 lists a neighbour"));
}

Test(graphs, of_the_users_are_corrected)
{
    expect_success(
        (struct job){"tests/graph/ranks given dead=6", 6, 3, .environment = "DYING_LIST=1,2"}, 6);
}
