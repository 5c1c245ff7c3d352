/* Barriers, reductions, gathers and agreements as a program of the LogP clock, with membership in
 * the loop: one survivor finds each death, and the others hear of it by its messages. */
#include "src/collective/collective.h"
#include "src/member/member.h"
#include "src/plan/roster.h"
#include "src/sim/logp_clock.h"
#include "src/sim/support.h"

enum { STAND_INS = 32 };

/* A run in which no data has moved for this long hangs, and its ranks count as unreached. */
#define HOPELESS (30 * UD_SIM_MAX_PATIENCE)

struct rank {
    struct ud_collective collective;
    struct ud_team team;
    struct ud_lane lane;
    struct ud_receipt receipt;
    struct ud_member member; /* not open unless there is news to spread */
    struct ud_roster roster; /* see partial_roster */
    struct simulation *simulation;
    bool active;
};

struct simulation {
    struct ud_clock clock;
    struct ud_task task;
    struct rank *ranks;
    uint32_t *doomed, deaths; /* the former in the order of their seats */
    uint32_t unfinished;      /* survivors */
    ud_time last_progress;
    struct ud_roster *stand_ins[STAND_INS];
};

static struct simulation *simulation_of(const struct ud_clock *clock)
{
    return UD_OWNER(clock, struct simulation, clock);
}

static ud_time time_of(const struct rank *rank)
{
    return rank->simulation->clock.processors[rank->collective.self].time;
}

static bool spreads_news(const struct ud_study *study)
{
    return study->dead && study->detection_delay;
}

static void send(struct ud_collective *collective, uint32_t to, const struct ud_frame *frame)
{
    struct rank *rank = UD_OWNER(collective, struct rank, collective);
    ud_clock_send(&rank->simulation->clock, collective->self, to, frame);
}

static void send_news(struct ud_member *member, uint32_t to, const struct ud_frame *frame)
{
    send(&UD_OWNER(member, struct rank, member)->collective, to, frame);
}

static bool is_mate(const struct ud_collective *collective, uint32_t process)
{
    const struct rank *rank = UD_OWNER(collective, struct rank, collective);
    return ud_are_mates(rank->simulation->clock.study, collective->self, process);
}

static void views_differ(struct ud_collective *collective, uint32_t process)
{
    struct rank *rank = UD_OWNER(collective, struct rank, collective);
    if (rank->member.state)
        ud_member_share(&rank->member, process, time_of(rank));
}

static void closed(struct ud_lane *lane)
{
    (void)lane;
}

static void combine_nothing(void *result, const void *left, const void *right, size_t bytes)
{
    (void)result, (void)left, (void)right, (void)bytes;
}

static bool has_reader(const struct ud_script *script, uint32_t process)
{
    return script && ud_find_reader(script, process);
}

/* Whoever takes one of a writer's messages reads past the others too. */
static bool reads(const struct ud_clock *clock, uint32_t mate, uint32_t writer)
{
    const struct rank *rank = &simulation_of(clock)->ranks[writer];
    return has_reader(rank->lane.script, mate) || has_reader(rank->team.barrier, mate);
}

/* While the news spreads, nearly every rank has a view of its own, and there is no room for a
 * roster of each. So a rank plans with one that lacks about as many of the dead as it knows of,
 * under the true name of its view. It then reruns as often, and sends as much, as with the true
 * roster, but to partners that are a few seats off. Neither run can complete, since it waits for a
 * dead rank. */
static const struct ud_roster *partial_roster(struct simulation *sim, struct rank *rank)
{
    const struct ud_study *study = sim->clock.study;
    size_t stride = sim->deaths / STAND_INS + 1;
    size_t index = (rank->member.dead.log.count - 1) / stride;
    if (!sim->stand_ins[index]) {
        bool *dead = ud_must(calloc(study->ranks, sizeof *dead));
        for (size_t i = 0; i <= index * stride; i++)
            dead[sim->doomed[i]] = true;
        sim->stand_ins[index] = ud_study_roster(study, dead);
        free(dead);
    }
    rank->roster = *sim->stand_ins[index];
    rank->roster.view = rank->member.dead.view;
    return &rank->roster;
}

static void change_view(struct rank *rank, const struct ud_roster *roster)
{
    rank->collective.job_view = roster->view;
    ud_team_view(&rank->team, roster);
}

