#include "src/sim/member/adversary.h"

#include <inttypes.h>
#include <stdarg.h>

#include "src/sim/member/crowd.h"
#include "src/sim/support.h"

enum { MOST_PROCESSES = 32, MOST_MISHAPS = 7, LIMIT = 1 << 20, LIMITS_TO_SETTLE = 16 };

enum outage { STOPPED, VANISHED, CUT, DEAF, MUTE, OUTAGES };

/* A set of processes is a bit mask. */
struct run {
    struct ud_crowd crowd;
    struct ud_member_verdict *verdict;
    uint64_t dice;
    uint32_t node_of[MOST_PROCESSES];

    /* A wild run has any number of outages, of any size. It may end with nobody left. */
    bool wild;
    bool hunts_judges; /* whoever passes a verdict dies within a few sends */
    uint32_t kills_left;
    uint32_t afflicted; /* by an outage */
    ud_time outage_began;
    ud_time fell_asleep, awake_again; /* the last nap or suspension */
    bool disturbed;                   /* by anything that may put a verdict off */

    uint32_t revocations;
    uint32_t revoked[MOST_PROCESSES]; /* by process, a bit for each communicator */
};

static __attribute__((format(printf, 2, 3))) void fail(struct run *run, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (!*run->verdict->broken)
        vsnprintf(run->verdict->broken, sizeof run->verdict->broken, format, values);
    va_end(values);
}

static bool has(uint32_t set, uint32_t process)
{
    return set >> process & 1;
}

static uint32_t count(uint32_t set)
{
    return (uint32_t)__builtin_popcount(set);
}

static uint32_t roll(struct run *run, uint32_t bound)
{
    return ud_roll(&run->dice, bound);
}

static void kill_soon(struct run *run, uint32_t process)
{
    if (!run->kills_left)
        return;
    run->kills_left--;
    run->disturbed = true;
    if (roll(run, 2))
        run->crowd.people[process].fuse = 1 + roll(run, 4);
    else
        ud_crowd_kill(&run->crowd, process);
}

static void died(struct ud_crowd *crowd, uint32_t process, size_t from, bool by_verdict)
{
    struct run *run = UD_OWNER(crowd, struct run, crowd);
    const struct ud_dead *dead = &crowd->people[process].member.dead;
    if (by_verdict && run->hunts_judges)
        kill_soon(run, process);
    for (size_t i = from; !run->wild && i < dead->log.count; i++) {
        uint32_t victim = dead->log.items[i];
        if (crowd->people[victim].killed)
            continue;
        if (!has(run->afflicted, victim))
            fail(run, "rank %u takes rank %u for dead, which is healthy", process, victim);
        else if (by_verdict && crowd->now < run->outage_began + LIMIT * 3 / 4)
            fail(run, "rank %u evicts rank %u long before the limit", process, victim);
    }
}

static void revoked(struct ud_crowd *crowd, uint32_t process, uint64_t communicator)
{
    struct run *run = UD_OWNER(crowd, struct run, crowd);
    if (communicator >= run->revocations || has(run->revoked[process], (uint32_t)communicator))
        fail(run, "rank %u is told of a revocation twice, or of one that nobody made", process);
    else
        run->revoked[process] |= 1U << communicator;
}

static void ousted(struct ud_crowd *crowd, uint32_t process)
{
    struct run *run = UD_OWNER(crowd, struct run, crowd);
    if (!run->wild && !has(run->afflicted, process))
        fail(run, "rank %u leaves the job, although it is healthy", process);
}

static uint32_t all_of_nodes(const struct run *run, uint32_t processes)
{
    uint32_t nodes = 0;
    uint32_t all = 0;
    for (uint32_t process = 0; process < run->crowd.setup.size; process++)
        nodes |= (uint32_t)has(processes, process) << run->crowd.people[process].node;
    for (uint32_t process = 0; process < run->crowd.setup.size; process++)
        all |= (uint32_t)has(nodes, run->crowd.people[process].node) << process;
    return all;
}

/* Unless the run is wild, few enough that the others stay a majority whoever of them is killed. A
 * death whose witnesses die too is only a silence. */
