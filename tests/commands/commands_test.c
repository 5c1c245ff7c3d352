#include <stdlib.h>
#include <string.h>

#include "tests/harness/job.h"
#include "undying.h"

#define MISCHIEF "tests/commands/libmischief.so"

Test(ping, reaches_every_rank_over_each_transport)
{
    const struct result *result =
        run_job((struct job){UNDYING " ping --format csv --rounds 3", 4, 2, PLAIN});
    expect_that(result, result->status == 0 &&
                            occurrences(result, "rank,host,transport,round_trip_us,result\n"));
    expect_that(result, occurrences(result, ",ok\n") == 4 && occurrences(result, ",shm,") == 1 &&
                            occurrences(result, ",ofi/") == 3);
}

Test(ping, prints_settings_that_the_simulator_and_the_library_take)
{
    const struct result *result = run_job((struct job){UNDYING " ping", 2, 1, PLAIN});
    const char *settings = strstr(result->output, "export UNDYING_LATENCY=");
    expect_that(result, result->status == 0 && settings);
    result =
        run_shell(60, "%s" UNDYING " sim --ranks 64 && " UNDYING " options", text("%s", settings));
    expect_that(result, result->status == 0 && !occurrences(result, "UNDYING_BANDWIDTH=10GiB"));
}

Test(ping, names_a_rank_that_is_silent_or_wrong)
{
    const struct result *result =
        run_job((struct job){UNDYING " ping --timeout 2s --rounds 1", 3, 1, PLAIN, "DYING_LIST=1"});
    expect_that(result, result->status == 1 && occurrences(result, "undying: rank 1 on ") &&
                            occurrences(result, "shm: silent") == 1);
    result = run_job((struct job){UNDYING " ping --rounds 1", 3, 1, PLAIN,
                                  "MISCHIEF=garble UNDYING_TRANSPORT=mpi", MISCHIEF});
    expect_that(result, result->status == 1 && occurrences(result, "undying: rank 1 on ") &&
                            occurrences(result, "mpi: wrong reply") == 1);
}

static const struct result *wire_up(int ranks, int nodes, const char *environment)
{
    const struct result *result = run_shell(
        120,
        "%s MPIR_CVAR_NUM_CLIQUES=%d " UNDYING " wireup -n %d --format csv %s'" MISCHIEF " %s'",
        environment, nodes, ranks, is_open_mpi ? "-x LD_PRELOAD=" : "-genv LD_PRELOAD ",
        is_open_mpi ? "tests/harness/libcliques.so" : "");
    expect_that(result, result->status == 0);
    return result;
}

/* The phases are not negative, and add up to the total. */
static void expect_twins(const struct result *result, int ranks, const int twins[])
{
    const char *header = "rank,host,twin,launch_ms,mpi_init_ms,set_up_ms,exchange_ms,total_ms";
    char *row = strstr(result->output, header);
    expect_that(result, row);
    for (int rank = 0; rank < ranks; rank++) {
        row = strchr(row, '\n');
        expect_that(result, strtol(row, &row, 10) == rank);
        expect_that(result, strtol(strchr(row + 1, ',') + 1, &row, 10) == twins[rank]);
        double sum = 0;
        for (int phase = 0; phase < 4; phase++)
            sum += strtod(row + 1, &row);
        double total = strtod(row + 1, &row);
        expect_that(result, total > 0 && total < 120e3 && sum < total + 0.05 && sum > total - 0.05);
    }
}

Test(wireup, pairs_ranks_on_any_layout)
{
    expect_twins(wire_up(1, 1, ""), 1, (int[]){0});
    expect_twins(wire_up(3, 1, ""), 3, (int[]){1, 2, 0});
    const struct result *result = wire_up(5, 3, ""); /* nodes {0, 3}, {1, 4} and {2} */
    expect_twins(result, 5, (int[]){1, 2, 0, 4, 2});
    expect_that(result, !occurrences(result, "clock"));
    result = run_shell(60, UNDYING " wireup -n 2");
    expect_that(result, result->status == 0 && occurrences(result, "2 rank(s) on 1 node(s)"));
}

