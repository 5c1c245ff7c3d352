/* Times are in steps of a microsecond, at L = 2 and o = g = 1 unless stated. */
#include "src/sim/logp.h"

#include <criterion/criterion.h>
#include <sys/param.h>

#include "src/options/options.h"
#include "src/sim/queue.h"
#include "src/sim/support.h"

enum { STEP = 1000, MANY = 65536 };

static struct ud_study study_of(uint32_t ranks)
{
    struct ud_settings settings = ud_default_settings();
    return (struct ud_study){.ranks = ranks,
                             .operations = 1,
                             .bytes = 8,
                             .window = (uint64_t)settings.window,
                             .wishes = settings.wishes,
                             .node_latency = 200,
                             .node_overhead = 50,
                             .detection_delay = settings.detection_delay};
}

static struct ud_outcome with_dead(struct ud_study study, uint32_t count, uint64_t seed)
{
    bool *dead = ud_must(calloc(study.ranks, sizeof *dead));
    ud_kill_at_random(dead, study.ranks, NULL, count, &seed);
    study.dead = dead;
    struct ud_outcome outcome = ud_simulate(&study);
    free(dead);
    return outcome;
}

/* The figures are those of flogsim, the simulator of "Corrected Trees for Reliable Group
 * Communication" (Küttler et al., PPoPP 2019). */
Test(logp, bare_trees_match_flogsim)
{
    static const int64_t trees[6][2] = {{UD_BINOMIAL, 1}, {UD_LAME, 2}, {UD_LAME, 3},
                                        {UD_KARY, 2},     {UD_KARY, 4}, {UD_OPTIMAL, 1}};
    static const struct row {
        uint32_t ranks;
        ud_time latency, overhead, gap, colouring_time[6];
    } rows[] = {
        {64, 2, 1, 1, {24, 17, 16, 25, 19, 15}},
        {1000, 2, 1, 1, {37, 29, 25, 44, 33, 24}},
        {65536, 2, 1, 1, {64, 46, 40, 75, 54, 37}},
        {64, 10, 2, 2, {84, 58, 56, 84, 56, 44}},
        {1000, 10, 2, 2, {128, 100, 86, 142, 96, 68}},
        {65536, 10, 2, 2, {224, 158, 140, 240, 156, 106}},
    };
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        for (int i = 0; i < 6; i++) {
            struct ud_study study = study_of(row->ranks);
            study.no_repair = true;
            study.wishes.dissemination = trees[i][0];
            study.wishes.k = trees[i][1];
            study.wishes.correction = UD_UNCORRECTED;
            study.wishes.network.latency = row->latency * STEP;
            study.wishes.network.overhead = row->overhead * STEP;
            study.wishes.network.gap = row->gap * STEP;
            struct ud_outcome outcome = ud_simulate(&study);
            cr_expect_eq(outcome.colouring_time, row->colouring_time[i] * STEP, "row %td, tree %d",
                         row - rows, i);
            cr_expect_eq(outcome.messages, row->ranks - 1);
        }
    }
}

Test(logp, the_default_is_optimal_without_faults_and_with_known_ones)
{
    struct ud_study study = study_of(MANY);
    cr_assert_eq(ud_simulate(&study).colouring_time, 37 * STEP);
    study.detection_delay = 0;
    cr_assert_leq(with_dead(study, MANY / 100, 1).colouring_time, 38 * STEP);
}

Test(logp, one_percent_dead_costs_a_few_steps)
{
    int quick = 0;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        struct ud_outcome outcome = with_dead(study_of(MANY), MANY / 100, seed);
        cr_assert_eq(outcome.unreached, 0);
        quick += outcome.colouring_time <= 45 * STEP;
    }
    cr_assert_geq(quick, 3);
}

Test(logp, no_gap_is_too_wide)
{
    enum { RANKS = 8192, GAP = 1000 };
    struct ud_study study = study_of(RANKS);
    cr_assert_eq(with_dead(study, RANKS / 25, 1).unreached, 0);
    cr_assert_eq(with_dead(study, RANKS / 2, 1).unreached, 0);
    for (uint32_t first = 1; first + GAP < RANKS; first += 3 * GAP) {
        bool dead[RANKS] = {0};
        memset(dead + first, true, GAP);
        struct ud_study gapped = study;
        gapped.dead = dead;
        cr_assert_eq(ud_simulate(&gapped).unreached, 0);
    }
    study.no_repair = true;
    cr_assert_gt(with_dead(study, RANKS / 2, 1).unreached, 0, "correction alone cannot do it");
}

Test(logp, checked_correction_needs_no_repair_and_ends_soon)
{
    struct ud_study study = study_of(4096);
    study.wishes.correction = UD_CHECKED;
    study.no_repair = true;
    struct ud_outcome outcome = with_dead(study, 400, 1);
    cr_assert_eq(outcome.unreached, 0);
    cr_assert_lt(outcome.messages, 10 * study.ranks);
    study.bytes = 4096;
    cr_assert_lt(ud_simulate(&study).messages, 10 * study.ranks);
}

