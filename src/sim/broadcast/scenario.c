/* Draws the scenarios. Most features are off in most of them, so that one kind of trouble
 * does not hide another. */
#include "src/sim/broadcast/scenario.h"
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

static void draw_machine(struct ud_scenario *scenario, uint64_t *dice)
{
    ud_shuffle(dice, scenario->processes, scenario->ranks);
    uint32_t nodes = ud_chance(dice, 40) ? 0 : 1 + ud_roll(dice, scenario->ranks / 2 + 1);
    uint32_t switches = PICK(dice, 1, 1, 1, 2, 4);
    uint32_t parts = PICK(dice, 1, 1, 2);
    for (uint32_t process = 0; process < scenario->ranks; process++) {
        uint32_t *domain = scenario->places[process].domain;
        domain[UD_NODE] = nodes ? ud_roll(dice, nodes) : process;
        domain[UD_SWITCH] = domain[UD_NODE] % switches;
        for (int level = UD_PACKAGE; level < UD_LEVELS; level++)
            domain[level] = ud_roll(dice, parts);
        scenario->lifetime[process] = UD_IMMORTAL;
    }
    if (ud_chance(dice, 50)) /* the epoch is about to wrap, or to change its sign */
        scenario->first_position = (ud_position)(PICK(dice, 0, 1U << 31) - 1 - ud_roll(dice, 3))
                                   << 32;
}

static void draw_streams(struct ud_scenario *scenario, uint64_t *dice)
{
    for (uint32_t i = 0; i < scenario->streams; i++) {
        struct ud_scenario_stream *stream = &scenario->stream[i];
        stream->root = i && ud_chance(dice, 50) ? stream[-1].root : ud_roll(dice, scenario->ranks);
        stream->one_shot = ud_chance(dice, 50);
        stream->wishes[0] = draw_wishes(dice);
        stream->wishes[1] = draw_wishes(dice);
    }
}

static void draw_broadcasts(struct ud_scenario *scenario, uint64_t *dice)
{
    uint32_t most_chunks = scenario->broadcasts > 8 ? 2 : PICK(dice, 1, 3, 3, 8, 24);
    uint32_t largest = ud_chance(dice, 2) ? PICK(dice, 5000, 5000, 33000) : PICK(dice, 16, 300);
    uint32_t errors = PICK(dice, 0, 0, 0, 30);
    uint32_t barriers = PICK(dice, 0, 0, 30, 100);
    for (uint32_t i = 0; i < scenario->broadcasts; i++) {
        struct ud_scenario_broadcast *broadcast = &scenario->broadcast[i];
        broadcast->stream = ud_roll(dice, scenario->streams);
        broadcast->chunk = ud_chance(dice, 75) ? largest : 16;
        broadcast->size = ud_roll(dice, most_chunks + 1) * broadcast->chunk;
        if (broadcast->size && ud_chance(dice, 70))
            broadcast->size -= ud_roll(dice, broadcast->chunk);
        broadcast->size_class = PICK(dice, 0, 0, 12, 20, UD_TWO_TREES_CLASS, UD_TWO_TREES_CLASS);
        broadcast->erring = ud_chance(dice, errors) ? 1U << ud_roll(dice, scenario->ranks) : 0;
        broadcast->odd_size = PICK(dice, 0, broadcast->size / 2, 2 * broadcast->size + 1,
                                   scenario->unattended ? 0 : UD_REFUSED_CALL);
        broadcast->barrier = ud_chance(dice, barriers);
    }
}

static void draw_deaths(struct ud_scenario *scenario, uint64_t *dice)
{
    uint32_t span = scenario->unattended ? 1 : PICK(dice, 1, 8, 8, 30) * scenario->broadcasts;
    for (uint32_t deaths = PICK(dice, 0, 0, 1, 1, 2, 3, scenario->ranks); deaths; deaths--) {
        uint32_t victim = ud_roll(dice, scenario->ranks);
        if (ud_chance(dice, 30))
            victim = scenario->processes[scenario->stream[ud_roll(dice, scenario->streams)].root];
        scenario->lifetime[victim] = scenario->unattended ? 0 : ud_roll(dice, span);
    }
}

