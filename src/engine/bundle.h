/* Several small chunks as the payload of one frame. On a network, a message costs far more than its
 * bytes, so a long run of small broadcasts is much faster in bundles. */
#ifndef UNDYING_ENGINE_BUNDLE_H
#define UNDYING_ENGINE_BUNDLE_H

#include "src/wire/wire.h"

enum { UD_BUNDLE_BYTES = 4096 };

/* Each chunk's header and payload, one after the other. */
struct ud_bundle {
    uint32_t to, length;
    char bytes[UD_BUNDLE_BYTES];
};

static inline bool ud_fits_bundles(const struct ud_header *header)
{
    return header->kind == UD_DATA && header->length <= UD_SMALL_PAYLOAD;
}

/* Copies a frame that fits bundles. False if this one is too full. */
bool ud_bundle_add(struct ud_bundle *bundle, const struct ud_frame *frame);

/* Takes the chunk at `*offset` out of a UD_BUNDLE, and moves the offset on. The chunk's payload
 * points into the bundle's. False at the end, and at anything malformed. */
bool ud_unbundle(const struct ud_frame *bundle, uint32_t *offset, struct ud_frame *chunk);

#endif
