/* The events, and the set of the dead. Each event only changes the state; `settle` then draws the
 * consequences, sends, and calls the host. */
#include <stdlib.h>
#include <string.h>

#include "src/member/state.h"
#include "src/plan/plan.h"

bool ud_member_open(struct ud_member *member, const struct ud_member_setup *setup)
{
    uint32_t seat = ud_seat_of(&setup->seating, setup->self);
    uint32_t node = ud_node_of_seat(&setup->seating, seat);
    struct ud_run mates = ud_seats_of_node(&setup->seating, node);
    uint32_t remote = ud_neighbours_on_ring(setup->seating.nodes);
    uint32_t local = ud_neighbours_on_ring(mates.end - mates.first);
    struct ud_member_state *state =
        malloc(sizeof *state + (remote + local) * sizeof *state->neighbours);
    *member = (struct ud_member){
        .dead.seat_of = setup->seating.seat_of, .absent = &member->dead, .state = state};
    if (!state)
        return false;
    *state = (struct ud_member_state){.member = member,
                                      .setup = *setup,
                                      .seat = seat,
                                      .node = node,
                                      .absent.seat_of = setup->seating.seat_of,
                                      .dice = seat,
                                      .path_check.next = UD_NOBODY,
                                      .nodes = {state->neighbours, remote},
                                      .mates = {state->neighbours + remote, local}};
    for (uint32_t i = 0; i < remote + local; i++)
        state->neighbours[i] = (struct ud_neighbour){.seat = UD_NOBODY, .asked = UD_NEVER};
    ud_choose_neighbours(state);
    return true;
}

static void free_dead(struct ud_dead *dead)
{
    free(dead->log.items);
    ud_set_free(&dead->seats);
}

void ud_member_close(struct ud_member *member)
{
    struct ud_member_state *state = member->state;
    if (!state)
        return;
    free_dead(&member->dead);
    free_dead(&state->absent);
    ud_set_free(&state->unconfirmed);
    ud_set_free(&state->roll.present);
    ud_set_free(&state->roll.signers);
    ud_news_free(&state->news);
    free(state);
    *member = (struct ud_member){.absent = &member->dead};
}

void ud_member_send(struct ud_member_state *state, uint32_t seat, struct ud_header header,
                    const void *payload, size_t length)
{
    header.version = UD_WIRE_VERSION;
    header.sender = state->setup.self;
    header.length = (uint32_t)length;
    struct ud_frame frame = {header, {.bytes = payload}};
    state->setup.host->send(state->member, ud_process_in_seat(state, seat), &frame);
}

static bool add_dead(const struct ud_member_state *state, struct ud_dead *dead, struct ud_run seats)
{
    for (struct ud_run fresh; !ud_run_is_empty(fresh = ud_set_gap(&dead->seats, seats));) {
        if (!UD_RESERVE(&dead->log, dead->log.count + (fresh.end - fresh.first)) ||
            !ud_set_add(&dead->seats, fresh))
            return false;
        for (uint32_t seat = fresh.first; seat < fresh.end; seat++) {
            uint32_t process = ud_process_in_seat(state, seat);
            dead->log.items[dead->log.count++] = process;
            dead->view += ud_death_mark(process);
        }
    }
    return true;
}

void ud_learn_deaths(struct ud_member_state *state, struct ud_run seats, bool evicted)
{
    struct ud_member *member = state->member;
    for (struct ud_run fresh;
         !member->exit && !ud_run_is_empty(fresh = ud_set_gap(&member->dead.seats, seats));) {
        if (!add_dead(state, &member->dead, fresh) ||
            (member->absent == &state->absent && !add_dead(state, &state->absent, fresh)) ||
            !ud_set_add(&state->unconfirmed, fresh))
            ud_oust(state, UD_FORGETFUL);
        state->unconfirmed_eviction |= evicted;
        ud_record_fact(
            state, (struct ud_fact){.kind = evicted ? UD_EVICTED_RUN : UD_ENDED, .seats = fresh});
    }
}

bool ud_member_play_dead(struct ud_member *member, uint32_t process)
{
    struct ud_member_state *state = member->state;
    const struct ud_seating *seating = &state->setup.seating;
    for (size_t i = 0; member->absent == &member->dead && i < member->dead.log.count; i++)
        if (!add_dead(state, &state->absent,
                      ud_run_of(ud_seat_of(seating, member->dead.log.items[i]))))
            return false;
    member->absent = &state->absent;
    return add_dead(state, &state->absent, ud_run_of(ud_seat_of(seating, process)));
}

static void say_farewell(struct ud_member_state *state, uint32_t seat)
{
    ud_member_send(state, seat, (struct ud_header){.kind = UD_FAREWELL}, NULL, 0);
}

/* The farewell saves the others a limit. If it is lost, the next ping is answered with another. */
void ud_oust(struct ud_member_state *state, enum ud_exit why)
{
    if (state->member->exit)
        return;
    state->member->exit = why;
    for (uint32_t i = 0; why != UD_VOTED_OUT && i < ud_neighbour_count(state); i++)
        if (ud_is_told_news(state, &state->neighbours[i]))
            say_farewell(state, state->neighbours[i].seat);
}

