/* The broadcast's engine as a program of the LogP clock. All ranks learn of the deaths at once. */
#include "src/sim/logp_clock.h"
#include "src/sim/support.h"

enum { SLAB_CHUNKS = 1024 };

struct rank {
    struct ud_engine engine;
    struct ud_stream stream;
    struct ud_transfer transfer;
    struct ud_schedule *schedule, *sized; /* of class 0, and of the payload's if that differs */
    struct simulation *simulation;
    bool active;
};

struct slab {
    struct slab *next;
    uint32_t used;
    struct ud_chunk chunks[SLAB_CHUNKS];
};

struct simulation {
    struct ud_clock clock;
    struct ud_shape shape, sized;
    uint32_t size_class;
    struct rank *ranks;

    /* The adversary checks bytes. Here all chunks are one block. */
    struct slab *slabs;
    _Atomic uint64_t seal;
};

static struct simulation *simulation_of(const struct ud_clock *clock)
{
    return UD_OWNER(clock, struct simulation, clock);
}

static void send(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame)
{
    struct rank *rank = UD_OWNER(engine, struct rank, engine);
    ud_clock_send(&rank->simulation->clock, rank->engine.self, to, frame);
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

static const struct ud_schedule *schedule_of(struct ud_stream *stream, uint32_t size_class)
{
    (void)size_class;
    return UD_OWNER(stream, struct rank, stream)->sized;
}

static void plan(struct rank *rank, const struct ud_roster *roster)
{
    const struct simulation *sim = rank->simulation;
    rank->schedule = ud_must(ud_plan(&sim->shape, roster, 0, rank->engine.self));
    if (sim->size_class)
        rank->sized = ud_must(ud_plan(&sim->sized, roster, 0, rank->engine.self));
}

static void closed(struct ud_stream *stream)
{
    free(UD_OWNER(stream, struct rank, stream)->sized);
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
    *chunk = (struct ud_chunk){.bytes = sim->clock.zeros, .seal = &sim->seal};
    return chunk;
}

static bool reads(const struct ud_clock *clock, uint32_t mate, uint32_t writer)
{
    const struct ud_schedule *schedule = simulation_of(clock)->ranks[mate].schedule;
    return schedule && schedule->source == writer;
}

/* The application: back to back, but a root that is still sending does not start the next. `time`
 * is when the data came, which is before the rank passed it on. */
static void run_application(struct ud_clock *clock, struct rank *rank, ud_time time)
{
    const struct ud_processor *processor = &clock->processors[rank->engine.self];
    for (;;) {
        if (rank->active && rank->transfer.done) {
            rank->active = false;
            ud_clock_finish(clock, rank->engine.self, !rank->transfer.fault, time);
        }
        if (rank->active || processor->finished == clock->study->operations ||
            (rank->schedule->is_root && processor->time > clock->queue.now))
            return;
        rank->active = true;
        ud_stream_start(&rank->stream, &rank->transfer);
    }
}

static ud_time work(struct ud_clock *clock, uint32_t self, const struct ud_frame *frame)
{
    struct rank *rank = &simulation_of(clock)->ranks[self];
    const struct ud_processor *processor = &clock->processors[self];
    ud_time time = processor->time;
    if (frame && (rank->schedule->roster != clock->last_roster ||
                  !ud_is_doomed(clock->study, frame->header.sender)))
        ud_engine_receive(&rank->engine, frame);
    run_application(clock, rank, time);
    ud_time due = ud_engine_tick(&rank->engine, processor->time);
    return !rank->active && processor->finished < clock->study->operations ? 0 : due;
}

static void replan(struct ud_clock *clock, uint32_t self)
{
    struct rank *rank = &simulation_of(clock)->ranks[self];
    struct ud_schedule *old = rank->schedule;
    free(rank->sized);
    plan(rank, clock->last_roster);
    ud_stream_replan(&rank->stream, rank->schedule);
    free(old);
}

static void set_up(struct simulation *sim)
{
    static const struct ud_host host = {.send = send,
                                        .gather = gather,
                                        .scatter = scatter,
                                        .schedule = schedule_of,
                                        .closed = closed};
    struct ud_clock *clock = &sim->clock;
    const struct ud_study *study = clock->study;
    bool known = ud_are_deaths_foreknown(study);
    uint32_t nodes = ud_roster_nodes(clock->first_roster);
    sim->size_class = ud_size_class(&study->wishes, nodes, study->bytes);
    sim->shape = ud_choose_shape(&study->wishes, study->ranks, nodes, 0);
    sim->sized = ud_choose_shape(&study->wishes, study->ranks, nodes, sim->size_class);
    uint64_t window = ud_window_for(study->window, nodes);
    uint32_t chunk = ud_choose_chunk(&study->wishes, nodes, study->bytes, UD_SIM_L1, UD_SIM_L2);
    for (uint32_t self = 0; self < study->ranks; self++) {
        struct rank *rank = &sim->ranks[self];
        rank->simulation = sim;
        if (ud_is_dead_at(study, self, 0))
            continue;
        rank->engine = (struct ud_engine){&host, self, study->min_patience, UD_SIM_MAX_PATIENCE,
                                          .no_repair = study->no_repair};
        rank->transfer = (struct ud_transfer){.layout = sim,
                                              .size = study->bytes,
                                              .chunk = chunk,
                                              .size_class = (uint8_t)sim->size_class};
        ud_engine_init(&rank->engine, window, grow);
        plan(rank, known ? clock->last_roster : clock->first_roster);
        ud_stream_open(&rank->stream, &rank->engine, (struct ud_key){0}, rank->schedule,
                       (struct ud_bookmark){0});
        ud_clock_wake(clock, self);
        if (study->dead && !known && !study->dead[self])
            ud_clock_notify(clock, self, study->death_time + study->detection_delay);
    }
}

static void tear_down(struct simulation *sim)
{
    for (struct rank *rank = sim->ranks; rank < sim->ranks + sim->clock.study->ranks; rank++) {
        sim->clock.outcome.corrected += rank->engine.corrected;
        sim->clock.outcome.repaired += rank->engine.repaired;
        if (rank->schedule) {
            ud_stream_fail(&rank->stream, UD_EVICTED);
            ud_stream_close(&rank->stream);
            ud_engine_finish(&rank->engine);
        }
    }
    for (struct slab *next, *slab = sim->slabs; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
    free(sim->ranks);
}

struct ud_outcome ud_time_broadcasts(const struct ud_study *study)
{
    static const struct ud_logp_program program = {work, replan, reads};
    struct simulation sim = {.ranks = ud_must(calloc(study->ranks, sizeof *sim.ranks))};
    ud_clock_open(&sim.clock, study, &program);
    set_up(&sim);
    ud_clock_run(&sim.clock);
    tear_down(&sim);
    return ud_clock_close(&sim.clock);
}
