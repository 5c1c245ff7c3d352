/* The simulated machine's nodes and deaths. */
#include "src/sim/logp.h"
#include "src/sim/support.h"

struct ud_place *ud_lay_out(uint32_t ranks, uint32_t per_node, uint64_t *dice)
{
    struct ud_place *places = ud_must(calloc(ranks, sizeof *places));
    uint32_t *seats = ud_must(calloc(ranks, sizeof *seats));
    if (dice)
        ud_shuffle(dice, seats, ranks);
    for (uint32_t rank = 0; rank < ranks; rank++)
        places[rank].domain[UD_NODE] = (dice ? seats[rank] : rank) / per_node;
    free(seats);
    return places;
}

static uint32_t unit_of(const struct ud_place *places, uint32_t rank)
{
    return places ? places[rank].domain[UD_NODE] : rank;
}

void ud_kill_at_random(bool *dead, uint32_t ranks, const struct ud_place *places, uint32_t count,
                       uint64_t *dice)
{
    if (!count)
        return;
    enum { ABSENT, ALIVE, DOOMED } *fate = ud_must(calloc(ranks, sizeof *fate));
    for (uint32_t rank = 0; rank < ranks; rank++)
        if (!dead[rank] && unit_of(places, rank) != unit_of(places, 0))
            fate[unit_of(places, rank)] = ALIVE;
    uint32_t *order = ud_must(calloc(ranks, sizeof *order));
    ud_shuffle(dice, order, ranks);
    for (uint32_t i = 0; i < ranks && count; i++) {
        if (fate[order[i]] == ALIVE) {
            fate[order[i]] = DOOMED;
            count--;
        }
    }
    for (uint32_t rank = 0; rank < ranks; rank++)
        dead[rank] |= fate[unit_of(places, rank)] == DOOMED;
    free(order);
    free(fate);
}
