#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/harness/job.h"

#define HERE "tests/dropin/"
#define RANKS HERE "ranks "
#define NO_LEAK_CHECK "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 "
#define PASSED "passed to the MPI"

enum { BRIEF = 9 }; /* broadcasts a rank in the scenario of that name */

static const struct result *with_stats(struct job job)
{
    job.environment = text("UNDYING_STATS=1 %s", job.environment ? job.environment : "");
    return expect_success(job, job.ranks);
}

static const struct result *expect_served(int way, struct job job)
{
    job.nodes = ways[way].nodes;
    job.environment = text("UNDYING_TRANSPORT=%s %s", ways[way].transport,
                           job.environment ? job.environment : "");
    const struct result *result = with_stats(job);
    expect_that(result, occurrences(result, ways[way].named) == job.ranks);
    expect_that(result, statistic(result, "served") > 0);
    /* Over the MPI's own messages only broadcasts are served. They have one row in the table then.
     */
    if (strstr(ways[way].named, "mpi") && statistic(result, PASSED))
        expect_that(result, occurrences(result, "undying: bcast ") == 1);
    else
        expect_that(result, statistic(result, PASSED) == 0);
    return result;
}

/* The counts are a rank's. */
static const struct result *expect_counts(struct job job, long served, long passed)
{
    const struct result *result = with_stats(job);
    expect_that(result, statistic(result, "served") == job.ranks * served &&
                            statistic(result, PASSED) == job.ranks * passed);
    return result;
}

Test(semantics, of_types_requests_errors_progress_lifetimes_and_fork_hold_on_every_transport)
{
    for (int way = 0; way < WAYS; way++) {
        const struct result *result = expect_served(way, (struct job){RANKS "semantics", 3});
        expect_that(result, occurrences(result, "has cleaned up") == 3);
    }
}

Test(semantics, hold_under_undying_run)
{
    const struct result *result =
        expect_served(0, (struct job){RANKS "semantics", 2, .launch = SUPERVISED});
    expect_that(result, occurrences(result, "has cleaned up") == 2);
}

Test(semantics, of_random_programs_match_the_mpis_packing)
{
    for (int way = 0; way < WAYS; way++)
        expect_served(way, (struct job){text(RANKS "differential seed=%d", way + 1), way ? 3 : 4});
}

/* Ranks 0 and 2 share a node, so each has the MPI's messages from near and from far. The MPI picks
 * its own network module. */
Test(semantics, hold_over_the_mpi_within_and_between_nodes_at_once)
{
    const struct result *result = with_stats(
        (struct job){RANKS "threads threads=1", 3, 2,
                     .environment = "UNDYING_TRANSPORT=mpi env -u MPIR_CVAR_CH4_NETMOD"});
    expect_that(result, occurrences(result, "transport mpi\n") == 3 && !statistic(result, PASSED));
}

Test(datatypes, carry_more_than_4_gib_without_a_copy)
{
    if (SANITIZED || sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < 12L << 30)
        cr_skip_test("needs 12 GiB of memory, and no sanitizer");
    expect_served(0, (struct job){RANKS "huge", 2});
}

Test(communicators, come_and_go_without_growth)
{
    for (int way = 0; way < PURE_WAYS; way++) {
        int rounds = SANITIZED ? 2000 : way ? 20000 : 100000;
        const struct result *result =
            expect_served(way, (struct job){text(RANKS "churn rounds=%d", rounds), 2});
        expect_that(result, occurrences(result, "grown by") == 1 &&
                                (SANITIZED || statistic(result, "grown by") < 512));
    }
}

/* Only a link over the MPI takes one for itself. MPICH leaks the attributes of the duplicate that
 * it refuses. */
Test(communicators, are_as_many_as_the_mpi_allows)
{
    long alone = statistic(expect_success((struct job){RANKS "hoard", 2, .launch = PLAIN}, 2),
                           "communicators");
    for (int way = 0; way < PURE_WAYS; way++) {
        const struct result *result =
            expect_served(way, (struct job){RANKS "hoard", 2, .environment = NO_LEAK_CHECK});
        expect_that(result,
                    alone > 2000 && statistic(result, "communicators") >= alone - (way == 1));
    }
}

Test(passed, are_intercommunicators)
{
    expect_counts((struct job){RANKS "intercommunicators", 3}, 0, 3);
}

Test(passed, are_sessions)
{
#ifndef MPI_SESSION_NULL
    cr_skip_test("MPI 3.1 has none");
#endif
    const struct result *result = expect_counts((struct job){HERE "sessions", 2}, 0, 6);
    expect_that(result, occurrences(result, "rank 1: served 0") == 1);
    expect_counts((struct job){HERE "sessions and_world", 2}, 6, 3);
}