static uint32_t draw_victims(struct run *run, bool whole_nodes)
{
    uint32_t size = run->crowd.setup.size;
    uint32_t doomed = run->kills_left;
    for (uint32_t process = 0; process < size; process++)
        doomed += run->crowd.people[process].killed || run->crowd.people[process].fuse;
    uint32_t victims = 0;
    for (uint32_t tries = 1 + roll(run, size); tries--;) {
        uint32_t more = 1U << roll(run, size);
        more = victims | (whole_nodes ? all_of_nodes(run, more) : more);
        if (run->wild || 2 * (count(more) + doomed) < size)
            victims = more;
    }
    return victims;
}

static void begin_outage(struct run *run)
{
    struct ud_crowd *crowd = &run->crowd;
    enum outage outage = (enum outage)roll(run, OUTAGES);
    uint32_t victims = draw_victims(run, outage == VANISHED || (outage == CUT && roll(run, 4)));
    ud_time wakes = roll(run, 2) ? UD_NEVER : crowd->now + LIMIT + roll(run, 2 * LIMIT);
    uint8_t side = (uint8_t)(1 + roll(run, 3));
    if (crowd->setup.trace)
        fprintf(crowd->setup.trace, "%12" PRIu64 " OUTAGE: the ranks in %#x are %s\n", crowd->now,
                victims, (const char *[]){"stopped", "lost", "cut off", "deaf", "mute"}[outage]);
    run->afflicted |= victims;
    /* A victim that is not yet back from a nap has been silent since it fell asleep. */
    bool follows_nap = run->awake_again && crowd->now < run->awake_again + LIMIT / 8;
    run->outage_began = follows_nap ? run->fell_asleep : crowd->now;
    for (uint32_t process = 0; process < crowd->setup.size; process++) {
        struct ud_person *person = &crowd->people[process];
        if (!has(victims, process))
            continue;
        if (outage == STOPPED)
            ud_crowd_stop(crowd, process, wakes);
        else if (outage == VANISHED && !person->killed)
            ud_crowd_lose_node(crowd, person->node, false);
        else if (outage == CUT)
            person->side = side;
        person->deaf |= outage == DEAF;
        person->mute |= outage == MUTE;
    }
}

/* The first of the two needs the path. It may be lost in one direction or in both. */
static void break_path(struct run *run)
{
    struct ud_crowd *crowd = &run->crowd;
    uint32_t victims = draw_victims(run, false);
    uint32_t ends[] = {roll(run, crowd->setup.size), roll(run, crowd->setup.size)};
    struct ud_person *first = &crowd->people[ends[0]];
    struct ud_person *second = &crowd->people[ends[1]];
    if (!has(victims, ends[0]) || !has(victims, ends[1]) || first->node == second->node)
        return;
    if (crowd->setup.trace)
        fprintf(crowd->setup.trace, "%12" PRIu64 " OUTAGE: %u cannot reach %u\n", crowd->now,
                ends[0], ends[1]);
    run->afflicted |= 1U << ends[0] | 1U << ends[1];
    run->outage_began = run->fell_asleep;
    run->disturbed = true;
    first->out_of_reach = second;
    if (roll(run, 2))
        second->out_of_reach = first;
}

/* As the data protocols do when a peer is slow, or gone, or out of reach. */
static void ask_questions(struct run *run)
{
    struct ud_crowd *crowd = &run->crowd;
    for (uint32_t process = 0; process < crowd->setup.size; process++) {
        struct ud_person *person = &crowd->people[process];
        uint32_t anyone = roll(run, crowd->setup.size);
        if (anyone != process)
            ud_member_note_question(&person->member, anyone);
        if (person->out_of_reach)
            ud_member_note_question(&person->member,
                                    (uint32_t)(person->out_of_reach - crowd->people));
    }
}

static void mend_network(struct run *run)
{
    run->disturbed = true;
    for (uint32_t process = 0; process < run->crowd.setup.size; process++) {
        struct ud_person *person = &run->crowd.people[process];
        person->side = 0;
        person->deaf = person->mute = false;
        person->out_of_reach = NULL;
    }
}

