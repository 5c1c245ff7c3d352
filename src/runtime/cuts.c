#include "src/runtime/cuts.h"

#include <string.h>

#include "src/runtime/runtime.h"
#include "src/runtime/say.h"

#define CUTS_ID UINT64_C(0x6375747300000000) /* with a view, it makes the communicator's id */

static void merge(void *result, const void *left, const void *right, size_t bytes)
{
    struct ud_page pages[2]; /* the operands need not be aligned */
    for (size_t at = 0; at < bytes; at += sizeof *pages) {
        memcpy(&pages[0], (const char *)left + at, sizeof *pages);
        memcpy(&pages[1], (const char *)right + at, sizeof *pages);
        ud_merge_pages(&pages[0], &pages[1]);
        memcpy((char *)result + at, &pages[0], sizeof *pages);
    }
}

static void vote(struct ud_runtime *runtime)
{
    struct ud_cuts *cuts = &runtime->cuts;
    ud_engine_vote(&runtime->broadcasts.engine, &cuts->own);
    ud_lane_start(cuts->lane,
                  &(struct ud_task){.operation = UD_ALLREDUCE,
                                    .goes_on = true,
                                    .root = UD_NOBODY,
                                    .element = sizeof cuts->own,
                                    .size = sizeof cuts->own,
                                    .combine = merge,
                                    .input.start = (char *)&cuts->own,
                                    .output.start = (char *)&cuts->merged},
                  &cuts->receipt);
}

void ud_cuts_begin(struct ud_runtime *runtime)
{
    struct ud_cuts *cuts = &runtime->cuts;
    const struct ud_dead *dead = &runtime->member.dead;
    if (dead->log.count == cuts->deaths_handled && !runtime->deaths.evicted)
        return;
    if (cuts->lane) {
        ud_lane_fail(cuts->lane, UD_PART_DEAD);
        ud_lane_close(cuts->lane);
        cuts->lane = NULL;
    }
    if (!runtime->deaths.evicted)
        ud_engine_freeze(&runtime->broadcasts.engine, dead->log.items + cuts->deaths_handled,
                         (uint32_t)(dead->log.count - cuts->deaths_handled));
    cuts->deaths_handled = dead->log.count;
}

/* False if out of memory, and then the next event tries again. */
static bool open_lane(struct ud_runtime *runtime)
{
    struct ud_cuts *cuts = &runtime->cuts;
    if (!cuts->comm.group) {
        struct ud_group *group = malloc(sizeof *group);
        if (!group)
            return false;
        *group = (struct ud_group){.size = runtime->size, .rank = runtime->self};
        ud_comm_init(&cuts->comm, 0, group);
    }
    cuts->comm.id = ud_mix(CUTS_ID + runtime->member.dead.view);
    return (cuts->lane = ud_open_lane(runtime, &cuts->comm, UD_RESCUE_LANE));
}

void ud_cuts_advance(struct ud_runtime *runtime)
{
    struct ud_cuts *cuts = &runtime->cuts;
    struct ud_engine *engine = &runtime->broadcasts.engine;
    if (!engine->rescue.is_deciding || runtime->deaths.evicted)
        return;
    if (!cuts->lane) {
        if (!open_lane(runtime))
            return;
        vote(runtime);
    }
    while (engine->rescue.is_deciding) {
        if (!cuts->receipt.done)
            ud_attend(&cuts->receipt);
        if (!cuts->receipt.done)
            return;
        if (cuts->receipt.fault) {
            ud_say("rank %u has no memory to agree on the broadcasts of dead ranks: ending the job",
                   runtime->self);
            runtime->hooks.give_up();
        }
        runtime->arrivals++;
        if (ud_engine_decide(engine, &cuts->merged))
            vote(runtime);
    }
}

void ud_cuts_close(struct ud_cuts *cuts)
{
    if (cuts->comm.group)
        ud_comm_destroy(&cuts->comm);
    *cuts = (struct ud_cuts){0};
}