Test(logp, messages_and_copies_are_few)
{
    struct ud_study study = study_of(4096);
    study.operations = 64;
    cr_assert_leq((double)ud_simulate(&study).messages, 3.1 * 4096 * 64);
    for (uint32_t ranks = 2; ranks <= 512; ranks *= 4) {
        study = study_of(ranks);
        study.bytes = 1 << 20;
        study.operations = 3;
        cr_assert_leq((double)ud_simulate(&study).payload_bytes,
                      1.05 * 3 * (ranks - 1) * (1 << 20));
    }
}

Test(logp, large_payloads_take_little_longer_than_one_copy)
{
    struct ud_study study = study_of(4096);
    study.bytes = 1 << 20;
    cr_assert_leq(ud_simulate(&study).colouring_time, 300 * STEP);
    for (uint32_t ranks = 16; ranks <= 4096; ranks *= 16) {
        study = study_of(ranks);
        study.bytes = 16 << 20;
        cr_assert_leq(2 * ud_simulate(&study).colouring_time,
                      3 * ud_wire_time(&study.wishes.network, study.bytes), "%u ranks", ranks);
    }
}

Test(logp, a_death_in_mid_broadcast_loses_nothing)
{
    struct ud_study study = study_of(200);
    study.bytes = 100000;
    study.operations = 4;
    uint64_t repaired = 0;
    for (study.death_time = 0; study.death_time < 300 * STEP; study.death_time += 23 * STEP) {
        struct ud_outcome outcome = with_dead(study, 20, 1);
        cr_assert_eq(outcome.unreached, 0);
        repaired += outcome.repaired;
    }
    cr_assert_gt(repaired, 0);
}

Test(logp, placed_plans_beat_unplaced_ones)
{
    struct ud_study study = study_of(64 * 64);
    struct ud_place *places = ud_lay_out(study.ranks, 64, &(uint64_t){1});
    study.places = places;
    struct ud_outcome placed = ud_simulate(&study);
    study.unplaced = true;
    cr_assert_eq(placed.unreached, 0);
    cr_assert_geq(2 * ud_simulate(&study).colouring_time, 3 * placed.colouring_time);
    free(places);
}

static ud_time best_named(struct ud_study study)
{
    static const int64_t trees[][2] = {{UD_BINOMIAL, 1}, {UD_LAME, 2},   {UD_LAME, 3},
                                       {UD_KARY, 1},     {UD_KARY, 2},   {UD_KARY, 3},
                                       {UD_KARY, 4},     {UD_OPTIMAL, 1}};
    ud_time best = UD_NEVER;
    for (size_t i = 0; i < sizeof trees / sizeof *trees; i++) {
        study.wishes.dissemination = trees[i][0];
        study.wishes.k = trees[i][1];
        for (uint32_t chunk = 4096; chunk <= MIN(2 * study.bytes + 4096, UD_MAX_CHUNK);
             chunk *= 2) {
            study.wishes.chunk = chunk;
            ud_time time = ud_simulate(&study).colouring_time;
            best = MIN(best, time);
        }
    }
    return best;
}

Test(logp, auto_is_near_the_best_named_schedule)
{
    static const struct ud_network networks[] = {{2000, 1000, 1000, UINT64_C(10) << 30},
                                                 {10000, 2000, 2000, UINT64_C(1) << 30},
                                                 {1500, 150, 300, UINT64_C(24) << 30}};
    for (size_t i = 0; i < sizeof networks / sizeof *networks; i++) {
        for (uint32_t ranks = 2; ranks <= 128; ranks *= 4) {
            for (uint64_t bytes = 16; bytes <= 1 << 20; bytes *= 16) {
                struct ud_study study = study_of(ranks);
                study.bytes = bytes;
                study.wishes.network = networks[i];
                cr_expect_leq(10 * ud_simulate(&study).colouring_time, 11 * best_named(study),
                              "network %zu, %u ranks, %lu bytes", i, ranks, bytes);
            }
        }
    }
}

Test(queue, is_ordered_by_time_and_then_by_arrival)
{
    struct ud_queue queue = {0};
    struct ud_event last = {0};
    uint64_t dice = 1;
    uint32_t pushed = 0;
    uint32_t popped = 0;
    bool ordered = true;
    for (struct ud_event event = {0}; !pushed || ud_queue_pop(&queue, &event); popped++) {
        ordered &= !popped || event.time > last.time ||
                   (event.time == last.time && event.what > last.what);
        last = event;
        for (int i = 0; i < 2 && pushed < 100000; i++)
            ud_queue_push(&queue, (struct ud_event){event.time + ((ud_time)ud_roll(&dice, 4)
                                                                  << ud_roll(&dice, 40)),
                                                    0, ++pushed});
    }
    cr_assert(ordered && popped == pushed + 1);
    ud_queue_free(&queue);
}
