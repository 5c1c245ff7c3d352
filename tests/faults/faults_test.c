#include <stdlib.h>

#include "tests/faults/aftermath.h"

static long from_environment(const char *name, long otherwise)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

static int draw_victims(int count, int ranks, int spared)
{
    int victims = 0;
    while (__builtin_popcount((unsigned)victims) < count)
        victims |= 1 << lrand48() % ranks & ~(1 << spared);
    return victims;
}

Test(deaths, at_random_moments_cost_no_survivor_a_byte)
{
    static const int sizes[] = {8, 64 << 10, 16 << 20};
    long first = from_environment("CHAOS_SEED", 0);
    for (long seed = first; seed < first + from_environment("CHAOS_RUNS", 6); seed++) {
        srand48(seed);
        int root = (int)(lrand48() % 8);
        const char *command =
            text(RANKS "chaos seed=%ld size=%d root=%d", seed, sizes[seed % 3], root);
        expect_deaths((struct job){command, 8, .nodes = seed % 2 ? 4 : 1},
                      draw_victims(1 + (int)(lrand48() % 6), 8, root));
        expect_no_leftovers();
    }
}

/* The silence limit is beyond the test's timeout, so only hard evidence can end these. */
Test(deaths, of_the_root_give_the_payload_or_an_error)
{
    for (int nodes = 1; nodes <= 4; nodes *= 2)
        expect_deaths((struct job){text(RANKS "dead_root size=%d", nodes == 2 ? 8 : 16 << 20), 4,
                                   nodes, .environment = "UNDYING_SILENCE_LIMIT=1h"},
                      1);
}

Test(deaths, during_agreements_leave_the_survivors_agreed)
{
    for (int seed = 0; seed < from_environment("CHAOS_RUNS", 4); seed++) {
        srand48(seed);
        expect_deaths(
            (struct job){text(RANKS "agreements seed=%d", seed), 6, .nodes = seed % 2 ? 3 : 1},
            draw_victims(2, 6, 5) | 1);
    }
}

Test(deaths, that_are_played_can_be_shrunk_away_under_a_plain_preload)
{
    for (int thread = 0; thread < 2; thread++)
        expect_success(
            (struct job){RANKS "emulated_shrink victims=5", 5, 2,
                         .environment = text("DYING_LIST=0,2 UNDYING_THREAD=%d", thread)},
            5);
}

Test(deaths, leave_the_solver_example_with_the_right_answer)
{
    const struct result *result = run_job((struct job){"examples/solver", 6, 2, SUPERVISED});
    expect_that(result, result->status == 0 && occurrences(result, "died: signal 9") == 2);
    expect_that(result, occurrences(result, "4 of 6 ranks found the right answer") == 1);
}

static const struct result *end_with(const char *how)
{
    return run_job(
        (struct job){text(RANKS "ending %s", how), 3, 1, SUPERVISED, "UNDYING_STALL_LIMIT=1s"});
}

Test(run, lets_survivors_finish_whether_a_rank_fails_or_is_lost)
{
    const struct result *result = end_with("how=exit victims=2");
    expect_that(result, result->status == 3 &&
                            occurrences(result, "died: exit status 3 before MPI_Finalize") == 1);
    expect_that(result, occurrences(result, "attribute deleted") == 2 &&
                            occurrences(result, "undying: rank 1 on "));
    if (!is_open_mpi) { /* which calls no callback of the program's from in there */
        result = end_with("how=finalizing victims=2");
        expect_that(result, result->status == 75 && occurrences(result, "has finished") == 2 &&
                                occurrences(result, "died") == 1);
    }
    result = end_with("how=failure victims=2");
    expect_that(result, result->status == 5 && occurrences(result, "attribute deleted") == 3);
}

Test(run, deletes_the_attributes_of_self_latest_first_with_or_without_a_death)
{
    for (int deaths = 0; deaths < 2; deaths++) {
        const struct result *result =
            expect_success((struct job){text(RANKS "attributes victims=%d", 2 * deaths), 2, 1,
                                        SUPERVISED, "UNDYING_ON_DEATH=continue"},
                           2 - deaths);
        expect_that(result, occurrences(result, "<early><replaced><again><put><set>") == 1);
    }
}

Test(run, ends_the_job_on_an_abort_or_a_barrier_that_lacks_a_rank)
{
    const struct result *result = end_with("how=abort victims=2 barrier=1");
    expect_that(result, result->status == 7 && !occurrences(result, "has finished"));
    result = end_with("how=kill victims=2 barrier=1");
    expect_that(result,
                result->status == 75 &&
                    occurrences(result, "fatal error in MPI_Barrier, after rank 1 died first"));
}