/* Each step is noted before its callback, which may start another event. */
static void tell_host(struct ud_member_state *state)
{
    struct ud_member *member = state->member;
    const struct ud_member_host *host = state->setup.host;
    if (state->deaths_told < member->dead.log.count) {
        size_t from = state->deaths_told;
        bool by_verdict = state->by_verdict;
        state->deaths_told = member->dead.log.count;
        state->by_verdict = false;
        if (host->died)
            host->died(member, from, by_verdict);
    }
    while (state->entries_told < state->news.latest) {
        struct ud_journal_entry entry =
            state->news.journal.items[ud_journal_after(&state->news, state->entries_told)];
        state->entries_told = entry.number;
        if (entry.fact.kind == UD_REVOKED_ID && host->revoked)
            host->revoked(member, entry.fact.communicator);
    }
    if (member->exit && !state->exit_told) {
        state->exit_told = true;
        if (host->ousted)
            host->ousted(member);
    }
}

static void enter_new_view(struct ud_member_state *state)
{
    ud_choose_neighbours(state);
    if (!state->roll.open)
        ud_delay_roll(state);
    ud_restart_roll(state);
}

/* Deaths are the event's own if the host has yet to hear of them. */
static void settle(struct ud_member_state *state)
{
    struct ud_member *member = state->member;
    for (size_t known = state->deaths_told; !member->exit;) {
        if (known < member->dead.log.count)
            enter_new_view(state);
        known = member->dead.log.count;
        ud_judge_roll(state);
        if (known == member->dead.log.count)
            break;
    }
    state->deadline = UD_NEVER;
    if (!member->exit) {
        ud_time news_due = ud_spread_news(state);
        state->deadline = ud_min(news_due, ud_watch_for_silence(state));
    }
    tell_host(state);
}

static struct ud_member_state *at_time(struct ud_member *member, ud_time now)
{
    struct ud_member_state *state = member->state;
    if (now > state->now) {
        ud_count_time_awake(state, now - state->now);
        state->now = now;
    }
    return state;
}

/* A process that is out, or is taken to be, gets one answer to each question. */
static void turn_away(struct ud_member_state *state, uint32_t from, const struct ud_header *header)
{
    bool asks = header->kind == UD_PING ? header->flags & UD_LAST : header->flags & UD_PLEASE_ACK;
    struct ud_fact verdict = {.kind = UD_EVICTED_RUN, .seats = ud_run_of(from)};
    if (asks && state->member->exit)
        say_farewell(state, from);
    else if (asks)
        ud_member_send(state, from, (struct ud_header){.kind = UD_NEWS}, &verdict, sizeof verdict);
}

void ud_member_receive(struct ud_member *member, const struct ud_frame *frame, ud_time now)
{
    struct ud_member_state *state = at_time(member, now);
    const struct ud_header *header = &frame->header;
    if (header->sender >= state->setup.seating.size || header->sender == state->setup.self ||
        header->length > UD_MEMBER_PAYLOAD)
        return;
    uint32_t from = ud_seat_of(&state->setup.seating, header->sender);
    bool is_heard = !member->exit && !ud_dead_has(&member->dead, header->sender);
    if (!is_heard)
        turn_away(state, from, header);
    if (member->exit || (!is_heard && header->kind != UD_NEWS))
        return;
    /* The sender may be writing over the payload, and its place need not be aligned. */
    union {
        struct ud_fact facts[UD_MEMBER_PAYLOAD / sizeof(struct ud_fact)];
        struct ud_run runs[UD_MEMBER_PAYLOAD / sizeof(struct ud_run)];
    } payload;
    if (header->length)
        memcpy(&payload, frame->payload.bytes, header->length);
    if (!ud_intact(&frame->payload))
        return;
    struct ud_frame copy = {*header, {.bytes = &payload}};

    if (!is_heard) /* the news of a death can overtake a revocation that was sent before it */
        ud_take_revocations(state, &copy);
    else if (header->kind == UD_PING || header->kind == UD_PONG)
        ud_take_ping(state, from, &copy);
    else if (header->kind == UD_NEWS)
        ud_take_news(state, from, &copy);
    else if (header->kind == UD_NOTED)
        ud_take_noted(state, from, header);
    else if (header->kind == UD_FAREWELL)
        ud_learn_deaths(state, ud_run_of(from), true);
    settle(state);
}

void ud_member_bury(struct ud_member *member, const uint32_t *processes, size_t count, ud_time now)
{
    struct ud_member_state *state = at_time(member, now);
    const struct ud_seating *seating = &state->setup.seating;
    for (size_t i = 0; i < count; i++)
        if (processes[i] == state->setup.self)
            ud_oust(state, UD_VOTED_OUT);
    for (size_t i = 0; i < count;) {
        struct ud_run seats = ud_run_of(ud_seat_of(seating, processes[i++]));
        for (; i < count && ud_seat_of(seating, processes[i]) == seats.end; i++)
            seats.end++;
        ud_learn_deaths(state, seats, false);
    }
    settle(state);
}

void ud_member_share(struct ud_member *member, uint32_t peer, ud_time now)
{
    struct ud_member_state *state = at_time(member, now);
    if (!member->exit && peer != state->setup.self)
        ud_share_deaths_with(state, ud_seat_of(&state->setup.seating, peer));
}

void ud_member_revoke(struct ud_member *member, uint64_t communicator, ud_time now)
{
    struct ud_member_state *state = at_time(member, now);
    if (!member->exit)
        ud_learn_revocation(state, communicator);
    settle(state);
}

bool ud_member_is_revoked(const struct ud_member *member, uint64_t communicator)
{
    return ud_map_find(&member->state->news.revocations, communicator, 0);
}

void ud_member_retire(struct ud_member *member)
{
    member->state->silence.retired = true;
}

void ud_member_tick(struct ud_member *member, ud_time now)
{
    struct ud_member_state *state = at_time(member, now);
    if (now >= state->deadline)
        settle(state);
}

ud_time ud_member_deadline(const struct ud_member *member)
{
    return member->state->deadline;
}
