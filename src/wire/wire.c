#include "src/wire/wire.h"

#include <string.h>

const char *ud_kind_name(enum ud_kind kind)
{
    static const char *const names[] = {
        "data",    "notice",   "pull",   "pending", "ack",      "probe", "stable", "hurry",
        "unknown", "conflict", "bundle", "part",    "want",     "sent",  "taken",  "remind",
        "outcome", "absent",   "ping",   "pong",    "farewell", "news",  "noted"};
    return kind < sizeof names / sizeof *names ? names[kind] : "other";
}

bool ud_decode(const void *packet, size_t size, uint64_t job_key, uint32_t processes,
               struct ud_frame *frame)
{
    struct ud_envelope envelope;
    if (size < sizeof envelope)
        return false;
    memcpy(&envelope, packet, sizeof envelope);
    const struct ud_header *header = &envelope.header;
    *frame = (struct ud_frame){*header, {.bytes = (const char *)packet + sizeof envelope}};
    return envelope.job_key == job_key && header->version == UD_WIRE_VERSION &&
           header->kind < UD_KINDS && header->sender < processes &&
           header->length == size - sizeof envelope && header->length <= UD_MAX_CHUNK;
}
