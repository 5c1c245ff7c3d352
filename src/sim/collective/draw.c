/* Trials drawn from a seed, and the search through every death. */
#include "src/sim/collective/stage.h"

#define ONE_OF(dice, ...)                                                                          \
    ((const uint32_t[]){                                                                           \
        __VA_ARGS__})[ud_roll(dice, sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))]

static void draw_machine(struct ud_trial *trial, uint64_t *dice)
{
    uint32_t nodes = ONE_OF(dice, 1, 1, 2, 3, 5, UD_TRIAL_RANKS);
    ud_shuffle(dice, trial->processes, trial->ranks);
    for (uint32_t process = 0; process < trial->ranks; process++) {
        trial->places[process].domain[UD_NODE] =
            nodes == UD_TRIAL_RANKS ? process : ud_roll(dice, nodes);
        trial->lifetime[process] = UINT32_MAX;
    }
    trial->network = (struct ud_network){ONE_OF(dice, 0, 2000, 20000), 1000, 1000, 10U << 28};
    trial->store_capacity = (uint16_t)ONE_OF(dice, 4, 8, 64);
    trial->shown_size = ONE_OF(dice, 0, 1024, UD_TRIAL_SHOWN);
    trial->early_limit = ONE_OF(dice, 0, 256, 1 << 20, 1 << 20);
    trial->drains = ud_chance(dice, 50);
}

static void draw_call(struct ud_trial *trial, struct ud_trial_call *call, uint64_t *dice,
                      uint32_t most_words)
{
    call->lane = (uint8_t)ud_roll(dice, trial->lanes);
    call->operation = (uint8_t)(UD_BARRIER + ud_roll(dice, UD_OPERATIONS - UD_BARRIER));
    call->combiner =
        (uint8_t)ONE_OF(dice, UD_TRIAL_SUM, UD_TRIAL_SUM, UD_TRIAL_CHAIN, UD_TRIAL_ROUNDING);
    call->uneven = call->operation >= UD_ALLGATHER && ud_chance(dice, 40);
    call->in_place = ud_chance(dice, 40);
    call->has_gaps = ud_chance(dice, 25);
    call->by_caller = ud_chance(dice, 15);
    call->root = ud_roll(dice, trial->ranks);
    uint32_t bound = ONE_OF(dice, 2, 2, 6, 20, most_words / 4, most_words);
    call->words = call->operation == UD_BARRIER ? 0 : ud_roll(dice, bound + 1);
}

static void draw_program(struct ud_trial *trial, uint64_t *dice, uint32_t most_words)
{
    uint32_t goes_on = ONE_OF(dice, 0, 50, 100, 100);
    uint32_t same_call = ONE_OF(dice, 0, 0, 90);
    for (uint32_t i = 0; i < trial->calls; i++) {
        if (i && ud_chance(dice, same_call))
            trial->call[i] = trial->call[i - 1];
        else
            draw_call(trial, &trial->call[i], dice, most_words);
        trial->call[i].goes_on = ud_chance(dice, goes_on);
    }
}

static void draw_adversary(struct ud_trial *trial, uint64_t *dice)
{
    trial->eagerness = ONE_OF(dice, 0, 30, 95);
    trial->loss = ONE_OF(dice, 0, 0, 3, 25);
    trial->repetition = ONE_OF(dice, 0, 10);
    trial->lateness = ONE_OF(dice, 0, 5, 30);
    trial->drowsiness = ONE_OF(dice, 0, 0, 2);
    trial->detection = ONE_OF(dice, 200, 3000, 3 * UD_TRIAL_PATIENCE);
}

/* A cut that heals early only draws suspicion. */
static void draw_silence(struct ud_trial *trial, uint64_t *dice)
{
    trial->unwitnessed = ud_chance(dice, 10) ? ud_roll(dice, 1U << trial->ranks) : 0;
    trial->cut_off = ud_chance(dice, 10) ? ud_roll(dice, 1U << trial->ranks) : 0;
    trial->cut_from = ud_roll(dice, ONE_OF(dice, 300, 1000, 4000) * (trial->calls + 1));
    trial->cut_until =
        ud_chance(dice, 50) ? UD_NEVER : trial->cut_from + ud_roll(dice, 2 * UD_TRIAL_SILENCE);
}