Test(wireup, says_when_clocks_differ_and_corrects_them)
{
    const struct result *result = wire_up(2, 2, "MISCHIEF=clock");
    expect_that(result, occurrences(result, "the clock of rank 1's node") == 1);
    expect_twins(result, 2, (int[]){1, 0});
}

Test(commands, have_help_and_refuse_nonsense)
{
    static const char *const names[] = {"run", "bench", "ping", "wireup",
                                        "sim", "plan",  "map",  "options"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const struct result *result = run_shell(10, UNDYING " %s --help", names[i]);
        expect_that(result, result->status == 0 &&
                                occurrences(result, text("usage: undying %s", names[i])));
    }
    static const char *const refused[][2] = {
        {"frobnicate", "is not a command"},
        {"run -n 2", "no program"},
        {"run --distance=far true", "--distance=\"far\" is not valid"},
        {"ping --rounds", "needs a value"},
        {"options --colour", "is not an option"},
        {"wireup -n 2 extra", "unexpected \"extra\""}};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        const struct result *result = run_shell(10, UNDYING " %s", refused[i][0]);
        expect_that(result, result->status == 2 && occurrences(result, refused[i][1]));
    }
}

Test(commands, are_listed_on_request_and_when_none_is_named)
{
    static const struct {
        const char *words;
        int status;
    } cases[] = {{"--help 2>/dev/null", 0},
                 {"-h 2>/dev/null", 0},
                 {"help 2>/dev/null", 0},
                 {">/dev/null", 2}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct result *result = run_shell(10, UNDYING " %s", cases[i].words);
        expect_that(result, result->status == cases[i].status &&
                                occurrences(result, "usage: undying COMMAND") == 1);
        expect_that(result, occurrences(result, "\n  ") == 8 && !occurrences(result, "supervise"));
    }
}

Test(commands, give_the_headers_version)
{
    const struct result *result = run_shell(10, UNDYING " --version");
    expect_that(result, result->status == 0 &&
                            strcmp(result->output, "undying " UNDYING_VERSION "\n") == 0);
}

Test(commands, fail_if_their_output_is_lost)
{
    const struct result *result = run_shell(10, UNDYING " options >/dev/full");
    expect_that(result, result->status == 1 && occurrences(result, "cannot write the output") == 1);
}

Test(manual, lists_the_settings_as_the_table_has_them)
{
    const struct result *result =
        run_shell(10, UNDYING " options --format markdown | diff - <(grep '^|' docs/settings.md)");
    expect_that(result, result->status == 0);
}

Test(examples, do_what_they_say)
{
    const struct result *result =
        run_job((struct job){"examples/persistent", 4, 1, PLAIN, "DYING_LIST=1,2"});
    expect_that(result, result->status == 0 && occurrences(result, "rank 3 has 0.01\n") &&
                            occurrences(result, "rank 2 has 0\n"));
    result = run_job((struct job){"examples/unchanged", 4, .environment = "DYING_LIST=1"});
    expect_that(result, result->status == 0 && occurrences(result, "100 of 100") == 3);
    result = run_job((struct job){"examples/tree", 6, 1, PLAIN});
    expect_that(result, result->status == 0 && occurrences(result, "has 42") == 6);
    expect_that(result, occurrences(result, "rank 4 has 42 and is child 1") &&
                            occurrences(result, "rank 0 has 42 and is child -1"));
}

Test(examples, include_the_one_in_the_readme)
{
    const struct result *result =
        run_shell(10, "sed -n '/^```c$/,/^```$/{/```/d;p}' README.md | sed 's/^ *//' "
                      ">$TEST_TMPDIR/shown && test -s $TEST_TMPDIR/shown && "
                      "! grep -vxFf <(sed 's/^ *//' examples/persistent.c) $TEST_TMPDIR/shown");
    expect_that(result, result->status == 0);
}
