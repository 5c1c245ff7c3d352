/* A schedule is put together from circles: sets of peers, numbered from the one that has the data
 * first. A named schedule has one circle, all ranks. `auto` has one for each level of the machine
 * at which the rank leads its group, so that a payload crosses each boundary once. */
#include <stdlib.h>

#include "src/plan/roster.h"
#include "src/plan/tree.h"

enum { NODE_FAN_IN = 8 }; /* acknowledgements that a rank collects in one circle inside a node */

struct circle {
    const struct ud_roster *roster;
    const struct ud_groups *groups; /* NULL: the members are seats, or ranks if `named` */
    bool named;
    uint32_t first, size; /* the members */
    uint32_t origin;      /* the member at position 0, counted from `first` */
    uint32_t leader;      /* its rank */
    uint32_t position;    /* ours */
};

enum { SENDS, ODD_SENDS, CORRECTIONS, ORPHANS, CHILDREN, DONORS, LISTS };
struct draft {
    const struct ud_shape *shape;
    struct ud_schedule schedule;
    struct ud_numbers list[LISTS], positions;
};

static uint32_t rank_at(const struct circle *circle, uint32_t position)
{
    if (position == 0)
        return circle->leader;
    uint32_t member = circle->first + (circle->origin + position) % circle->size;
    if (circle->named)
        return member;
    return circle->roster->rank_at[circle->groups ? circle->groups->first[member] : member];
}

static uint32_t process_at(const struct circle *circle, uint32_t position)
{
    return ud_process_of(circle->roster, rank_at(circle, position));
}

/* `offset` is less than once around. */
static uint32_t neighbour(const struct circle *circle, int64_t offset)
{
    return (uint32_t)((circle->position + circle->size + offset) % circle->size);
}

static bool dead_at(const struct circle *circle, uint32_t position)
{
    return ud_is_dead(circle->roster, rank_at(circle, position));
}

/* Links the rank into `tree`, past the dead. If the tree carries data, its edges are sends too. */
static void add_tree(struct draft *draft, const struct circle *circle, const struct ud_tree *tree,
                     bool carries_data)
{
    struct ud_span span = {tree, circle->size, circle->origin};
    struct ud_numbers *below = &draft->positions;
    below->count = 0;
    ud_tree_children(&span, circle->position, below);
    size_t direct = below->count;
    for (uint32_t i = 0; i < below->count; i++) {
        uint32_t position = below->items[i];
        if (dead_at(circle, position)) {
            ud_tree_children(&span, position, below);
            continue;
        }
        ud_add_number(&draft->list[CHILDREN], process_at(circle, position));
        if (carries_data)
            ud_add_number(&draft->list[i < direct ? SENDS : ORPHANS], process_at(circle, position));
    }
    if (circle->position == 0)
        return;
    uint32_t parent = ud_tree_parent(&span, circle->position);
    while (dead_at(circle, parent))
        parent = ud_tree_parent(&span, parent);
    draft->schedule.parent = draft->schedule.source = process_at(circle, parent);
}

static void add_gossip(struct draft *draft, const struct circle *circle)
{
    uint64_t seed = ud_mix(ud_mix(draft->shape->gossip_seed) + circle->position);
    for (uint32_t round = 0; round < draft->shape->gossip_rounds && circle->size > 1; round++) {
        uint64_t other = circle->position + 1 + ud_mix(seed + round) % (circle->size - 1);
        ud_add_number(&draft->list[SENDS], process_at(circle, (uint32_t)(other % circle->size)));
    }
    draft->schedule.gossip_rounds = (uint8_t)draft->shape->gossip_rounds;
}

/* No death can keep the data from the root's children, this rank's own, or its parent. */
static bool is_covered(const struct draft *draft, const struct circle *circle, uint32_t position)
{
    if (position == 0 || draft->shape->gossip_rounds)
        return position == 0;
    struct ud_span span = {&draft->shape->tree, circle->size, circle->origin};
    uint32_t parent = ud_tree_parent(&span, position);
    return parent == 0 || parent == circle->position ||
           process_at(circle, position) == draft->schedule.parent;
}

