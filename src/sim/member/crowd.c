#include "src/sim/member/crowd.h"

#include <inttypes.h>
#include <string.h>

#include "src/sim/support.h"

/* An event's `what` is the index of a letter, or this. */
#define ALARM UINT32_MAX

/* A frame, or with `dead` a witness's report of deaths. */
struct ud_crowd_letter {
    struct ud_header header;
    struct ud_run dead; /* seats */
    char payload[];
};

static uint32_t process_of(const struct ud_person *person)
{
    return (uint32_t)(person - person->crowd->people);
}

static struct ud_run seats_of(const struct ud_crowd *crowd, uint32_t node)
{
    return (struct ud_run){crowd->seating.first_seat[node], crowd->seating.first_seat[node + 1]};
}

#define TRACE(crowd, process, format, ...)                                                         \
    ((crowd)->setup.trace ? fprintf((crowd)->setup.trace, "%12" PRIu64 " %3u " format "\n",        \
                                    (crowd)->now, process, __VA_ARGS__)                            \
                          : 0)

static ud_time up_to(struct ud_crowd *crowd, ud_time longest)
{
    crowd->dice = ud_mix(crowd->dice);
    return (ud_time)((unsigned __int128)crowd->dice * longest >> 64);
}

static bool happens(struct ud_crowd *crowd, uint32_t percent)
{
    return percent && ud_chance(&crowd->dice, percent);
}

static struct ud_crowd_letter *post(struct ud_crowd *crowd, uint32_t to, ud_time delay,
                                    size_t length)
{
    if (!crowd->vacancies.count && !(UD_APPEND(&crowd->vacancies, (uint32_t)crowd->letters.count) &&
                                     UD_APPEND(&crowd->letters, NULL)))
        ud_must(NULL);
    uint32_t index = crowd->vacancies.items[--crowd->vacancies.count];
    struct ud_crowd_letter *letter = ud_must(malloc(sizeof *letter + length));
    *letter = (struct ud_crowd_letter){0};
    ud_queue_push(&crowd->queue, (struct ud_event){crowd->now + delay, to, index});
    return crowd->letters.items[index] = letter;
}

static void note_contact(struct ud_person *person, uint32_t peer)
{
    if (!ud_set_add(&person->contacts, ud_run_of(peer)))
        ud_must(NULL);
}

void ud_crowd_send(struct ud_crowd *crowd, uint32_t from, uint32_t to, const struct ud_frame *frame)
{
    const struct ud_crowd_setup *setup = &crowd->setup;
    const struct ud_header *header = &frame->header;
    struct ud_person *sender = &crowd->people[from];
    struct ud_person *receiver = &crowd->people[to];
    if (sender->fuse && !--sender->fuse)
        ud_crowd_kill(crowd, from);
    if (sender->killed)
        return;
    sender->sent++;
    if (header->length || (header->kind != UD_PING && header->kind != UD_PONG))
        crowd->last_bustle = crowd->now;
    bool remote = sender->node != receiver->node;
    if (remote && !ud_set_has(&sender->contacts, to)) {
        note_contact(sender, to);
        note_contact(receiver, from);
    }
    if (sender->mute || receiver->deaf || sender->side != receiver->side ||
        sender->out_of_reach == receiver || happens(crowd, setup->loss))
        return;
    for (int copies = 1 + happens(crowd, setup->repetition); copies--;) {
        ud_time delay = remote ? setup->latency : setup->node_latency;
        delay += up_to(crowd, happens(crowd, setup->lateness) ? setup->longest_delay : delay);
        struct ud_crowd_letter *letter = post(crowd, to, delay, header->length);
        letter->header = *header;
        if (header->length)
            memcpy(letter->payload, frame->payload.bytes, header->length);
    }
}

static void send(struct ud_member *member, uint32_t to, const struct ud_frame *frame)
{
    struct ud_person *person = UD_OWNER(member, struct ud_person, member);
    ud_crowd_send(person->crowd, process_of(person), to, frame);
}

static void died(struct ud_member *member, size_t from, bool by_verdict)
{
    struct ud_person *person = UD_OWNER(member, struct ud_person, member);
    struct ud_crowd *crowd = person->crowd;
    person->batches++;
    for (size_t i = from; crowd->setup.trace && i < member->dead.log.count; i++)
        TRACE(crowd, process_of(person), "%s %u", by_verdict ? "EVICTS" : "buries",
              member->dead.log.items[i]);
    if (crowd->setup.guest->died && !person->killed)
        crowd->setup.guest->died(crowd, process_of(person), from, by_verdict);
}

