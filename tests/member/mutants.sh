#!/usr/bin/env bash
# Plants bugs in membership, and expects its adversary to catch each.
# shellcheck source=tests/harness/mutation.sh
source "$(dirname "$0")/../harness/mutation.sh"

adversary src/member src/sim/member/adversary.h 'struct ud_member_verdict' \
    'ud_test_membership(seed, NULL, &totals);'

mutant "Both sides win a tie" roll.c \
    'return ud_set_has(side, seat);' 'return true;'
mutant "A verdict needs no signature but one's own" roll.c \
    'is_majority(state, &roll->signers)' 'roll->signers.size'
mutant "The dead stop counting as voters at once" roll.c \
    ' + state->unconfirmed.size;' ';'
mutant "Silence counts while the job is suspended" silence.c \
    'ud_min(elapsed, beat_of(state))' 'elapsed'
mutant "Nobody speaks for a node whose leader is stopped" silence.c \
    'state->leads || is_silent(state, nearest(&state->mates), 1)' 'state->leads'
mutant "An acknowledgement covers earlier frames that were lost" news.c \
    'header->communicator > neighbour->noted' 'false'
mutant "A new neighbour gets only the news that is to come" neighbours.c \
    '{.seat = seat,' '{.seat = seat, .noted = neighbour->noted, .sent = neighbour->sent,'
mutant "A slow peer hides one that is out of reach" path.c \
    'seat - check->seat - 1 < check->next - check->seat - 1' 'false'