/* Right and left by turns. That closes the same gaps as going one way, and a wider one from both
 * ends at once. */
static void add_opportunistic(struct draft *draft, const struct circle *circle)
{
    for (uint32_t i = 1; i <= draft->shape->distance && i < circle->size; i++) {
        uint32_t position = neighbour(circle, i % 2 ? (i + 1) / 2 : -(int64_t)(i / 2));
        if (!is_covered(draft, circle, position) && !dead_at(circle, position))
            ud_add_number(&draft->list[CORRECTIONS], process_at(circle, position));
    }
}

static void add_donor(struct draft *draft, const struct circle *ring, int64_t offset)
{
    uint32_t position = neighbour(ring, offset);
    if (ring->position && position && !dead_at(ring, position))
        ud_add_number(&draft->list[DONORS], process_at(ring, position));
}

/* The next neighbour comes last among the donors: had it the data, it would have corrected. */
static void add_ring(struct draft *draft, const struct circle *ring)
{
    struct ud_schedule *schedule = &draft->schedule;
    for (int64_t offset = 2; llabs(offset) < ring->size; offset *= -2)
        add_donor(draft, ring, offset);
    add_donor(draft, ring, 1);
    schedule->relays |= ring->size > 2;
    schedule->ring_size = ring->size;
    schedule->ring_index = ring->position;
    schedule->walks = draft->shape->correction == UD_CHECKED && ring->size > 2;
}

static void add_second_tree(struct draft *draft, const struct circle *circle)
{
    static const struct ud_tree second = {.kind = UD_TWO_TREES, .k = 2};
    struct ud_span span = {&second, circle->size, circle->origin};
    struct ud_numbers *below = &draft->positions;
    below->count = 0;
    ud_tree_children(&span, circle->position, below);
    for (uint32_t i = 0; i < below->count; i++)
        ud_add_number(&draft->list[ODD_SENDS], process_at(circle, below->items[i]));
    draft->schedule.alternates = true;
    draft->schedule.odd_source =
        circle->position ? process_at(circle, ud_tree_parent(&span, circle->position)) : UD_NOBODY;
}

static void add_network_circle(struct draft *draft, const struct circle *circle)
{
    if (draft->shape->gossip_rounds)
        add_gossip(draft, circle);
    add_tree(draft, circle, &draft->shape->tree, !draft->shape->gossip_rounds);
    if (draft->shape->tree.kind == UD_TWO_TREES) /* its last chunk says nothing of the other tree */
        add_second_tree(draft, circle);
    else if (draft->shape->correction == UD_OPPORTUNISTIC)
        add_opportunistic(draft, circle);
}

static void add_node_circle(struct draft *draft, const struct circle *circle)
{
    static const struct ud_tree fan_in = {.kind = UD_KARY, .k = NODE_FAN_IN};
    add_tree(draft, circle, &fan_in, false);
    if (circle->position)
        draft->schedule.source = process_at(circle, 0);
    else
        draft->schedule.casts = true;
}

static struct circle all_ranks(const struct ud_roster *roster, uint32_t root, uint32_t rank)
{
    return (struct circle){.roster = roster,
                           .named = true,
                           .size = roster->size,
                           .origin = root,
                           .leader = root,
                           .position = (rank + roster->size - root) % roster->size};
}

struct range {
    uint32_t first, end;
};

/* The groups of `level` within a range of seats, whose leader is `leader`. Below the last level
 * come the seats themselves. */
static struct circle circle_within(const struct ud_roster *roster, int level, struct range seats,
                                   uint32_t leader, uint32_t rank)
{
    const struct ud_groups *groups = level < UD_LEVELS ? &roster->level[level] : NULL;
    uint32_t at[] = {seats.first, seats.end - 1, roster->seat_of[leader], roster->seat_of[rank]};
    for (size_t i = 0; groups && i < sizeof at / sizeof *at; i++)
        at[i] = ud_group_of(groups, at[i]);
    uint32_t size = at[1] - at[0] + 1;
    return (struct circle){.roster = roster,
                           .groups = groups,
                           .first = at[0],
                           .size = size,
                           .origin = at[2] - at[0],
                           .leader = leader,
                           .position = (at[3] + size - at[2]) % size};
}

