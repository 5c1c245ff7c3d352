/* Barriers, reductions, gathers and agreements under the clock. Times are in steps of a
 * microsecond, at L = 2 and o = g = 1. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "src/options/options.h"
#include "src/plan/rounds.h"
#include "src/sim/logp.h"
#include "src/sim/support.h"

enum { STEP = 1000, MIB = 1 << 20 };

static struct ud_study study_of(enum ud_operation operation, uint32_t ranks, uint64_t bytes)
{
    return (struct ud_study){.operation = operation,
                             .goes_on = true,
                             .ranks = ranks,
                             .operations = 1,
                             .bytes = bytes,
                             .window = (uint64_t)ud_default_settings().window,
                             .wishes = ud_default_settings().wishes,
                             .node_latency = 200,
                             .node_overhead = 50};
}

static struct ud_outcome complete(struct ud_study study)
{
    struct ud_outcome outcome = ud_simulate(&study);
    cr_expect_eq(outcome.unreached, 0, "operation %d, %u ranks", study.operation, study.ranks);
    cr_expect(study.dead || !outcome.repaired, "operation %d, %u ranks", study.operation,
              study.ranks);
    return outcome;
}

static uint32_t log2_of(uint32_t number)
{
    return 32 - (uint32_t)__builtin_clz(number - 1);
}

Test(collective, an_agreement_of_65536_takes_50_steps_and_64_messages)
{
    struct ud_outcome outcome = complete(study_of(UD_ALLREDUCE, 65536, 8));
    cr_expect_leq(outcome.colouring_time, 50 * STEP);
    cr_expect_leq(outcome.busiest, 64);
}

/* tests/plan bounds the planner's time for every size. */
Test(collective, a_small_allreduce_takes_no_longer_than_planned)
{
    for (uint32_t ranks = 1; ranks < 5000; ranks += ranks < 70 ? 1 : ranks / 3) {
        struct ud_study study = study_of(UD_ALLREDUCE, ranks, 8);
        cr_expect_leq(complete(study).colouring_time,
                      ud_choose_exchange(&study.wishes.network, 8, ranks).time, "%u ranks", ranks);
    }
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

static void count_news(void *count, const struct ud_moment *moment)
{
    *(uint64_t *)count += moment->what == UD_SENDING && moment->header->kind >= UD_PING;
}

Test(collective, an_agreement_and_the_news_of_100_deaths_take_under_1000_messages)
{
    uint64_t news = 0;
    struct ud_study study = study_of(UD_ALLREDUCE, 4096, 8);
    study.death_time = STEP;
    study.detection_delay = UD_MILLISECOND;
    study.observe = count_news;
    study.context = &news;
    struct ud_outcome outcome = with_dead(study, 100, 1);
    cr_expect_eq(outcome.unreached, 0);
    cr_expect_lt(outcome.busiest, 1000, "%" PRIu64, outcome.busiest);
    cr_expect_gt(news, study.ranks);
    cr_expect_geq(outcome.repaired, study.ranks - 100);
}

Test(collective, every_operation_goes_on_past_deaths)
{
    for (uint64_t seed = 0; seed < 150; seed++) {
        uint64_t dice = seed;
        struct ud_study study = study_of(UD_BARRIER + ud_roll(&dice, UD_OPERATIONS - UD_BARRIER),
                                         8 + ud_roll(&dice, 40), UINT64_C(8) << ud_roll(&dice, 18));
        struct ud_place *places = ud_lay_out(study.ranks, 1 + ud_roll(&dice, 6), &dice);
        study.places = places;
        study.uneven = study.operation >= UD_GATHER && ud_chance(&dice, 50);
        study.operations = 1 + ud_roll(&dice, 4);
        study.death_time = ud_roll(&dice, 3) * (ud_time)ud_roll(&dice, 20 * STEP);
        study.detection_delay = ud_roll(&dice, 3) * (ud_time)ud_roll(&dice, 2000 * STEP);
        cr_expect_eq(with_dead(study, 1 + ud_roll(&dice, 7), seed).unreached, 0, "seed %" PRIu64,
                     seed);
        free(places);
    }
}

Test(collective, by_default_a_sum_without_a_part_reaches_nobody)
{
    struct ud_study study = study_of(UD_ALLREDUCE, 100, 8);
    study.goes_on = false;
    study.detection_delay = UD_MILLISECOND;
    cr_expect_eq(with_dead(study, 3, 1).unreached, 97);
}

static void expect_near_the_wire(struct ud_study study, uint64_t bytes)
{
    double ratio =
        (double)complete(study).colouring_time / (double)ud_wire_time(&study.wishes.network, bytes);
    cr_expect(ratio >= 1 && ratio <= 1.3, "%u nodes take %.3f times as long", study.ranks, ratio);
}

Test(collective, a_large_allreduce_keeps_the_links_busy)
{
    for (uint32_t nodes = 2; nodes <= 256; nodes += nodes < 16 ? 1 : nodes < 64 ? 8 : 64) {
        for (uint32_t odd = 0; odd <= (nodes > 16); odd++) {
            uint64_t size = (uint64_t)16 * MIB;
            expect_near_the_wire(study_of(UD_ALLREDUCE, nodes - odd, size),
                                 2 * size * (nodes - odd - 1) / (nodes - odd));
        }
    }
}

Test(collective, a_large_allgather_keeps_the_links_busy)
{
    static const uint32_t sizes[] = {2, 3, 4, 5, 7, 16, 31, 63, 64, 100};
    for (const uint32_t *nodes = sizes; nodes < sizes + sizeof sizes / sizeof *sizes; nodes++)
        expect_near_the_wire(study_of(UD_ALLGATHER, *nodes, MIB), (*nodes - 1) * (uint64_t)MIB);
    expect_near_the_wire(study_of(UD_ALLGATHER, 255, MIB / 8), 254 * (uint64_t)MIB / 8);
}

enum { WATCHED = 1024 };

/* Who has sent to whom. */
static struct traffic {
    const struct ud_place *places;
    bool near[WATCHED][WATCHED], far[WATCHED][WATCHED];
    uint64_t far_messages;
} traffic;

static void note_traffic(void *context, const struct ud_moment *moment)
{
    (void)context;
    if (moment->what != UD_FLYING)
        return;
    bool is_near =
        traffic.places[moment->rank].domain[UD_NODE] == traffic.places[moment->to].domain[UD_NODE];
    (is_near ? traffic.near : traffic.far)[moment->to][moment->rank] = true;
    traffic.far_messages += !is_near;
}

static struct ud_outcome watch(struct ud_study study, uint32_t per_node)
{
    uint64_t dice = 1;
    struct ud_place *places = ud_lay_out(study.ranks, per_node, &dice);
    memset(&traffic, 0, sizeof traffic);
    study.places = traffic.places = places;
    study.observe = note_traffic;
    struct ud_outcome outcome = complete(study);
    free(places);
    return outcome;
}

Test(collective, one_rank_of_each_node_has_a_few_peers_on_others)
{
    enum { NODES = 125, PER_NODE = 4, RANKS = NODES * PER_NODE };
    for (enum ud_operation operation = UD_BARRIER; operation < UD_OPERATIONS; operation++) {
        /* A large gather or scatter goes straight between the root and each rank. */
        uint64_t largest = operation >= UD_GATHER ? 8 : operation == UD_ALLGATHER ? 16384 : MIB;
        for (uint64_t bytes = 8; bytes <= largest; bytes = bytes < largest ? largest : bytes + 1) {
            watch(study_of(operation, RANKS, bytes), PER_NODE);
            uint32_t talkers = 0;
            for (uint32_t rank = 0; rank < RANKS; rank++) {
                uint32_t peers = 0;
                for (uint32_t other = 0; other < RANKS; other++)
                    peers += traffic.far[rank][other] || traffic.far[other][rank];
                cr_assert_leq(peers, 4 * log2_of(NODES), "operation %d", operation);
                talkers += peers > 0;
            }
            cr_expect_eq(talkers, NODES, "operation %d", operation);
        }
    }
}

Test(collective, a_small_gather_or_scatter_takes_logarithmic_steps)
{
    for (int form = 0; form < 4; form++) {
        struct ud_study study = study_of(form % 2 ? UD_SCATTER : UD_GATHER, WATCHED, 8);
        study.uneven = form / 2;
        watch(study, 16);
        cr_expect_eq(traffic.far_messages, WATCHED / 16 - 1, "a node's parts travel together");

        for (study.ranks = 4; study.ranks < 20000; study.ranks = 3 * study.ranks + 1) {
            /* The root's link carries a cell for each rank, which holds its size and 256 bytes. */
            ud_time cells = ud_wire_time(&study.wishes.network, study.uneven * study.ranks * 258);
            cr_expect_leq(complete(study).colouring_time,
                          4 * STEP * log2_of(study.ranks) + 3 * cells / 2, "form %d, %u ranks",
                          form, study.ranks);
        }
    }
}

/* Only its sender writes a message's lines, so what is left to show is that nobody has to read
 * from all. Without overhead, the time counts the trips. */
Test(collective, a_node_of_128_needs_few_trips_and_has_no_centre)
{
    enum { RANKS = 128 };
    for (enum ud_operation operation = UD_BARRIER; operation <= UD_ALLREDUCE; operation++) {
        struct ud_study study = study_of(operation, RANKS, 8);
        study.node_overhead = 0;
        cr_expect_leq(watch(study, RANKS).colouring_time, log2_of(RANKS) * study.node_latency);
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            uint32_t writers = 0;
            for (uint32_t other = 0; other < RANKS; other++)
                writers += traffic.near[rank][other];
            cr_assert_leq(writers, 4 * log2_of(RANKS), "operation %d", operation);
        }
    }
}

