#include "src/member/set.h"

#include <criterion/criterion.h>

#include "src/sim/support.h"

enum { UNIVERSE = 64 };

static uint64_t bits_of(struct ud_run run)
{
    uint64_t bits = 0;
    for (uint32_t number = run.first; number < run.end; number++)
        bits |= UINT64_C(1) << number;
    return bits;
}

static struct ud_run draw_run(uint64_t *dice)
{
    uint32_t first = ud_roll(dice, UNIVERSE);
    return (struct ud_run){first, (uint32_t)ud_min(UNIVERSE, first + ud_roll(dice, 9))};
}

static void expect_same(const struct ud_set *set, uint64_t bits, struct ud_run within)
{
    cr_assert_eq(set->size, (uint32_t)__builtin_popcountll(bits));
    cr_assert_eq(set->runs.count, (size_t)__builtin_popcountll(bits & ~(bits << 1)));
    uint64_t found = 0;
    for (uint32_t number = 0; number < UNIVERSE; number++)
        found |= (uint64_t)ud_set_has(set, number) << number;
    cr_assert_eq(found, bits);

    uint64_t lacking = bits_of(within) & ~bits;
    uint64_t first_stretch = lacking & ~(lacking + (lacking & -lacking));
    cr_assert_eq(bits_of(ud_set_gap(set, within)), first_stretch);
}

Test(set, behaves_like_a_bit_mask)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t dice = seed;
        uint64_t bits = 0;
        struct ud_set set = {0};
        for (int i = 0; i < 20; i++) {
            struct ud_run run = draw_run(&dice);
            uint64_t digest = set.digest;
            cr_assert(ud_set_add(&set, run));
            cr_assert_eq(set.digest == digest, (bits | bits_of(run)) == bits);
            bits |= bits_of(run);
            expect_same(&set, bits, draw_run(&dice));
        }
        struct ud_set other = {0};
        for (uint32_t number = UNIVERSE; number--;)
            cr_assert(!(bits >> number & 1) || ud_set_add(&other, ud_run_of(number)));
        cr_assert_eq(set.digest, other.digest);
        ud_set_free(&set);
        ud_set_free(&other);
    }
}
