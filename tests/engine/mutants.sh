#!/usr/bin/env bash
# Plants bugs in the broadcast's engine, and expects its adversary to catch each.
# shellcheck source=tests/harness/mutation.sh
source "$(dirname "$0")/../harness/mutation.sh"

adversary src/engine src/sim/broadcast/scenario.h 'struct ud_verdict' \
    'struct ud_scenario drawn = ud_draw_scenario(seed); ud_run_scenario(&drawn, NULL, &totals);'

mutant "A reader ignores the seal" data.c \
    'return ud_intact(payload);' 'return true;'
mutant "An acknowledgement from another view counts" stability.c \
    'header->view != stream->schedule->view' 'false'
mutant "A pull is not passed on toward the root" repair.c \
    'ud_send(stream->engine, stream->schedule->parent, &passed);' ';'
mutant "The root's death counts as success" stream.c \
    'whole &= transfer != stream->current;' ''
mutant "A dispute is forgotten before the stream opens" archive.c \
    'ud_on_conflict(stream, &archive->conflict);' ';'
mutant "A short payload counts as success" data.c \
    'transfer->moved != transfer->size' 'transfer->moved > transfer->size'
mutant "A rank fails without waiting for the cut" fetch.c \
    '!stream->current || stream->engine->rescue.is_deciding' '!stream->current'
mutant "A frozen stream's own chunks are not archived" rescue.c \
    'preserve(stream->engine, &frame);' ';'
mutant "A dead mate's window is not read" rescue.c \
    'if (engine->host->is_gone(engine, mate))' 'if (false)'
mutant "The table ends after its first page" rescue.c \
    'if (page->count == page->size)' 'if (false)'
