#include "src/member/standstill.h"

#include <string.h>

/* A process counts as sitting only after a whole limit. A tree of up to 2^24 survivors has four
 * levels of reports, so none that leads to a verdict is older than that. */
enum { REPORTS_PER_LIMIT = 16, LIVES_PER_LIMIT = 5 };

/* In a UD_WAITING frame, `view` is the number of deaths, `request` the sender's place among its
 * parent's children, and `number` a stuck process. With UD_LAST it is the verdict, for that one. */
static void send(struct ud_standstill *standstill, uint32_t to, uint8_t flags, uint32_t place,
                 uint32_t stuck)
{
    standstill->send(standstill, to,
                     (struct ud_header){.kind = UD_WAITING,
                                        .flags = flags,
                                        .request = place,
                                        .view = standstill->deaths,
                                        .number = stuck});
}

static uint32_t survivors_before(struct ud_standstill *standstill, uint32_t process)
{
    uint32_t count = 0;
    while (process)
        count += !standstill->is_dead(standstill, --process);
    return count;
}

static uint32_t survivor_at(struct ud_standstill *standstill, uint32_t index)
{
    uint32_t process = 0;
    while (standstill->is_dead(standstill, process) || index--)
        process++;
    return process;
}

static void report(struct ud_standstill *standstill, uint32_t stuck)
{
    uint64_t index = survivors_before(standstill, standstill->self);
    uint64_t first_child = index * UD_STANDSTILL_RADIX + 1;
    uint32_t survivors = standstill->size - standstill->deaths;
    for (uint32_t i = 0; i < UD_STANDSTILL_RADIX && first_child + i < survivors; i++) {
        if (standstill->children[i].expires <= standstill->now)
            return;
        stuck = (uint32_t)ud_min(stuck, standstill->children[i].stuck);
    }
    if (index)
        send(standstill, survivor_at(standstill, (uint32_t)(index - 1) / UD_STANDSTILL_RADIX), 0,
             (uint32_t)(index - 1) % UD_STANDSTILL_RADIX, stuck);
    else if (stuck == standstill->self)
        standstill->found = true;
    else if (stuck != UD_NOBODY)
        send(standstill, stuck, UD_LAST, 0, stuck);
}

void ud_standstill_tick(struct ud_standstill *standstill, enum ud_posture posture, uint32_t deaths,
                        ud_time elapsed)
{
    standstill->now += elapsed;
    if (deaths != standstill->deaths) /* the tree is another one now */
        memset(standstill->children, 0, sizeof standstill->children);
    standstill->deaths = deaths;
    standstill->found &= posture == UD_STUCK;
    if (posture == UD_MOVING || standstill->now < standstill->next_report)
        return;
    standstill->next_report = standstill->now + standstill->limit / REPORTS_PER_LIMIT;
    report(standstill, posture == UD_STUCK ? standstill->self : UD_NOBODY);
}

void ud_standstill_receive(struct ud_standstill *standstill, const struct ud_header *header)
{
    if (header->view != standstill->deaths || header->request >= UD_STANDSTILL_RADIX ||
        (header->number >= standstill->size && header->number != UD_NOBODY))
        return;
    if (header->flags & UD_LAST)
        standstill->found = true;
    else
        standstill->children[header->request] = (struct ud_sitting_child){
            standstill->now + standstill->limit / LIVES_PER_LIMIT, header->number};
}