Test(threads, broadcast_at_once)
{
    for (int way = 0; way < PURE_WAYS; way++)
        expect_served(way, (struct job){RANKS "threads threads=1", 2});
}

Test(signals, stay_the_applications)
{
    const char *figure = "signals taken";
    long alone =
        statistic(expect_success((struct job){RANKS "signals", 2, .launch = PLAIN}, 2), figure);
    for (int way = 0; way < PURE_WAYS; way++) {
        const struct result *result = expect_served(way, (struct job){RANKS "signals", 2});
        expect_that(result, alone && statistic(result, figure) == alone);
    }
}

Test(other_programs, get_no_library_handler_thread_or_descriptor)
{
    if (SANITIZED)
        cr_skip_test("the sanitizer's own runtime brings all of those");
    const char *look =
        "sh -c 'grep -E \"^(SigCgt|SigIgn|Threads)\" /proc/$$/status; ls /proc/$$/fd; "
        "grep -o \"/.*\" /proc/$$/maps | grep -v libundying_pmpi | sort -u'";
    char *alone = strdup(run_shell(20, "%s", look)->output);
    const struct result *result =
        run_shell(20, "UNDYING_STATS=1 CORRT_DIST=bad LD_PRELOAD=" INTERPOSER " %s", look);
    expect_that(result, strstr(alone, "Threads:\t1") && strcmp(result->output, alone) == 0);
    free(alone);
}

Test(other_programs, such_as_the_launcher_pass_the_interposer_on)
{
    const struct result *result = run_shell(
        120, NO_LEAK_CHECK "UNDYING_STATS=1 LD_PRELOAD=$PWD/" INTERPOSER " %s -n 2 " RANKS "brief",
        mpiexec);
    expect_that(result, result->status == 0 && statistic(result, "served") == 2L * BRIEF);
}

Test(other_mpis, get_their_calls_after_a_warning)
{
    const char *command = "LD_PRELOAD=" INTERPOSER " " HERE "interpreter " HERE "libother_mpi.so";
    const struct result *result = run_shell(20, "%s", command);
    expect_that(result, result->status == 0 && occurrences(result, "uses another MPI") == 1 &&
                            occurrences(result, "arrived whole") == 1);
    result =
        run_job((struct job){HERE "interpreter " HERE "libother_mpi.so", 1, .launch = SUPERVISED});
    expect_that(result, result->status != 0 && occurrences(result, "could not survive") == 1);
}

Test(libraries, interpose_only_from_the_interposer_which_needs_the_other)
{
    const struct result *result =
        run_shell(20, "nm -Dg --defined-only prefix/lib/libundying.so.0 | grep -v ' undying_'");
    expect_that(result, !*result->output);
    result = run_shell(20, "cp " INTERPOSER " $HOME && LD_PRELOAD=$HOME/libundying_pmpi.so " HERE
                           "fortran_MPIF_H");
    expect_that(result, result->status == 1 && occurrences(result, "needs libundying.so") == 1);
}

Test(libraries, the_static_one_works_beside_the_interposer_but_refuses_undying_run)
{
    const struct result *result =
        run_job((struct job){HERE "static", 3, 2, .environment = "DYING_LIST=1"});
    expect_that(result, result->status == 0 && occurrences(result, "has 0.01") == 2 &&
                            occurrences(result, "rank 1 has 0\n"));
    result = run_job((struct job){HERE "static", 2, .launch = SUPERVISED});
    expect_that(result, result->status != 0 && result->status != 124 &&
                            occurrences(result, "must link libundying.so") &&
                            !occurrences(result, "has 0"));
}

static void expect_fortran(const char *loader, const char *file, int way)
{
    if (run_shell(20, "test -s " HERE "%s", file)->status != 0)
        cr_skip_test(
            "gfortran cannot read this MPI's modules: pass --action_env=FC=<its compiler>");
    const char *command = text("%s " HERE "%s", loader, file);
    const struct result *result = expect_served(way, (struct job){command, 2});
    expect_that(result,
                occurrences(result, "served 5,") == 2 && occurrences(result, "deleted") == 4);
    result = expect_success((struct job){command, 2, 1, SUPERVISED,
                                         "DESERT=1 UNDYING_ON_DEATH=continue " NO_LEAK_CHECK},
                            1);
    const char *latest = strstr(result->output, "deleted 2");
    expect_that(result, occurrences(result, "died") == 1 && occurrences(result, "deleted") == 2 &&
                            latest && strstr(latest, "deleted 1"));
}

