/* All ranks' scripts of random problems, played together on symbols in place of bytes. */
#include "src/plan/script.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "src/base/array.h"
#include "src/plan/roster.h"
#include "src/sim/logp.h"
#include "src/sim/support.h"

enum { SEEDS = 1500, MOST_RANKS = 150, CELLS = MOST_RANKS + 1 };

/* What one cell of a slice holds. All zeros: nothing has been written. */
struct symbol {
    uint64_t parts;         /* the sum of their marks, which is the same in any order */
    uint64_t factor, order; /* an affine map, which is the same however it is bracketed */
    uint64_t bits;          /* the same only for the very same operations */
};

struct message {
    const struct ud_step *step;
    const struct ud_step *maker; /* the step that made it, if it is sent to several */
    struct symbol *cells;
    uint32_t takers;
};

struct player {
    struct ud_script *script;
    uint32_t next; /* step */
    struct symbol areas[UD_LAST_SENT][CELLS];
    UD_ARRAY(struct message) sent;
    bool takes_from[MOST_RANKS];
};

struct play {
    uint64_t seed;
    struct ud_problem problem;
    struct ud_course course;
    struct ud_outline outline;
    struct ud_network network;
    bool in_place;
    uint32_t processes[MOST_RANKS], rank_of[MOST_RANKS];
    struct ud_place *places;
    struct ud_roster *roster;
    struct player players[MOST_RANKS];
};

/* Criterion's own assertions are too slow for the inner loops. */
#define CHECK(condition, what)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("seed %" PRIu64 ", pattern %d, rank %u: %s", play->seed,                \
                           play->outline.pattern, rank, what);                                     \
    } while (0)

static struct symbol part_of(uint32_t rank, uint32_t cell)
{
    uint64_t mark = ud_mix((uint64_t)rank << 32 | cell);
    return (struct symbol){mark, ud_mix(mark) | 1, mark, mark};
}

static struct symbol add(struct symbol left, struct symbol right)
{
    return (struct symbol){left.parts + right.parts, left.factor * right.factor,
                           left.order * right.factor + right.order,
                           ud_mix(ud_mix(left.bits) + right.bits)};
}

static uint64_t draw_size(uint64_t *dice)
{
    uint64_t power = UINT64_C(1) << ud_roll(dice, 26);
    return ud_chance(dice, 50) ? power : power + ud_roll(dice, (uint32_t)power);
}

static void draw_roster(struct play *play, uint64_t *dice, uint32_t ranks, uint32_t root)
{
    ud_shuffle(dice, play->processes, ranks);
    uint32_t per_node = ud_chance(dice, 20) ? ranks : 1 + ud_roll(dice, 1U << ud_roll(dice, 5));
    play->places = ud_lay_out(ranks, per_node, dice);
    bool dead[MOST_RANKS];
    uint32_t mortality = ud_chance(dice, 50) ? 0 : ud_roll(dice, 80);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        play->rank_of[play->processes[rank]] = rank;
        dead[play->processes[rank]] = rank != root && ud_chance(dice, mortality);
    }
    play->roster = ud_roster_new(&(struct ud_members){ranks, play->processes, play->places, dead});
    play->problem.ranks = ranks;
    play->problem.nodes = (ranks + per_node - 1) / per_node;
}

