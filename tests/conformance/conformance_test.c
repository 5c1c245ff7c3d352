#include "tests/harness/job.h"

#define RANKS "tests/conformance/ranks "
#define DEAD "UNDYING_STATS=1 DYING_LIST=1,2,3,6 "
#define DEAD_BITS " dead=0x4e"

#define EACH_WAY(way) for (const struct way *(way) = ways; (way) < ways + WAYS; (way)++)

/* Barriers stay the MPI's here, so that ranks do vanish into its calls. The table of statistics
 * would have a second row for broadcasts if any had been passed. */
static void conform(const struct way *way, struct job job)
{
    job.nodes = way->nodes;
    job.environment = text("%s UNDYING_STATS=1 UNDYING_COLLECTIVES=bcast UNDYING_TRANSPORT=%s",
                           job.environment ? job.environment : "", way->transport);
    const struct result *result = expect_success(job, job.ranks);
    expect_that(result, occurrences(result, way->named) == job.ranks);
    expect_that(result,
                statistic(result, "served") > 0 && occurrences(result, "undying: bcast ") == 1);
}

Test(transports, conform)
{
    EACH_WAY(way) conform(way, (struct job){RANKS "everything", 5});
}

Test(transports, conform_without_the_thread_by_test_calls_alone)
{
    EACH_WAY(way)
    conform(way, (struct job){RANKS "everything poll=1", 4, .environment = "UNDYING_THREAD=off"});
}

Test(transports, conform_through_the_c_api_without_the_interposer)
{
    EACH_WAY(way) conform(way, (struct job){RANKS "everything api=1", 3, .launch = PLAIN});
}

Test(transports, leave_nobody_waiting_past_the_dead_without_the_thread)
{
    EACH_WAY(way)
    conform(way, (struct job){RANKS "barriers dead=6", 5,
                              .environment = "UNDYING_THREAD=off DYING_LIST=1,2 CORRT_DIST=0"});
}

Test(transports, carry_more_requests_than_the_window_has_chunks)
{
    EACH_WAY(way) conform(way, (struct job){RANKS "opposite_orders requests=600 size=40000", 3});
}

Test(transports, leave_libfabric_unloaded_on_one_node)
{
    for (int nodes = 1; nodes <= 2; nodes++)
        expect_success((struct job){text(RANKS "loads_libfabric expected=%d", nodes > 1), 2, nodes},
                       2);
}

Test(transports, stay_on_the_mpi_where_libfabric_lacks_the_fast_fabric)
{
    if (is_open_mpi || run_shell(10, "unshare --map-root-user --mount true")->status)
        cr_skip_test("this needs Hydra, and a mount namespace to pretend a device in");
    const struct result *result =
        run_shell(120,
                  "unshare --map-root-user --mount sh -c 'cp -a /sys/class/net $TEST_TMPDIR && "
                  "mount -t tmpfs none /sys/class && "
                  "cp -a $TEST_TMPDIR/net /sys/class && mkdir -p /sys/class/cxi/cxi0 && "
                  "UNDYING_STATS=1 MPIR_CVAR_NUM_CLIQUES=2 "
                  "%s -n 2 -genv LD_PRELOAD " INTERPOSER " " RANKS "barriers'",
                  mpiexec);
    expect_that(result, result->status == 0 &&
                            occurrences(result, "shm+mpi, since libfabric offers only TCP") == 2);
}

Test(requests, of_the_c_api_go_to_the_mpi_until_the_library_is_set_up)
{
    const struct result *result =
        expect_success((struct job){RANKS "api_before_set_up", 4, 1, PLAIN, "UNDYING_STATS=1"}, 4);
    expect_that(result, statistic(result, "passed to the MPI") == 3 * 4 &&
                            statistic(result, "served") == 4);
}

Test(requests, of_the_c_api_give_the_errors_that_the_header_states)
{
    expect_success((struct job){RANKS "api_errors", 3, 1, PLAIN, "DYING_LIST=1"}, 3);
}

