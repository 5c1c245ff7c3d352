/* `undying run` under the MPI's own launcher. The cases mostly wait, so several run at once. */
#include "tests/harness/job.h"

#define RANKS "tests/launch/ranks "

static const struct result *run(int ranks, const char *options, const char *command)
{
    return run_job((struct job){command, ranks, 1, SUPERVISED, .options = options});
}

Test(status, of_a_loss_is_75_unless_it_is_accepted)
{
    static const char *const losses[] = {"kill", "term", "exit"};
    for (int i = 0; i < 3; i++) {
        const struct result *result = run(2, "", text(RANKS "ending first=%s", losses[i]));
        expect_that(result, result->status == 75 && occurrences(result, "has finished") == 1);
        expect_that(result, occurrences(result, "1 of 2 ranks finished; lost rank 1 on ") == 1 &&
                                occurrences(result, "--on-death continue") == 1);
    }
    const struct result *result = run(2, "--on-death continue", RANKS "ending first=kill");
    expect_that(result, result->status == 0 && occurrences(result, "lost rank 1 on ") == 1);
    result = run(2, "", "env UNDYING_ON_DEATH=continue " RANKS "ending first=kill");
    expect_that(result, result->status == 0 && occurrences(result, "lost rank 1 on ") == 1);
    result = run(2, "--on-death continue", RANKS "ending first=kill then=abort status=9");
    expect_that(result, result->status == 75 && !occurrences(result, "--on-death continue"));
    result = run(2, "", RANKS "ending first=kill then=list");
    expect_that(result, result->status == 0 && occurrences(result, "lost rank 1 on ") == 1);
}

Test(status, is_decided_by_the_first_event)
{
    static const struct {
        const char *how;
        int status;
    } cases[] = {{"first=exit status=1 then=list", 1},
                 {"first=crash then=abort status=9", 139},
                 {"first=kill then=abort status=9", 75},
                 {"first=kill then=exit status=9", 75},
                 {"first=abort status=9", 9},
                 {"first=abort status=0", 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct result *result =
            run(3, "--on-death continue", text(RANKS "ending %s", cases[i].how));
        expect_that(result, result->status == cases[i].status &&
                                occurrences(result, "rank 1 on ") &&
                                occurrences(result, " of 3 ranks finished") == 1);
    }
}

Test(status, of_a_fatal_error_inside_the_mpi_is_no_loss)
{
    const struct result *result = run(2, "--restarts 1", RANKS "ending first=fatal");
    expect_that(result, result->status != 0 && result->status != 75 && result->status != 124 &&
                            !occurrences(result, "attempt 2"));
}

Test(status, does_not_depend_on_where_standard_error_goes)
{
    const char *to_files = is_open_mpi ? "--output file=$TEST_TMPDIR/errors:nocopy"
                                       : "-errfile-pattern $TEST_TMPDIR/errors";
    const struct result *result = run(2, to_files, RANKS "ending first=exit status=4 2>&-");
    expect_that(result, result->status == 4);
    result = run_shell(10, "grep -rs undying $TEST_TMPDIR/errors*");
    expect_that(result, !*result->output);
}

Test(status, tells_of_a_launcher_that_fails_after_the_ranks_have_finished)
{
    const struct result *result = run_shell(
        60,
        "failing=$TEST_TMPDIR/failing; printf '#!/bin/sh\\n%s \"$@\"; exit 3\\n' >$failing; "
        "chmod +x $failing; " UNDYING " run -n 2 --mpiexec $failing examples/unchanged",
        mpiexec);
    expect_that(result, result->status == 3 && occurrences(result, "has failed with status 3"));
}

Test(run, under_nohup_survives_a_death_after_a_hangup)
{
    const struct result *result = run_shell(
        60, "out=$TEST_TMPDIR/nohup; : >$out; nohup " UNDYING " run -n 2 --on-death continue sh -c "
            "'echo ready; until [ -e $0.go ]; do sleep 0.05; done; exec " RANKS
            "ending first=kill' $out >>$out & "
            "until [ $(grep -c ready $out) = 2 ]; do sleep 0.05; done; "
            "kill -HUP $!; : >$out.go; wait $!");
    expect_that(result, result->status == 0);
}

Test(run, finds_a_program_in_the_working_directory)
{
    const struct result *result = run_shell(60, "cd examples && ../" UNDYING " run -n 2 unchanged");
    expect_that(result, result->status == 0);
}

Test(status, sees_through_a_script)
{
    const struct result *result = run(2, "", "sh -c '" RANKS "ending first=kill; exit $?'");
    expect_that(result, result->status == 75 && occurrences(result, "died: signal 9") == 1);
}

Test(run, lets_a_script_go_on_after_the_other_ranks_have_ended)
{
    const struct result *result =
        run(2, "", "sh -c '" RANKS "idle && sleep 0.$((3 * $PMI_RANK$PMIX_RANK)) && echo tidy'");
    expect_that(result, result->status == 0 && occurrences(result, "tidy\n") == 2);
}

Test(run, ends_a_job_whose_rank_exits_before_mpi_init)
{
    const struct result *result =
        run(2, "", "sh -c '[ $PMI_RANK$PMIX_RANK = 1 ] || exec " RANKS "idle'");
    expect_that(result, result->status == 75 &&
                            occurrences(result, "died: exit status 0 before MPI_Init") == 1);
}

Test(run, waits_for_a_survivor_after_a_kill_at_the_very_end)
{
    const struct result *result = run(3, "--on-death continue", RANKS "slow_result");
    expect_that(result, result->status == 0 && occurrences(result, "result of rank") == 2);
}

Test(run, keeps_a_dead_ranks_place_in_the_launchers_barrier)
{
    const struct result *result = run(2, "--on-death continue", RANKS "late_barrier");
    expect_that(result, result->status == 0 && occurrences(result, "rank 0 has finished") == 1);
}

Test(run, leaves_a_ranks_own_mpi_job_alone)
{
    if (is_open_mpi)
        cr_skip_test("its launcher refuses to run inside itself");
    const struct result *result = run(
        3, "",
        text(RANKS "nested 'command=EXPECTED_RANKS=1 %s -n 1 " RANKS "idle </dev/null'", mpiexec));
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == 3 &&
                            occurrences(result, "2 of 3 ranks finished; lost rank 1 on "));
}

