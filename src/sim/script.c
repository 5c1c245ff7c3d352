/* Draws the bench's scripts. Most features are off in most of them, so that one kind of trouble
 * does not hide another. */
#include "src/sim/bench.h"
#include "src/sim/support.h"

#define PICK(dice, ...)                                                                            \
    ((const uint32_t[]){                                                                           \
        __VA_ARGS__})[ud_roll(dice, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))]

static struct ud_wishes draw_wishes(uint64_t *dice)
{
    struct ud_wishes wishes = {.network = {.overhead = 100, .gap = 100}};
    wishes.dissemination = ud_chance(dice, 40) ? UD_AUTO : ud_roll(dice, UD_GIVEN);
    wishes.correction = ud_chance(dice, 50) ? UD_OPPORTUNISTIC : ud_roll(dice, UD_UNCORRECTED + 1);
    wishes.k = 1 + ud_roll(dice, 4);
    wishes.distance = (int64_t)ud_roll(dice, 5) - 1;
    wishes.gossip_seed = ud_roll(dice, 100);
    wishes.gossip_rounds = 1 + ud_roll(dice, 6);
    wishes.chunk = ud_chance(dice, 50) ? UD_CHOOSE : 16 << ud_roll(dice, 15);
    wishes.network.latency = 200;
    wishes.network.bytes_per_second = (uint64_t)1 << 38;
    return wishes;
}

static void draw_machine(struct ud_script *script, uint64_t *dice)
{
    ud_shuffle(dice, script->processes, script->ranks);
    uint32_t nodes = ud_chance(dice, 40) ? 0 : 1 + ud_roll(dice, script->ranks / 2 + 1);
    uint32_t switches = PICK(dice, 1, 1, 1, 2, 4);
    uint32_t parts = PICK(dice, 1, 1, 2);
    for (uint32_t process = 0; process < script->ranks; process++) {
        uint32_t *domain = script->places[process].domain;
        domain[UD_NODE] = nodes ? ud_roll(dice, nodes) : process;
        domain[UD_SWITCH] = domain[UD_NODE] % switches;
        for (int level = UD_PACKAGE; level < UD_LEVELS; level++)
            domain[level] = ud_roll(dice, parts);
        script->lifetime[process] = UD_IMMORTAL;
    }
    if (ud_chance(dice, 50)) /* the epoch is about to wrap, or to change its sign */
        script->first_position = (ud_position)(PICK(dice, 0, 1U << 31) - 1 - ud_roll(dice, 3))
                                 << 32;
}

static void draw_streams(struct ud_script *script, uint64_t *dice)
{
    for (uint32_t i = 0; i < script->streams; i++) {
        struct ud_script_stream *stream = &script->stream[i];
        stream->root = i && ud_chance(dice, 50) ? stream[-1].root : ud_roll(dice, script->ranks);
        stream->size_class = PICK(dice, 0, 0, 12, 20);
        stream->wishes[0] = draw_wishes(dice);
        stream->wishes[1] = draw_wishes(dice);
    }
}

static void draw_broadcasts(struct ud_script *script, uint64_t *dice)
{
    uint32_t most_chunks = script->broadcasts > 8 ? 2 : PICK(dice, 1, 3, 3, 8, 24);
    uint32_t largest = ud_chance(dice, 2) ? PICK(dice, 5000, 5000, 33000) : PICK(dice, 16, 300);
    uint32_t barriers = PICK(dice, 0, 0, 30, 100);
    for (uint32_t i = 0; i < script->broadcasts; i++) {
        struct ud_script_broadcast *broadcast = &script->broadcast[i];
        broadcast->stream = ud_roll(dice, script->streams);
        broadcast->chunk = ud_chance(dice, 75) ? largest : 16;
        broadcast->size = ud_roll(dice, most_chunks + 1) * broadcast->chunk;
        if (broadcast->size && ud_chance(dice, 70))
            broadcast->size -= ud_roll(dice, broadcast->chunk);
        broadcast->cramped = ud_chance(dice, 2) ? 1U << ud_roll(dice, script->ranks) : 0;
        broadcast->barrier = ud_chance(dice, barriers);
    }
}

static void draw_deaths(struct ud_script *script, uint64_t *dice)
{
    uint32_t span = script->unattended ? 1 : PICK(dice, 1, 8, 8, 30) * script->broadcasts;
    for (uint32_t deaths = PICK(dice, 0, 0, 1, 1, 2, 3, script->ranks); deaths; deaths--) {
        uint32_t victim = ud_roll(dice, script->ranks);
        script->lifetime[victim] = script->unattended ? 0 : ud_roll(dice, span);
    }
}

struct ud_script ud_draw_script(uint64_t seed)
{
    uint64_t state = seed;
    uint64_t *dice = &state;
    struct ud_script script = {.seed = seed};
    uint32_t most_ranks = PICK(dice, 4, 6, 6, 8, 8, 12, 12, UD_BENCH_RANKS);
    script.ranks = 1 + ud_roll(dice, most_ranks);
    script.streams = 1 + ud_roll(dice, UD_BENCH_STREAMS);
    script.broadcasts = 1 + ud_roll(dice, ud_chance(dice, 4) ? UD_BENCH_BROADCASTS : 6);
    script.unattended = ud_chance(dice, 20);
    script.store_capacity = (uint16_t)PICK(dice, 0, 0, 4, 4, 8, 16);
    script.eagerness = PICK(dice, 0, 30, 90);
    script.loss = PICK(dice, 0, 0, 3, 25);
    script.repetition = PICK(dice, 0, 0, 10);
    script.lateness = PICK(dice, 0, 3, 25);
    script.drowsiness = PICK(dice, 0, 0, 3);
    script.detection = PICK(dice, 500, 5000, 50000);
    draw_machine(&script, dice);
    draw_streams(&script, dice);
    draw_broadcasts(&script, dice);
    draw_deaths(&script, dice);
    if (ud_chance(dice, 8))
        script.stream[0].dissenters = ud_roll(dice, UINT32_MAX) & PICK(dice, 1, 6, UINT32_MAX);
    return script;
}

struct ud_script ud_draw_short_script(uint64_t seed, uint32_t ranks)
{
    struct ud_script script = {
        .seed = seed,
        .ranks = ranks,
        .streams = 1,
        .broadcasts = 2,
        .broadcast = {{.size = 8, .chunk = 16}, {.size = 600, .chunk = 300}},
        .eagerness = 30,
        .detection = 3000,
    };
    draw_machine(&script, &seed);
    draw_streams(&script, &seed);
    return script;
}

/* Both lifetimes grow until the rank outlives the run, which also covers the single deaths. */
static void kill_pair(struct ud_script *script, uint32_t a, uint32_t b, struct ud_verdict *verdict)
{
    uint32_t *lifetime = script->lifetime;
    bool a_died = true;
    for (lifetime[a] = 0; a_died; lifetime[a]++) {
        a_died = false;
        uint32_t died = 1U << b;
        for (lifetime[b] = 0; died >> b & 1; lifetime[b]++) {
            died = ud_bench_run(script, NULL, verdict);
            if (*verdict->broken)
                return;
            a_died |= died >> a & 1;
        }
    }
    lifetime[a] = lifetime[b] = UD_IMMORTAL;
}

void ud_bench_every_death(struct ud_script *script, struct ud_verdict *verdict)
{
    for (uint32_t a = 0; a < script->ranks; a++)
        for (uint32_t b = a + 1; b < script->ranks && !*verdict->broken; b++)
            kill_pair(script, a, b, verdict);
}