/* Long enough to be suspected. Only in a wild run do naps follow each other without a pause. */
static void take_naps(struct run *run, bool suspension)
{
    struct ud_crowd *crowd = &run->crowd;
    if (!run->wild && run->awake_again && crowd->now < run->awake_again + LIMIT / 2)
        return;
    run->disturbed = true;
    uint32_t length = suspension ? 4 * LIMIT : run->wild ? 3 * LIMIT / 2 : LIMIT / 2;
    ud_time until = crowd->now + length / 2 + roll(run, length / 2);
    uint32_t share = suspension ? 100 : roll(run, 60);
    for (uint32_t process = 0; process < crowd->setup.size; process++)
        if (ud_chance(&run->dice, share))
            ud_crowd_stop(crowd, process, until + roll(run, LIMIT / 64));
    run->fell_asleep = crowd->now;
    run->awake_again = until;
}

static void revoke(struct run *run, uint32_t process)
{
    struct ud_crowd *crowd = &run->crowd;
    if (!ud_crowd_goes_on(crowd, process) || crowd->people[process].wakes > crowd->now)
        return;
    uint32_t communicator = run->revocations && !roll(run, 4) ? 0 : run->revocations++;
    if (!roll(run, 2))
        kill_soon(run, process);
    ud_member_revoke(&crowd->people[process].member, communicator, crowd->now);
    if (!crowd->people[process].killed && !has(run->revoked[process], communicator))
        fail(run, "rank %u is not told of its own revocation", process);
    ud_crowd_attend(crowd, process);
}

static void cause_mishap(struct run *run)
{
    struct ud_crowd *crowd = &run->crowd;
    uint32_t anyone = roll(run, crowd->setup.size);
    uint32_t leader =
        crowd->seating.process_at[crowd->seating.first_seat[crowd->people[anyone].node]];
    uint32_t choice = roll(run, 12);
    if (choice < 2)
        kill_soon(run, choice ? anyone : leader);
    else if (choice < 4)
        revoke(run, anyone);
    else if (choice < 6)
        take_naps(run, !roll(run, 4));
    else if (choice == 6)
        mend_network(run);
    else if (crowd->setup.silence_limit && (run->wild || !run->afflicted))
        (choice < 10 ? begin_outage : break_path)(run);
}

static uint32_t those_going_on(const struct run *run)
{
    uint32_t survivors = 0;
    for (uint32_t process = 0; process < run->crowd.setup.size; process++)
        survivors |= (uint32_t)ud_crowd_goes_on(&run->crowd, process) << process;
    return survivors;
}

/* Without a limit, a death whose witnesses have all died stays unknown. */
static const char *find_discord(const struct run *run, uint32_t pair[2])
{
    const struct ud_crowd *crowd = &run->crowd;
    uint32_t survivors = those_going_on(run);
    for (pair[0] = 0; pair[0] < crowd->setup.size; pair[0]++) {
        const struct ud_member *member = &crowd->people[pair[0]].member;
        for (pair[1] = 0; has(survivors, pair[0]) && pair[1] < crowd->setup.size; pair[1]++) {
            bool buried = ud_dead_has(&member->dead, pair[1]);
            if (!has(survivors, pair[1])) {
                if (!buried && crowd->setup.silence_limit)
                    return "the first has not noticed that the second is gone";
            } else if (buried) {
                return "both go on, but the first takes the second for dead";
            } else if (crowd->people[pair[0]].out_of_reach == &crowd->people[pair[1]]) {
                return "both go on, but the first cannot reach the second";
            } else if (member->dead.view != crowd->people[pair[1]].member.dead.view) {
                return "they know different deaths";
            } else if (run->revoked[pair[0]] != run->revoked[pair[1]]) {
                return "they know different revocations";
            }
        }
    }
    return NULL;
}

/* A sleeper has yet to find out what has happened. */
static bool is_quiet(const struct run *run)
{
    const struct ud_crowd *crowd = &run->crowd;
    for (uint32_t process = 0; process < crowd->setup.size; process++)
        if (ud_crowd_goes_on(crowd, process) && crowd->people[process].wakes > crowd->now)
            return false;
    return crowd->now > crowd->last_bustle + LIMIT / 2;
}

