/* The trees, as arithmetic on positions. */
#ifndef UNDYING_PLAN_TREE_H
#define UNDYING_PLAN_TREE_H

#include "src/base/array.h"
#include "src/plan/plan.h"

/* An array that remembers a failure to grow, so that its user needs to check only once. */
struct ud_numbers {
    uint32_t *items;
    size_t count, capacity;
    bool broken;
};

static inline void ud_add_number(struct ud_numbers *list, uint32_t item)
{
    list->broken |= !UD_APPEND(list, item);
}

/* A tree over `size` positions. A given tree is stated in ranks, so it needs the root's. */
struct ud_span {
    const struct ud_tree *tree;
    uint32_t size, root;
};

/* Appends the children of `position` in the order in which it sends to them. */
void ud_tree_children(const struct ud_span *span, uint32_t position, struct ud_numbers *children);

/* UD_NOBODY for position 0. */
uint32_t ud_tree_parent(const struct ud_span *span, uint32_t position);

/* A tree's two extreme paths from the root, by their messages and the earlier sends that those
 * wait for. Whatever a hop and a gap take, no path is much slower than both. */
struct ud_extent {
    struct ud_path {
        uint32_t hops, waits;
    } deep, wide;
    uint32_t fan_out; /* the most children */
};
struct ud_extent ud_tree_extent(const struct ud_span *span);

#endif