static void draw(struct play *play)
{
    static const uint32_t elements[] = {1, 8, 8, 12, 24, 2040, 2048, 5000, 100000};
    uint64_t dice = play->seed;
    struct ud_problem *problem = &play->problem;
    problem->operation = UD_BARRIER + ud_roll(&dice, UD_OPERATIONS - UD_BARRIER);
    bool reduces = problem->operation <= UD_ALLREDUCE;
    problem->ordered = reduces && ud_chance(&dice, 25);
    problem->uneven = !reduces && ud_chance(&dice, 15);
    problem->element = reduces ? elements[ud_roll(&dice, sizeof elements / sizeof *elements)] : 1;
    if (problem->operation != UD_BARRIER)
        problem->largest = ud_max(draw_size(&dice) / problem->element, 1) * problem->element;

    uint32_t ranks = 1 + ud_roll(&dice, ud_chance(&dice, 85) ? 24 : MOST_RANKS);
    uint32_t root = ud_roll(&dice, ranks);
    draw_roster(play, &dice, ranks, root);
    problem->total = problem->largest * (reduces ? 1 : ranks);
    play->course = ud_choose_course(*problem);
    bool is_rooted = problem->operation == UD_REDUCE || problem->operation >= UD_GATHER;
    play->outline = (struct ud_outline){play->course.pattern,
                                        play->course.size_class,
                                        problem->ordered,
                                        reduces && ud_chance(&dice, 25),
                                        is_rooted ? root : UD_NOBODY,
                                        play->course.in_ring};
    play->in_place = reduces && ud_chance(&dice, 40);
    play->network = (struct ud_network){ud_roll(&dice, 1U << ud_roll(&dice, 16)),
                                        ud_roll(&dice, 2000), ud_roll(&dice, 2000), 1U << 30};
}

static bool is_playing(const struct play *play, uint32_t rank)
{
    return !ud_is_dead(play->roster, rank);
}

/* A gather has a cell for each part. */
static uint32_t cell_at(struct ud_range range, uint32_t offset)
{
    return range.shares ? CELLS * (range.first + offset) / range.shares : range.first + offset;
}

static uint32_t owner_of(const struct play *play, uint32_t cell)
{
    return ud_is_direct(play->outline.pattern) ? cell : play->roster->rank_at[cell];
}

static uint32_t parts_in(const struct play *play)
{
    return ud_is_direct(play->outline.pattern) ? play->roster->size : play->roster->live;
}

static uint64_t bytes_of(const struct play *play, struct ud_range range)
{
    uint64_t elements = play->course.slice / play->problem.element;
    if (!range.shares)
        return (uint64_t)range.count * play->course.slice;
    return (elements * (range.first + range.count) / range.shares -
            elements * range.first / range.shares) *
           play->problem.element;
}

static struct symbol *area_of(struct play *play, uint32_t rank, uint8_t area, struct ud_range range)
{
    const struct ud_script *script = play->players[rank].script;
    uint32_t end = range.first + range.count;
    CHECK(end <= (range.shares ? range.shares : parts_in(play)), "a range runs past the end");
    CHECK(area != UD_WORK || (range.shares ? script->work_count == 1
                                           : range.first >= script->work_first &&
                                                 end <= script->work_first + script->work_count),
          "a range lies outside the work area");
    CHECK(area != UD_OUTPUT || !range.shares || play->outline.root == UD_NOBODY ||
              rank == play->outline.root,
          "a rank without an output uses it");
    return play->players[rank].areas[play->in_place && area == UD_INPUT ? UD_OUTPUT : area];
}

static bool is_for_several(const struct message *message)
{
    return message->maker || message->step->peer == UD_NODE_MATES;
}

static void send(struct play *play, uint32_t rank, const struct ud_step *step)
{
    struct player *player = &play->players[rank];
    struct message message = {step, .cells = ud_must(malloc(sizeof(struct symbol[CELLS])))};
    CHECK(bytes_of(play, step->range) <= UD_MAX_CHUNK, "a message is too long");
    if (step->from == UD_LAST_SENT) {
        CHECK(player->sent.count, "nothing has been sent yet");
        struct message *last = &player->sent.items[player->sent.count - 1];
        CHECK(last->step->tag == step->tag, "a message is repeated under another tag");
        message.maker = last->maker = last->maker ? last->maker : last->step;
        memcpy(message.cells, last->cells, sizeof(struct symbol[CELLS]));
    } else {
        memcpy(message.cells, area_of(play, rank, step->from, step->range),
               sizeof(struct symbol[CELLS]));
    }
    for (size_t i = 0; i < player->sent.count; i++) {
        const struct message *other = &player->sent.items[i];
        bool are_apart = other->step->peer != step->peer &&
                         (message.maker == other->maker
                              ? step->peer != UD_NODE_MATES && other->step->peer != UD_NODE_MATES
                              : !is_for_several(other) && !is_for_several(&message));
        CHECK(other->step->tag != step->tag || are_apart, "two messages have one name");
    }
    ud_must_succeed(UD_APPEND(&player->sent, message));
}

