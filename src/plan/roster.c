#include "src/plan/roster.h"

#include <stdlib.h>

#include "src/plan/tree.h"

struct seating {
    const struct ud_roster *roster;
    const struct ud_place *places;
};

static uint32_t domain_of(const struct seating *seating, uint32_t rank, int level)
{
    if (seating->places)
        return seating->places[ud_process_of(seating->roster, rank)].domain[level];
    return level == UD_NODE ? rank : 0;
}

/* The outermost level that parts two ranks, or UD_LEVELS. */
static int parting_level(const struct seating *seating, uint32_t a, uint32_t b)
{
    int level = 0;
    while (level < UD_LEVELS && domain_of(seating, a, level) == domain_of(seating, b, level))
        level++;
    return level;
}

static int by_place(const void *left, const void *right, void *seating)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int level = parting_level(seating, a, b);
    if (level < UD_LEVELS)
        return domain_of(seating, a, level) < domain_of(seating, b, level) ? -1 : 1;
    return (a > b) - (a < b);
}

static void seat_ranks(struct ud_roster *roster, const struct ud_place *places)
{
    struct seating seating = {roster, places};
    if (places)
        qsort_r(roster->rank_at, roster->live, sizeof *roster->rank_at, by_place, &seating);
    for (uint32_t seat = 0; seat < roster->live; seat++) {
        const uint32_t *rank = &roster->rank_at[seat];
        roster->seat_of[*rank] = seat;
        for (int l = seat ? parting_level(&seating, rank[-1], *rank) : 0; l < UD_LEVELS; l++)
            roster->level[l].first[roster->level[l].count++] = seat;
    }
    for (int l = 0; l < UD_LEVELS; l++)
        roster->level[l].first[roster->level[l].count] = roster->live;
}

struct ud_roster *ud_roster_new(const struct ud_members *members)
{
    size_t column = (size_t)members->size + 1;
    struct ud_roster *roster = malloc(sizeof *roster + (2 + UD_LEVELS) * column * sizeof(uint32_t));
    if (!roster)
        return NULL;
    uint32_t *columns = (uint32_t *)(roster + 1);
    *roster = (struct ud_roster){.size = members->size,
                                 .processes = members->processes,
                                 .rank_at = columns,
                                 .seat_of = columns + column};
    for (size_t l = 0; l < UD_LEVELS; l++)
        roster->level[l].first = columns + (2 + l) * column;

    for (uint32_t rank = 0; rank < members->size; rank++) {
        uint32_t process = ud_process_of(roster, rank);
        roster->seat_of[rank] = UD_NOBODY;
        if (members->dead && members->dead[process])
            roster->view += ud_death_mark(process);
        else
            roster->rank_at[roster->live++] = rank;
    }
    seat_ranks(roster, members->places);
    return roster;
}

void ud_roster_free(struct ud_roster *roster)
{
    free(roster);
}

uint32_t ud_roster_nodes(const struct ud_roster *roster)
{
    return roster->level[UD_NODE].count;
}

uint32_t ud_roster_survivor(const struct ud_roster *roster, uint32_t index)
{
    return index < roster->live ? ud_process_of(roster, roster->rank_at[index]) : UD_NOBODY;
}

uint32_t ud_roster_view(const struct ud_roster *roster)
{
    return roster->view;
}

uint32_t ud_death_mark(uint32_t process)
{
    return (uint32_t)ud_mix(process) | 1; /* never 0, so that a death always changes the view */
}

uint32_t ud_group_of(const struct ud_groups *groups, uint32_t seat)
{
    if (groups->first[groups->count] == groups->count)
        return seat; /* one seat a group */
    uint32_t low = 0;
    for (uint32_t high = groups->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (groups->first[middle] <= seat)
            low = middle;
        else
            high = middle;
    }
    return low;
}
