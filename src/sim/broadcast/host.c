/* As much of a runtime as the engine needs: memory, schedules, and the news of deaths. */
#include <string.h>

#include "src/sim/broadcast/world.h"
#include "src/sim/support.h"

struct ud_owned_chunk {
    struct ud_chunk chunk;
    struct ud_owned_chunk *next;
    struct ud_label label;
    unsigned char bytes[];
};

static struct ud_actor *actor_of(const struct ud_engine *engine)
{
    return UD_OWNER(engine, struct ud_actor, engine);
}

static void send(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame)
{
    ud_adversary_send(actor_of(engine), to, frame);
}

static void gather(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length)
{
    memcpy(to, (const char *)transfer->buffer + offset, length);
}

static void scatter(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length)
{
    memcpy((char *)transfer->buffer + offset, from, length);
}

/* Choosing a shape takes longer than a whole run, so all processes share the choice. */
static const struct ud_shape *shape_of(struct ud_actor *actor, uint64_t index, uint32_t size_class)
{
    struct ud_world *world = actor->world;
    const struct ud_scenario_stream *stream = &world->scenario->stream[index];
    bool dissents = stream->dissenters >> actor->engine.self & 1;
    struct ud_shape *shape = &world->shapes[index][dissents][size_class];
    if (shape->patience)
        return shape;
    bool has_two_trees = size_class == UD_TWO_TREES_CLASS;
    *shape = ud_choose_shape(&stream->wishes[dissents], world->scenario->ranks, world->nodes,
                             has_two_trees ? 0 : size_class);
    if (has_two_trees && !shape->named)
        shape->tree = (struct ud_tree){.kind = UD_TWO_TREES, .k = 1};
    return shape;
}

static const struct ud_schedule *plan(struct ud_actor *actor, uint64_t index, uint32_t size_class)
{
    struct ud_schedule **schedule = &actor->streams[index].schedules[size_class];
    if (!*schedule)
        *schedule = ud_must(ud_plan(shape_of(actor, index, size_class), actor->roster,
                                    actor->world->scenario->stream[index].root, actor->rank));
    return *schedule;
}

static const struct ud_schedule *schedule_of(struct ud_stream *stream, uint32_t size_class)
{
    return plan(actor_of(stream->engine), stream->key.communicator, size_class);
}

static void free_schedules(struct ud_actor_stream *own)
{
    for (int i = 0; i < UD_SIZE_CLASSES; i++) {
        free(own->schedules[i]);
        own->schedules[i] = NULL;
    }
}

static void closed(struct ud_stream *stream)
{
    struct ud_actor *actor = actor_of(stream->engine);
    struct ud_actor_stream *own = &actor->streams[stream->key.communicator];
    ud_tell(actor, "has let go of stream %u", (uint32_t)stream->key.communicator);
    free_schedules(own);
    free(stream);
    own->stream = NULL;
}

struct ud_key ud_host_key(const struct ud_scenario *scenario, uint32_t stream)
{
    uint32_t root = scenario->processes[scenario->stream[stream].root];
    return (struct ud_key){stream, scenario->stream[stream].one_shot ? UD_ONE_SHOT | root : root};
}

struct ud_stream *ud_host_stream(struct ud_actor *actor, uint32_t index)
{
    struct ud_actor_stream *own = &actor->streams[index];
    if (own->stream)
        return own->stream;
    own->stream = ud_must(malloc(sizeof *own->stream));
    const struct ud_schedule *schedule = plan(actor, index, 0);
    ud_tell(actor, "opens stream %u, whose root is %u", index, schedule->root);
    ud_stream_open(own->stream, &actor->engine, ud_host_key(actor->world->scenario, index),
                   schedule, own->bookmark);
    return own->stream;
}

/* Until the program has opened a stream, the process does not know its communicator. */
static struct ud_stream *open_one_shot(struct ud_engine *engine, struct ud_key key)
{
    const struct ud_actor_stream *own = &actor_of(engine)->streams[key.communicator];
    return own->opened && !own->closed
               ? ud_host_stream(actor_of(engine), (uint32_t)key.communicator)
               : NULL;
}

static bool retire(struct ud_stream *stream, struct ud_bookmark bookmark)
{
    struct ud_actor *actor = actor_of(stream->engine);
    actor->streams[stream->key.communicator].bookmark = bookmark;
    actor->world->verdict->retired++;
    return true;
}

static bool is_congested(struct ud_engine *engine)
{
    return ud_chance(&actor_of(engine)->world->dice, 25);
}

/* Without a thread, ranks only play dead. */
static bool is_gone(struct ud_engine *engine, uint32_t process)
{
    return !engine->unattended && actor_of(engine)->known_dead >> process & 1;
}

