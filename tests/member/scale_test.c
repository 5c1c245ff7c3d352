/* Counts, not times: what the busiest rank of a large job handles. `--verbose` prints them. */
#include "tests/member/crowds.h"

struct peaks {
    uint64_t frames, batches, contacts;
    uint32_t connected; /* ranks that have a contact on another node */
};

static struct peaks close_and_count(struct ud_crowd *crowd)
{
    struct peaks peaks = {0};
    for (uint32_t process = 0; process < crowd->setup.size; process++) {
        const struct ud_person *person = &crowd->people[process];
        if (!ud_crowd_goes_on(crowd, process))
            continue;
        peaks.frames = ud_max(peaks.frames, person->sent + person->received);
        peaks.batches = ud_max(peaks.batches, person->batches);
        peaks.contacts = ud_max(peaks.contacts, person->contacts.size);
        peaks.connected += person->contacts.size > 0;
    }
    cr_log_info("%s, %u ranks on %u nodes: %lu frames, %lu batches, %lu contacts, %u connected",
                criterion_current_test->name, crowd->setup.size, crowd->seating.nodes, peaks.frames,
                peaks.batches, peaks.contacts, peaks.connected);
    ud_crowd_close(crowd);
    return peaks;
}

static const struct {
    uint32_t size, per_node, log_nodes;
} jobs[] = {{4096, 64, 6}, {65536, 128, 9}};
enum { JOBS = sizeof jobs / sizeof *jobs };

Test(scale, without_faults_only_leaders_hold_connections)
{
    for (int i = 0; i < JOBS; i++) {
        struct ud_crowd crowd;
        open_crowd(&crowd, jobs[i].size, jobs[i].per_node, SECOND);
        ud_crowd_run(&crowd, SECOND / 2);
        struct peaks peaks = close_and_count(&crowd);
        cr_assert_eq(peaks.connected, jobs[i].size / jobs[i].per_node);
        cr_assert_eq(peaks.contacts, 2);
        cr_assert_leq(peaks.frames, 40);
    }
}

Test(scale, a_lost_node_is_one_event)
{
    for (int i = 0; i < JOBS; i++) {
        struct ud_crowd crowd;
        open_crowd(&crowd, jobs[i].size, jobs[i].per_node, 0);
        ud_crowd_lose_node(&crowd, 3, true);
        ud_crowd_run(&crowd, UD_MILLISECOND / 10);
        expect_survivors(&crowd, jobs[i].size - jobs[i].per_node);
        struct peaks peaks = close_and_count(&crowd);
        cr_assert_eq(peaks.batches, 1);
        cr_assert_leq(peaks.frames, 100);
        cr_assert_leq(peaks.contacts, 3 * jobs[i].log_nodes);
        cr_assert_lt(peaks.connected, jobs[i].size / jobs[i].per_node);
    }
}

/* The larger job takes too long for the suite: see `undying sim --collective agree --dead 100`. */
Test(scale, a_hundred_deaths_cost_a_few_hundred_frames)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 4096, 64, 0);
    for (uint32_t death = 0; death < 100; death++)
        ud_crowd_kill(&crowd, death * 7919 % 4096);
    ud_crowd_run(&crowd, SECOND);
    expect_survivors(&crowd, 4096 - 100);
    cr_assert_leq(close_and_count(&crowd).frames, 600);
}

Test(scale, half_the_nodes_vanish_and_are_evicted_together)
{
    struct ud_crowd crowd;
    open_crowd(&crowd, 4096, 64, SECOND);
    for (uint32_t node = 1; node <= 32; node++)
        ud_crowd_lose_node(&crowd, node * 27 % 64, false);
    ud_crowd_run(&crowd, SECOND);
    expect_nobody_buried(&crowd);
    ud_crowd_run(&crowd, SECOND * 3 / 2);
    expect_survivors(&crowd, 2048);
    struct peaks peaks = close_and_count(&crowd);
    cr_assert_eq(peaks.batches, 1);
    cr_assert_leq(peaks.frames, 1200);
}