static void revoked(struct ud_member *member, uint64_t communicator)
{
    struct ud_person *person = UD_OWNER(member, struct ud_person, member);
    struct ud_crowd *crowd = person->crowd;
    TRACE(crowd, process_of(person), "knows %" PRIu64 " revoked", communicator);
    if (crowd->setup.guest->revoked && !person->killed)
        crowd->setup.guest->revoked(crowd, process_of(person), communicator);
}

static void forgets(struct ud_member *member, uint64_t communicator)
{
    (void)communicator;
    UD_OWNER(member, struct ud_person, member)->forgotten++;
}

static void ousted(struct ud_member *member)
{
    struct ud_person *person = UD_OWNER(member, struct ud_person, member);
    struct ud_crowd *crowd = person->crowd;
    TRACE(crowd, process_of(person), "LEAVES, %s",
          member->exit == UD_VOTED_OUT ? "evicted" : "cut off");
    if (crowd->setup.guest->ousted && !person->killed)
        crowd->setup.guest->ousted(crowd, process_of(person));
}

/* A counting sort by node, which leaves out the numbers that no process has. */
static void seat_people(struct ud_crowd *crowd)
{
    const uint32_t *node_of = crowd->setup.node_of;
    uint32_t size = crowd->setup.size;
    uint32_t *first_seat = ud_must(calloc(3 * (size_t)size + 1, sizeof *first_seat));
    uint32_t *process_at = first_seat + size + 1;
    uint32_t *seat_of = process_at + size;
    uint32_t *dense = ud_must(calloc(size, sizeof *dense));
    for (uint32_t process = 0; process < size; process++)
        seat_of[process] = dense[node_of ? node_of[process] : process]++;
    uint32_t nodes = 0;
    for (uint32_t node = 0; node < size; node++) {
        if (dense[node]) {
            first_seat[nodes + 1] = first_seat[nodes] + dense[node];
            dense[node] = nodes++;
        }
    }
    for (uint32_t process = 0; process < size; process++) {
        crowd->people[process].node = dense[node_of ? node_of[process] : process];
        seat_of[process] += first_seat[crowd->people[process].node];
        process_at[seat_of[process]] = process;
    }
    free(dense);
    crowd->seating = (struct ud_seating){size, nodes, first_seat, process_at, seat_of};
}

void ud_crowd_open(struct ud_crowd *crowd, const struct ud_crowd_setup *setup)
{
    static const struct ud_member_host host = {send, died, revoked, forgets, ousted};
    static const struct ud_guest nobody = {0};
    *crowd = (struct ud_crowd){.setup = *setup, .dice = setup->seed};
    crowd->setup.guest = setup->guest ? setup->guest : &nobody;
    crowd->people = ud_must(calloc(setup->size, sizeof *crowd->people));
    seat_people(crowd);
    for (uint32_t process = 0; process < setup->size; process++) {
        struct ud_person *person = &crowd->people[process];
        struct ud_member_setup own = {&host,       crowd->seating,  process,
                                      setup->pace, setup->patience, setup->silence_limit};
        if (!ud_member_open(&person->member, &own))
            ud_must(NULL);
        person->crowd = crowd;
        person->alarm = up_to(crowd, setup->silence_limit / 8);
        ud_queue_push(&crowd->queue, (struct ud_event){person->alarm, process, ALARM});
    }
}

void ud_crowd_close(struct ud_crowd *crowd)
{
    for (uint32_t process = 0; process < crowd->setup.size; process++) {
        ud_member_close(&crowd->people[process].member);
        ud_set_free(&crowd->people[process].contacts);
    }
    for (size_t i = 0; i < crowd->letters.count; i++)
        free(crowd->letters.items[i]);
    free(crowd->letters.items);
    free(crowd->vacancies.items);
    free(crowd->people);
    free((void *)crowd->seating.first_seat);
    ud_queue_free(&crowd->queue);
}

void ud_crowd_attend(struct ud_crowd *crowd, uint32_t process)
{
    struct ud_person *person = &crowd->people[process];
    const struct ud_guest *guest = crowd->setup.guest;
    ud_time due = guest->tick && !person->killed ? guest->tick(crowd, process) : UD_NEVER;
    due = ud_max(ud_min(due, ud_member_deadline(&person->member)), crowd->now + 1);
    if (due < person->alarm) {
        person->alarm = due;
        ud_queue_push(&crowd->queue, (struct ud_event){due, process, ALARM});
    }
}

