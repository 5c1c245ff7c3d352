/* Small chunks that wait to cross the link together.
 *
 * A rank that forwards a bundle's chunks sends its own bundles as soon as it is through, which
 * delays nothing. Only a root has to hold chunks back. It does so while the application makes one
 * small broadcast right after the other, and the next poll sends them, on either thread. */
#ifndef UNDYING_RUNTIME_BUNDLES_H
#define UNDYING_RUNTIME_BUNDLES_H

#include "src/engine/bundle.h"

#pragma GCC visibility push(hidden)

struct ud_runtime;

enum { UD_MOST_BUNDLES = 32 }; /* destinations; further ones get each chunk at once */

struct ud_bundles {
    bool is_collecting;
    uint32_t count;
    uint32_t streak; /* grows with each call that closely follows the last */
    ud_time
        last_start;    /* when the latest one was done; 0 if it had to wait, for room or the link */
    ud_time last_wake; /* of the thread, to look after the bundles */
    struct ud_bundle *open; /* room for UD_MOST_BUNDLES, if there is a link */
};

/* Sends a frame of the broadcast's over the link, now or in a bundle, and keeps their order. */
void ud_post_or_bundle(struct ud_runtime *runtime, uint32_t to, const struct ud_frame *frame);
void ud_send_bundles(struct ud_runtime *runtime);

/* Counts a root's small broadcast that starts at `now`, and tells whether to collect its chunk. */
bool ud_is_in_long_run(struct ud_bundles *bundles, ud_time now);

#pragma GCC visibility pop

#endif
