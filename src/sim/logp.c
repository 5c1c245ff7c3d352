/* The model that logp.h describes: processors, links and the messages between them. */
#include <string.h>

#include "src/sim/logp_clock.h"
#include "src/sim/support.h"

/* What an event is: one of these, or the index of a message that arrives. */
enum { NO_MESSAGE = 0, WAKE = 0, NOTICE, FIRST_MESSAGE };

struct ud_sim_message {
    struct ud_header header;
    void *payload; /* a copy, or NULL */
    uint32_t next; /* in an inbox, or among the free ones */
    bool local, admitted;
};

/* Each direction is taken until then. */
struct ud_sim_link {
    ud_time out, in;
};

static void observe(const struct ud_study *study, struct ud_moment moment)
{
    if (study->observe)
        study->observe(study->context, &moment);
}

static const struct ud_network *network_of(const struct ud_clock *clock, bool local)
{
    return local ? &clock->node : &clock->study->wishes.network;
}

static struct ud_sim_link *link_of(const struct ud_clock *clock, uint32_t rank)
{
    const struct ud_place *places = clock->study->places;
    return &clock->links[places ? places[rank].domain[UD_NODE] : rank];
}

static uint32_t new_message(struct ud_clock *clock, const struct ud_frame *frame, bool local)
{
    struct ud_sim_message message = {frame->header, .local = local};
    if (frame->header.kind >= UD_PING && frame->header.length)
        message.payload = memcpy(ud_must(malloc(frame->header.length)), frame->payload.bytes,
                                 frame->header.length);
    uint32_t index = clock->free_message;
    if (index) {
        clock->free_message = clock->messages.items[index].next;
    } else {
        index = (uint32_t)clock->messages.count++;
        ud_must_succeed(UD_RESERVE(&clock->messages, clock->messages.count));
    }
    clock->messages.items[index] = message;
    return index;
}

static void dispatch(struct ud_clock *clock, uint32_t from, uint32_t to,
                     const struct ud_frame *frame, bool local)
{
    ud_time departure = clock->processors[from].time;
    ud_time arrival = departure + network_of(clock, local)->latency;
    observe(clock->study,
            (struct ud_moment){UD_FLYING, from, to, departure, arrival, &frame->header});
    if (!ud_is_dead_at(clock->study, to, arrival))
        ud_queue_push(&clock->queue,
                      (struct ud_event){arrival, to, new_message(clock, frame, local)});
}

void ud_clock_send(struct ud_clock *clock, uint32_t from, uint32_t to, const struct ud_frame *frame)
{
    struct ud_processor *sender = &clock->processors[from];
    bool local = to == UD_NODE_MATES || ud_are_mates(clock->study, from, to);
    const struct ud_network *network = network_of(clock, local);
    ud_time start = local ? sender->time : ud_max(sender->time, sender->next_send);
    ud_time wire = ud_wire_time(network, frame->header.length);
    struct ud_sim_link *link = wire && !local ? link_of(clock, from) : NULL;
    start = link ? ud_max(start, link->out) : start;
    if (ud_is_dead_at(clock->study, from, start))
        return;
    if (link)
        link->out = start + wire;
    sender->time = start + network->overhead + wire;
    if (!local)
        sender->next_send = start + network->gap + wire;
    sender->messages++;
    clock->outcome.messages++;
    clock->outcome.payload_bytes += frame->header.kind < UD_PING ? frame->header.length : 0;
    observe(clock->study,
            (struct ud_moment){UD_SENDING, from, to, start, sender->time, &frame->header});

    if (to != UD_NODE_MATES) {
        dispatch(clock, from, to, frame, local);
        return;
    }
    for (uint32_t mate = sender->next_mate; mate != from; mate = clock->processors[mate].next_mate)
        if (clock->program->reads(clock, mate, from))
            dispatch(clock, from, mate, frame, true);
}

/* Payloads that reach a node at once share its link, so a later one is in only when the earlier
 * ones are. A bare header waits for them too, since it must not overtake its sender's payloads. */
static bool admit(struct ud_clock *clock, struct ud_event event)
{
    struct ud_sim_message *message = &clock->messages.items[event.what];
    if (message->local || message->admitted)
        return true;
    struct ud_sim_link *link = link_of(clock, event.rank);
    ud_time wire = ud_wire_time(network_of(clock, false), message->header.length);
    ud_time whole = ud_max(event.time, link->in + wire);
    if (wire)
        link->in = whole;
    if (whole == event.time)
        return true;
    message->admitted = true;
    ud_queue_push(&clock->queue, (struct ud_event){whole, event.rank, event.what});
    return false;
}

static struct ud_sim_message receive(struct ud_clock *clock, uint32_t rank)
{
    struct ud_processor *processor = &clock->processors[rank];
    struct ud_sim_message message = clock->messages.items[processor->inbox];
    clock->messages.items[processor->inbox] = (struct ud_sim_message){.next = clock->free_message};
    clock->free_message = processor->inbox;
    processor->inbox = message.next;

    const struct ud_network *network = network_of(clock, message.local);
    ud_time start =
        message.local ? processor->time : ud_max(processor->time, processor->next_receive);
    processor->time = start + network->overhead;
    if (!message.local)
        processor->next_receive = start + network->gap;
    processor->messages++;
    observe(clock->study,
            (struct ud_moment){UD_RECEIVING, rank, rank, start, processor->time, &message.header});
    return message;
}

