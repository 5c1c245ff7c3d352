/* undying sim --test */
#include "src/sim/broadcast/scenario.h"

#include <inttypes.h>
#include <stdlib.h>

#include "src/cli/sim/sim.h"

static void test_seed(const struct ud_sim_arguments *arguments, uint64_t seed, uint32_t ranks,
                      struct ud_verdict *verdict)
{
    FILE *trace = arguments->trace ? stdout : NULL;
    if (arguments->test == UD_ADVERSARY) {
        struct ud_scenario scenario = ud_draw_scenario(seed);
        ud_run_scenario(&scenario, trace, verdict);
        return;
    }
    struct ud_scenario scenario = ud_draw_short_scenario(seed, ranks);
    ud_run_every_death(&scenario, verdict);
    if (trace) /* with the deaths that broke a promise, if any did */
        ud_run_scenario(&scenario, trace, &(struct ud_verdict){0});
}

int ud_test_protocol(const struct ud_sim_arguments *arguments)
{
    uint32_t ranks = 5;
    if (*arguments->ranks && arguments->test == UD_ADVERSARY)
        ud_die(UD_EXIT_USAGE, "--test adversary draws the number of ranks from each seed");
    if (*arguments->ranks)
        ranks = (uint32_t)ud_number_in(arguments->ranks, "--ranks", UD_NUMBER, 2, ranks);

    struct ud_verdict verdict = {0};
    uint64_t runs = (uint64_t)arguments->runs;
    uint64_t seed = (uint64_t)arguments->seed;
    for (uint64_t run = 0; run < runs && !*verdict.broken; run++) {
        ud_show_progress(run, runs);
        seed = (uint64_t)arguments->seed + run;
        test_seed(arguments, seed, ranks, &verdict);
    }
    ud_show_progress(runs, runs);
    if (*verdict.broken)
        ud_die(EXIT_FAILURE,
               "seed %" PRIu64 ": %s; to replay it, add --seed %" PRIu64 " --runs 1 --trace", seed,
               verdict.broken, seed);

    struct ud_table table = {.columns = (const char *const[]){"runs", "events", "deaths",
                                                              "delivered", "corrected", "repaired",
                                                              "due_errors", NULL}};
    uint64_t totals[] = {verdict.runs,      verdict.events,   verdict.deaths, verdict.delivered,
                         verdict.corrected, verdict.repaired, verdict.refused};
    for (size_t i = 0; i < sizeof totals / sizeof *totals; i++)
        ud_table_add(&table, "%" PRIu64, totals[i]);
    ud_table_print(&table, (enum ud_format)arguments->format, stdout);
    if (arguments->format == UD_TABLE)
        puts("No promise was broken.");
    return EXIT_SUCCESS;
}
