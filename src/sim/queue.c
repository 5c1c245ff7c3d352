#include "src/sim/queue.h"

#include <assert.h>

#include "src/base/array.h"
#include "src/sim/support.h"

void ud_queue_push(struct ud_queue *queue, struct ud_event event)
{
    assert(event.time >= queue->now);
    ud_time difference = event.time ^ queue->now;
    struct ud_bucket *bucket = &queue->buckets[difference ? 64 - __builtin_clzll(difference) : 0];
    ud_must_have(UD_APPEND(bucket, event));
}

static void advance(struct ud_queue *queue, struct ud_bucket *nearest)
{
    queue->now = UINT64_MAX;
    for (size_t i = 0; i < nearest->count; i++)
        if (nearest->items[i].time < queue->now)
            queue->now = nearest->items[i].time;
    for (size_t i = 0; i < nearest->count; i++)
        ud_queue_push(queue, nearest->items[i]);
    nearest->count = 0;
}

bool ud_queue_pop(struct ud_queue *queue, struct ud_event *event)
{
    struct ud_bucket *present = queue->buckets;
    if (queue->taken == present->count) {
        queue->taken = present->count = 0;
        int nearest = 1;
        while (nearest < UD_BUCKETS && !queue->buckets[nearest].count)
            nearest++;
        if (nearest == UD_BUCKETS)
            return false;
        advance(queue, &queue->buckets[nearest]);
    }
    *event = present->items[queue->taken++];
    return true;
}

void ud_queue_free(struct ud_queue *queue)
{
    for (int i = 0; i < UD_BUCKETS; i++)
        free(queue->buckets[i].items);
}