/* Uses the processor, which is free, for one thing. Returns when it is next wanted. */
static ud_time work(struct ud_clock *clock, uint32_t rank)
{
    struct ud_processor *processor = &clock->processors[rank];
    processor->time = clock->queue.now;
    ud_time due = 0;
    if (processor->inbox) {
        struct ud_sim_message message = receive(clock, rank);
        struct ud_frame frame = {message.header,
                                 {.bytes = message.payload ? message.payload : clock->zeros}};
        due = clock->program->work(clock, rank, &frame);
        free(message.payload);
    } else {
        due = clock->program->work(clock, rank, NULL);
    }
    return processor->inbox ? processor->time : ud_max(due, processor->time);
}

static void handle(struct ud_clock *clock, struct ud_event event)
{
    struct ud_processor *processor = &clock->processors[event.rank];
    if (event.what >= FIRST_MESSAGE) {
        if (!admit(clock, event))
            return;
        *(processor->inbox ? &clock->messages.items[processor->inbox_end].next
                           : &processor->inbox) = event.what;
        processor->inbox_end = event.what;
    } else if (event.what == NOTICE) {
        processor->time = ud_max(processor->time, event.time);
        clock->program->notice(clock, event.rank);
    } else if (event.time == processor->alarm) {
        processor->alarm = UD_NEVER;
    } else {
        return;
    }
    ud_time wanted = processor->time > event.time ? processor->time : work(clock, event.rank);
    if (wanted < processor->alarm) {
        processor->alarm = wanted;
        ud_queue_push(&clock->queue, (struct ud_event){wanted, event.rank, WAKE});
    }
}

void ud_clock_wake(struct ud_clock *clock, uint32_t rank)
{
    ud_queue_push(&clock->queue, (struct ud_event){0, rank, WAKE});
}

void ud_clock_notify(struct ud_clock *clock, uint32_t rank, ud_time time)
{
    ud_queue_push(&clock->queue, (struct ud_event){time, rank, NOTICE});
}

void ud_clock_finish(struct ud_clock *clock, uint32_t rank, bool succeeded, ud_time time)
{
    struct ud_processor *processor = &clock->processors[rank];
    struct ud_outcome *outcome = &clock->outcome;
    processor->finished++;
    processor->succeeded += succeeded;
    bool had_it = clock->study->operation == UD_BCAST && !rank;
    if (!succeeded || had_it || ud_is_doomed(clock->study, rank))
        return;
    observe(clock->study, (struct ud_moment){UD_COLOURED, rank, rank, time, time, NULL});
    if (processor->finished == 1)
        outcome->colouring_time = ud_max(outcome->colouring_time, time);
    outcome->total_time = ud_max(outcome->total_time, time);
}

struct ud_roster *ud_study_roster(const struct ud_study *study, const bool *dead)
{
    return ud_must(ud_roster_new(&(struct ud_members){
        study->ranks, .places = study->unplaced ? NULL : study->places, .dead = dead}));
}

static void link_mates(struct ud_clock *clock)
{
    const struct ud_study *study = clock->study;
    struct ud_processor **firsts = ud_must(calloc(study->ranks, sizeof(struct ud_processor *)));
    for (uint32_t rank = 0; rank < study->ranks; rank++) {
        struct ud_processor *processor = &clock->processors[rank];
        struct ud_processor **first = &firsts[study->places[rank].domain[UD_NODE]];
        *first = *first ? *first : processor;
        processor->next_mate = (*first)->next_mate;
        (*first)->next_mate = rank;
    }
    free((void *)firsts);
}

void ud_clock_open(struct ud_clock *clock, const struct ud_study *study,
                   const struct ud_logp_program *program)
{
    *clock = (struct ud_clock){
        .study = study,
        .program = program,
        .processors = ud_must(calloc(study->ranks, sizeof *clock->processors)),
        .first_roster = ud_study_roster(study, NULL),
        .last_roster = study->dead ? ud_study_roster(study, study->dead) : NULL,
        .node = {study->node_latency, study->node_overhead, 0,
                 study->node_bandwidth ? study->node_bandwidth
                                       : study->wishes.network.bytes_per_second},
        .links = ud_must(calloc(study->ranks, sizeof *clock->links)),
        .messages = {.count = FIRST_MESSAGE},
        .zeros = ud_must(calloc(1, UD_MAX_CHUNK)),
    };
    if (study->places)
        link_mates(clock);
}

void ud_clock_run(struct ud_clock *clock)
{
    for (struct ud_event event; ud_queue_pop(&clock->queue, &event);)
        if (!ud_is_dead_at(clock->study, event.rank, event.time))
            handle(clock, event);
}

struct ud_outcome ud_clock_close(struct ud_clock *clock)
{
    const struct ud_study *study = clock->study;
    struct ud_outcome outcome = clock->outcome;
    for (uint32_t rank = 0; rank < study->ranks; rank++) {
        const struct ud_processor *processor = &clock->processors[rank];
        outcome.unreached += !ud_is_doomed(study, rank) && processor->succeeded < study->operations;
        outcome.busiest = ud_max(outcome.busiest, processor->messages);
    }
    for (size_t i = FIRST_MESSAGE; i < clock->messages.count; i++)
        free(clock->messages.items[i].payload); /* its receiver has died */
    ud_roster_free(clock->first_roster);
    ud_roster_free(clock->last_roster);
    ud_queue_free(&clock->queue);
    free(clock->messages.items);
    free(clock->processors);
    free(clock->links);
    free(clock->zeros);
    return outcome;
}

struct ud_outcome ud_simulate(const struct ud_study *study)
{
    return study->operation == UD_BCAST ? ud_time_broadcasts(study) : ud_time_collectives(study);
}
