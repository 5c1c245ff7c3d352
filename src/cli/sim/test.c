/* undying sim --test */
#include <inttypes.h>
#include <stdlib.h>

#include "src/cli/sim/sim.h"
#include "src/sim/broadcast/scenario.h"
#include "src/sim/collective/trial.h"
#include "src/sim/member/adversary.h"

enum { MOST_COLUMNS = 8, MOST_RANKS_OF_EVERY_DEATH = 5 };

/* The runs so far. Each test uses one of the three totals, and sums it up in the last two fields.
 */
struct campaign {
    FILE *trace;
    uint32_t ranks; /* of a search through every death, or 0 */
    struct ud_verdict broadcasts;
    struct ud_findings collectives;
    struct ud_member_verdict membership;
    struct row {
        uint64_t cells[MOST_COLUMNS];
    } totals;
    const char *broken;
};

static void test_broadcasts(struct campaign *campaign, uint64_t seed)
{
    struct ud_verdict *sum = &campaign->broadcasts;
    struct ud_scenario scenario =
        campaign->ranks ? ud_draw_short_scenario(seed, campaign->ranks) : ud_draw_scenario(seed);
    if (campaign->ranks)
        ud_run_every_death(&scenario, sum);
    else
        ud_run_scenario(&scenario, campaign->trace, sum);
    if (campaign->ranks && campaign->trace) /* with the deaths that broke a promise, if any did */
        ud_run_scenario(&scenario, campaign->trace, &(struct ud_verdict){0});
    campaign->totals = (struct row){{sum->runs, sum->events, sum->deaths, sum->delivered,
                                     sum->corrected, sum->repaired, sum->refused}};
    campaign->broken = sum->broken;
}

static void test_collectives(struct campaign *campaign, uint64_t seed)
{
    struct ud_findings *sum = &campaign->collectives;
    struct ud_trial trial =
        campaign->ranks ? ud_draw_short_trial(seed, campaign->ranks) : ud_draw_trial(seed);
    if (campaign->ranks)
        ud_try_every_death(&trial, sum);
    else
        ud_run_trial(&trial, campaign->trace, sum);
    if (campaign->ranks && campaign->trace)
        ud_run_trial(&trial, campaign->trace, &(struct ud_findings){0});
    campaign->totals = (struct row){{sum->runs, sum->events, sum->deaths, sum->results,
                                     sum->partial, sum->errors, sum->reruns, sum->resent}};
    campaign->broken = sum->broken;
}

static void test_membership(struct campaign *campaign, uint64_t seed)
{
    struct ud_member_verdict *sum = &campaign->membership;
    ud_test_membership(seed, campaign->trace, sum);
    campaign->totals = (struct row){
        {sum->runs, sum->events, sum->killed, sum->evicted, sum->cut_off, sum->revocations}};
    campaign->broken = sum->broken;
}

static const char *const broadcast_columns[] = {"runs",      "events",   "deaths",     "delivered",
                                                "corrected", "repaired", "due_errors", NULL};
static const char *const collective_columns[] = {
    "runs", "events", "deaths", "results", "partial", "due_errors", "reruns", "resent", NULL};
static const char *const membership_columns[] = {"runs",    "events",      "killed", "evicted",
                                                 "cut_off", "revocations", NULL};

static const struct test {
    void (*run)(struct campaign *campaign, uint64_t seed);
    const char *const *columns;
    bool tries_every_death;
} tests[] = {
    [UD_ADVERSARY] = {test_broadcasts, broadcast_columns, false},
    [UD_EVERY_DEATH] = {test_broadcasts, broadcast_columns, true},
    [UD_COLLECTIVES] = {test_collectives, collective_columns, false},
    [UD_COLLECTIVES_EVERY_DEATH] = {test_collectives, collective_columns, true},
    [UD_MEMBERSHIP] = {test_membership, membership_columns, false},
};

static uint32_t ranks_for(const struct test *test, const char *asked)
{
    if (*asked && !test->tries_every_death)
        ud_die(UD_EXIT_USAGE, "this --test draws the number of ranks from each seed");
    if (*asked)
        return (uint32_t)ud_number_in(asked, "--ranks", UD_NUMBER, 2, MOST_RANKS_OF_EVERY_DEATH);
    return test->tries_every_death ? MOST_RANKS_OF_EVERY_DEATH : 0;
}

int ud_test_protocol(const struct ud_sim_arguments *arguments)
{
    const struct test *test = &tests[arguments->test];
    struct campaign campaign = {.trace = arguments->trace ? stdout : NULL,
                                .ranks = ranks_for(test, arguments->ranks),
                                .broken = ""};
    uint64_t runs = (uint64_t)arguments->runs;
    uint64_t seed = (uint64_t)arguments->seed;
    for (uint64_t run = 0; run < runs && !*campaign.broken; run++) {
        ud_show_progress(run, runs);
        seed = (uint64_t)arguments->seed + run;
        test->run(&campaign, seed);
    }
    ud_show_progress(runs, runs);
    if (*campaign.broken)
        ud_die(EXIT_FAILURE,
               "seed %" PRIu64 ": %s; to replay it, add --seed %" PRIu64 " --runs 1 --trace", seed,
               campaign.broken, seed);

    struct ud_table table = {.columns = test->columns};
    for (size_t i = 0; test->columns[i]; i++)
        ud_table_add(&table, "%" PRIu64, campaign.totals.cells[i]);
    ud_table_print(&table, (enum ud_format)arguments->format, stdout);
    if (arguments->format == UD_TABLE)
        puts("No promise was broken.");
    return EXIT_SUCCESS;
}
