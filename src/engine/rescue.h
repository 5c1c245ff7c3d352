/* One outcome for the broadcasts of a root that has died.
 *
 * Each survivor freezes that root's streams, and copies their unstable chunks into archives. Then
 * all survivors of the job agree on a table: for each stream, the furthest whole epoch that any of
 * them has, and who has it. That is the stream's cut. Broadcasts before it succeed, with chunks
 * fetched from that holder, however late the call is made. Those after it fail.
 *
 * The agreement is the host's: an allreduce of pages with ud_merge_pages, among all survivors in
 * one view, which starts over at the next death. A rank's part only grows by fetching up to a cut,
 * so a later agreement cannot revive what has failed. Whoever has finished a broadcast holds it, so
 * a later one cannot fail what has succeeded at a survivor either. */
#ifndef UNDYING_ENGINE_RESCUE_H
#define UNDYING_ENGINE_RESCUE_H

#include "src/engine/engine.h"

enum { UD_PAGE_CUTS = 64 };

/* The part of the table with the least keys that are not decided yet, in their order. */
struct ud_page {
    uint32_t count, size;
    struct ud_cut {
        uint64_t communicator;
        uint32_t request, holder;
        ud_position position;
    } cuts[UD_PAGE_CUTS];
};

/* Call once for all new deaths, before replanning, and then agree from the first page on. A rank
 * that only plays dead has sent nothing, and does not belong here. */
void ud_engine_freeze(struct ud_engine *engine, const uint32_t *dead, uint32_t count);

/* This process's part of the next page. */
void ud_engine_vote(const struct ud_engine *engine, struct ud_page *page);

/* Commutative and associative. */
void ud_merge_pages(struct ud_page *into, const struct ud_page *other);

/* Takes the merged page. True if another must follow. */
bool ud_engine_decide(struct ud_engine *engine, const struct ud_page *page);

/* For the host's `read_windows`. The block's owner may be alive, and reuse it meanwhile. */
bool ud_engine_relies_on(struct ud_engine *engine, uint32_t mate);
void ud_engine_salvage(struct ud_engine *engine, const struct ud_label *label, const void *bytes);

#endif