static void died(struct ud_member *member, size_t from, bool by_verdict)
{
    (void)from, (void)by_verdict;
    struct rank *rank = UD_OWNER(member, struct rank, member);
    struct simulation *sim = rank->simulation;
    change_view(rank, member->dead.log.count == sim->deaths ? sim->clock.last_roster
                                                            : partial_roster(sim, rank));
}

/* A survivor finds the dead in the seats just before its own, which are its mates if it has any. */
static void find_deaths(struct ud_clock *clock, uint32_t self)
{
    struct rank *rank = &simulation_of(clock)->ranks[self];
    if (!spreads_news(clock->study)) {
        change_view(rank, clock->last_roster);
        return;
    }
    const struct ud_roster *roster = clock->first_roster;
    UD_ARRAY(uint32_t) found = {0};
    for (uint32_t seat = roster->seat_of[self];;) {
        seat = (seat ? seat : roster->size) - 1;
        if (!clock->study->dead[roster->rank_at[seat]])
            break;
        ud_must_succeed(UD_APPEND(&found, roster->rank_at[seat]));
    }
    ud_member_bury(&rank->member, found.items, found.count, time_of(rank));
    free(found.items);
}

static bool knows_dead(const struct rank *rank, uint32_t process)
{
    return rank->member.state ? ud_dead_has(&rank->member.dead, process)
                              : ud_is_dead(rank->team.roster, process);
}

static void take(struct rank *rank, const struct ud_frame *frame)
{
    if (frame->header.kind >= UD_PING)
        ud_member_receive(&rank->member, frame, time_of(rank));
    else if (!knows_dead(rank, frame->header.sender))
        ud_collective_receive(&rank->collective, frame);
}

/* The application starts each operation when the one before has returned. */
static ud_time next_start(const struct ud_clock *clock, const struct rank *rank)
{
    uint32_t self = rank->collective.self;
    if (rank->active || clock->processors[self].finished == clock->study->operations)
        return UD_NEVER;
    return self ? 0 : clock->study->lateness;
}

static void run_application(struct ud_clock *clock, struct rank *rank)
{
    struct simulation *sim = rank->simulation;
    uint32_t self = rank->collective.self;
    const struct ud_processor *processor = &clock->processors[self];
    if (processor->time >= next_start(clock, rank)) {
        rank->active = true;
        ud_lane_start(&rank->lane, &sim->task, &rank->receipt);
    }
    if (rank->active && rank->receipt.done) {
        rank->active = false;
        ud_clock_finish(clock, self, !rank->receipt.fault, processor->time);
        sim->unfinished -=
            processor->finished == clock->study->operations && !ud_is_doomed(clock->study, self);
    }
}

static ud_time work(struct ud_clock *clock, uint32_t self, const struct ud_frame *frame)
{
    struct simulation *sim = simulation_of(clock);
    struct rank *rank = &sim->ranks[self];
    if (frame && frame->header.kind == UD_PART)
        sim->last_progress = ud_max(sim->last_progress, clock->queue.now);
    if (frame)
        take(rank, frame);
    run_application(clock, rank);
    if (clock->queue.now > sim->last_progress + HOPELESS)
        return UD_NEVER;

    ud_time due = sim->unfinished ? ud_collective_tick(&rank->collective, time_of(rank)) : UD_NEVER;
    if (rank->member.state) {
        ud_member_tick(&rank->member, time_of(rank));
        due = ud_min(due, ud_member_deadline(&rank->member));
    }
    return rank->active && rank->receipt.done ? 0 : ud_min(due, next_start(clock, rank));
}

static ud_time patience_of(const struct ud_study *study)
{
    return study->min_patience ? study->min_patience : UD_MILLISECOND;
}

static void open_member(struct rank *rank)
{
    static const struct ud_member_host host = {.send = send_news, .died = died};
    const struct ud_clock *clock = &rank->simulation->clock;
    const struct ud_roster *roster = clock->first_roster;
    const struct ud_groups *nodes = &roster->level[UD_NODE];
    const struct ud_network *network = &clock->study->wishes.network;
    struct ud_member_setup setup = {
        &host,
        {roster->size, nodes->count, nodes->first, roster->rank_at, roster->seat_of},
        rank->collective.self,
        .pace = 2 * (network->latency + 2 * network->overhead),
        .patience = 10 * patience_of(clock->study)};
    ud_must_succeed(ud_member_open(&rank->member, &setup));
}