Test(requests, by_the_thousand_need_no_repair_over_tcp)
{
    const struct result *result = expect_success(
        (struct job){RANKS "many_requests requests=3000", 2, 2, .environment = "UNDYING_STATS=1"},
        2);
    expect_that(result, statistic(result, "served") == 2 * 2 * 3000);
    /* A rank that is descheduled for long can make the transport drop a few frames. */
    expect_that(result, statistic(result, "repaired") < 2 * 3000 / 10);
}

Test(requests, in_a_long_run_all_arrive_though_the_root_turns_to_the_mpi)
{
    const struct result *result =
        expect_success((struct job){RANKS "long_run", 7, 7, .environment = "UNDYING_STATS=1"}, 7);
    expect_that(result, statistic(result, "served") >= 7 * 3 * 3001);
}

Test(requests, pair_up_after_their_streams_have_retired)
{
    conform(&ways[WAYS - 1], (struct job){RANKS "resting_roots", 6});
}

Test(requests, that_are_persistent_allocate_nothing_on_a_node)
{
    if (SANITIZED)
        cr_skip_test("the sanitizer has its own malloc");
    expect_success((struct job){"tests/conformance/frugal allocations", 3}, 3);
}

Test(requests, with_nothing_to_move_leave_no_freed_communicator_behind)
{
    if (SANITIZED)
        cr_skip_test("the sanitizer holds freed memory back");
    expect_success((struct job){RANKS "idle_requests", 1, .environment = "UNDYING_THREAD=off"}, 1);
}

Test(schedules, work_without_faults)
{
    static const char *const named[] = {"gossip",    "tree_binomial", "tree_binomial_in_order",
                                        "tree_lame", "tree_kary",     "tree_optimal"};
    for (int i = 0; i < 6; i++)
        expect_success(
            (struct job){RANKS "sizes poll=1", 5,
                         .environment = text(
                             "UNDYING_THREAD=%d UNDYING_DISSEMINATION=%s UNDYING_CORRECTION=%s",
                             i % 2, named[i], i % 3 ? "checked" : "none")},
            5);
}

Test(dead_ranks, leave_every_survivor_with_every_byte)
{
    static const char *const all[] = {
        "auto",      "gossip",    "tree_binomial", "tree_binomial_in_order",
        "tree_lame", "tree_kary", "tree_optimal"};
    for (int i = 0; i < 7 * 3 * 2; i += SANITIZED ? 5 : 1) {
        const struct result *result =
            expect_success((struct job){RANKS "sizes" DEAD_BITS, 8, .nodes = i % 2 ? 4 : 1,
                                        .environment = text(DEAD "CORRT_DISS_TYPE=%s CORRT_DIST=%d",
                                                            all[i / 6], i / 2 % 3)},
                           8);
        expect_that(result, occurrences(result, "plays dead") == 4 &&
                                statistic(result, "passed to the MPI") == 0);
    }
}

Test(dead_ranks, are_passed_by_correction_and_by_repair)
{
    const char *schedule = DEAD "CORRT_DISS_TYPE=tree_binomial UNDYING_DETECTION_DELAY=1s";
    const struct result *result =
        expect_success((struct job){RANKS "barriers" DEAD_BITS, 8,
                                    .environment = text("%s CORRT_DIST=0", schedule)},
                       8);
    expect_that(result,
                statistic(result, "corrected") == 0 && statistic(result, "repaired") >= 2 * 6);
    result = expect_success(
        (struct job){RANKS "sizes" DEAD_BITS, 8, .environment = text("%s CORRT_DIST=7", schedule)},
        8);
    expect_that(result, statistic(result, "corrected") > 0);
}

Test(dead_ranks, hold_no_large_payload_up_before_they_are_known)
{
    EACH_WAY(way)
    conform(way, (struct job){RANKS "large_first dead=3", 6,
                              .environment = "DYING_LIST='0; 1' UNDYING_CORRECTION=checked"});
}