Test(run, ends_the_job_on_a_fatal_error_in_a_broadcast)
{
    const struct result *result = end_with("how=fatal victims=2");
    expect_that(result, result->status != 0 && result->status != 124 &&
                            !occurrences(result, "undying: rank 1 on "));
}

Test(run, leaves_the_mpis_finalize_behind_at_the_stall_limit)
{
    if (is_open_mpi)
        cr_skip_test("it calls no callback of the program's from in there");
    const struct result *result = end_with("how=lingering victims=2");
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == 3 &&
                            !occurrences(result, "died"));
}

Test(run, ends_a_rank_that_stops_inside_finalize)
{
    const struct result *result = run_job((struct job){RANKS "ending how=stopping victims=2", 3, 1,
                                                       SUPERVISED, "UNDYING_SILENCE_LIMIT=2s"});
    expect_that(result, result->status == 75 && occurrences(result, "has finished") == 2 &&
                            occurrences(result, "is lost by eviction") == 1);
}

Test(run, lets_survivors_take_their_time_over_a_group_of_their_own)
{
    const char *impatient = "UNDYING_STALL_LIMIT=500ms";
    expect_deaths((struct job){RANKS "late_group", 3, .environment = impatient}, 2);
    expect_deaths((struct job){RANKS "late_across", 3, .environment = impatient}, 2);
}

Test(run, makes_room_for_a_connection_to_every_rank)
{
    const struct result *result = run_job((struct job){RANKS "descriptors", 4, 4, SUPERVISED});
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == 4);
}

Test(run, passes_options_arguments_and_input_through)
{
    const struct result *result =
        run_shell(60,
                  "echo typed | " UNDYING " run -n 1 --stats %s --distance=3 sh -c 'cat; printf "
                  "\"<%%s>\" \"$@\" $WORD $UNDYING_DISTANCE "
                  "$UNDYING_STATS; printf \"\\036x\" >&2' sh : '' -n 'a b'",
                  is_open_mpi ? "-x WORD=word" : "-genv WORD word");
    expect_that(result, result->status == 0 && occurrences(result, "typed\n") &&
                            occurrences(result, "\036x"));
    expect_that(result, occurrences(result, "<:><><-n><a b><word><3><on>"));
    result = run_shell(60, UNDYING " run -n 2 ./missing");
    expect_that(result, result->status == 127 && occurrences(result, "cannot run ./missing"));
}

Test(run, passes_an_interrupt_through)
{
    const struct result *result = run_shell(
        60, "set -m; out=$TEST_TMPDIR/out; : >$out; " UNDYING " run -n 2 " RANKS
            "steady seconds=100 >>$out & "
            "until [ $(grep -c pid $out) = 2 ]; do sleep 0.05; done; kill -INT $!; wait $!");
    expect_that(result,
                result->status != 0 && result->status != 124 && !occurrences(result, "died"));
}

static const struct result *on_cluster(const char *silence_limit, const char *command)
{
    if (is_open_mpi)
        cr_skip_test("the cluster is made for Hydra");
    if (run_shell(10, "unshare --map-root-user --net --mount true")->status)
        cr_skip_test("this user may not make namespaces");
    const struct result *result = run_shell(
        120, "tests/faults/cluster.sh --stats --on-death continue --silence-limit %s " RANKS "%s",
        silence_limit, command);
    expect_that(result, result->status == 0 && occurrences(result, "transport shm+ofi/") >= 4);
    return result;
}

Test(cluster, outlives_all_ranks_of_a_host)
{
    const struct result *result = on_cluster("1h", "chaos victims=0xc size=1000000");
    expect_that(result,
                occurrences(result, "has finished") == 4 && occurrences(result, "died") == 2);
    result = on_cluster("1h", "dead_root victims=3 size=1000000");
    expect_that(result, occurrences(result, "had the error") == 4 &&
                            occurrences(result, "has finished") == 4);
}

Test(cluster, goes_on_without_a_host_that_is_cut_off)
{
    const struct result *result = on_cluster(
        "1s", "cut_off victims=0xc size=1000000 'cut=tests/faults/cluster.sh cut host2'");
    expect_that(result,
                occurrences(result, "had errors") == 2 && occurrences(result, "has finished") == 6);
}

Test(cluster, goes_on_when_two_hosts_lose_only_each_other)
{
    const struct result *result =
        on_cluster("1s", "broken_path 'cut=tests/faults/cluster.sh cut host1 3'");
    expect_that(result, occurrences(result, "although the other ranks can") >= 1 &&
                            occurrences(result, "still summed") >= 2 &&
                            occurrences(result, "has finished") == 6);
}