static void open_rank(struct simulation *sim, uint32_t self)
{
    static const struct ud_collective_host host = {send, is_mate, .views_differ = views_differ,
                                                   .closed = closed};
    const struct ud_clock *clock = &sim->clock;
    const struct ud_study *study = clock->study;
    const struct ud_roster *roster =
        ud_are_deaths_foreknown(study) ? clock->last_roster : clock->first_roster;
    struct rank *rank = &sim->ranks[self];
    rank->simulation = sim;
    rank->collective = (struct ud_collective){.host = &host,
                                              .self = self,
                                              .early_limit = study->window + UD_MOST_UNDER_WAY,
                                              .min_patience = patience_of(study),
                                              .max_patience = UD_SIM_MAX_PATIENCE,
                                              .weightless = true,
                                              .job_view = roster->view};
    ud_collective_open(&rank->collective);
    rank->team = (struct ud_team){roster, &study->wishes.network, self,
                                  .nodes = ud_roster_nodes(clock->first_roster)};
    ud_lane_open(&rank->lane, &rank->collective, &rank->team, (struct ud_key){0});
    if (spreads_news(study))
        open_member(rank);
}

static void close_rank(struct rank *rank)
{
    struct ud_outcome *outcome = &rank->simulation->clock.outcome;
    outcome->repaired += rank->collective.reruns + rank->collective.resent;
    outcome->most_untaken = ud_max(outcome->most_untaken, rank->collective.early.count);
    ud_collective_close(&rank->collective);
    ud_team_close(&rank->team);
    ud_pool_free(&rank->collective.pool);
    ud_member_close(&rank->member);
}

/* With news to spread, the survivor after each run of dead seats finds them. Without, all do. */
static void schedule_deaths(struct simulation *sim)
{
    struct ud_clock *clock = &sim->clock;
    const struct ud_study *study = clock->study;
    const struct ud_roster *roster = clock->first_roster;
    sim->doomed = ud_must(calloc(study->ranks, sizeof *sim->doomed));
    sim->last_progress = ud_max(sim->last_progress, study->death_time + study->detection_delay);
    for (uint32_t seat = 0; seat < roster->size; seat++) {
        uint32_t rank = roster->rank_at[seat];
        bool follows_dead = study->dead[roster->rank_at[(seat ? seat : roster->size) - 1]];
        if (study->dead[rank])
            sim->doomed[sim->deaths++] = rank;
        else if (spreads_news(study) ? follows_dead : !ud_are_deaths_foreknown(study))
            ud_clock_notify(clock, rank, study->death_time + study->detection_delay);
    }
}

static struct ud_task task_of(const struct ud_study *study)
{
    bool is_rooted = ud_has_root(study->operation);
    return (struct ud_task){.operation = study->operation,
                            .goes_on = study->goes_on,
                            .uneven = study->uneven,
                            .root = is_rooted ? 0 : UD_NOBODY,
                            .element = study->bytes % sizeof(double) ? 1 : sizeof(double),
                            .size = study->operation == UD_BARRIER ? 0 : study->bytes,
                            .combine = combine_nothing};
}

struct ud_outcome ud_time_collectives(const struct ud_study *study)
{
    static const struct ud_logp_program program = {work, find_deaths, reads};
    struct simulation sim = {.task = task_of(study),
                             .last_progress = study->lateness,
                             .ranks = ud_must(calloc(study->ranks, sizeof *sim.ranks))};
    ud_clock_open(&sim.clock, study, &program);
    for (uint32_t self = 0; self < study->ranks; self++) {
        if (ud_is_dead_at(study, self, 0))
            continue;
        open_rank(&sim, self);
        ud_clock_wake(&sim.clock, self);
    }
    if (study->dead)
        schedule_deaths(&sim);
    sim.unfinished = study->ranks - sim.deaths;
    ud_clock_run(&sim.clock);

    for (struct rank *rank = sim.ranks; rank < sim.ranks + study->ranks; rank++)
        if (rank->simulation)
            close_rank(rank);
    for (size_t i = 0; i < STAND_INS; i++)
        ud_roster_free(sim.stand_ins[i]);
    free(sim.doomed);
    free(sim.ranks);
    return ud_clock_close(&sim.clock);
}