/* One rank calls another operation than the others, early enough for checkpoints to follow. */
static struct ud_trial draw_stray_trial(uint64_t seed)
{
    uint64_t dice = seed;
    struct ud_trial trial = {.seed = seed, .lanes = 1};
    trial.ranks = 2 + ud_roll(&dice, 7);
    trial.calls = 1 + ud_roll(&dice, ONE_OF(&dice, 4, UD_TRIAL_CALLS));
    draw_machine(&trial, &dice);
    draw_program(&trial, &dice, trial.calls > 6 ? 24 : 400);
    draw_adversary(&trial, &dice);
    struct ud_trial_call *call = &trial.call[ud_roll(&dice, (uint32_t)ud_min(trial.calls, 4))];
    do
        draw_call(&trial, &trial.stray, &dice, 24);
    while (trial.stray.operation == call->operation);
    trial.stray.goes_on = call->goes_on;
    trial.stray.blunder = call->blunder = UD_WRONG_OPERATION;
    trial.stray.blunderer = call->blunderer = ud_roll(&dice, trial.ranks);
    if (ud_chance(&dice, 25))
        trial.lifetime[ud_roll(&dice, trial.ranks)] = ud_roll(&dice, 15 * (trial.calls + 1));
    return trial;
}

struct ud_trial ud_draw_trial(uint64_t seed)
{
    if (seed % 8 == 0)
        return draw_stray_trial(seed);
    uint64_t dice = seed;
    struct ud_trial trial = {.seed = seed};
    trial.ranks = 1 + ud_roll(&dice, ONE_OF(&dice, 3, 5, 5, 9, 9, UD_TRIAL_RANKS));
    trial.lanes = 1 + ud_roll(&dice, UD_TRIAL_LANES);
    trial.calls = 1 + ud_roll(&dice, ud_chance(&dice, 8) ? UD_TRIAL_CALLS : 6);
    draw_machine(&trial, &dice);
    draw_program(&trial, &dice, trial.calls > 6 ? 24 : ud_chance(&dice, 10) ? 4800 : 400);
    draw_adversary(&trial, &dice);
    if (trial.ranks > 1 && ud_chance(&dice, 10)) {
        struct ud_trial_call *call = &trial.call[ud_roll(&dice, trial.calls)];
        call->blunder = (uint8_t)(UD_WRONG_SIZE + ud_roll(&dice, 3));
        call->blunderer = ud_roll(&dice, trial.ranks);
        if (call->blunder == UD_WRONG_SIZE &&
            (call->operation == UD_BARRIER || (call->uneven && call->operation == UD_ALLGATHER)))
            call->blunder = UD_REFUSES;
    }
    for (uint32_t deaths = ONE_OF(&dice, 0, 1, 1, 2, 3, trial.ranks); deaths; deaths--)
        trial.lifetime[ud_roll(&dice, trial.ranks)] =
            ud_roll(&dice, ONE_OF(&dice, 5, 15, 40) * (trial.calls + 1));
    trial.evictees = ud_chance(&dice, 30) ? ud_roll(&dice, 1U << trial.ranks) : 0;
    draw_silence(&trial, &dice);
    return trial;
}

struct ud_trial ud_draw_short_trial(uint64_t seed, uint32_t ranks)
{
    uint64_t dice = seed;
    struct ud_trial trial = {.seed = seed, .ranks = ranks, .lanes = 1, .calls = 2};
    draw_machine(&trial, &dice);
    draw_program(&trial, &dice, 40);
    trial.detection = ONE_OF(&dice, 200, 3000);
    trial.drains = false;
    return trial;
}

/* Returns the processes that have died, or none after a broken promise. */
static uint32_t try(const struct ud_trial *trial, struct ud_findings *findings)
{
    uint32_t dead = ud_run_trial(trial, NULL, findings);
    return *findings->broken ? 0 : dead;
}

/* Tries ever later deaths of each process from `first` on, until it outlives the run. */
static void try_deaths(struct ud_trial *trial, struct ud_findings *findings, uint32_t first,
                       int deaths)
{
    for (uint32_t process = first; process < trial->ranks && !*findings->broken; process++) {
        uint32_t *lifetime = &trial->lifetime[process];
        for (*lifetime = 0; try(trial, findings) >> process & 1; ++*lifetime) {
            if (deaths > 1)
                try_deaths(trial, findings, process + 1, deaths - 1);
            if (*findings->broken)
                return;
        }
        if (!*findings->broken)
            *lifetime = UINT32_MAX;
    }
}

void ud_try_every_death(struct ud_trial *trial, struct ud_findings *findings)
{
    try_deaths(trial, findings, 0, 2);
}
