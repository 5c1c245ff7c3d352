#include "src/binding/failed.h"

bool ud_is_evicted(void)
{
    return ud_runtime()->deaths.evicted;
}

bool ud_has_died(uint32_t process)
{
    return ud_is_serving() && ud_is_known_dead(ud_runtime(), process);
}

uint32_t ud_first_dead(void)
{
    return ud_dead_first(&ud_runtime()->member.dead);
}

uint32_t ud_count_failed(const struct ud_group *group)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; ud_known_deaths() && rank < group->size; rank++)
        count += ud_has_died(ud_member(group, rank));
    return count;
}

void ud_list_failed(const struct ud_group *group, int ranks[])
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < group->size; rank++)
        if (ud_has_died(ud_member(group, rank)))
            ranks[count++] = (int)rank;

    const struct ud_dead *dead = &ud_runtime()->member.dead;
    for (uint32_t entry = 0, placed = 0; placed < count; entry++) {
        for (uint32_t i = placed; i < count; i++) {
            int rank = ranks[i];
            if (ud_member(group, (uint32_t)rank) == dead->log.items[entry]) {
                ranks[i] = ranks[placed];
                ranks[placed++] = rank;
                break;
            }
        }
    }
}
