/* Set-up on machines with awkward networks, limits and hardware. */
#include <regex.h>
#include <string.h>

#include "tests/harness/job.h"

#define HERE "tests/setup/"
#define RANKS HERE "ranks "
#define PASSED "passed to the MPI"

static const struct result *with_stats(struct job job)
{
    job.environment = text("UNDYING_STATS=1 %s", job.environment ? job.environment : "");
    return expect_success(job, job.ranks);
}

/* The scenarios make one broadcast from each rank. */
static bool all_served(const struct result *result, int ranks)
{
    return occurrences(result, text("served %d,", ranks)) == ranks;
}

static bool none_served(const struct result *result, int ranks)
{
    return occurrences(result, "served 0,") == ranks && statistic(result, PASSED) >= ranks * ranks;
}

static bool was_refused(const struct result *result, const char *cause)
{
    return result->status != 0 && result->status != 124 &&
           occurrences(result, "could not survive a death") == 1 && occurrences(result, cause) == 1;
}

/* Whether the closing table has this row, with any time. */
static bool has_row(const struct result *result, const char *operation, int calls, int bytes,
                    const char *run_by)
{
    regex_t row;
    cr_assert_eq(
        regcomp(&row,
                text("undying: %s +%d +%d +[0-9]+\\.[0-9]+  %s", operation, calls, bytes, run_by),
                REG_EXTENDED | REG_NOSUB),
        0);
    bool found = regexec(&row, result->output, 0, NULL, 0) == 0;
    regfree(&row);
    return found;
}

static void need_namespaces(void)
{
    if (is_open_mpi || run_shell(20, HERE "hosts.sh linked true")->status)
        cr_skip_test("this needs Hydra, and network namespaces");
}

/* The MPI's own messages stay in shared memory. */
static struct job on_two_hosts(const char *kind, enum launch launch)
{
    return (struct job){HERE "hosts.sh enter " RANKS "rotate", 2, 2, launch,
                        text(HERE "hosts.sh %s env -u FI_TCP_IFACE -u FI_PROVIDER "
                                  "MPIR_CVAR_CH4_NETMOD=ucx UCX_TLS=self,sysv",
                             kind)};
}

Test(interfaces, that_lead_nowhere_are_passed_over, .init = need_namespaces)
{
    const struct result *result = with_stats(on_two_hosts("linked", PRELOADED));
    expect_that(result, all_served(result, 2) && occurrences(result, "shm+ofi/") == 2);
}

Test(interfaces, that_all_lead_nowhere_leave_the_job_to_the_mpi, .init = need_namespaces)
{
    const struct result *result = with_stats(on_two_hosts("apart", PRELOADED));
    expect_that(result, none_served(result, 2) && occurrences(result, "through docker0") == 2);
}

Test(interfaces, that_all_lead_nowhere_are_named_by_undying_run, .init = need_namespaces)
{
    const struct result *result = run_job(on_two_hosts("apart", SUPERVISED));
    expect_that(result, was_refused(result, "rank 0 cannot reach rank 1 through docker0"));
}

/* The ports are those of a network namespace that no other test uses. */
static const char *with_ports(int first, int last)
{
    return text(HERE "hosts.sh apart env -u FI_PROVIDER MPIR_CVAR_CH4_NETMOD=ucx UCX_TLS=self,sysv "
                     "FI_{NET,TCP}_PORT_LOW_RANGE=%d FI_{NET,TCP}_PORT_HIGH_RANGE=%d",
                first, last);
}

Test(providers, that_do_not_open_on_a_rank_give_way_to_the_next, .init = need_namespaces)
{
    const struct result *result =
        with_stats((struct job){RANKS "rotate", 2, 2, .environment = with_ports(7000, 7000)});
    expect_that(result, all_served(result, 2) && occurrences(result, "ofi/sockets\n") == 2);
}

Test(connections, of_set_up_and_membership_are_held_by_one_rank_of_each_node,
     .init = need_namespaces)
{
    for (enum launch launch = PRELOADED; launch <= SUPERVISED; launch += SUPERVISED) {
        const struct result *result =
            with_stats((struct job){RANKS "connections first_port=7000 last_port=7099", 6, 2,
                                    launch, with_ports(7000, 7099)});
        expect_that(result,
                    all_served(result, 6) && occurrences(result, "holds 0 connections") == 4);
    }
}

Test(limits, on_open_files_give_a_cause_and_no_hang)
{
    /* With 16 there is room for an endpoint, but not for connections to all the others. */
    for (int spare = 4; spare <= 16; spare += 12) {
        const struct result *result = with_stats(
            (struct job){RANKS "rotate", 8, 8, .environment = text("SPARE_FILES=%d", spare),
                         .preload = HERE "libhardware.so"});
        expect_that(result, none_served(result, 8) && occurrences(result, "ulimit -n") == 8);
    }
}

Test(limits, on_memory_give_a_cause_and_no_hang)
{
    if (SANITIZED || is_open_mpi)
        cr_skip_test("the sanitizers and Open MPI need far more address space themselves");
    struct job job = {"sh -c 'ulimit -v 280000; exec " RANKS "rotate'", 2,
                      .environment = "UNDYING_WINDOW=256MiB"};
    const struct result *result = with_stats(job);
    expect_that(result, none_served(result, 2) && occurrences(result, "ulimit -v") == 2);
    job.launch = SUPERVISED;
    result = run_job(job);
    expect_that(result, was_refused(result, "ulimit -v"));
}