Test(languages, mpif_h_is_served)
{
    expect_fortran("", "fortran_MPIF_H", 1);
}

Test(languages, use_mpi_is_served)
{
    expect_fortran("", "fortran_USE_MPI", 2);
}

Test(languages, use_mpi_f08_is_served)
{
    expect_fortran("", "fortran_USE_MPI_F08", 0);
}

Test(languages, fortran_is_served_when_an_interpreter_loads_it_later)
{
    expect_fortran(HERE "interpreter", "libfortran.so", 0);
}

Test(languages, cxx_is_served_when_linked_to_the_interposer)
{
    expect_counts((struct job){HERE "cxx", 2, .launch = PLAIN}, 3, 0);
}

Test(languages, python_is_served)
{
    const char *python = python_or_skip();
    expect_counts(
        (struct job){text("%s -c 'from mpi4py.MPI import COMM_WORLD as world; "
                          "assert world.bcast([world.rank]) == [0]; "
                          "data = bytearray([world.rank] * 99); world.Ibcast(data).Wait(); "
                          "assert not any(data); print(\"has finished\")'",
                          python),
                     2},
        3, 0);
}

/* The MPIs themselves are kept off what is taken away. Behind another malloc, the leak checker
 * cannot tell the dynamic linker's allocations. */
#define SELF_SUFFICIENT                                                                            \
    "UCX_TLS=self,sysv MPIR_CVAR_CH4_CMA_ENABLE=0 OMPI_MCA_smsc=^cma "                             \
    "OMPI_MCA_btl_sm_backing_directory=$HOME " NO_LEAK_CHECK

/* Whatever path the ranks take, they take it together.
 */
static const struct result *endure(const char *scarce, int way, const char *more)
{
    const struct result *result = with_stats(
        (struct job){RANKS "brief", 2, .preload = HERE "libscarcity.so", .timeout = 30,
                     .environment = text(SELF_SUFFICIENT "SCARCE=%s UNDYING_TRANSPORT=%s %s",
                                         scarce, ways[way].transport, more)});
    long served = statistic(result, "served");
    expect_that(result, served + statistic(result, PASSED) == 2L * BRIEF &&
                            occurrences(result, text("served %ld,", served / 2)) == 2);
    return result;
}

Test(containers, without_descriptors_or_single_copy_are_served)
{
    const struct result *result = endure("descriptors", 0, "");
    expect_that(result, statistic(result, PASSED) == 0);
    result = endure("syscalls", 0, "");
    expect_that(result, statistic(result, PASSED) == 0);
}

Test(containers, with_a_full_dev_shm_or_separate_ipc_namespaces_are_served)
{
    const char *box =
        "unshare -Urm sh -c 'mount -t tmpfs -o size=64m none /dev/shm && exec env \"$@\"' -";
    if (run_shell(20, "%s true", box)->status != 0)
        cr_skip_test("needs user namespaces");
    const struct result *result = endure("dev_shm", 0, box);
    expect_that(result, occurrences(result, "transport shm\n") == 2 && !statistic(result, PASSED));
    result = endure("ipc", 0, text("UCX_TLS=self,posix %s", box));
    expect_that(result, occurrences(result, "transport ofi/") == 2 && !statistic(result, PASSED));
}

Test(containers, without_a_request_to_spare_give_an_error_and_go_on)
{
    expect_served(0, (struct job){RANKS "no_handles", 2, .preload = HERE "libscarcity.so",
                                  .timeout = 30, .environment = NO_LEAK_CHECK "SCARCE=requests"});
}

Test(containers, without_a_thread_to_spare_finalize_under_undying_run)
{
    const struct result *result = expect_served(
        0, (struct job){RANKS "brief", 2, .launch = SUPERVISED, .preload = HERE "libscarcity.so",
                        .timeout = 30, .environment = NO_LEAK_CHECK "SCARCE=threads"});
    expect_that(result, occurrences(result, "a thread was refused") == 2 &&
                            occurrences(result, "the MPI is finalized") == 2);
}

/* Rank 1 comes first, and rank 0 has the allocations that only the first of a node makes. */
Test(containers, survive_each_allocation_of_set_up_failing_on_one_rank)
{
    int failures = 0;
    for (int turn = 0; turn < 3; turn++) {
        const char *victim = turn == 1 ? "SCARCE_RANK=0" : "SCARCE_RANK=1";
        while (occurrences(endure("$HOME/tried", turn / 2, victim), "an allocation has failed"))
            failures++;
    }
    run_shell(20, "rm $HOME/tried");
    cr_assert_geq(failures, 15);
}
