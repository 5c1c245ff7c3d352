#include <stdlib.h>
#include <string.h>

#include "tests/harness/job.h"

#define MISTAKES "tests/conformance/mistakes "
#define ORPHANS "tests/conformance/orphans "
#define SURVIVING "UNDYING_ON_DEATH=continue UNDYING_STATS=1"

static const struct result *expect_served(struct job job, int finishing)
{
    job.environment = SURVIVING;
    const struct result *result = expect_success(job, finishing);
    expect_that(result, statistic(result, "served") > 0);
    return result;
}

Test(mismatches, give_an_error_and_leave_the_next_broadcast_working)
{
    expect_served((struct job){MISTAKES "all", 3}, 3);
    expect_served((struct job){MISTAKES "all", 5, .nodes = 4}, 5);
}

Test(mismatches, with_a_rank_that_finalizes_give_an_error)
{
    expect_served((struct job){MISTAKES "desertion", 4, .nodes = 2}, 4);
}

Test(dead_roots, leave_their_broadcasts_to_ranks_that_call_later)
{
    expect_served((struct job){ORPHANS "late late=6", 3, 1, SUPERVISED}, 2);
    expect_served((struct job){ORPHANS "late late=10 witness=2", 4, 4, SUPERVISED}, 3);
}

static long from_environment(const char *name, long otherwise)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

Test(dead_roots, leave_all_survivors_with_the_same_outcomes)
{
    enum { RANKS = 6 };
    static const int sizes[] = {8, 64 << 10, 4 << 20};
    long first = from_environment("CHAOS_SEED", 0);
    for (long seed = first; seed < first + from_environment("CHAOS_RUNS", 4); seed++) {
        srand48(seed);
        int root = (int)(lrand48() % RANKS);
        int victims = 1 << root | 1 << lrand48() % RANKS;
        int survivors = RANKS - __builtin_popcount((unsigned)victims);
        const struct result *result =
            expect_served((struct job){text(ORPHANS "at_random seed=%ld size=%d root=%d victims=%d",
                                            seed, sizes[seed % 3], root, victims),
                                       RANKS, seed % 2 ? 4 : 1, SUPERVISED},
                          survivors);
        const char *line = strstr(result->output, "outcomes: ");
        expect_that(result, line);
        expect_that(result,
                    occurrences(result, text("%.*s", (int)strcspn(line, "\n"), line)) == survivors);
    }
}
