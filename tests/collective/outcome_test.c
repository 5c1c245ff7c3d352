/* One outcome among real processes. CHAOS_RUNS and CHAOS_SEED choose the runs of the first case. */
#include <stdlib.h>
#include <string.h>

#include "tests/harness/job.h"

#define RANKS "tests/collective/ranks "

static long from_environment(const char *name, long otherwise)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

/* Any ranks but all, or the two of a node, which are 4 apart. */
static unsigned draw_victims(int nodes)
{
    unsigned victims = nodes > 1 && lrand48() % 2 ? 0x11U << lrand48() % 4 : 0;
    for (long more = lrand48() % 4 + !victims; more; more--)
        victims |= 1U << lrand48() % 8;
    return victims;
}

Test(chaos, leaves_all_survivors_with_the_same_right_outcomes)
{
    static const int sizes[] = {8, 64 << 10, 16 << 20};
    long first = from_environment("CHAOS_SEED", 0);
    for (long seed = first; seed < first + from_environment("CHAOS_RUNS", 12); seed++) {
        srand48(seed);
        int nodes = seed % 2 ? 4 : 1;
        int goes_on = (int)(seed / 2 % 2);
        unsigned victims = draw_victims(nodes);
        int survivors = 8 - __builtin_popcount(victims);
        const struct result *result = run_job(
            (struct job){text(RANKS "chaos seed=%ld size=%d window_ms=%d victims=%u goes_on=%d",
                              seed, sizes[seed % 3], seed % 3 == 2 ? 300 : 50, victims, goes_on),
                         8, nodes, SUPERVISED, "UNDYING_STATS=1",
                         .options = goes_on ? "--on-death continue" : ""});
        const char *digest = strstr(result->output, "digest ");
        expect_that(result, result->status == (goes_on ? 0 : 75) && digest);
        expect_that(result, occurrences(result, text("%.23s", digest)) == survivors &&
                                occurrences(result, "has finished") == survivors);
        expect_that(result, occurrences(result, "passed to the MPI 0,") == survivors);
    }
}

Test(modes, follow_info_keys_and_mismatches_are_errors)
{
    const struct result *result =
        run_job((struct job){RANKS "modes victims=2", 3, 2, .launch = SUPERVISED});
    expect_that(result, occurrences(result, "has finished") == 2 &&
                            occurrences(result, "undying_on_death differs"));
}

Test(finalizing, fails_a_call_that_waits_for_that_rank)
{
    const struct result *result = expect_success((struct job){.command = RANKS "deserter", 3}, 3);
    expect_that(result, occurrences(result, "but rank 1 has called MPI_Finalize") == 2);
}

Test(memory, grows_neither_with_a_roots_lag_nor_with_freed_requests)
{
    const struct result *result =
        expect_success((struct job){RANKS "lead", 2, .environment = "UNDYING_STATS=1"}, 2);
    expect_that(result, statistic(result, "served") > 60000 &&
                            (SANITIZED || statistic(result, "grown by") < 16384));
}

Test(memory, ends_with_an_error_for_a_rank_that_runs_ahead_after_a_death)
{
    expect_success((struct job){RANKS "lead_after_death", 3, 1, SUPERVISED}, 2);
}

Test(memory, holds_back_a_rank_that_runs_ahead_of_a_dead_root_in_continue)
{
    expect_success((struct job){RANKS "lead_past_dead_root", 3, 1, SUPERVISED,
                                .options = "--on-death continue"},
                   2);
}

Test(barrier, lets_one_look_find_what_was_sent_before_it)
{
    const struct result *result =
        expect_success((struct job){RANKS "one_look", 2, .environment = "UNDYING_STATS=1"}, 2);
    expect_that(result,
                statistic(result, "served") >= 80 && !statistic(result, "passed to the MPI"));
}

Test(order, of_blocking_and_nonblocking_calls_may_differ_as_on_the_mpis)
{
    const struct result *result =
        expect_success((struct job){RANKS "crossed", 2, .environment = "UNDYING_STATS=1"}, 2);
    expect_that(result,
                statistic(result, "served") >= 4 && !statistic(result, "passed to the MPI"));
}

Test(rounding, is_the_programs_on_the_librarys_thread_too)
{
    const struct result *result =
        expect_success((struct job){RANKS "rounding", 2, .environment = "UNDYING_STATS=1"}, 2);
    expect_that(result,
                statistic(result, "served") >= 2 && !statistic(result, "passed to the MPI"));
}