static uint32_t node_of(const struct play *play, uint32_t rank)
{
    return play->places[play->processes[rank]].domain[UD_NODE];
}

/* NULL if it has not been sent yet. */
static const struct message *take(struct play *play, uint32_t rank, const struct ud_step *step)
{
    uint32_t sender = step->peer == UD_NOBODY ? rank : play->rank_of[step->peer];
    struct player *writer = &play->players[sender];
    if (step->peer == UD_NOBODY) {
        CHECK(writer->sent.count, "nothing has been sent yet");
        return &writer->sent.items[writer->sent.count - 1];
    }
    for (size_t i = 0; i < writer->sent.count; i++) {
        struct message *message = &writer->sent.items[i];
        bool is_cast = message->step->peer == UD_NODE_MATES;
        if (message->step->tag != step->tag ||
            (is_cast ? node_of(play, sender) != node_of(play, rank)
                     : message->step->peer != play->processes[rank]))
            continue;
        CHECK(is_cast || !message->takers, "a message is taken twice");
        message->takers++;
        play->players[rank].takes_from[sender] = true;
        return message;
    }
    return NULL;
}

/* False if the step has to wait. */
static bool act(struct play *play, uint32_t rank, const struct ud_step *step)
{
    if (ud_is_direct(play->outline.pattern) && !is_playing(play, step->range.first))
        return true;
    if (step->action == UD_SEND) {
        send(play, rank, step);
        return true;
    }
    const struct message *message = step->action == UD_COPY ? NULL : take(play, rank, step);
    if (step->action != UD_COPY && !message)
        return false;
    CHECK(!message || !memcmp(&message->step->range, &step->range, sizeof step->range),
          "the two ends of a message name different ranges");
    CHECK(step->to != UD_INPUT, "the input is written");
    struct symbol *to = area_of(play, rank, step->to, step->range);
    const struct symbol *own =
        step->action == UD_TAKE ? NULL : area_of(play, rank, step->from, step->range);
    for (uint32_t i = cell_at(step->range, 0); i < cell_at(step->range, step->range.count); i++)
        to[i] = !message                       ? own[i]
                : !own                         ? message->cells[i]
                : step->action == UD_ADD_AFTER ? add(own[i], message->cells[i])
                                               : add(message->cells[i], own[i]);
    return true;
}

static void take_seat(struct play *play, uint32_t rank)
{
    struct player *player = &play->players[rank];
    *player = (struct player){ud_write_script(play->outline, &play->network, play->roster, rank)};
    CHECK(player->script, "there is no script");
    struct symbol *input = player->areas[play->in_place ? UD_OUTPUT : UD_INPUT];
    bool scatters = play->problem.operation == UD_SCATTER;
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        if (ud_is_reduction(play->outline.pattern))
            input[cell] = part_of(rank, cell);
        else if (cell < parts_in(play) &&
                 rank == (scatters ? play->outline.root : owner_of(play, cell)))
            input[cell] = part_of(owner_of(play, cell), 0);
    }
}

static void play_out(struct play *play)
{
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (uint32_t rank = 0; rank < play->roster->size; rank++) {
            struct player *player = &play->players[rank];
            for (; is_playing(play, rank) && player->next < player->script->step_count &&
                   act(play, rank, &player->script->steps[player->next]);
                 player->next++)
                has_moved = true;
        }
    }
}

static bool lists(const struct play *play, const struct ud_partner *partners, uint32_t count,
                  uint32_t rank)
{
    for (uint32_t i = 0; i < count; i++)
        if (partners[i].process == play->processes[rank] && partners[i].rank == rank)
            return true;
    return false;
}