/* A root dies together with the ranks that its chunks reach first: those that lead a node. */
static void entangle_leaders(struct ud_scenario *scenario, uint64_t *dice)
{
    uint32_t nodes_seen = 0;
    for (uint32_t rank = 0; rank < scenario->ranks; rank++) {
        uint32_t process = scenario->processes[rank];
        uint32_t node = 1U << scenario->places[process].domain[UD_NODE];
        if (!(nodes_seen & node) && ud_chance(dice, 70))
            scenario->entangled |= 1U << process;
        nodes_seen |= node;
    }
    uint32_t root = scenario->processes[scenario->stream[0].root];
    scenario->lifetime[root] = ud_roll(dice, 12 * scenario->broadcasts);
    scenario->entangled |= 1U << root;
}

static void draw_misuse(struct ud_scenario *scenario, uint64_t *dice)
{
    struct ud_scenario_stream *first = &scenario->stream[0];
    uint32_t some = ud_roll(dice, UINT32_MAX);
    some &= PICK(dice, 1, 6, UINT32_MAX);
    uint32_t kind = ud_roll(dice, 25);
    if (kind < 2) {
        first->dissenters = some;
    } else if (kind == 2) {
        first->refusers = some;
    } else if (kind == 3 && !scenario->unattended) {
        scenario->deserters = some;
        scenario->desertion = ud_roll(dice, scenario->broadcasts);
    }
    first->one_shot &= !first->dissenters && !first->refusers;
}

struct ud_scenario ud_draw_scenario(uint64_t seed)
{
    uint64_t state = seed;
    uint64_t *dice = &state;
    struct ud_scenario scenario = {.seed = seed};
    uint32_t most_ranks = PICK(dice, 4, 6, 6, 8, 8, 12, 12, UD_SCENARIO_RANKS);
    scenario.ranks = 1 + ud_roll(dice, most_ranks);
    scenario.streams = 1 + ud_roll(dice, UD_SCENARIO_STREAMS);
    scenario.broadcasts = 1 + ud_roll(dice, ud_chance(dice, 4) ? UD_SCENARIO_BROADCASTS : 6);
    scenario.unattended = ud_chance(dice, 20);
    scenario.store_capacity = (uint16_t)PICK(dice, 0, 0, 4, 4, 8, 16);
    scenario.is_frugal = ud_chance(dice, 40);
    scenario.eagerness = PICK(dice, 0, 30, 90);
    scenario.loss = PICK(dice, 0, 0, 3, 25);
    scenario.repetition = PICK(dice, 0, 0, 10);
    scenario.lateness = PICK(dice, 0, 3, 25);
    scenario.drowsiness = PICK(dice, 0, 0, 3);
    scenario.detection = PICK(dice, 500, 5000, 50000);
    draw_machine(&scenario, dice);
    draw_streams(&scenario, dice);
    draw_broadcasts(&scenario, dice);
    draw_deaths(&scenario, dice);
    if (!scenario.unattended && ud_chance(dice, 15))
        entangle_leaders(&scenario, dice);
    draw_misuse(&scenario, dice);
    return scenario;
}

struct ud_scenario ud_draw_short_scenario(uint64_t seed, uint32_t ranks)
{
    struct ud_scenario scenario = {
        .seed = seed,
        .ranks = ranks,
        .streams = 1,
        .broadcasts = 2,
        .broadcast = {{.size = 8, .chunk = 16},
                      {.size = 900, .chunk = 300, .size_class = seed % 2 ? UD_TWO_TREES_CLASS : 0}},
        .eagerness = 30,
        .loss = seed % 3 ? 0 : 10,
        .detection = 3000,
    };
    draw_machine(&scenario, &seed);
    draw_streams(&scenario, &seed);
    return scenario;
}

/* Both lifetimes grow until the rank outlives the run, which also covers the single deaths. */
static void kill_pair(struct ud_scenario *scenario, uint32_t a, uint32_t b,
                      struct ud_verdict *verdict)
{
    uint32_t *lifetime = scenario->lifetime;
    bool a_died = true;
    for (lifetime[a] = 0; a_died; lifetime[a]++) {
        a_died = false;
        uint32_t died = 1U << b;
        for (lifetime[b] = 0; died >> b & 1; lifetime[b]++) {
            died = ud_run_scenario(scenario, NULL, verdict);
            if (*verdict->broken)
                return;
            a_died |= died >> a & 1;
        }
    }
    lifetime[a] = lifetime[b] = UD_IMMORTAL;
}

void ud_run_every_death(struct ud_scenario *scenario, struct ud_verdict *verdict)
{
    for (uint32_t a = 0; a < scenario->ranks; a++)
        for (uint32_t b = a + 1; b < scenario->ranks && !*verdict->broken; b++)
            kill_pair(scenario, a, b, verdict);
}
