#include "src/plan/tree.h"

#include <criterion/criterion.h>

#include "src/sim/support.h"

static bool has(const struct ud_numbers *list, uint32_t item)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return true;
    return false;
}

static const struct ud_tree trees[] = {
    {.kind = UD_BINOMIAL},
    {.kind = UD_BINOMIAL_IN_ORDER},
    {UD_LAME, .k = 1},
    {UD_LAME, .k = 2},
    {UD_LAME, .k = 3},
    {UD_LAME, .k = UD_MAX_K},
    {UD_KARY, .k = 1},
    {UD_KARY, .k = 2},
    {UD_KARY, .k = 5},
    {UD_KARY, .k = UD_MAX_K},
    {UD_OPTIMAL, .k = 4, .gap = 1},
    {UD_OPTIMAL, .k = 1, .gap = 4},
    {UD_OPTIMAL, .k = 9, .gap = 2},
    {UD_OPTIMAL, .k = 4 * UD_MAX_K - 1, .gap = 4},
};
enum { TREES = sizeof trees / sizeof *trees };

static struct ud_numbers children_of(const struct ud_span *span, uint32_t position)
{
    struct ud_numbers children = {0};
    ud_tree_children(span, position, &children);
    return children;
}

/* Parents come before their children, so a tree in which all but 0 are a child once is spanning. */
Test(tree, spans_and_parent_inverts_children)
{
    for (const struct ud_tree *tree = trees; tree < trees + TREES; tree++) {
        for (uint32_t size = 1; size < 3000; size += 1 + size / 4) {
            struct ud_span span = {tree, size, 0};
            uint32_t edges = 0;
            bool sound = ud_tree_parent(&span, 0) == UD_NOBODY;
            for (uint32_t position = 0; position < size; position++) {
                struct ud_numbers children = children_of(&span, position);
                for (uint32_t i = 0; i < children.count; i++) {
                    uint32_t child = children.items[i];
                    sound &= child > position && child < size &&
                             ud_tree_parent(&span, child) == position &&
                             !has(&(struct ud_numbers){children.items, .count = i}, child);
                }
                edges += (uint32_t)children.count;
                sound &= children.count <= ud_tree_extent(&span).fan_out;
                free(children.items);
            }
            cr_assert(sound && edges == size - 1, "tree %td, %u positions", tree - trees, size);
        }
    }
}

Test(tree, holds_at_the_largest_size)
{
    uint64_t dice = 1;
    for (const struct ud_tree *tree = trees; tree < trees + TREES; tree++) {
        struct ud_span span = {tree, UD_MAX_RANKS, 0};
        for (int i = 0; i < 50; i++) {
            uint32_t position = i ? 1 + ud_roll(&dice, UD_MAX_RANKS - 1) : UD_MAX_RANKS - 1;
            struct ud_numbers siblings = children_of(&span, ud_tree_parent(&span, position));
            cr_assert(has(&siblings, position), "tree %td, %u", tree - trees, position);
            free(siblings.items);
        }
    }
}

enum { SIZE = 777 };

static void add_child(struct ud_numbers *children, uint64_t child)
{
    if (child < SIZE)
        ud_add_number(children, (uint32_t)child);
}

static void lame_formula(uint32_t k, uint32_t r, struct ud_numbers *children)
{
    uint64_t reached[SIZE] = {0};
    for (uint32_t t = 0; t < SIZE; t++) {
        reached[t] = t < k ? 1 : reached[t - 1] + reached[t - k];
        reached[t] = reached[t] < SIZE ? reached[t] : SIZE;
    }
    uint32_t s = 0;
    while (reached[s] <= r)
        s++;
    for (uint32_t i = r ? s : 0; i + k - 1 < SIZE; i++)
        add_child(children, r + reached[i + k - 1]);
}

static void formula(const struct ud_tree *tree, uint32_t r, struct ud_numbers *children)
{
    uint64_t width = 1;
    switch (tree->kind) {
    case UD_BINOMIAL:
        for (uint32_t power = 1; power < SIZE; power *= 2)
            if (power > r)
                add_child(children, r + power);
        break;
    case UD_BINOMIAL_IN_ORDER:
        for (uint32_t power = 1024; power; power /= 2)
            if (r % (2 * power) == 0)
                add_child(children, r + power);
        break;
    case UD_KARY:
        for (uint64_t above = 1; above <= r; above += width)
            width *= tree->k;
        for (uint32_t i = 1; i <= tree->k; i++)
            add_child(children, r + i * width);
        break;
    default:
        lame_formula(tree->k, r, children);
    }
}

Test(tree, follows_the_closed_formulas)
{
    for (const struct ud_tree *tree = trees; tree->kind != UD_OPTIMAL; tree++) {
        for (uint32_t r = 0; r < SIZE; r++) {
            struct ud_numbers expected = {0};
            formula(tree, r, &expected);
            struct ud_numbers actual = children_of(&(struct ud_span){tree, SIZE, 0}, r);
            cr_assert_eq(actual.count, expected.count, "tree %td, position %u", tree - trees, r);
            for (uint32_t i = 0; i < actual.count; i++)
                cr_assert_eq(actual.items[i], expected.items[i]);
            free(actual.items);
            free(expected.items);
        }
    }
}

Test(tree, optimal_numbers_positions_in_the_order_reached)
{
    for (const struct ud_tree *tree = trees; tree < trees + TREES; tree++) {
        uint32_t reached[SIZE] = {0};
        for (uint32_t r = 0; tree->kind == UD_OPTIMAL && r < SIZE; r++) {
            cr_assert(!r || reached[r - 1] <= reached[r]);
            struct ud_numbers children = children_of(&(struct ud_span){tree, SIZE, 0}, r);
            for (uint32_t i = 0; i < children.count; i++)
                reached[children.items[i]] = reached[r] + i * tree->gap + tree->k;
            free(children.items);
        }
    }
}

Test(tree, given_is_rotated_to_its_root)
{
    struct ud_tree tree = {UD_GIVEN, .parents = (const uint32_t[]){3, 2, UD_NOBODY, 2}};
    struct ud_span span = {&tree, 4, 2};
    cr_assert_eq(ud_tree_parent(&span, 2), 1);
    struct ud_numbers children = children_of(&span, 0);
    cr_assert(children.count == 2 && has(&children, 1) && has(&children, 3));
    free(children.items);
}
