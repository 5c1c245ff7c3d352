/* Ranks that planned a stream with different settings or sizes. Their trees need not connect, so
 * whoever notices tells the root, and the root tells every rank. Each says so once, in a UD_FINAL
 * frame, and may then close the stream; a rank that has yet to open it remembers. */
#include <stdlib.h>

#include "src/engine/steps.h"

struct ud_dispute {
    struct ud_header header;
    struct ud_dispute *next;
};

/* With the same signature on both sides, it is the sizes that differ. */
static void dispute(struct ud_stream *stream, uint16_t rival, bool is_news)
{
    const struct ud_schedule *schedule = stream->schedule;
    if (stream->fault)
        return;
    stream->rival = rival;
    ud_fail(stream, rival == schedule->signature ? UD_TRUNCATED : UD_DISAGREED);
    if (!schedule->is_root) {
        if (is_news)
            ud_signal(stream, schedule->root, UD_CONFLICT, stream->rival);
        return;
    }
    uint32_t process = 0;
    for (uint32_t i = 0; (process = ud_roster_survivor(schedule->roster, i)) != UD_NOBODY; i++)
        if (process != schedule->root)
            ud_signal(stream, process, UD_CONFLICT, stream->rival);
}

/* A UD_CONFLICT names two signatures, its sender's and that one's rival. */
void ud_on_conflict(struct ud_stream *stream, const struct ud_header *header)
{
    bool differs = header->signature != stream->schedule->signature;
    dispute(stream, differs ? header->signature : (uint16_t)header->position,
            header->kind != UD_CONFLICT);
}

void ud_on_wrong_turn(struct ud_stream *stream)
{
    dispute(stream, stream->schedule->signature, true);
}

/* A rank that has been evicted is passed too, so the verdict is left to the root, which would not
 * hear it. This comes again with each pull, and so need not be UD_FINAL. */
void ud_on_passed(struct ud_stream *stream, const struct ud_header *header)
{
    struct ud_frame conflict = {
        .header = ud_header_for(stream, UD_CONFLICT, stream->schedule->signature)};
    if (stream->current && stream->current->turn == header->turn &&
        stream->received == header->position)
        ud_send(stream, stream->schedule->root, &conflict);
}

static struct ud_dispute **find(struct ud_engine *engine, uint64_t communicator, uint32_t request)
{
    struct ud_dispute **link = &engine->disputes;
    while (*link &&
           ((*link)->header.communicator != communicator || (*link)->header.request != request))
        link = &(*link)->next;
    return link;
}

void ud_remember_dispute(struct ud_engine *engine, const struct ud_header *header)
{
    struct ud_dispute **link = find(engine, header->communicator, header->request);
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct ud_dispute){.header = *header};
}

static void forget(struct ud_dispute **link)
{
    struct ud_dispute *settled = *link;
    *link = settled->next;
    free(settled);
}

void ud_recall_dispute(struct ud_stream *stream)
{
    struct ud_dispute **link = find(stream->engine, stream->key.communicator, stream->key.request);
    if (*link) {
        ud_on_conflict(stream, &(*link)->header);
        forget(link);
    }
}

void ud_engine_finish(struct ud_engine *engine)
{
    while (engine->disputes)
        forget(&engine->disputes);
}
