/* Who deals with whom in each round of an exchange, a tree or a circulation. This is arithmetic on
 * the indices of a cohort's members, and takes polylogarithmic time. */
#ifndef UNDYING_PLAN_ROUNDS_H
#define UNDYING_PLAN_ROUNDS_H

#include "src/plan/plan.h"

enum { UD_MAX_RADIX = 8, UD_WIDEST_ROUND = 2 * UD_MAX_RADIX };

/* The radix with which rounds of messages of that size end soonest. */
uint32_t ud_best_radix(const struct ud_network *network, uint64_t bytes);

/* The radices of an exchange, in which all members of a group swap what they have. Their product,
 * the `core`, may fall short of the cohort's size. The other members then go through a neighbour,
 * at the cost of two more trips. */
struct ud_exchange {
    uint32_t radix, even; /* so many rounds of the best radix */
    uint32_t last[2];     /* and two of any other, up to UD_WIDEST_ROUND; 1 is no round */
    uint32_t core;
    ud_time time; /* under LogP, at most */
};
struct ud_exchange ud_choose_exchange(const struct ud_network *network, uint64_t bytes,
                                      uint32_t size);

/* One member's edges in a tree toward `head`. Every subtree is a run of members, and each child's
 * run adjoins those before it, so combining along the tree keeps their order. Over all heads, a
 * member has O(log size) different neighbours. */
struct ud_edge {
    uint32_t member, round, first, count;
};
struct ud_edges {
    struct ud_edge children[10 * UD_MAX_RADIX];
    uint32_t child_count;
    struct ud_edge parent; /* with the member's own run; `member` is UD_NOBODY at the head */
};
void ud_tree_edges(uint32_t size, uint32_t radix, uint32_t head, uint32_t self,
                   struct ud_edges *edges);

/* One round of a circulation, after which every member has every member's piece. A member sends the
 * `count` pieces from `sent` on, and takes as many from `taken` on. Both runs may wrap round. */
struct ud_pass {
    uint32_t to, sent, from, taken, count;
};

/* Träff's circulant schedule has the fewest rounds at any size. A ring has one for each other
 * member, but only one stream of bytes on each link. Returns the number of rounds. */
enum { UD_MOST_PASSES = 32 };
uint32_t ud_circulation(uint32_t size, uint32_t self, bool in_ring,
                        struct ud_pass rounds[UD_MOST_PASSES]);

#endif
