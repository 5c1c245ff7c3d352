#include "src/sim/logp.h"

#include <sys/param.h>

#include "src/sim/queue.h"
#include "src/sim/support.h"

/* What an event is: one of these, or the index of a message that arrives. */
enum { NO_MESSAGE = 0, WAKE = 0, NEWS, FIRST_MESSAGE };
enum { MAX_PATIENCE = 100000000, SLAB_CHUNKS = 1024 };

struct message {
    struct ud_header header;
    uint32_t next; /* in an inbox, or among the free ones */
    bool local;
};

struct rank {
    struct ud_engine engine;
    struct ud_stream stream;
    struct ud_transfer transfer;
    struct ud_schedule *schedule;
    struct simulation *simulation;
    ud_time clock;                   /* the processor is busy until then */
    ud_time next_send, next_receive; /* the gap allows them from then on */
    ud_time alarm;                   /* the earliest WAKE on its way */
    uint64_t messages;
    uint32_t inbox, inbox_end;
    uint32_t finished, received; /* broadcasts; the latter with success */
    uint32_t next_mate;          /* on a ring of the node's ranks */
    bool active;
};

struct slab {
    struct slab *next;
    uint32_t used;
    struct ud_chunk chunks[SLAB_CHUNKS];
};

struct simulation {
    const struct ud_study *study;
    struct ud_outcome outcome;
    struct ud_shape shape;
    struct ud_roster *first_roster, *last_roster;
    struct ud_network node;
    struct ud_queue queue;
    struct rank *ranks;
    ud_time *links; /* by node: its bandwidth is taken until then */

    struct message *messages;
    size_t message_count, message_capacity;
    uint32_t free_message;

    /* The bench checks bytes. Here all payloads are one block, and all chunks another. */
    struct slab *slabs;
    void *payload, *scratch;
    _Atomic uint64_t seal;
};

static bool is_doomed(const struct ud_study *study, uint32_t rank)
{
    return study->dead && study->dead[rank];
}

static bool is_dead(const struct ud_study *study, uint32_t rank, ud_time time)
{
    return is_doomed(study, rank) && time >= study->death_time;
}

static void observe(const struct ud_study *study, struct ud_moment moment)
{
    if (study->observe)
        study->observe(study->context, &moment);
}

static uint32_t new_message(struct simulation *sim)
{
    uint32_t index = sim->free_message;
    if (index) {
        sim->free_message = sim->messages[index].next;
        return index;
    }
    sim->messages =
        ud_room(sim->messages, sim->message_count, &sim->message_capacity, sizeof *sim->messages);
    return (uint32_t)sim->message_count++;
}

static void dispatch(struct rank *sender, uint32_t to, const struct ud_header *header, bool local)
{
    struct simulation *sim = sender->simulation;
    ud_time arrival = sender->clock + (local ? sim->node : sim->study->wishes.network).latency;
    observe(sim->study,
            (struct ud_moment){UD_FLYING, sender->engine.self, to, sender->clock, arrival, header});
    if (is_dead(sim->study, to, arrival))
        return;
    uint32_t index = new_message(sim);
    sim->messages[index] = (struct message){*header, NO_MESSAGE, local};
    ud_queue_push(&sim->queue, (struct ud_event){arrival, to, index});
}

static void send(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame)
{
    struct rank *rank = UD_OWNER(stream, struct rank, stream);
    struct simulation *sim = rank->simulation;
    const struct ud_place *places = sim->study->places;
    uint32_t self = rank->engine.self;
    bool local = to == UD_NODE_MATES ||
                 (places && places[to].domain[UD_NODE] == places[self].domain[UD_NODE]);
    const struct ud_network *network = local ? &sim->node : &sim->study->wishes.network;
    ud_time start = local ? rank->clock : MAX(rank->clock, rank->next_send);
    ud_time wire = ud_wire_time(network, frame->header.length);
    ud_time *link = places && wire && !local ? &sim->links[places[self].domain[UD_NODE]] : NULL;
    start = link ? MAX(start, *link) : start;
    if (is_dead(sim->study, self, start))
        return;
    if (link)
        *link = start + wire;
    rank->clock = start + network->overhead + wire;
    if (!local)
        rank->next_send = start + network->gap + wire;
    rank->messages++;
    sim->outcome.messages++;
    sim->outcome.payload_bytes += frame->header.length;
    observe(sim->study,
            (struct ud_moment){UD_SENDING, self, to, start, rank->clock, &frame->header});

    if (to != UD_NODE_MATES) {
        dispatch(rank, to, &frame->header, local);
        return;
    }
    for (uint32_t mate = rank->next_mate; mate != self; mate = sim->ranks[mate].next_mate)
        if (sim->ranks[mate].schedule && sim->ranks[mate].schedule->source == self)
            dispatch(rank, mate, &frame->header, true);
}