static void read_windows(struct ud_engine *engine)
{
    const struct ud_world *world = actor_of(engine)->world;
    const struct ud_place *places = world->scenario->places;
    for (uint32_t mate = 0; mate < world->scenario->ranks; mate++) {
        if (places[mate].domain[UD_NODE] != places[engine->self].domain[UD_NODE] ||
            !ud_engine_relies_on(engine, mate))
            continue;
        for (struct ud_owned_chunk *owned = world->actors[mate].chunks; owned; owned = owned->next)
            ud_engine_salvage(engine, &owned->label, owned->bytes);
    }
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    struct ud_actor *actor = UD_OWNER(store, struct ud_actor, engine.store);
    struct ud_owned_chunk *owned = ud_must(malloc(sizeof *owned + size));
    *owned = (struct ud_owned_chunk){
        .chunk = {.bytes = owned->bytes, .seal = &owned->label.seal, .label = &owned->label},
        .next = actor->chunks};
    actor->chunks = owned;
    return &owned->chunk;
}

static struct ud_roster *new_roster(const struct ud_actor *actor)
{
    const struct ud_scenario *scenario = actor->world->scenario;
    bool dead[UD_SCENARIO_RANKS];
    for (uint32_t process = 0; process < scenario->ranks; process++)
        dead[process] = actor->known_dead >> process & 1;
    return ud_must(ud_roster_new(
        &(struct ud_members){scenario->ranks, scenario->processes, scenario->places, dead}));
}

void ud_host_begin(struct ud_actor *actor)
{
    static const struct ud_host host = {.send = send,
                                        .gather = gather,
                                        .scatter = scatter,
                                        .schedule = schedule_of,
                                        .closed = closed,
                                        .open = open_one_shot,
                                        .retire = retire,
                                        .is_congested = is_congested,
                                        .is_gone = is_gone,
                                        .read_windows = read_windows};
    const struct ud_scenario *scenario = actor->world->scenario;
    struct ud_engine *engine = &actor->engine;
    engine->host = &host;
    engine->min_patience = 1000;
    engine->max_patience = UD_SCENARIO_PATIENCE;
    engine->unattended = scenario->unattended;
    engine->first_position = scenario->first_position;
    engine->references = actor->references;
    ud_engine_init(engine, UD_MIN_WINDOW, grow);
    for (int i = 0; scenario->store_capacity && i < UD_CLASSES; i++)
        ud_store_limit(&engine->store, i, scenario->store_capacity);
    if (scenario->is_frugal) {
        engine->heap_limit = 1000;
        engine->most_one_shots = engine->most_squeezed = engine->page_size = 1;
    }
    actor->roster = new_roster(actor);
    actor->world->nodes = ud_roster_nodes(actor->roster);
}

static void vote(struct ud_actor *actor)
{
    struct ud_page page;
    ud_engine_vote(&actor->engine, &page);
    ud_adversary_vote(actor, &page);
}

void ud_host_learn(struct ud_actor *actor, uint32_t dead_process)
{
    ud_tell(actor, "learns that %u is dead", dead_process);
    struct ud_roster *old_roster = actor->roster;
    actor->known_dead |= 1U << dead_process;
    actor->roster = new_roster(actor);
    actor->pages = 0;
    if (!actor->engine.unattended)
        ud_engine_freeze(&actor->engine, &dead_process, 1);
    for (uint32_t i = 0; i < actor->world->scenario->streams; i++) {
        struct ud_actor_stream *own = &actor->streams[i];
        if (!own->stream)
            continue;
        struct ud_actor_stream old = *own;
        memset(own->schedules, 0, sizeof own->schedules);
        ud_stream_replan(own->stream, plan(actor, i, 0));
        free_schedules(&old);
    }
    ud_roster_free(old_roster);
    if (!actor->engine.unattended)
        vote(actor);
}

void ud_host_decide(struct ud_actor *actor, const struct ud_ballot *ballot)
{
    if (ballot->view != actor->known_dead)
        return;
    for (const struct ud_cut *cut = ballot->page.cuts; cut < ballot->page.cuts + ballot->page.count;
         cut++)
        ud_tell(actor, "hears that stream %u ends at epoch %u, held by %u",
                (uint32_t)cut->communicator, (uint32_t)(cut->position >> 32), cut->holder);
    actor->pages++;
    if (ud_engine_decide(&actor->engine, &ballot->page))
        vote(actor);
}

void ud_host_end(struct ud_actor *actor)
{
    actor->engine.rescue.is_deciding = false; /* the run may have broken off */
    for (uint32_t i = 0; i < actor->world->scenario->streams; i++) {
        if (actor->streams[i].stream)
            ud_stream_fail(actor->streams[i].stream, UD_EVICTED);
        if (actor->streams[i].stream)
            ud_stream_close(actor->streams[i].stream);
    }
    ud_engine_finish(&actor->engine);
    if (actor->engine.heap_bytes || actor->engine.squeezed || actor->engine.timed)
        ud_object(actor, "has lost count of its memory or its streams");
    for (struct ud_owned_chunk *next, *owned = actor->chunks; owned; owned = next) {
        if (owned->chunk.shelf || owned->chunk.kept)
            ud_object(actor, "still holds a chunk after closing");
        next = owned->next;
        free(owned);
    }
    actor->world->verdict->corrected += actor->engine.corrected;
    actor->world->verdict->repaired += actor->engine.repaired;
    ud_roster_free(actor->roster);
}
