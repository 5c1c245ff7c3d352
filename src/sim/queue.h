/* The simulators' calendar: events in order of time, and first come, first served within one. */
#ifndef UNDYING_SIM_QUEUE_H
#define UNDYING_SIM_QUEUE_H

#include "src/plan/plan.h"

enum { UD_BUCKETS = 65 };

struct ud_event {
    ud_time time;
    uint32_t rank, what;
};

/* A radix heap. Bucket b holds the events whose time first differs from `now` in bit b - 1, so an
 * event moves a few times at most, and always through memory in order. Starts zeroed. */
struct ud_queue {
    ud_time now;
    size_t taken; /* from bucket 0 */
    struct ud_bucket {
        struct ud_event *items;
        size_t count, capacity;
    } buckets[UD_BUCKETS];
};

/* The event may not lie before the last one taken. */
void ud_queue_push(struct ud_queue *queue, struct ud_event event);
bool ud_queue_pop(struct ud_queue *queue, struct ud_event *event);
void ud_queue_free(struct ud_queue *queue);

#endif
