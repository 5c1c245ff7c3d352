/* `undying run` on a real Slurm cluster, of which each case has its own. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/harness/job.h"

#define RANKS "tests/launch/ranks "
#define CRASH(node) "\"command=exec tests/launch/slurm.sh crash " node "\""

static void need_clusters(void)
{
    if (is_open_mpi)
        cr_skip_test("it needs PMIx, under which no node can be lost");
    if (geteuid() != 0 || run_shell(10, "PATH=$PATH:/usr/sbin; command -v slurmd && "
                                        "unshare --net --pid --mount-proc --fork true")
                              ->status)
        cr_skip_test("the cluster needs Slurm, root and namespaces");
}

static const struct result *on_slurm(const char *command)
{
    need_clusters();
    return run_shell(240,
                     "EXPECTED_RANKS=6 LD_PRELOAD=$PWD/tests/harness/libpolite.so "
                     "tests/launch/slurm.sh bash -c '%s'",
                     command);
}

static const struct result *in_allocation(const char *allocation, const char *line)
{
    return on_slurm(text("salloc --quiet --no-kill %s " UNDYING " run %s", allocation, line));
}

static bool is_clean(const struct result *result)
{
    return !occurrences(result, "srun: ") && !occurrences(result, "slurmstepd");
}

static void lose_a_node_and_a_rank(const char *arguments, const char *lost)
{
    const char *runs = getenv("CHAOS_RUNS");
    for (long run = runs ? strtol(runs, NULL, 10) : 1; run > 0; run--) {
        const struct result *result = in_allocation(
            "-N3 -n6", text("--on-death continue --silence-limit 1h " RANKS "sums %s", arguments));
        expect_that(result, result->status == 0 && occurrences(result, "has finished") == 3);
        expect_that(result, occurrences(result, lost) == 1 && is_clean(result));
    }
}

Test(slurm, lets_sums_go_on_without_a_node_and_then_a_rank)
{
    lose_a_node_and_a_rank("node=0xc victim=1 " CRASH("n2"), "lost ranks 1 on n1, 2-3 on n2\n");
}

Test(slurm, lets_sums_go_on_without_the_node_of_rank_0)
{
    lose_a_node_and_a_rank("node=3 victim=4 " CRASH("n1"), "lost ranks 0-1 on n1, 4 on n3\n");
}

Test(slurm, restarts_on_a_spare_node_or_on_those_that_are_left)
{
    for (int nodes = 3; nodes <= 4; nodes++) {
        const struct result *result =
            in_allocation(text("-N%d -n%d", nodes, 2 * nodes),
                          "-n6 -N3 --restarts 1 " RANKS "attempts failing=1 victim=2 " CRASH("n2"));
        expect_that(result, result->status == 0 && is_clean(result) &&
                                occurrences(result, "attempt 2 of 2, without n2\n") == 1 &&
                                occurrences(result, "of 6 in attempt 2") == 6);
    }
}

Test(slurm, ends_a_batch_job_cleanly_and_keeps_reports_out_of_the_ranks_files)
{
    const struct result *result = on_slurm(
        "out=/run/cluster/out; sbatch --quiet --wait --no-kill -N3 -n6 -o $out --wrap \"" UNDYING
        " run -o $out.%t " RANKS "ending first=kill then=exit status=3\"; echo status $?; "
        "cat $out; grep -c ^rank $out.?; grep -v ^rank $out.? | sed s/^/stray:/");
    expect_that(result, occurrences(result, "status 75\n") && is_clean(result) &&
                            occurrences(result, "4 of 6 ranks finished; lost rank 1 on n1; "));
    expect_that(result, occurrences(result, ":1\n") == 4 && !occurrences(result, "stray:"));
}

Test(slurm, is_chosen_unless_the_options_are_another_launchers)
{
    const struct result *result = on_slurm(
        "salloc --quiet -N3 bash -c \"" UNDYING " run -n 6 -ppn 2 " RANKS "ending first=fatal; "
        "echo status \\$?; " UNDYING " run -n 3 -genv WORD hydra printenv WORD; "
        "srun -n2 " UNDYING " run -n 1 true 2>&1 | grep ^undying; " UNDYING " wireup -n 3\"");
    expect_that(result, occurrences(result, "ranks finished; rank 1 on n1 ") &&
                            !occurrences(result, "status 75") && is_clean(result));
    expect_that(result, occurrences(result, "hydra\n") == 3 &&
                            occurrences(result, "but not a lost node") == 1);
    expect_that(result, occurrences(result, "a launcher has started it") == 2 &&
                            occurrences(result, "3 rank(s) on 3 node(s)") == 1);
}

/* Slurm's nodes share one network here, so this one runs under Hydra. The outer namespace ends the
 * processes that are left on the unplugged host. */
Test(hosts, that_fall_silent_are_lost_and_avoided)
{
    need_clusters();
    const struct result *result =
        run_shell(120, "unshare --pid --mount-proc --kill-child tests/faults/cluster.sh "
                       "--silence-limit 3s --restarts 1 " RANKS "attempts victim=2 failing=1 "
                       "'command=tests/faults/cluster.sh unplug host2'");
    expect_that(result, result->status == 0 && occurrences(result, "lost ranks 2-3 on host2") &&
                            occurrences(result, "attempt 2 of 2, without host2\n") &&
                            occurrences(result, "of 6 in attempt 2") == 6);
}
