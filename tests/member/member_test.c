/* Particular stories, which the adversary tells rarely or does not judge. */

#include "src/member/state.h"
#include "tests/member/crowds.h"

static void revoke(struct ud_crowd *crowd, uint32_t process, uint64_t communicator)
{
    ud_member_revoke(&crowd->people[process].member, communicator, crowd->now);
    ud_crowd_attend(crowd, process);
}

Test(member, a_few_go_on_after_most_were_killed)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 8, 4, SECOND);
    for (uint32_t process = 0; process < 8; process++)
        if (process % 4 != 3)
            ud_crowd_kill(&crowd, process);
    ud_crowd_run(&crowd, 5 * SECOND);
    expect_survivors(&crowd, 2);
    ud_crowd_close(&crowd);
}

Test(member, a_revocation_counts_although_the_death_of_its_sender_is_known_first)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 3, 3, SECOND);
    revoke(&crowd, 2, 7);
    ud_crowd_kill(&crowd, 2);
    for (uint32_t process = 0; process < 2; process++)
        ud_member_bury(&crowd.people[process].member, &(uint32_t){2}, 1, crowd.now);
    ud_crowd_run(&crowd, SECOND);
    for (uint32_t process = 0; process < 2; process++)
        cr_assert(ud_member_is_revoked(&crowd.people[process].member, 7));
    ud_crowd_close(&crowd);
}

Test(member, the_majority_shrinks_with_each_eviction)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 5, 2, SECOND);
    for (uint32_t left = 4; left; left--) {
        ud_crowd_stop(&crowd, left, UD_NEVER);
        ud_crowd_run(&crowd, crowd.now + 2 * SECOND);
        expect_survivors(&crowd, left);
    }
    ud_crowd_close(&crowd);
}

Test(member, a_tie_goes_to_the_lowest_rank_and_the_other_side_evicts_nobody)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 8, 2, SECOND);
    for (uint32_t process = 2; process < 6; process++)
        crowd.people[process].side = 1;
    ud_crowd_run(&crowd, 2 * SECOND);
    expect_survivors(&crowd, 4);
    for (uint32_t process = 2; process < 6; process++) {
        cr_assert_eq(crowd.people[process].member.exit, UD_CUT_OFF);
        cr_assert_not(ud_dead_has(&crowd.people[process].member.dead, 0));
    }
    ud_crowd_close(&crowd);
}

Test(member, stopped_leaders_do_not_take_their_nodes_with_them)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 64, 4, SECOND);
    for (uint32_t process = 0; process < 64; process += 4)
        ud_crowd_stop(&crowd, process, UD_NEVER);
    ud_crowd_run(&crowd, 2 * SECOND);
    expect_survivors(&crowd, 48);
    ud_crowd_close(&crowd);
}

/* Rank 0 would win a tie with rank 2, which has gone on without it. */
Test(member, a_rank_that_has_missed_its_eviction_gains_no_majority_by_a_death)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 3, 1, SECOND);
    ud_crowd_stop(&crowd, 0, 3 * SECOND);
    crowd.people[0].side = 1;
    ud_crowd_run(&crowd, 2 * SECOND);
    ud_crowd_kill(&crowd, 1);
    ud_crowd_run(&crowd, 3 * SECOND);
    ud_member_bury(&crowd.people[0].member, &(uint32_t){1}, 1, crowd.now);
    ud_crowd_run(&crowd, 6 * SECOND);
    expect_survivors(&crowd, 1);
    cr_assert_eq(crowd.people[0].member.exit, UD_CUT_OFF);
    ud_crowd_close(&crowd);
}

Test(member, the_retired_stay_although_all_others_have_left)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 3, 1, SECOND);
    ud_member_retire(&crowd.people[2].member);
    ud_crowd_lose_node(&crowd, 0, false);
    ud_crowd_lose_node(&crowd, 1, false);
    ud_crowd_run(&crowd, 5 * SECOND);
    cr_assert(ud_crowd_goes_on(&crowd, 2));
    expect_nobody_buried(&crowd);
    ud_crowd_close(&crowd);
}

Test(member, those_who_play_dead_are_absent_but_alive)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 6, 3, 0);
    struct ud_member *member = &crowd.people[0].member;
    ud_member_bury(member, &(uint32_t){5}, 1, 0);
    cr_assert(ud_member_play_dead(member, 2) && ud_member_play_dead(member, 3));
    ud_member_bury(member, (uint32_t[]){3, 1}, 2, 0);
    cr_assert(member->dead.log.count == 3 && member->absent->log.count == 4);
    cr_assert_arr_eq(member->dead.log.items, ((uint32_t[]){5, 3, 1}), 3 * sizeof(uint32_t));
    cr_assert_arr_eq(member->absent->log.items, ((uint32_t[]){5, 2, 3, 1}), 4 * sizeof(uint32_t));
    cr_assert(ud_dead_has(member->absent, 2) && !ud_dead_has(&member->dead, 2));
    cr_assert_eq(member->absent->view, member->dead.view + ud_death_mark(2));
    cr_assert_eq(ud_dead_first(&member->dead), 5);
    ud_crowd_close(&crowd);
}