static void read_letter(struct ud_crowd *crowd, uint32_t process,
                        const struct ud_crowd_letter *letter)
{
    struct ud_person *person = &crowd->people[process];
    const struct ud_header *header = &letter->header;
    struct ud_frame frame = {*header, {.bytes = letter->payload}};
    if (!ud_run_is_empty(letter->dead)) {
        ud_member_bury(&person->member, &crowd->seating.process_at[letter->dead.first],
                       letter->dead.end - letter->dead.first, crowd->now);
        return;
    }
    TRACE(crowd, process, "%s from %u: number %u, view %08x, %u bytes", ud_kind_name(header->kind),
          header->sender, header->request, header->view, header->length);
    person->received++;
    if (header->kind >= UD_PING)
        ud_member_receive(&person->member, &frame, crowd->now);
    else if (crowd->setup.guest->receive)
        crowd->setup.guest->receive(crowd, process, &frame);
}

static void take_event(struct ud_crowd *crowd, struct ud_event event)
{
    struct ud_person *person = &crowd->people[event.rank];
    bool runs = !person->killed && person->wakes != UD_NEVER;
    if (event.what == ALARM && (!runs || event.time < person->alarm))
        return;
    if (runs && event.time < person->wakes) {
        ud_queue_push(&crowd->queue, (struct ud_event){person->wakes, event.rank, event.what});
        return;
    }
    crowd->events++;
    if (event.what == ALARM) {
        person->alarm = UD_NEVER;
        ud_member_tick(&person->member, crowd->now);
    } else {
        struct ud_crowd_letter *letter = crowd->letters.items[event.what];
        crowd->letters.items[event.what] = NULL;
        if (!UD_APPEND(&crowd->vacancies, event.what))
            ud_must(NULL);
        if (runs)
            read_letter(crowd, event.rank, letter);
        free(letter);
    }
    if (runs)
        ud_crowd_attend(crowd, event.rank);
}

void ud_crowd_run(struct ud_crowd *crowd, ud_time until)
{
    /* The queue cannot go back, so an event of nobody's marks the place to stop at. */
    if (until != UD_NEVER)
        ud_queue_push(&crowd->queue, (struct ud_event){ud_max(until, crowd->now), UD_NOBODY, 0});
    for (struct ud_event event; ud_queue_pop(&crowd->queue, &event);) {
        crowd->now = event.time;
        if (event.rank == UD_NOBODY)
            return;
        take_event(crowd, event);
    }
}

static void report(struct ud_crowd *crowd, uint32_t witness, struct ud_run dead)
{
    post(crowd, witness, up_to(crowd, crowd->setup.detection), 0)->dead = dead;
}

/* The first live process of the side, on another node, from a random place on. */
static void report_elsewhere(struct ud_crowd *crowd, const struct ud_person *victim,
                             struct ud_run dead)
{
    uint32_t size = crowd->setup.size;
    uint32_t start = ud_roll(&crowd->dice, crowd->seating.nodes);
    for (uint32_t i = 0; i < size; i++) {
        uint32_t process = crowd->seating.process_at[(seats_of(crowd, start).first + i) % size];
        const struct ud_person *witness = &crowd->people[process];
        if (!witness->killed && witness->node != victim->node && witness->side == victim->side) {
            report(crowd, process, dead);
            return;
        }
    }
}

void ud_crowd_kill(struct ud_crowd *crowd, uint32_t process)
{
    struct ud_person *victim = &crowd->people[process];
    if (victim->killed)
        return;
    TRACE(crowd, process, "is %s", "KILLED");
    victim->killed = true;
    struct ud_run dead = ud_run_of(crowd->seating.seat_of[process]);
    struct ud_run mates = seats_of(crowd, victim->node);
    for (uint32_t seat = mates.first; seat < mates.end; seat++)
        report(crowd, crowd->seating.process_at[seat], dead);
    report_elsewhere(crowd, victim, dead);
}

void ud_crowd_lose_node(struct ud_crowd *crowd, uint32_t node, bool reported)
{
    struct ud_run dead = seats_of(crowd, node);
    for (uint32_t seat = dead.first; seat < dead.end; seat++) {
        TRACE(crowd, crowd->seating.process_at[seat], "is %s", "LOST with its node");
        crowd->people[crowd->seating.process_at[seat]].killed = true;
    }
    if (reported)
        report_elsewhere(crowd, &crowd->people[crowd->seating.process_at[dead.first]], dead);
}

void ud_crowd_stop(struct ud_crowd *crowd, uint32_t process, ud_time until)
{
    TRACE(crowd, process, "is STOPPED until %" PRIu64, until);
    crowd->people[process].wakes = ud_max(crowd->people[process].wakes, until);
}

bool ud_crowd_goes_on(const struct ud_crowd *crowd, uint32_t process)
{
    const struct ud_person *person = &crowd->people[process];
    return !person->killed && person->wakes != UD_NEVER && !person->member.exit;
}
