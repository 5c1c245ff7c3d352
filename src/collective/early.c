/* Messages that come before the step that takes them, perhaps before their operation has started or
 * their view is known. One that finds no room leaves its header, so that its step asks for it at
 * once. Any of them may be forgotten, but its step then waits out its patience first. */
#include <string.h>

#include "src/collective/op.h"

enum { MOST_EARLY = 65536, SWEPT_FOR_EACH = 2 };

/* With the position, this names a message. */
static uint64_t name_of(const struct ud_header *header)
{
    return ud_mix(ud_mix(header->communicator + ((uint64_t)header->request << 32 | header->view)) +
                  ((uint64_t)header->sender << 16 | header->step));
}

static struct ud_early *find(const struct ud_collective *collective, const struct ud_header *header)
{
    struct ud_entry *entry = ud_map_find(&collective->early, name_of(header), header->position);
    return entry ? UD_OWNER(entry, struct ud_early, entry) : NULL;
}

static struct ud_early *remove_early(struct ud_collective *collective, struct ud_early *early)
{
    ud_map_remove(&collective->early, &early->entry);
    TAILQ_REMOVE(&collective->early_in_turn, early, in_turn);
    collective->early_bytes -= early->weight;
    return early;
}

void ud_drop_early(struct ud_collective *collective, struct ud_early *early)
{
    ud_pool_give(&collective->pool, early);
}

static void drop_first(struct ud_collective *collective)
{
    ud_drop_early(collective, remove_early(collective, TAILQ_FIRST(&collective->early_in_turn)));
}

/* `weight` is the number of bytes to copy. Without any, the frame keeps the payload that it has. */
static void add_early(struct ud_collective *collective, const struct ud_frame *frame,
                      uint32_t weight)
{
    uint32_t copied = collective->weightless ? 0 : weight;
    struct ud_early *early = ud_pool_take(&collective->pool, sizeof *early + copied);
    if (!early)
        return;
    early->frame = *frame;
    early->weight = weight;
    if (copied) {
        memcpy(early + 1, frame->payload.bytes, copied);
        early->frame.payload =
            (struct ud_payload){.bytes = ud_intact(&frame->payload) ? early + 1 : NULL};
    }
    collective->early_bytes += weight;
    ud_map_add(&collective->early, &early->entry, name_of(&frame->header), frame->header.position);
    TAILQ_INSERT_TAIL(&collective->early_in_turn, early, in_turn);
}

/* Nothing ever takes a repeated message, one of a view that has passed, or one that a mate has
 * written for others. So the messages are looked at in turn, and go once their operation is stable.
 * A lane that is not here may have closed, so its messages give up their room when that is short.
 */
static void sweep_one(struct ud_collective *collective, bool is_cramped)
{
    struct ud_early *early = TAILQ_FIRST(&collective->early_in_turn);
    const struct ud_header header = early->frame.header;
    struct ud_entry *entry = ud_map_find(&collective->lanes, header.communicator, header.request);
    const struct ud_lane *lane = entry ? UD_OWNER(entry, struct ud_lane, entry) : NULL;
    if (lane && (lane->fault || (int32_t)(header.number - lane->stable) < 0)) {
        drop_first(collective);
    } else if (!lane && is_cramped && early->weight) {
        drop_first(collective);
        add_early(collective, &(struct ud_frame){.header = header}, 0);
    } else {
        TAILQ_REMOVE(&collective->early_in_turn, early, in_turn);
        TAILQ_INSERT_TAIL(&collective->early_in_turn, early, in_turn);
    }
}

static bool has_room(const struct ud_collective *collective, uint32_t weight)
{
    return collective->early_bytes + weight <= collective->early_limit;
}

/* A mate keeps such a payload until it has been taken. */
static bool stays_put(const struct ud_collective *collective, const struct ud_frame *frame)
{
    return collective->weightless ? collective->host->is_mate(collective, frame->header.sender)
                                  : frame->header.flags & UD_KEPT && frame->payload.seal;
}

void ud_keep_early(struct ud_collective *collective, const struct ud_frame *frame)
{
    struct ud_early *early = find(collective, &frame->header);
    if (early && early->frame.payload.bytes)
        return;
    if (early)
        ud_drop_early(collective, remove_early(collective, early));
    uint32_t weight = stays_put(collective, frame) ? 0 : frame->header.length;
    for (int i = 0; i < SWEPT_FOR_EACH && collective->early.count; i++)
        sweep_one(collective, !has_room(collective, weight));
    if (collective->early.count >= MOST_EARLY)
        drop_first(collective);
    if (has_room(collective, weight))
        add_early(collective, frame, weight);
    else
        add_early(collective, &(struct ud_frame){.header = frame->header}, 0);
}

struct ud_early *ud_take_early(struct ud_collective *collective, const struct ud_header *header)
{
    struct ud_early *early = find(collective, header);
    return early ? remove_early(collective, early) : NULL;
}

void ud_clear_early(struct ud_collective *collective)
{
    while (collective->early.count)
        drop_first(collective);
    ud_map_free(&collective->early);
}
