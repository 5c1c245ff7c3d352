/* A seed that fails here replays with `undying sim --test collectives --seed SEED --trace`. */
#include "src/sim/collective/trial.h"

#include <criterion/criterion.h>

Test(trials, keep_the_promises_for_six_thousand_seeds)
{
    struct ud_findings findings = {0};
    for (uint64_t seed = 1; seed <= 6000; seed++) {
        struct ud_trial trial = ud_draw_trial(seed);
        ud_run_trial(&trial, NULL, &findings);
        cr_assert_str_empty(findings.broken, "seed %lu: %s", seed, findings.broken);
    }
    cr_assert(findings.deaths > 3000 && findings.evictions > 200 && findings.partial > 3000 &&
                  findings.errors > 3000 && findings.reruns > 3000 && findings.resent > 3000,
              "the adversary has gone soft");
}

Test(trials, keep_the_promises_for_every_one_or_two_deaths)
{
    for (uint32_t ranks = 2; ranks <= 4; ranks++) {
        for (uint64_t seed = 1; seed <= 4; seed++) {
            struct ud_findings findings = {0};
            struct ud_trial trial = ud_draw_short_trial(seed, ranks);
            ud_try_every_death(&trial, &findings);
            cr_assert_str_empty(findings.broken, "%u ranks, seed %lu: %s", ranks, seed,
                                findings.broken);
            cr_assert_gt(findings.deaths, findings.runs);
        }
    }
}