/* `files` are what the machine has, as shell words. */
static struct job with_hardware(const char *files, struct job job)
{
    job.environment = text("HARDWARE=$(mktemp -d -p $HOME) && mkdir -p $HARDWARE/{dev,sys/class/"
                           "infiniband} && (cd $HARDWARE && touch . %s) && "
                           "UNDYING_STATS=1 HARDWARE=$HARDWARE %s",
                           files, job.environment ? job.environment : "");
    job.preload = text(HERE "libhardware.so %s", job.preload ? job.preload : "");
    return job;
}

static const struct result *on_hardware(const char *files, struct job job)
{
    return expect_success(with_hardware(files, job), job.ranks);
}

Test(thread_level, is_raised_only_if_the_mpi_carries_the_messages)
{
    const char *device = "sys/class/infiniband/mlx5_0";
    const struct result *result = on_hardware(device, (struct job){RANKS "thread_level", 2});
    expect_that(result, all_served(result, 2) && occurrences(result, "level is lower") == 2);
    result = on_hardware(device, (struct job){RANKS "thread_level", 2, 2});
    expect_that(result, all_served(result, 2) && occurrences(result, "level is multiple") == 2 &&
                            occurrences(result, "shm+mpi") == 2);
}

Test(gpus, that_are_missing_or_out_of_the_mpis_reach_do_not_count)
{
    const struct result *result = on_hardware(
        "", (struct job){RANKS "rotate", 2,
                         .environment = "MPIR_CVAR_ENABLE_GPU=1 MPICH_GPU_SUPPORT_ENABLED=1"});
    expect_that(result, all_served(result, 2));
    result = on_hardware("dev/kfd", (struct job){RANKS "rotate", 2});
    expect_that(result, all_served(result, 2));
}

Test(gpus, that_the_mpi_of_one_rank_can_use_leave_the_job_to_the_mpi)
{
    const struct result *result = on_hardware(
        "dev/kfd",
        (struct job){"sh -c 'MPICH_GPU_SUPPORT_ENABLED=$PMI_RANK$PMIX_RANK exec " RANKS "rotate'",
                     2});
    expect_that(result,
                none_served(result, 2) && occurrences(result, "takes GPU buffers") == 2 &&
                    has_row(result, "bcast", 4, 400000, "the MPI: the library stands aside"));
}

Test(gpus, leave_the_benchmark_nothing_to_compare)
{
    const struct result *result = run_job(
        with_hardware("dev/kfd", (struct job){UNDYING " bench", 2,
                                              .environment = "MPICH_GPU_SUPPORT_ENABLED=1"}));
    expect_that(result, result->status == 1 && occurrences(result, "serves no call") == 1);
}

Test(gpus, that_only_ucx_can_use_count_unless_the_buffers_are_the_hosts)
{
    struct job job = {
        "sh -c 'LD_PRELOAD=\"$LD_PRELOAD $HOME/libuct_cuda.so.0\" exec " RANKS "rotate'", 2};
    cr_assert_eq(run_shell(20, "cp -f tests/harness/libcliques.so $HOME/libuct_cuda.so.0")->status,
                 0);
    const struct result *result = on_hardware("dev/nvidia0", job);
    expect_that(result, none_served(result, 2) && occurrences(result, "UNDYING_BUFFERS=host") == 2);
    job.environment = "UNDYING_BUFFERS=host";
    result = on_hardware("dev/nvidia0", job);
    expect_that(result, all_served(result, 2));
}

Test(variables, that_are_misspelt_get_one_warning)
{
    const struct result *result =
        with_stats((struct job){RANKS "rotate", 2, .environment = "UNDYING_TRANSPRT=mpi"});
    expect_that(result, all_served(result, 2) && occurrences(result, "UNDYING_TRANSPORT") == 1);
}

Test(stats, close_with_a_table_of_the_whole_job)
{
    for (enum launch launch = PRELOADED; launch <= SUPERVISED; launch += SUPERVISED) {
        const struct result *result = with_stats(
            (struct job){RANKS "mixture", 3, 2, launch, "UNDYING_COLLECTIVES=bcast,allreduce"});
        expect_that(result, occurrences(result, "totals of 3 of the job's 3") == 1 &&
                                occurrences(result, "deaths: 0\n") == 1);
        expect_that(result, has_row(result, "bcast", 9, 9 * 400, "Undying") &&
                                has_row(result, "allreduce", 3, 3 * 40, "Undying"));
        expect_that(result, has_row(result, "allreduce", 3, 3 * 20, "the MPI: .*operator") &&
                                has_row(result, "allgather", 3, 3 * 8, "the MPI: UNDYING_COLL"));
    }
}

Test(stats, count_all_ranks_if_one_asks_and_none_if_none_does)
{
    const struct result *result = expect_success(
        (struct job){"sh -c 'UNDYING_STATS=$PMI_RANK$PMIX_RANK exec " RANKS "rotate'", 2}, 2);
    expect_that(result, has_row(result, "bcast", 4, 400000, "Undying") &&
                            occurrences(result, "served") == 1);
    result = expect_success((struct job){RANKS "rotate", 2}, 2);
    expect_that(result, !occurrences(result, "undying:"));
}

Test(stats, are_added_up_among_the_survivors)
{
    const struct result *result =
        expect_success((struct job){RANKS "first_dies", 4, 2, SUPERVISED,
                                    "UNDYING_STATS=1 UNDYING_ON_DEATH=continue"},
                       3);
    expect_that(result, occurrences(result, "totals of 3 of the job's 4") == 1 &&
                            has_row(result, "allreduce", 3, 12, "Undying") &&
                            occurrences(result, "deaths: 1; recovery: ") == 1);
}

Test(requests, that_the_c_api_passes_on_are_persistent_on_any_mpi)
{
    const struct result *result = with_stats((struct job){RANKS "passed_requests", 2});
    expect_that(result, statistic(result, PASSED) == 4 &&
                            has_row(result, "allgather", 2, 16, "the MPI: an intercomm"));
}
