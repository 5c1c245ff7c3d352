#!/usr/bin/env bash
# Plants bugs in the barriers, reductions and gathers, and expects their adversary to catch each.
# shellcheck source=tests/harness/mutation.sh
source "$(dirname "$0")/../harness/mutation.sh"

adversary src/collective src/sim/collective/trial.h 'struct ud_findings' \
    'struct ud_trial drawn = ud_draw_trial(seed); ud_run_trial(&drawn, NULL, &totals);' \
    src/member/*.c src/engine/store.c

mutant "A rerun in place counts parts twice" outcome.c \
    'is_overwritten || leaves_early' 'leaves_early'
mutant "A death fails an operation that others have finished" outcome.c \
    'op->reruns && !ud_is_rooted(op) ? run(op, true) : UD_PART_DEAD' 'UD_PART_DEAD'
mutant "A message from a stale view counts" flow.c \
    '!ud_is_running(op) || header->view != op->view' '!ud_is_running(op)'
mutant "A large result is not committed" flow.c \
    'if (!op->course.committed)' 'if (true)'
