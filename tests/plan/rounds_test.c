/* What the rounds cost at sizes that are too many, or too large, to play. */
#include "src/plan/rounds.h"

#include <criterion/criterion.h>

#include "src/plan/script.h"
#include "src/sim/logp.h"
#include "src/sim/support.h"

enum { STEP = 1000 };
static const struct ud_network network = {(ud_time)2 * STEP, STEP, STEP, UINT64_C(10) << 30};

/* tests/sim checks that the clock agrees with these times. */
Test(rounds, a_small_exchange_takes_58_steps_at_any_size)
{
    ud_time longest = 0;
    for (uint32_t size = 1; size < 65536; size++)
        longest = ud_max(longest, ud_choose_exchange(&network, 8, size).time);
    cr_expect_leq(longest, 58 * STEP);
    cr_expect_leq(ud_choose_exchange(&network, 8, 65536).time, 50 * STEP);
}

/* Each neighbour is a connection, so a program that goes through all roots must not add ever more.
 */
Test(rounds, a_member_has_few_neighbours_over_all_heads)
{
    static const uint32_t sizes[] = {2, 17, 64, 65, 243, 1025, 3000};
    for (const uint32_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes; size++) {
        for (uint32_t trial = 0; trial < 16; trial++) {
            uint32_t radix = trial % 2 ? 4 : 2 + trial % 7;
            uint32_t self = trial < 4 ? trial / 2 * (*size - 1) : (uint32_t)(ud_mix(trial) % *size);
            bool *is_neighbour = ud_must(calloc(*size + 1, sizeof *is_neighbour));
            for (uint32_t head = 0; head < *size; head++) {
                struct ud_edges edges;
                ud_tree_edges(*size, radix, head, self, &edges);
                is_neighbour[ud_min(edges.parent.member, *size)] = true;
                for (uint32_t i = 0; i < edges.child_count; i++)
                    is_neighbour[edges.children[i].member] = true;
            }
            uint32_t neighbours = 0;
            for (uint32_t member = 0; member < *size; member++)
                neighbours += is_neighbour[member];
            uint32_t depth = 0;
            for (uint32_t reach = 1; reach < *size; reach *= radix)
                depth++;
            cr_expect_leq(neighbours, 2 * (radix - 1) * depth, "%u of %u, radix %u, has %u", self,
                          *size, radix, neighbours);
            free(is_neighbour);
        }
    }
}

static void expect_distinct_names(const struct ud_script *script)
{
    const struct ud_step *end = script->steps + script->step_count;
    for (const struct ud_step *a = script->steps; a < end; a++)
        for (const struct ud_step *b = script->steps; b < a; b++)
            if (a->action != UD_COPY && a->peer != UD_NOBODY && a->peer == b->peer &&
                a->tag == b->tag && (a->action == UD_SEND) == (b->action == UD_SEND))
                cr_assert_fail("pattern %d has tag %x twice", script->outline.pattern, a->tag);
}

Test(rounds, the_largest_team_has_short_scripts_with_distinct_tags)
{
    enum { PER_NODE = 4 };
    struct ud_place *places = ud_lay_out(UD_MAX_TEAM, PER_NODE, NULL);
    struct ud_roster *roster = ud_roster_new(&(struct ud_members){UD_MAX_TEAM, .places = places});
    for (enum ud_operation operation = UD_BARRIER; operation < UD_OPERATIONS; operation++) {
        bool reduces = operation <= UD_ALLREDUCE;
        bool is_rooted = operation == UD_REDUCE || operation >= UD_GATHER;
        for (uint32_t trial = 0; trial < 12; trial++) {
            uint64_t bytes = trial % 2 ? 8 : reduces ? 1 << 24 : 64;
            bool ordered = reduces && trial % 4 < 2;
            struct ud_course course = ud_choose_course(
                (struct ud_problem){operation, .ordered = ordered, .element = 8, .largest = bytes,
                                    .total = reduces ? bytes : bytes * UD_MAX_TEAM, UD_MAX_TEAM,
                                    UD_MAX_TEAM / PER_NODE});
            struct ud_script *script =
                ud_write_script((struct ud_outline){course.pattern, course.size_class, ordered,
                                                    .root = is_rooted ? 0 : UD_NOBODY},
                                &network, roster, trial < 4 ? 0 : UD_MAX_TEAM - trial / 4 * 2);
            cr_expect_leq(script->step_count, reduces ? 160 : 1000);
            cr_expect_leq(script->reader_count + script->writer_count, 100);
            expect_distinct_names(script);
            free(script);
        }
    }
    ud_roster_free(roster);
    free(places);
}

static uint64_t longest_message(const struct ud_script *script, uint64_t elements)
{
    uint64_t longest = 0;
    for (uint32_t i = 0; i < script->step_count; i++) {
        struct ud_range range = script->steps[i].range;
        longest = ud_max(longest, elements * (range.first + range.count) / range.shares -
                                      elements * range.first / range.shares);
    }
    return longest;
}

/* A slice of nearly a power of two fills its messages, and its shares are rounded to elements. */
Test(rounds, odd_elements_overfill_no_message)
{
    for (uint32_t nodes = 3; nodes <= 16; nodes++) {
        struct ud_roster *roster = ud_roster_new(&(struct ud_members){.size = nodes});
        for (uint32_t element = 12; element < 4096; element += element / 4) {
            for (uint64_t size = 1 << 18; size <= 1 << 24; size *= 2) {
                struct ud_course course = ud_choose_course(
                    (struct ud_problem){UD_ALLREDUCE, .element = element, .largest = size,
                                        .total = size, .ranks = nodes, .nodes = nodes});
                struct ud_script *script = ud_write_script(
                    (struct ud_outline){course.pattern, course.size_class, .root = UD_NOBODY},
                    &network, roster, 0);
                if (longest_message(script, course.slice / element) * element > UD_MAX_CHUNK)
                    cr_assert_fail("%u nodes, elements of %u bytes", nodes, element);
                free(script);
            }
        }
        ud_roster_free(roster);
    }
}