static void gather(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length)
{
    (void)transfer, (void)offset, (void)to, (void)length;
}

static void scatter(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length)
{
    (void)transfer, (void)offset, (void)from, (void)length;
}

static void closed(struct ud_stream *stream)
{
    free(UD_OWNER(stream, struct rank, stream)->schedule);
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    (void)size;
    struct simulation *sim = UD_OWNER(store, struct rank, engine.store)->simulation;
    if (!sim->slabs || sim->slabs->used == SLAB_CHUNKS) {
        struct slab *slab = ud_must(calloc(1, sizeof *slab));
        slab->next = sim->slabs;
        sim->slabs = slab;
    }
    struct ud_chunk *chunk = &sim->slabs->chunks[sim->slabs->used++];
    *chunk = (struct ud_chunk){.bytes = sim->scratch, .seal = &sim->seal};
    return chunk;
}

/* Returns the time at which the message was in. */
static ud_time receive(struct rank *rank)
{
    struct simulation *sim = rank->simulation;
    const struct ud_study *study = sim->study;
    struct message message = sim->messages[rank->inbox];
    sim->messages[rank->inbox].next = sim->free_message;
    sim->free_message = rank->inbox;
    rank->inbox = message.next;

    const struct ud_network *network = message.local ? &sim->node : &study->wishes.network;
    ud_time start = message.local ? rank->clock : MAX(rank->clock, rank->next_receive);
    ud_time end = rank->clock = start + network->overhead;
    if (!message.local)
        rank->next_receive = start + network->gap;
    rank->messages++;
    observe(study, (struct ud_moment){UD_RECEIVING, rank->engine.self, rank->engine.self, start,
                                      rank->clock, &message.header});
    if (rank->schedule->roster != sim->last_roster || !is_doomed(study, message.header.sender))
        ud_stream_receive(&rank->stream,
                          &(struct ud_frame){message.header, {.bytes = sim->payload}});
    return end;
}

/* `time` is when the data came, which is before the rank passed it on. */
static void note_finish(struct rank *rank, ud_time time)
{
    struct simulation *sim = rank->simulation;
    uint32_t self = rank->engine.self;
    rank->active = false;
    rank->finished++;
    if (rank->transfer.fault)
        return;
    rank->received++;
    if (!self || is_doomed(sim->study, self))
        return;
    observe(sim->study, (struct ud_moment){UD_COLOURED, self, self, time, time, NULL});
    if (rank->finished == 1)
        sim->outcome.colouring_time = MAX(sim->outcome.colouring_time, time);
    sim->outcome.total_time = MAX(sim->outcome.total_time, time);
}

/* The application: back to back, but a root that is still sending does not start the next. */
static void run_application(struct rank *rank, ud_time time)
{
    const struct simulation *sim = rank->simulation;
    for (;;) {
        if (rank->active && rank->transfer.done)
            note_finish(rank, time);
        if (rank->active || rank->finished == sim->study->broadcasts ||
            (rank->schedule->is_root && rank->clock > sim->queue.now))
            return;
        rank->active = true;
        ud_stream_start(&rank->stream, &rank->transfer);
    }
}

static void replan(struct rank *rank)
{
    const struct simulation *sim = rank->simulation;
    struct ud_schedule *old = rank->schedule;
    rank->schedule = ud_must(ud_plan(&sim->shape, sim->last_roster, 0, rank->engine.self));
    ud_stream_replan(&rank->stream, rank->schedule);
    free(old);
}

/* Uses the processor, which is free, for one thing. Returns when it is next wanted. */
static ud_time work(struct rank *rank)
{
    struct simulation *sim = rank->simulation;
    ud_time time = rank->clock = sim->queue.now;
    if (rank->inbox)
        time = receive(rank);
    run_application(rank, time);
    ud_time due = ud_engine_tick(&rank->engine, rank->clock);
    bool is_eager = rank->inbox || (!rank->active && rank->finished < sim->study->broadcasts);
    return is_eager ? rank->clock : MAX(due, rank->clock);
}

static void handle(struct simulation *sim, struct ud_event event)
{
    struct rank *rank = &sim->ranks[event.rank];
    if (event.what >= FIRST_MESSAGE) {
        *(rank->inbox ? &sim->messages[rank->inbox_end].next : &rank->inbox) = event.what;
        rank->inbox_end = event.what;
    } else if (event.what == NEWS) {
        rank->clock = MAX(rank->clock, event.time);
        replan(rank);
    } else if (event.time == rank->alarm) {
        rank->alarm = UD_NEVER;
    } else {
        return;
    }
    ud_time wanted = rank->clock > event.time ? rank->clock : work(rank);
    if (wanted < rank->alarm) {
        rank->alarm = wanted;
        ud_queue_push(&sim->queue, (struct ud_event){wanted, event.rank, WAKE});
    }
}

