/* Streams that cannot work: ranks have planned a persistent request with different settings, one
 * has refused to make it, or one is in MPI_Finalize without having made a call. Their trees need
 * not connect, so whoever notices tells the root, and the root tells every rank. Each says so once,
 * in a UD_FINAL frame, and may then close the stream. */
#include "src/engine/steps.h"

enum { REFUSAL = UINT16_MAX, DESERTION = UINT16_MAX - 1 }; /* no settings have these signatures */

/* What a UD_CONFLICT carries in place of a position. */
static ud_position complaint(uint32_t culprit, uint16_t rival)
{
    return (ud_position)culprit << 32 | rival;
}

static void dispute(struct ud_stream *stream, uint32_t culprit, uint16_t rival, bool is_news)
{
    const struct ud_schedule *schedule = stream->schedule;
    if (stream->fault)
        return;
    stream->rival = rival;
    stream->culprit = culprit;
    ud_fail(stream, rival == REFUSAL     ? UD_REFUSED
                    : rival == DESERTION ? UD_DESERTED
                                         : UD_DISAGREED);
    if (!schedule->is_root) {
        if (is_news)
            ud_signal(stream, schedule->root, UD_CONFLICT, complaint(culprit, rival));
        /* A root that has deserted knows no tree any more, so its children pass the news on. */
        bool is_orphan = rival == DESERTION && culprit == schedule->root;
        for (uint32_t i = 0; is_orphan && i < schedule->children.count; i++)
            ud_signal(stream, schedule->children.process[i], UD_CONFLICT,
                      complaint(culprit, rival));
        return;
    }
    uint32_t process = 0;
    for (uint32_t i = 0; (process = ud_roster_survivor(schedule->roster, i)) != UD_NOBODY; i++)
        if (process != schedule->root)
            ud_signal(stream, process, UD_CONFLICT, complaint(culprit, rival));
}

/* Takes a UD_CONFLICT, or any frame with another signature than the stream's. */
void ud_on_conflict(struct ud_stream *stream, const struct ud_header *header)
{
    if (header->signature != stream->schedule->signature)
        dispute(stream, header->sender, header->signature, header->kind != UD_CONFLICT);
    else
        dispute(stream, (uint32_t)(header->position >> 32), (uint16_t)header->position, false);
}

void ud_engine_refuse(struct ud_engine *engine, struct ud_key key, const uint32_t *processes,
                      uint32_t ranks)
{
    struct ud_frame frame = {.header = ud_header_of(engine, key, UD_CONFLICT, 0)};
    frame.header.flags = UD_FINAL;
    frame.header.signature = REFUSAL;
    if (ud_root_of(key) != engine->self) {
        ud_send(engine, ud_root_of(key), &frame);
        return;
    }
    for (uint32_t rank = 0; rank < ranks; rank++) {
        uint32_t process = processes ? processes[rank] : rank;
        if (process != engine->self)
            ud_send(engine, process, &frame);
    }
}

/* This process will never have the stream again. It cannot tell a late question from one about a
 * call that it has not made, so it leaves that to the rank which is told. */
void ud_answer_as_deserter(struct ud_engine *engine, const struct ud_header *header)
{
    struct ud_frame reply = {.header = *header};
    reply.header.kind = UD_UNKNOWN;
    reply.header.flags = UD_LAST;
    reply.header.sender = engine->self;
    uint32_t to = header->kind == UD_PULL ? header->sender : ud_root_of(ud_key_of(header));
    if ((header->kind == UD_PULL || header->kind == UD_PROBE) && to != engine->self)
        ud_send(engine, to, &reply);
}

/* A rank closes a stream only once all that it has called for is stable. */
void ud_on_desertion(struct ud_stream *stream, const struct ud_header *header)
{
    const struct ud_schedule *schedule = stream->schedule;
    if (schedule->is_root) {
        if (ud_before(stream->stable, header->position))
            dispute(stream, header->sender, DESERTION, false);
    } else if (header->position == stream->received && ud_is_owed_chunks(stream)) {
        if (header->sender == schedule->root)
            dispute(stream, header->sender, DESERTION, false);
        else
            ud_signal(stream, schedule->root, UD_PULL, stream->received);
    }
}
