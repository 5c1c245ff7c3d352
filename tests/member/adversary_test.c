/* A seed that fails here replays with `undying sim --test membership --seed SEED --trace`. */
#include "src/sim/member/adversary.h"

#include <criterion/criterion.h>

Test(adversary, breaks_no_promise_in_eight_thousand_seeds)
{
    struct ud_member_verdict verdict = {0};
    for (uint64_t seed = 1; seed <= 8000 && !*verdict.broken; seed++)
        ud_test_membership(seed, NULL, &verdict);
    cr_assert_str_empty(verdict.broken, "seed %lu: %s", verdict.runs, verdict.broken);
    cr_assert(verdict.killed > 2000 && verdict.evicted > 200 && verdict.cut_off > 2000 &&
                  verdict.revocations > 2000,
              "the adversary has gone soft");
}