Test(member, a_burst_of_revocations_arrives_whole_and_old_ones_are_forgotten)
{
    enum { BURST = 3 * UD_REVOCATIONS_KEPT };
    struct ud_crowd crowd;
    open_crowd(&crowd, 4, 2, 0);
    crowd.setup.loss = 10;
    const struct ud_member *member = &crowd.people[3].member;
    for (uint64_t first = 0; first < UINT64_C(8) * BURST; first += BURST) {
        for (uint64_t id = first; id < first + BURST; id++)
            revoke(&crowd, id % 2, id);
        ud_crowd_run(&crowd, crowd.now + 100 * SECOND);
        uint32_t known = 0;
        for (uint64_t id = first; id < first + BURST; id++)
            known += ud_member_is_revoked(member, id);
        cr_assert_eq(known, BURST);
        cr_assert_not(ud_member_is_revoked(member, first + BURST));
        cr_assert_leq(member->state->news.journal.count, 3 * (size_t)BURST);
        cr_assert_eq(member->state->news.journal.count + crowd.people[3].forgotten, first + BURST);
    }
    cr_assert_not(ud_member_is_revoked(member, 0));
    ud_crowd_close(&crowd);
}

static void check_address(struct ud_member *member, uint32_t to, const struct ud_frame *frame)
{
    if (to >= member->state->setup.seating.size || frame->header.length > UD_MEMBER_PAYLOAD)
        cr_assert_fail("a frame of %u bytes to process %u", frame->header.length, to);
}

/* Small numbers, since large ones are refused at the door. The sanitizers judge too. */
Test(member, takes_any_frame_without_harm)
{
    static const struct ud_member_host host = {.send = check_address};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        uint64_t dice = seed;
        struct ud_member member;
        cr_assert(ud_member_open(
            &member, &(struct ud_member_setup){&host, {.size = 9, .nodes = 9}, 8, 10, 100, 1000}));
        for (ud_time now = 0; now < 3000; now += ud_roll(&dice, 200)) {
            uint32_t words[UD_MEMBER_PAYLOAD];
            for (int i = 0; i < 16; i++)
                words[i] = ud_chance(&dice, 3) ? UINT32_MAX : ud_roll(&dice, i % 4 ? 11 : 4);
            struct ud_header header = {.kind = (uint8_t)(UD_PING + ud_roll(&dice, 5)),
                                       .flags = (uint8_t)ud_roll(&dice, 4),
                                       .sender = ud_roll(&dice, 11),
                                       .communicator = ud_roll(&dice, 4),
                                       .request = ud_roll(&dice, 4),
                                       .length =
                                           ud_chance(&dice, 2) ? sizeof words : ud_roll(&dice, 64),
                                       .view = member.dead.view,
                                       .step = (uint16_t)ud_roll(&dice, 12),
                                       .position = ud_roll(&dice, 6)};
            ud_member_receive(&member, &(struct ud_frame){header, {.bytes = words}}, now);
            ud_member_tick(&member, now);
        }
        cr_assert(member.dead.log.count < 9 && !ud_dead_has(&member.dead, 8));
        ud_member_close(&member);
    }
}

/* Ranks 3 and 12 ask each other for something eight times a second, for so many seconds. */
static void break_path(struct ud_crowd *crowd, uint32_t seconds)
{
    for (uint32_t turn = 0; turn < 8 * seconds; turn++) {
        for (uint32_t end = 3; end <= 12; end += 9) {
            crowd->people[end].out_of_reach = &crowd->people[15 - end];
            ud_member_note_question(&crowd->people[end].member, 15 - end);
        }
        ud_crowd_run(crowd, crowd->now + SECOND / 8);
    }
}

Test(member, only_the_higher_end_of_a_broken_path_leaves)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 16, 2, SECOND);
    break_path(&crowd, 2);
    expect_nobody_buried(&crowd);
    break_path(&crowd, 3);
    expect_survivors(&crowd, 15);
    const struct ud_member *leaver = &crowd.people[12].member;
    cr_assert(leaver->exit == UD_PATH_BROKEN && leaver->unreachable == 3);
    ud_crowd_close(&crowd);
}

Test(member, a_broken_path_that_is_no_longer_needed_costs_no_rank)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 16, 2, SECOND);
    break_path(&crowd, 1);
    ud_crowd_run(&crowd, 10 * SECOND);
    expect_survivors(&crowd, 16);
    ud_crowd_close(&crowd);
}