static struct circle all_nodes(const struct ud_roster *roster, uint32_t root, uint32_t rank)
{
    return circle_within(roster, UD_NODE, (struct range){0, roster->live}, root, rank);
}

static void add_hierarchy(struct draft *draft, const struct ud_roster *roster, uint32_t root,
                          uint32_t rank)
{
    struct range seats = {0, roster->live};
    uint32_t leader = root;
    /* A switch's leader would send each byte twice. Two trees need none: their subtrees are runs of
     * neighbouring nodes, so few of their edges leave a switch. */
    int outermost = draft->shape->tree.kind == UD_TWO_TREES ? UD_NODE : UD_SWITCH;
    for (int level = outermost; level <= UD_LEVELS && seats.end - seats.first > 1; level++) {
        struct circle circle = circle_within(roster, level, seats, leader, rank);
        leader = rank_at(&circle, circle.position);
        if (leader == rank && circle.size > 1)
            (level <= UD_NODE ? add_network_circle : add_node_circle)(draft, &circle);
        if (circle.groups) {
            uint32_t group = ud_group_of(circle.groups, roster->seat_of[rank]);
            seats = (struct range){circle.groups->first[group], circle.groups->first[group + 1]};
        }
    }
    struct circle ring = all_nodes(roster, root, rank);
    if (rank_at(&ring, ring.position) == rank)
        add_ring(draft, &ring);
}

static struct ud_schedule *seal(struct draft *draft)
{
    size_t total = 0;
    bool broken = draft->positions.broken;
    for (int i = 0; i < LISTS; i++) {
        total += draft->list[i].count;
        broken |= draft->list[i].broken;
    }
    struct ud_schedule *made = broken ? NULL : malloc(sizeof *made + total * sizeof(uint32_t));
    if (!made)
        return NULL;
    *made = draft->schedule;
    struct ud_peers *peers[LISTS] = {&made->sends,   &made->odd_sends, &made->corrections,
                                     &made->orphans, &made->children,  &made->donors};
    uint32_t *next = (uint32_t *)(made + 1);
    for (int i = 0; i < LISTS; i++) {
        *peers[i] = (struct ud_peers){next, (uint32_t)draft->list[i].count};
        for (uint32_t j = 0; j < draft->list[i].count; j++)
            *next++ = draft->list[i].items[j];
    }
    made->is_pair = made->roster->live <= 2;
    made->relays |= made->casts || made->sends.count || made->orphans.count;
    return made;
}

struct ud_schedule *ud_plan(const struct ud_shape *shape, const struct ud_roster *roster,
                            uint32_t root, uint32_t rank)
{
    struct draft draft = {.shape = shape,
                          .schedule = {.roster = roster,
                                       .root = ud_process_of(roster, root),
                                       .root_rank = root,
                                       .view = roster->view,
                                       .is_root = rank == root,
                                       .root_dead = ud_is_dead(roster, root),
                                       .source = UD_NOBODY,
                                       .parent = UD_NOBODY,
                                       .named = shape->named,
                                       .patience = shape->patience,
                                       .pace = shape->pace,
                                       .signature = shape->signature}};
    if (draft.schedule.root_dead)
        return seal(&draft);
    if (shape->named) {
        struct circle circle = all_ranks(roster, root, rank);
        add_network_circle(&draft, &circle);
        add_ring(&draft, &circle);
    } else {
        add_hierarchy(&draft, roster, root, rank);
    }
    struct ud_schedule *schedule = seal(&draft);
    for (int i = 0; i < LISTS; i++)
        free(draft.list[i].items);
    free(draft.positions.items);
    return schedule;
}

uint32_t ud_ring_neighbour(const struct ud_schedule *schedule, int64_t offset)
{
    uint32_t root = schedule->root_rank;
    struct circle ring = (schedule->named ? all_ranks : all_nodes)(schedule->roster, root, root);
    ring.position = schedule->ring_index;
    return process_at(&ring, neighbour(&ring, offset));
}
