/* Ranks that planned a stream with different settings. Their trees need not connect, so whoever
 * notices tells the root, and the root tells every rank. Each says so once, in a UD_FINAL frame,
 * and may then close the stream; a rank that has yet to open it remembers. */
#include <stdlib.h>

#include "src/engine/steps.h"

struct ud_dispute {
    struct ud_header header;
    struct ud_dispute *next;
};

void ud_on_conflict(struct ud_stream *stream, const struct ud_header *header)
{
    const struct ud_schedule *schedule = stream->schedule;
    if (stream->fault)
        return;
    /* A UD_CONFLICT names two signatures, its sender's and that one's rival. */
    stream->rival =
        header->signature != schedule->signature ? header->signature : (uint16_t)header->position;
    ud_fail(stream, UD_DISAGREED);
    if (!schedule->is_root) {
        if (header->kind != UD_CONFLICT)
            ud_signal(stream, schedule->root, UD_CONFLICT, stream->rival);
        return;
    }
    uint32_t process = 0;
    for (uint32_t i = 0; (process = ud_roster_survivor(schedule->roster, i)) != UD_NOBODY; i++)
        if (process != schedule->root)
            ud_signal(stream, process, UD_CONFLICT, stream->rival);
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
    struct ud_dispute *dispute = *link;
    *link = dispute->next;
    free(dispute);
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
