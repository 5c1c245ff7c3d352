/* What a communicator counts for each root, so that its broadcasts pair up on all ranks. They count
 * by root because survivors may notice a root's death at different calls, and must still match up
 * for the other roots. */
#ifndef UNDYING_RUNTIME_TALLY_H
#define UNDYING_RUNTIME_TALLY_H

#include <stdlib.h>

#include "src/engine/engine.h"

struct ud_root_tally {
    uint32_t requests;           /* persistent ones that were made or refused */
    struct ud_bookmark bookmark; /* where the stream of one-shots stood when it last retired */
    uint32_t skipped;            /* calls since then that found no memory to open it */
};

/* Starts zeroed. The first few roots need no memory, which may be just what is lacking. */
enum { UD_FIRST_TALLIES = 4 };
struct ud_tallies {
    uint32_t count, roots[UD_FIRST_TALLIES];
    struct ud_root_tally first[UD_FIRST_TALLIES];
    struct ud_root_tally *others; /* by root, or NULL; free it */
    bool has_lost_count;          /* so every later broadcast must fail */
};

/* NULL if nothing was counted for the root. */
static inline struct ud_root_tally *ud_find_tally(struct ud_tallies *tallies, uint32_t root)
{
    for (uint32_t i = 0; i < tallies->count; i++)
        if (tallies->roots[i] == root)
            return &tallies->first[i];
    return tallies->others ? &tallies->others[root] : NULL;
}

/* NULL if out of memory. */
static inline struct ud_root_tally *ud_tally_for(struct ud_tallies *tallies, uint32_t root,
                                                 uint32_t ranks)
{
    if (!ud_find_tally(tallies, root)) {
        if (tallies->count < UD_FIRST_TALLIES)
            tallies->roots[tallies->count++] = root;
        else
            tallies->others = calloc(ranks, sizeof *tallies->others);
    }
    return ud_find_tally(tallies, root);
}

#endif
