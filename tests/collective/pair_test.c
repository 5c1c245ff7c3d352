/* The adversary, on uneven gathers and scatters whose parts lie near the size at which they change
 * their way. Its own draws seldom make the two ends of a part differ just there. */
#include <criterion/criterion.h>

#include "src/sim/collective/trial.h"

Test(pairs, keep_the_promises_at_the_limit_of_a_cell)
{
    struct ud_findings findings = {0};
    for (uint64_t seed = 1; findings.runs < 400; seed++) {
        struct ud_trial trial = ud_draw_trial(seed);
        if (trial.ranks < 4 || trial.calls > 6)
            continue;
        for (uint32_t i = 0; i < trial.calls; i++) {
            struct ud_trial_call *call = &trial.call[i];
            uint64_t dice = ud_mix(seed * UD_TRIAL_CALLS + i);
            call->operation = dice % 2 ? UD_GATHER : UD_SCATTER;
            call->uneven = true;
            call->words = dice / 2 % 4 ? 3 : 40;
            call->blunder = !i && seed % 2 ? UD_WRONG_SIZE : UD_NO_BLUNDER;
            call->blunderer = dice / 8 % 2 ? call->root : (uint32_t)(dice / 16 % trial.ranks);
        }
        ud_run_trial(&trial, NULL, &findings);
        cr_assert_str_empty(findings.broken, "seed %lu: %s", seed, findings.broken);
    }
    cr_assert(findings.partial > 200 && findings.errors > 200, "the adversary has gone soft");
}
