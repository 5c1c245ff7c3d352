/* Sending a frame to a process, over whichever transport reaches it. */
#ifndef UNDYING_RUNTIME_POST_H
#define UNDYING_RUNTIME_POST_H

#include "src/runtime/runtime.h"

#pragma GCC visibility push(hidden)

void ud_post(struct ud_runtime *runtime, uint32_t to, const struct ud_frame *frame);

/* Sends a header without a payload, and fills in its version and sender. */
void ud_post_news(struct ud_runtime *runtime, uint32_t to, struct ud_header header);

/* Whether the link holds frames that only leave if it is polled again. */
static inline bool ud_has_unsent(const struct ud_runtime *runtime)
{
    return runtime->link && runtime->link->unsent;
}

#pragma GCC visibility pop

#endif