Test(run, says_when_the_library_is_bypassed)
{
    const struct result *result = run(2, "", "env -u LD_PRELOAD examples/unchanged");
    expect_that(result, result->status == 0 && occurrences(result, "unprotected") == 1);
}

Test(run, refuses_a_world_of_another_size)
{
    const struct result *result =
        run(2, "",
            "sh -c 'unset $(env | grep -Eo \"^(PMIX?|OMPI_[^A]|PRTE)_?[A-Za-z0-9_]*\"); exec " RANKS
            "attempts'");
    expect_that(result, result->status == 1 && !occurrences(result, "in attempt") &&
                            occurrences(result, "their MPI_COMM_WORLD has 1") == 1);
}

Test(run, refuses_to_start_from_inside_a_launcher)
{
    static const char *const commands[] = {"run -n 1 true", "wireup -n 1"};
    for (int i = 0; i < 2; i++) {
        const struct result *result = run_shell(60, "%s -n 1 " UNDYING " %s", mpiexec, commands[i]);
        expect_that(result,
                    result->status == 2 && occurrences(result, "a launcher has started it"));
    }
}

Test(run, gives_single_letters_to_the_launcher_and_later_words_to_the_program)
{
    const struct result *result = run_shell(
        10, "ln -s /bin/echo $TEST_TMPDIR/srun; " UNDYING " run -o file -n4 --no-kill -L x "
            "--mpiexec $TEST_TMPDIR/srun --mpi=pmi2 ./app --stats");
    expect_that(result, result->status == 1 && occurrences(result, "has started no rank") &&
                            occurrences(result, " -n 4 -o file --no-kill -L x --mpi=pmi2 /") &&
                            occurrences(result, " +./app +--stats\n"));
    result = run_shell(60, UNDYING " run -n1 echo --mpiexec srun");
    expect_that(result, result->status == 0 && occurrences(result, "--mpiexec srun\n"));
}

Test(run, does_not_spend_time_on_loading_the_mpi)
{
    const struct result *result = run_shell(10, "ldd " UNDYING);
    expect_that(result, occurrences(result, "libc.so") && !occurrences(result, "libmpi"));
}

Test(run, works_with_open_mpis_own_ulfm_on)
{
    if (!is_open_mpi)
        cr_skip_test("only Open MPI has one");
    const struct result *result =
        run(3, "-x OMPI_MCA_mpi_ft_enable=1", RANKS "ending first=kill then=list");
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == 2);
}

Test(kill, takes_the_ranks_that_it_names_or_draws)
{
    const struct result *result =
        run(4, "--kill 0@20ms --kill=random@0-50ms", RANKS "idle deaths=2");
    expect_that(result, result->status == 0 && occurrences(result, "died: signal 9") == 2 &&
                            occurrences(result, "undying: rank 0 on ") == 1 &&
                            occurrences(result, "has finished") == 2);
    result = run(2, "--kill 2@1s", "true");
    expect_that(result, result->status == 2 && occurrences(result, "ranks from 0 to 1"));
}

Test(restarts, follow_losses_only)
{
    const struct result *result = run(2, "--restarts 5", RANKS "attempts first=kill failing=2");
    expect_that(result, result->status == 0 && occurrences(result, "of 2 in attempt 3") == 2 &&
                            !occurrences(result, "attempt 4"));
    result = run(2, "--restarts 1", RANKS "attempts first=kill failing=2");
    expect_that(result, result->status == 75 && occurrences(result, "in attempt") == 4);
    result = run(2, "--restarts 1", RANKS "attempts first=exit status=75 failing=1");
    expect_that(result, result->status == 75 && !occurrences(result, "attempt 2"));
}

Test(restarts, do_not_follow_an_interruption)
{
    const struct result *result = run_shell(
        60,
        "set -m; out=$TEST_TMPDIR/interrupted; : >$out; " UNDYING " run -n 2 --restarts 1 sh -c "
        "'echo ready; exec sleep 50' >>$out & "
        "until [ $(grep -c ready $out) = 2 ]; do sleep 0.05; done; kill -INT $!; wait $!");
    expect_that(result, result->status == 130 && !occurrences(result, "undying: "));
}

Test(restarts, keep_off_a_host_that_is_lost)
{
    if (is_open_mpi)
        cr_skip_test("the cluster is made for Hydra");
    if (run_shell(10, "unshare --map-root-user --net --mount true")->status)
        cr_skip_test("this user may not make namespaces");
    const struct result *result =
        run_shell(120, "tests/faults/cluster.sh --restarts 1 " RANKS "attempts victim=2 failing=1 "
                       "'command=exec tests/faults/cluster.sh crash host2'");
    expect_that(result, result->status == 0 &&
                            occurrences(result, "attempt 2 of 2, without host2\n") &&
                            occurrences(result, "of 6 in attempt 2") == 6);
}
