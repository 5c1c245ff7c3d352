/* Finding out that the path to one peer is broken, although all others reach both of its ends.
 *
 * No roll call shows that, since everybody turns up. So a process pings a peer whom another
 * protocol has had to ask for something, one peer at a time. A peer that is silent to all keeps a
 * roll call open until it is evicted. If it stays silent while none is open, the path is to blame,
 * and this process leaves the job, so that the operations can go on without that path. */
#include "src/member/state.h"

/* Both ends may be waiting, and it is enough that one leaves. */
enum { LIMITS_FOR_HIGHER_SEAT = 2, LIMITS_FOR_LOWER_SEAT = 3 };

/* Peers are checked in the order of their seats, so that repeated questions to a slow one do not
 * keep an unreachable one from being checked. The subtractions wrap round, and so pick the first
 * seat after the one that was pinged last. */
void ud_member_note_question(struct ud_member *member, uint32_t peer)
{
    struct ud_path_check *check = &member->state->path_check;
    uint32_t seat = ud_seat_of(&member->state->setup.seating, peer);
    check->is_still_needed |= seat == check->seat && check->silent_beats >= UD_BEATS_A_LIMIT;
    if (check->next == UD_NOBODY || seat - check->seat - 1 < check->next - check->seat - 1)
        check->next = seat;
}

void ud_note_answer(struct ud_member_state *state, uint32_t from)
{
    if (from == state->path_check.seat)
        state->path_check.is_unanswered = false;
}

void ud_check_path(struct ud_member_state *state)
{
    struct ud_path_check *check = &state->path_check;
    if (check->is_unanswered && !ud_set_has(&state->member->dead.seats, check->seat))
        check->silent_beats += !state->roll.open;
    else if (check->next != UD_NOBODY)
        *check = (struct ud_path_check){check->next, UD_NOBODY, .is_unanswered = true};
    else
        return;
    uint32_t limits = state->seat > check->seat ? LIMITS_FOR_HIGHER_SEAT : LIMITS_FOR_LOWER_SEAT;
    if (check->silent_beats < limits * UD_BEATS_A_LIMIT || state->silence.retired) {
        ud_send_roll(state, check->seat, UD_PING);
        return;
    }
    check->is_unanswered = false;
    if (!check->is_still_needed) /* the data has come by another way */
        return;
    state->member->unreachable = ud_process_in_seat(state, check->seat);
    ud_oust(state, UD_PATH_BROKEN);
}