static void check_speed(struct run *run)
{
    const struct ud_crowd *crowd = &run->crowd;
    if (run->wild || run->disturbed || !run->afflicted ||
        crowd->now < run->outage_began + 2 * LIMIT)
        return;
    for (uint32_t judge = 0; judge < crowd->setup.size; judge++)
        for (uint32_t victim = 0; victim < crowd->setup.size; victim++)
            if (!has(run->afflicted, judge) && has(run->afflicted, victim) &&
                !ud_crowd_goes_on(crowd, victim) && crowd->people[victim].member.exit == 0 &&
                !ud_dead_has(&crowd->people[judge].member.dead, victim))
                fail(run, "rank %u has not evicted rank %u after two limits", judge, victim);
}

static void settle_and_check(struct run *run)
{
    struct ud_crowd *crowd = &run->crowd;
    const char *discord = NULL;
    uint32_t pair[2];
    ud_time end = ud_max(crowd->now, run->awake_again) + (ud_time)LIMITS_TO_SETTLE * LIMIT;
    do {
        ask_questions(run);
        ud_crowd_run(crowd, crowd->now + LIMIT * 3 / 4);
        check_speed(run);
        discord = find_discord(run, pair);
        if (!discord) /* lost pings would go on raising suspicions */
            crowd->setup.loss = crowd->setup.lateness = 0;
    } while ((discord || (crowd->setup.silence_limit && !is_quiet(run))) && crowd->now < end);
    if (discord)
        fail(run, "ranks %u and %u: %s", pair[0], pair[1], discord);
    else if (crowd->now >= end)
        fail(run, "the job does not fall quiet");
}

static struct ud_crowd_setup draw_job(struct run *run, uint64_t seed)
{
    static const struct ud_guest referee = {.died = died, .revoked = revoked, .ousted = ousted};
    uint32_t size = 2 + roll(run, roll(run, 16) ? 7 : MOST_PROCESSES - 1);
    uint32_t nodes = roll(run, 3) ? 1 + roll(run, size) : 0;
    for (uint32_t process = 0; process < size; process++)
        run->node_of[process] = nodes ? roll(run, nodes) : process;
    run->wild = !roll(run, 3);
    run->hunts_judges = !roll(run, 3);
    run->kills_left = roll(run, 2) ? 0 : roll(run, roll(run, 4) ? 3 : size);
    struct ud_crowd_setup setup = {.size = size, .node_of = run->node_of, .seed = seed};
    setup.guest = &referee;
    setup.latency = 1 + roll(run, LIMIT / 256);
    setup.node_latency = setup.latency / 8;
    setup.loss = roll(run, 2) ? 0 : roll(run, 20);
    run->disturbed = setup.loss;
    setup.repetition = roll(run, 10);
    setup.lateness = roll(run, 10);
    setup.longest_delay = LIMIT / 4;
    setup.detection = LIMIT / 32;
    setup.pace = setup.latency;
    setup.patience = LIMIT / 64;
    setup.silence_limit = roll(run, 5) ? LIMIT : 0;
    run->wild |= setup.silence_limit && 2 * run->kills_left >= size;
    return setup;
}

void ud_test_membership(uint64_t seed, FILE *trace, struct ud_member_verdict *verdict)
{
    struct run run = {.verdict = verdict, .dice = ~seed};
    struct ud_crowd_setup setup = draw_job(&run, seed);
    setup.trace = trace;
    ud_crowd_open(&run.crowd, &setup);
    for (uint32_t mishaps = 1 + roll(&run, MOST_MISHAPS); mishaps--;) {
        ud_crowd_run(&run.crowd,
                     run.crowd.now + roll(&run, roll(&run, 2) ? LIMIT / 64 : 3 * LIMIT / 2));
        cause_mishap(&run);
        ask_questions(&run);
    }
    settle_and_check(&run);

    verdict->runs++;
    verdict->events += run.crowd.events;
    verdict->revocations += run.revocations;
    for (uint32_t process = 0; process < setup.size; process++) {
        const struct ud_person *person = &run.crowd.people[process];
        verdict->killed += person->killed;
        verdict->evicted += person->member.exit == UD_VOTED_OUT;
        verdict->cut_off +=
            person->member.exit == UD_CUT_OFF || person->member.exit == UD_PATH_BROKEN;
    }
    ud_crowd_close(&run.crowd);
}