/* A sender waits for its readers to confirm, and those confirm to their writers. */
static void check_messages(const struct play *play, uint32_t rank)
{
    const struct player *player = &play->players[rank];
    const struct ud_script *script = player->script;
    CHECK(player->next == script->step_count, "a step waits for ever");
    for (size_t i = 0; i < player->sent.count; i++)
        CHECK(player->sent.items[i].takers, "nobody takes a message");
    for (uint32_t other = 0; other < play->roster->size; other++) {
        if (!is_playing(play, other))
            continue;
        CHECK(lists(play, script->writers, script->writer_count, other) ==
                  player->takes_from[other],
              "the list of writers is wrong");
        CHECK(lists(play, script->readers, script->reader_count, other) ==
                  play->players[other].takes_from[rank],
              "the list of readers is wrong");
    }
}

static void check_sums(const struct play *play, uint32_t cell)
{
    struct symbol sum = {.factor = 1};
    for (uint32_t rank = 0; rank < play->roster->size; rank++)
        sum = is_playing(play, rank) ? add(sum, part_of(rank, cell)) : sum;
    const struct symbol *first = NULL;
    for (uint32_t rank = 0; rank < play->roster->size; rank++) {
        if (play->outline.root == UD_NOBODY ? !is_playing(play, rank) : rank != play->outline.root)
            continue;
        const struct symbol *result = &play->players[rank].areas[UD_OUTPUT][cell];
        first = first ? first : result;
        CHECK(result->parts == sum.parts && result->factor == sum.factor,
              "a part is not counted once");
        CHECK(!play->outline.ordered || result->order == sum.order, "the order is not the ranks'");
        CHECK(result->bits == first->bits, "two ranks combine differently");
    }
}

static void check_parts(const struct play *play, uint32_t cell)
{
    enum ud_operation operation = play->problem.operation;
    uint32_t owner = owner_of(play, cell);
    for (uint32_t rank = 0; rank < play->roster->size && is_playing(play, owner); rank++) {
        bool is_due = operation == UD_ALLGATHER ||
                      rank == (operation == UD_GATHER ? play->outline.root : owner);
        CHECK(!is_playing(play, rank) || play->players[rank].areas[UD_OUTPUT][cell].parts ==
                                             (is_due ? part_of(owner, 0).parts : 0),
              "a part is not in its place");
    }
}

static void run(struct play *play)
{
    uint32_t ranks = play->roster->size;
    for (uint32_t rank = 0; rank < ranks; rank++)
        if (is_playing(play, rank))
            take_seat(play, rank);
    play_out(play);
    for (uint32_t rank = 0; rank < ranks; rank++)
        if (is_playing(play, rank))
            check_messages(play, rank);
    bool reduces = ud_is_reduction(play->outline.pattern);
    for (uint32_t cell = 0; cell < (reduces ? CELLS : parts_in(play)); cell++)
        (reduces ? check_sums : check_parts)(play, cell);

    for (uint32_t rank = 0; rank < ranks; rank++) {
        struct player *player = &play->players[rank];
        if (!is_playing(play, rank))
            continue;
        for (size_t i = 0; i < player->sent.count; i++)
            free(player->sent.items[i].cells);
        free(player->sent.items);
        free(player->script);
    }
}

Test(script, all_ranks_play_together)
{
    static struct play play;
    uint32_t played[UD_DIRECT_SCATTER + 1] = {0};
    uint32_t rings = 0;
    for (play.seed = 0; play.seed < SEEDS; play.seed++) {
        play.problem = (struct ud_problem){0};
        draw(&play);
        run(&play);
        played[play.outline.pattern]++;
        rings += play.outline.in_ring;
        ud_roster_free(play.roster);
        free(play.places);
    }
    cr_expect_gt(rings, SEEDS / 100);
    for (int pattern = 0; pattern <= UD_DIRECT_SCATTER; pattern++)
        cr_expect_gt(played[pattern], SEEDS / 100, "pattern %d", pattern);
}

Test(script, a_rerun_without_one_node_fits_the_blocks_of_the_first_run)
{
    for (uint32_t nodes = 4; nodes <= 16; nodes++) {
        struct ud_problem problem = {UD_ALLREDUCE,      .element = 8,   .largest = 16 << 20,
                                     .total = 16 << 20, .ranks = nodes, .nodes = nodes};
        uint32_t slice = ud_choose_course(problem).slice;
        cr_assert_eq(__builtin_clz(slice / nodes), __builtin_clz(slice / (nodes - 1)));
    }
}
