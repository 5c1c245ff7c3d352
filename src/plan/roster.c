#include "src/plan/roster.h"

#include <stdlib.h>
#include <string.h>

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

static void list_dead(struct ud_roster *roster)
{
    uint32_t next = roster->live;
    for (uint32_t rank = 0; next < roster->size; rank++)
        if (ud_is_dead(roster, rank))
            roster->rank_at[next++] = rank;
}

/* A table starts with the numbers that a roster holds itself. A column for each array follows. */
enum { LIVE, VIEW, COUNTS, HEAD = COUNTS + UD_LEVELS, COLUMNS = 2 + UD_LEVELS };

size_t ud_roster_table_size(uint32_t size)
{
    return (HEAD + COLUMNS * ((size_t)size + 1)) * sizeof(uint32_t);
}

static struct ud_roster over_table(uint32_t *table, uint32_t size, const uint32_t *processes)
{
    size_t column = (size_t)size + 1;
    struct ud_roster roster = {.size = size,
                               .live = table[LIVE],
                               .view = table[VIEW],
                               .processes = processes,
                               .rank_at = table + HEAD,
                               .seat_of = table + HEAD + column};
    for (size_t l = 0; l < UD_LEVELS; l++)
        roster.level[l] = (struct ud_groups){table + HEAD + (2 + l) * column, table[COUNTS + l]};
    return roster;
}

void ud_roster_fill_table(uint32_t *table, const struct ud_members *members)
{
    memset(table, 0, HEAD * sizeof *table);
    struct ud_roster roster = over_table(table, members->size, members->processes);
    for (uint32_t rank = 0; rank < members->size; rank++) {
        uint32_t process = ud_process_of(&roster, rank);
        roster.seat_of[rank] = UD_NOBODY;
        if (members->dead && members->dead[process])
            roster.view += ud_death_mark(process);
        else
            roster.rank_at[roster.live++] = rank;
    }
    seat_ranks(&roster, members->places);
    list_dead(&roster);
    table[LIVE] = roster.live;
    table[VIEW] = roster.view;
    for (size_t l = 0; l < UD_LEVELS; l++)
        table[COUNTS + l] = roster.level[l].count;
}

struct ud_roster *ud_roster_from_table(const uint32_t *table, uint32_t size)
{
    struct ud_roster *roster = malloc(sizeof *roster);
    if (roster)
        *roster = over_table((uint32_t *)table, size, NULL);
    return roster;
}

/* Memory for a roster like `model`, with columns that are no longer than its own need to be. */
static struct ud_roster *new_like(const struct ud_roster *model)
{
    size_t words = 2 * (size_t)model->size;
    for (int l = 0; l < UD_LEVELS; l++)
        words += model->level[l].count + 1;
    struct ud_roster *roster = malloc(sizeof *roster + words * sizeof(uint32_t));
    if (!roster)
        return NULL;
    *roster = (struct ud_roster){.size = model->size,
                                 .view = model->view,
                                 .processes = model->processes,
                                 .rank_at = (uint32_t *)(roster + 1)};
    roster->seat_of = roster->rank_at + model->size;
    uint32_t *column = roster->seat_of + model->size;
    for (int l = 0; l < UD_LEVELS; column += model->level[l++].count + 1)
        roster->level[l].first = column;
    return roster;
}

/* The live keep their order, so a new group begins wherever their old groups differ. */
static struct ud_roster *copy_of_live(const struct ud_roster *old,
                                      bool (*is_dead)(const void *context, uint32_t process),
                                      const void *context)
{
    struct ud_roster *roster = new_like(old);
    if (!roster)
        return NULL;
    memset(roster->seat_of, 0xff, old->size * sizeof *roster->seat_of); /* UD_NOBODY */
    uint32_t next_group[UD_LEVELS] = {0};
    for (uint32_t seat = 0; seat < old->live; seat++) {
        uint32_t rank = old->rank_at[seat];
        if (is_dead && is_dead(context, ud_process_of(old, rank))) {
            roster->view += ud_death_mark(ud_process_of(old, rank));
            continue;
        }
        for (int l = 0; l < UD_LEVELS; l++) {
            if (old->level[l].first[next_group[l]] <= seat)
                roster->level[l].first[roster->level[l].count++] = roster->live;
            while (old->level[l].first[next_group[l]] <= seat)
                next_group[l]++;
        }
        roster->seat_of[rank] = roster->live;
        roster->rank_at[roster->live++] = rank;
    }
    for (int l = 0; l < UD_LEVELS; l++)
        roster->level[l].first[roster->level[l].count] = roster->live;
    list_dead(roster);
    return roster;
}

struct ud_roster *ud_roster_new(const struct ud_members *members)
{
    uint32_t *table = malloc(ud_roster_table_size(members->size));
    if (!table)
        return NULL;
    ud_roster_fill_table(table, members);
    struct ud_roster wide = over_table(table, members->size, members->processes);
    struct ud_roster *roster = copy_of_live(&wide, NULL, NULL);
    free(table);
    return roster;
}

struct ud_roster *ud_roster_without(struct ud_roster *roster,
                                    bool (*is_dead)(const void *context, uint32_t process),
                                    const void *context)
{
    for (uint32_t seat = 0; seat < roster->live; seat++)
        if (is_dead(context, ud_process_of(roster, roster->rank_at[seat])))
            return copy_of_live(roster, is_dead, context);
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
