/* Whom a process talks to.
 *
 * The nodes form a ring, and so do the seats of each node. On both, a process has a neighbour for
 * each power of two: the first live seat from that distance on, short of the next power. News
 * therefore crosses a ring in O(log P) hops, and since the nearest neighbour is always the next
 * live seat, no number of known deaths can cut a ring. Only a node's leader, its first live seat,
 * uses the ring of nodes. */
#include "src/member/state.h"
#include "src/plan/roster.h"

struct ud_seating ud_seating_of(const struct ud_roster *world)
{
    const struct ud_groups *nodes = &world->level[UD_NODE];
    return (struct ud_seating){world->size, nodes->count, nodes->first, world->rank_at,
                               world->seat_of};
}

static uint32_t first_seat(const struct ud_seating *seating, uint32_t node)
{
    return seating->first_seat ? seating->first_seat[node] : node;
}

struct ud_run ud_seats_of_node(const struct ud_seating *seating, uint32_t node)
{
    return (struct ud_run){first_seat(seating, node), first_seat(seating, node + 1)};
}

uint32_t ud_node_of_seat(const struct ud_seating *seating, uint32_t seat)
{
    uint32_t low = 0;
    for (uint32_t high = seating->nodes; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (first_seat(seating, middle) <= seat)
            low = middle;
        else
            high = middle;
    }
    return low;
}

uint32_t ud_neighbours_on_ring(uint32_t ring_size)
{
    return ring_size > 1 ? 32 - (uint32_t)__builtin_clz(ring_size - 1) : 0;
}

/* The first live seat from `from` on and short of `to`, going round the seats of `ring`. */
static uint32_t first_live(const struct ud_member_state *state, struct ud_run ring, uint32_t from,
                           uint32_t to)
{
    const struct ud_set *dead = &state->member->dead.seats;
    struct ud_run live = ud_set_gap(dead, (struct ud_run){from, from < to ? to : ring.end});
    if (ud_run_is_empty(live) && from >= to)
        live = ud_set_gap(dead, (struct ud_run){ring.first, to});
    return ud_run_is_empty(live) ? UD_NOBODY : live.first;
}

static uint32_t remote_neighbour(const struct ud_member_state *state, uint32_t distance)
{
    const struct ud_seating *seating = &state->setup.seating;
    uint32_t beyond = (uint32_t)ud_min(2 * (uint64_t)distance, seating->nodes);
    return first_live(state, (struct ud_run){0, seating->size},
                      first_seat(seating, (state->node + distance) % seating->nodes),
                      first_seat(seating, (state->node + beyond) % seating->nodes));
}

static uint32_t mate_neighbour(const struct ud_member_state *state, struct ud_run node,
                               uint32_t distance)
{
    uint32_t mates = node.end - node.first;
    uint32_t own = state->seat - node.first;
    uint32_t beyond = (uint32_t)ud_min(2 * (uint64_t)distance, mates);
    return first_live(state, node, node.first + (own + distance) % mates,
                      node.first + (own + beyond) % mates);
}

static void appoint(struct ud_neighbour *neighbour, uint32_t seat)
{
    if (neighbour->seat != seat)
        *neighbour = (struct ud_neighbour){.seat = seat, .asked = UD_NEVER};
}

void ud_choose_neighbours(struct ud_member_state *state)
{
    struct ud_run node = ud_seats_of_node(&state->setup.seating, state->node);
    state->leads = ud_set_gap(&state->member->dead.seats, node).first == state->seat;
    for (uint32_t i = 0; i < state->nodes.count; i++)
        appoint(&state->nodes.neighbours[i], remote_neighbour(state, 1U << i));
    for (uint32_t i = 0; i < state->mates.count; i++)
        appoint(&state->mates.neighbours[i], mate_neighbour(state, node, 1U << i));
}

struct ud_neighbour *ud_find_neighbour(struct ud_member_state *state, uint32_t seat)
{
    for (uint32_t i = 0; i < ud_neighbour_count(state); i++)
        if (state->neighbours[i].seat == seat)
            return &state->neighbours[i];
    return NULL;
}

uint32_t ud_draw_stranger(struct ud_member_state *state, bool remote)
{
    struct ud_run node = ud_seats_of_node(&state->setup.seating, state->node);
    struct ud_run ring = remote ? (struct ud_run){0, state->setup.seating.size} : node;
    struct ud_run skipped = remote ? node : ud_run_of(state->seat);
    uint32_t length = ring.end - ring.first;
    uint32_t others = length - (skipped.end - skipped.first);
    if (!others)
        return UD_NOBODY;
    state->dice = ud_mix(state->dice);
    uint32_t offset = skipped.end - ring.first + (uint32_t)(state->dice % others);
    return first_live(state, ring, ring.first + offset % length, skipped.first);
}