static void link_mates(struct simulation *sim)
{
    const struct ud_study *study = sim->study;
    struct rank **member = ud_must(calloc(study->ranks, sizeof(struct rank *))); /* by node */
    for (uint32_t self = 0; self < study->ranks; self++) {
        struct rank *rank = &sim->ranks[self];
        struct rank **first = &member[study->places[self].domain[UD_NODE]];
        *first = *first ? *first : rank;
        rank->next_mate = (*first)->next_mate;
        (*first)->next_mate = self;
    }
    free(member);
}

static void set_up(struct simulation *sim)
{
    static const struct ud_host host = {send, gather, scatter, closed};
    const struct ud_study *study = sim->study;
    struct ud_members members = {study->ranks, .places = study->unplaced ? NULL : study->places};
    sim->first_roster = ud_must(ud_roster_new(&members));
    members.dead = study->dead;
    sim->last_roster = study->dead ? ud_must(ud_roster_new(&members)) : NULL;
    bool known = study->dead && !study->death_time && !study->detection_delay;

    uint32_t nodes = ud_roster_nodes(sim->first_roster);
    sim->shape = ud_choose_shape(&study->wishes, study->ranks, nodes,
                                 ud_size_class(&study->wishes, nodes, study->bytes));
    uint32_t chunk = ud_choose_chunk(&study->wishes, nodes, study->bytes, UD_SIM_L1, UD_SIM_L2);
    for (uint32_t self = 0; self < study->ranks; self++) {
        struct rank *rank = &sim->ranks[self];
        rank->simulation = sim;
        if (is_dead(study, self, 0))
            continue;
        rank->engine = (struct ud_engine){&host, self, study->min_patience, MAX_PATIENCE,
                                          .no_repair = study->no_repair};
        rank->transfer = (struct ud_transfer){.layout = sim, .size = study->bytes, .chunk = chunk};
        ud_store_init(&rank->engine.store, study->window, grow);
        rank->schedule =
            ud_must(ud_plan(&sim->shape, known ? sim->last_roster : sim->first_roster, 0, self));
        ud_stream_open(&rank->stream, &rank->engine, (struct ud_key){0}, rank->schedule);
        ud_queue_push(&sim->queue, (struct ud_event){0, self, WAKE});
        if (study->dead && !known && !study->dead[self])
            ud_queue_push(&sim->queue, (struct ud_event){study->death_time + study->detection_delay,
                                                         self, NEWS});
    }
    if (study->places)
        link_mates(sim);
}

static void tear_down(struct simulation *sim)
{
    struct ud_outcome *outcome = &sim->outcome;
    for (uint32_t self = 0; self < sim->study->ranks; self++) {
        struct rank *rank = &sim->ranks[self];
        outcome->unreached +=
            !is_doomed(sim->study, self) && rank->received < sim->study->broadcasts;
        outcome->busiest = MAX(outcome->busiest, rank->messages);
        outcome->corrected += rank->engine.corrected;
        outcome->repaired += rank->engine.repaired;
        if (rank->schedule) {
            ud_stream_fail(&rank->stream, UD_EVICTED);
            ud_stream_close(&rank->stream);
        }
    }
    for (struct slab *next, *slab = sim->slabs; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
    ud_roster_free(sim->first_roster);
    ud_roster_free(sim->last_roster);
    ud_queue_free(&sim->queue);
    free(sim->messages);
    free(sim->ranks);
    free(sim->links);
    free(sim->payload);
    free(sim->scratch);
}

struct ud_outcome ud_simulate(const struct ud_study *study)
{
    struct simulation sim = {
        .study = study,
        .node = {study->node_latency, study->node_overhead, 0,
                 study->wishes.network.bytes_per_second},
        .ranks = ud_must(calloc(study->ranks, sizeof *sim.ranks)),
        .links = ud_must(calloc(study->ranks, sizeof *sim.links)),
        .message_count = FIRST_MESSAGE,
        .payload = ud_must(calloc(1, UD_MAX_CHUNK)),
        .scratch = ud_must(malloc(UD_MAX_CHUNK)),
    };
    set_up(&sim);
    for (struct ud_event event; ud_queue_pop(&sim.queue, &event);)
        if (!is_dead(study, event.rank, event.time))
            handle(&sim, event);
    tear_down(&sim);
    return sim.outcome;
}
