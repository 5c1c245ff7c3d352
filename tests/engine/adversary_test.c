/* A seed that fails here replays with `undying sim --test ... --seed SEED --trace`. */
#include "src/sim/broadcast/scenario.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(adversary, promises_hold_for_ten_thousand_seeds)
{
    struct ud_verdict verdict = {0};
    for (uint64_t seed = 1; seed <= 10000; seed++) {
        struct ud_scenario scenario = ud_draw_scenario(seed);
        ud_run_scenario(&scenario, NULL, &verdict);
        cr_assert_str_empty(verdict.broken, "seed %lu: %s", seed, verdict.broken);
    }
    cr_assert(verdict.deaths > 5000 && verdict.corrected > 2000 && verdict.repaired > 5000 &&
                  verdict.refused > 5000 && verdict.rescued > 1000 && verdict.retired > 1000,
              "the adversary has gone soft");
}

Test(adversary, promises_hold_for_every_one_or_two_deaths)
{
    for (uint32_t ranks = 2; ranks <= 4; ranks++) {
        for (uint64_t seed = 1; seed <= 3; seed++) {
            struct ud_verdict verdict = {0};
            struct ud_scenario scenario = ud_draw_short_scenario(seed, ranks);
            ud_run_every_death(&scenario, &verdict);
            cr_assert_str_empty(verdict.broken, "%u ranks, seed %lu: %s", ranks, seed,
                                verdict.broken);
            cr_assert_gt(verdict.deaths, verdict.runs);
        }
    }
}

static char *trace_of(uint64_t seed)
{
    char *text = NULL;
    size_t size = 0;
    FILE *trace = open_memstream(&text, &size);
    struct ud_scenario scenario = ud_draw_scenario(seed);
    ud_run_scenario(&scenario, trace, &(struct ud_verdict){0});
    fclose(trace);
    return text;
}

Test(adversary, a_seed_replays)
{
    char *traces[] = {trace_of(7), trace_of(8), trace_of(7)};
    cr_assert_str_eq(traces[0], traces[2]);
    cr_assert_str_neq(traces[0], traces[1]);
    for (int i = 0; i < 3; i++)
        free(traces[i]);
}
