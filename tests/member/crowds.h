/* What the tests of whole crowds share. */
#ifndef UNDYING_TESTS_MEMBER_CROWDS_H
#define UNDYING_TESTS_MEMBER_CROWDS_H

#include <criterion/criterion.h>

#include "src/plan/plan.h"
#include "src/sim/member/crowd.h"
#include "src/sim/support.h"

#define SECOND (1000 * UD_MILLISECOND)

/* Ranks in blocks on a fast network, with the runtime's pace and patience. */
static inline void open_crowd(struct ud_crowd *crowd, uint32_t size, uint32_t per_node,
                              ud_time silence_limit)
{
    uint32_t *node_of = ud_must(calloc(size, sizeof *node_of));
    for (uint32_t process = 0; process < size; process++)
        node_of[process] = process / per_node;
    ud_crowd_open(crowd, &(struct ud_crowd_setup){.size = size,
                                                  .node_of = node_of,
                                                  .latency = 2000,
                                                  .node_latency = 200,
                                                  .detection = 20000,
                                                  .pace = 20000,
                                                  .patience = 10 * UD_MILLISECOND,
                                                  .silence_limit = silence_limit});
    free(node_of);
}

/* Exactly that many go on, and each knows all the others dead. */
static inline void expect_survivors(const struct ud_crowd *crowd, uint32_t expected)
{
    uint32_t survivors = 0;
    uint32_t informed = 0;
    uint32_t view = 0;
    for (uint32_t process = 0; process < crowd->setup.size; process++)
        view += ud_crowd_goes_on(crowd, process) ? 0 : ud_death_mark(process);
    for (uint32_t process = 0; process < crowd->setup.size; process++) {
        survivors += ud_crowd_goes_on(crowd, process);
        informed +=
            ud_crowd_goes_on(crowd, process) && crowd->people[process].member.dead.view == view;
    }
    cr_assert_eq(survivors, expected, "%u go on, not %u", survivors, expected);
    cr_assert_eq(informed, expected, "%u of %u know the dead", informed, expected);
}

static inline void expect_nobody_buried(const struct ud_crowd *crowd)
{
    size_t burials = 0;
    for (uint32_t process = 0; process < crowd->setup.size; process++)
        burials += crowd->people[process].member.dead.log.count;
    cr_assert_eq(burials, 0);
}

#endif