Test(dead_ranks, as_root_give_the_others_an_error)
{
    EACH_WAY(way)
    conform(way, (struct job){RANKS "dead_root dead=2", 4, .environment = "DYING_LIST=1"});
}

Test(dead_ranks, and_a_lagging_one_leave_memory_flat)
{
    for (int nodes = 1; nodes <= 2; nodes++)
        expect_success((struct job){text(RANKS "flat_memory dead=4 sanitized=%d count=%d",
                                         SANITIZED, SANITIZED ? 50000 : 1000000),
                                    4, nodes, .environment = "DYING_LIST=2"},
                       4);
}

Test(settings, of_libdyings_example_work)
{
    const struct result *result = expect_success(
        (struct job){RANKS "sizes", 4,
                     .environment = "UNDYING_STATS=1 DYING_LIST='' CORR_DIST=2 CORR_COUNT_MAX=256 "
                                    "TREE_TYPE=lame TREE_LAME_K=2"},
        4);
    expect_that(result, statistic(result, "served") == 4 * 63);
}

static void expect_refusal(struct job job, const char *message)
{
    const struct result *result = run_job(job);
    expect_that(result, result->status == 1 && occurrences(result, "undying:") == 1 &&
                            occurrences(result, message) == 1);
}

Test(settings, that_are_bad_give_one_message)
{
    expect_refusal((struct job){RANKS "sizes", 3, .environment = "CORRT_DISS_TYPE=oak"},
                   "CORRT_DISS_TYPE=\"oak\" is not valid; allowed: auto, gossip");
    expect_refusal((struct job){RANKS "sizes", 3, .environment = "DYING_LIST=3"},
                   "DYING_LIST=\"3\" is not valid; allowed: ranks from 0 to 2");
    expect_refusal((struct job){RANKS "sizes", 3, .environment = "UNDYING_SWITCHES=/nonexistent"},
                   "UNDYING_SWITCHES: ");
    expect_refusal(
        (struct job){RANKS "sizes", 2,
                     .environment =
                         "UNDYING_TRANSPORT=ofi FI_PROVIDER=none MPIR_CVAR_CH4_NETMOD=ucx"},
        "UNDYING_TRANSPORT=\"ofi\" cannot work: libfabric has no usable provider");
    expect_refusal((struct job){"sh -c 'CORRT_DIST=$PMI_RANK$PMIX_RANK exec " RANKS "sizes'", 3,
                                .launch = PRELOADED},
                   "UNDYING_DISTANCE is \"0\" on rank 0 but \"1\" on rank 1");
}

Test(settings, as_info_keys_win_over_the_environment)
{
    const struct result *result = expect_success(
        (struct job){
            RANKS "info_key key=undying_dissemination value=tree_kary dead=2", 4,
            .environment =
                "UNDYING_STATS=1 DYING_LIST=1 UNDYING_K=1 CORRT_DIST=0 UNDYING_DISSEMINATION=auto"},
        4);
    expect_that(result, statistic(result, "repaired") >= 2000); /* the chain is cut at rank 1 */
}

Test(settings, as_info_keys_that_are_bad_or_differ_give_an_error_and_one_message)
{
    static const char *const cases[][2] = {
        {"key=undying_k value=99", "undying_k=\"99\" is not valid; allowed: 1 to 64"},
        {"key=undying_window value=8MiB", "undying_window is not an info key"},
        {"key=undying_dissemination value=tree_lame odd=tree_kary",
         "undying_dissemination is \"tree_lame\" on rank 0 but \"tree_kary\""}};
    for (int i = 0; i < 3; i++) {
        const struct result *result = expect_success(
            (struct job){text(RANKS "info_key refused=1 %s", cases[i][0]), 4, .launch = PRELOADED},
            4);
        expect_that(result,
                    occurrences(result, "undying:") == 1 && occurrences(result, cases[i][1]) == 1);
    }
}