Test(collective, payloads_share_their_receivers_link)
{
    struct ud_study study = study_of(UD_GATHER, 9, MIB);
    expect_near_the_wire(study, (uint64_t)8 * MIB);
}

/* What comes early must find room, or else be asked for again without a timeout. */
Test(collective, a_late_rank_costs_no_more_than_its_lateness)
{
    static const struct {
        enum ud_operation operation;
        uint32_t ranks, bytes, operations;
    } cases[] = {
        {UD_GATHER, 64, 16384, 100}, {UD_GATHER, 64, 4096, 100},       {UD_GATHER, 256, MIB, 1},
        {UD_GATHER, 1024, 2048, 50}, {UD_ALLREDUCE, 100, 16 * MIB, 1}, {UD_ALLGATHER, 32, MIB, 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct ud_study study = study_of(cases[i].operation, cases[i].ranks, cases[i].bytes);
        study.operations = cases[i].operations;
        ud_time punctual = ud_simulate(&study).total_time;
        study.lateness = 30 * UD_MILLISECOND;
        struct ud_outcome outcome = ud_simulate(&study);
        cr_expect_eq(outcome.unreached, 0);
        cr_expect_leq(outcome.total_time, study.lateness + 2 * punctual, "case %zu", i);
        ud_time each = ud_wire_time(&study.wishes.network, study.bytes) + 2 * STEP;
        cr_expect_leq(punctual, 2 * each * study.ranks * study.operations, "case %zu", i);
    }
}

Test(collective, what_mates_write_for_others_does_not_pile_up)
{
    struct ud_study study = study_of(UD_BARRIER, 32, 0);
    study.operations = 200;
    cr_expect_lt(watch(study, 32).most_untaken, 100);
}
