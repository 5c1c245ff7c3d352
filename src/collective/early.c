/* Messages that come before the step that takes them, perhaps before their operation has started or
 * their view is known. What finds no room here is asked for again, so the oldest may always go. */
#include <string.h>

#include "src/collective/op.h"

enum { MOST_EARLY = 16384 };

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
    TAILQ_REMOVE(&collective->early_by_age, early, by_age);
    collective->early_bytes -= early->weight;
    return early;
}

void ud_drop_early(struct ud_collective *collective, struct ud_early *early)
{
    ud_pool_give(&collective->pool, early);
}

static void drop_oldest(struct ud_collective *collective)
{
    ud_drop_early(collective, remove_early(collective, TAILQ_FIRST(&collective->early_by_age)));
}

/* Nothing ever takes a repeated message, or one of a view that has passed. So that those cannot
 * fill the room for good, a message that does not fit pushes the oldest out for the next. */
static bool has_room(struct ud_collective *collective, uint32_t length)
{
    if (collective->early_bytes + length <= collective->early_limit)
        return true;
    struct ud_early *oldest = TAILQ_FIRST(&collective->early_by_age);
    while (oldest && !oldest->weight) {
        drop_oldest(collective);
        oldest = TAILQ_FIRST(&collective->early_by_age);
    }
    if (oldest)
        drop_oldest(collective);
    return false;
}

void ud_keep_early(struct ud_collective *collective, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    struct ud_early *early = find(collective, header);
    if (early && early->frame.payload.bytes)
        return;
    if (early)
        ud_drop_early(collective, remove_early(collective, early));
    if (collective->early.count >= MOST_EARLY)
        drop_oldest(collective);

    bool stays_put = (header->flags & UD_KEPT && frame->payload.seal) || collective->weightless;
    bool fits = stays_put || has_room(collective, header->length);
    uint32_t copied = fits && !stays_put ? header->length : 0;
    if (!(early = ud_pool_take(&collective->pool, sizeof *early + copied)))
        return;
    early->frame = *frame;
    early->weight = copied;
    if (copied)
        memcpy(early + 1, frame->payload.bytes, copied);
    if (!stays_put)
        early->frame.payload = (struct ud_payload){
            .bytes = fits && (!copied || ud_intact(&frame->payload)) ? early + 1 : NULL};
    collective->early_bytes += copied;
    ud_map_add(&collective->early, &early->entry, name_of(header), header->position);
    TAILQ_INSERT_TAIL(&collective->early_by_age, early, by_age);
}

struct ud_early *ud_take_early(struct ud_collective *collective, const struct ud_header *header)
{
    struct ud_early *early = find(collective, header);
    return early ? remove_early(collective, early) : NULL;
}

void ud_clear_early(struct ud_collective *collective)
{
    while (collective->early.count)
        drop_oldest(collective);
    ud_map_free(&collective->early);
}
