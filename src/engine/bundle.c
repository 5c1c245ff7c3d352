#include "src/engine/bundle.h"

#include <string.h>

bool ud_bundle_add(struct ud_bundle *bundle, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (sizeof *header + header->length > sizeof bundle->bytes - bundle->length)
        return false;
    char *end = bundle->bytes + bundle->length;
    memcpy(end, header, sizeof *header);
    if (header->length)
        memcpy(end + sizeof *header, frame->payload.bytes, header->length);
    bundle->length += (uint32_t)sizeof *header + header->length;
    return true;
}

bool ud_unbundle(const struct ud_frame *bundle, uint32_t *offset, struct ud_frame *chunk)
{
    struct ud_header *header = &chunk->header;
    const char *next = (const char *)bundle->payload.bytes + *offset;
    uint32_t left = bundle->header.length - *offset;
    if (left < sizeof *header)
        return false;
    memcpy(header, next, sizeof *header);
    if (!ud_fits_bundles(header) || header->sender != bundle->header.sender ||
        header->length > left - sizeof *header)
        return false;
    chunk->payload = (struct ud_payload){.bytes = next + sizeof *header};
    *offset += (uint32_t)sizeof *header + header->length;
    return true;
}
