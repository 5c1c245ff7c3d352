/* A process's application, which follows the scenario. The promises are checked here, on what the
 * application gets to see. */
#include <string.h>

#include "src/sim/broadcast/world.h"
#include "src/sim/support.h"

enum { GUARD = 8, BLANK = 0xa5 };

/* A started broadcast. Its buffer is blank beyond `size`, and all blank again once it is done. */
struct ud_started {
    struct ud_transfer transfer;
    bool judged;
    unsigned char bytes[];
};

static bool is_in(uint32_t set, const struct ud_actor *actor)
{
    return set >> actor->engine.self & 1;
}

/* The broadcasts that the process makes. */
static uint32_t calls_of(const struct ud_actor *actor)
{
    const struct ud_scenario *scenario = actor->world->scenario;
    return is_in(scenario->deserters, actor) ? scenario->desertion : scenario->broadcasts;
}

/* The first broadcast of a stream from `index` on, or the end of the scenario. */
static uint32_t next_of(const struct ud_scenario *scenario, uint32_t stream, uint32_t index)
{
    while (index < scenario->broadcasts && scenario->broadcast[index].stream != stream)
        index++;
    return index;
}

void ud_program_begin(struct ud_actor *actor)
{
    for (uint32_t i = 0; i < actor->world->scenario->streams; i++)
        actor->streams[i].next = next_of(actor->world->scenario, i, 0);
}

static uint32_t root_of(const struct ud_scenario *scenario, uint32_t index)
{
    return ud_root_of(ud_host_key(scenario, scenario->broadcast[index].stream));
}

static bool is_refused(const struct ud_scenario *scenario, uint32_t index, uint32_t process)
{
    const struct ud_scenario_broadcast *broadcast = &scenario->broadcast[index];
    return (broadcast->erring >> process & 1 && broadcast->odd_size == UD_REFUSED_CALL) ||
           scenario->stream[broadcast->stream].refusers >> process & 1;
}

static uint32_t size_at(const struct ud_scenario *scenario, uint32_t index, uint32_t process)
{
    const struct ud_scenario_broadcast *broadcast = &scenario->broadcast[index];
    if (is_refused(scenario, index, process))
        return 0;
    return broadcast->erring >> process & 1 ? broadcast->odd_size : broadcast->size;
}

static void start(struct ud_actor *actor, struct ud_actor_stream *own)
{
    struct ud_world *world = actor->world;
    const struct ud_scenario *scenario = world->scenario;
    uint32_t self = actor->engine.self;
    uint32_t index = own->next;
    const struct ud_scenario_broadcast *broadcast = &scenario->broadcast[index];
    bool is_root = root_of(scenario, index) == self;
    uint32_t size = size_at(scenario, index, self);
    struct ud_started *started = ud_must(malloc(sizeof *started + size + GUARD));
    bool guesses_right = is_root || !is_in(broadcast->erring, actor);
    *started = (struct ud_started){
        .transfer = {.buffer = started->bytes,
                     .layout = ud_chance(&world->dice, 30) ? started : NULL,
                     .size = size,
                     .chunk = is_root ? broadcast->chunk : 0,
                     .size_class = (uint8_t)(guesses_right ? broadcast->size_class : 20)}};
    memset(started->bytes, BLANK, size + GUARD);
    if (is_root)
        memcpy(started->bytes, world->payloads[index], size);
    actor->started[index] = started;
    own->next = next_of(scenario, broadcast->stream, index + 1);
    actor->has_begun = true;
    ud_tell(actor, "starts broadcast %u on stream %u, of %u bytes", index, broadcast->stream, size);
    if (!is_refused(scenario, index, self)) {
        ud_stream_start(ud_host_stream(actor, broadcast->stream), &started->transfer);
        return;
    }
    started->transfer.done = started->judged = true;
    if (!is_in(scenario->stream[broadcast->stream].refusers, actor))
        ud_stream_skip(ud_host_stream(actor, broadcast->stream));
}

static void open_stream(struct ud_actor *actor, uint32_t index)
{
    const struct ud_scenario *scenario = actor->world->scenario;
    actor->streams[index].opened = true;
    if (is_in(scenario->stream[index].refusers, actor))
        ud_engine_refuse(&actor->engine, ud_host_key(scenario, index), scenario->processes,
                         scenario->ranks);
    else if (!scenario->stream[index].one_shot)
        ud_host_stream(actor, index);
}

/* Does the next thing in a stream's life: open, start each broadcast, close. */
static bool further(struct ud_actor *actor, uint32_t index)
{
    struct ud_actor_stream *own = &actor->streams[index];
    if (!own->opened) {
        open_stream(actor, index);
    } else if (own->next < calls_of(actor)) {
        start(actor, own);
    } else if (!own->closed) {
        ud_tell(actor, "closes stream %u", index);
        own->closed = true;
        if (own->stream)
            ud_stream_close(own->stream);
    } else {
        return false;
    }
    return true;
}

static bool is_blank(const unsigned char *bytes, size_t size)
{
    return bytes[0] == BLANK && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* On a single node, the window of a root that has finished its call outlives it. */
static bool is_in_roots_window(const struct ud_world *world, uint32_t index)
{
    const struct ud_scenario *scenario = world->scenario;
    const struct ud_scenario_stream *stream = &scenario->stream[scenario->broadcast[index].stream];
    const struct ud_started *sent = world->actors[root_of(scenario, index)].started[index];
    return world->nodes == 1 && stream->wishes[0].dissemination == UD_AUTO && !stream->dissenters &&
           !stream->refusers && !scenario->deserters && sent && sent->judged &&
           sent->transfer.size && !sent->transfer.fault;
}

static bool is_excused(const struct ud_actor *actor, uint32_t index, enum ud_fault fault)
{
    const struct ud_scenario *scenario = actor->world->scenario;
    const struct ud_scenario_stream *stream = &scenario->stream[scenario->broadcast[index].stream];
    return (fault == UD_ROOT_DEAD && actor->known_dead >> root_of(scenario, index) & 1 &&
            !is_in_roots_window(actor->world, index)) ||
           (fault == UD_DISAGREED && stream->dissenters) ||
           (fault == UD_REFUSED && stream->refusers) ||
           (fault == UD_DESERTED &&
            (scenario->deserters || stream->dissenters || stream->refusers));
}

static void judge(struct ud_actor *actor, uint32_t index)
{
    struct ud_world *world = actor->world;
    struct ud_started *started = actor->started[index];
    const struct ud_transfer *transfer = &started->transfer;
    ud_tell(actor, "is done with broadcast %u, fault %u", index, transfer->fault);

    uint32_t root = root_of(world->scenario, index);
    uint32_t sent = size_at(world->scenario, index, root);
    bool takes_part = transfer->size || world->scenario->unattended;
    enum ud_fault due = transfer->size > sent                 ? UD_SHORT
                        : transfer->size < sent && takes_part ? UD_TRUNCATED
                                                              : UD_OK;
    if (is_excused(actor, index, transfer->fault))
        world->verdict->refused++;
    else if (transfer->fault != due)
        ud_object(actor, "ended broadcast %u with the undue fault %u", index, transfer->fault);
    else if (memcmp(started->bytes, world->payloads[index], ud_min(transfer->size, sent)) != 0)
        ud_object(actor, "has the wrong bytes after broadcast %u", index);
    else
        world->verdict->delivered++;
    world->verdict->rescued += !transfer->fault && sent && actor->known_dead >> root & 1;
    memset(started->bytes, BLANK, transfer->size);
    started->judged = true;
}

static bool is_at_barrier(const struct ud_actor *actor)
{
    const struct ud_world *world = actor->world;
    if (!actor->finished || !world->scenario->broadcast[actor->finished - 1].barrier)
        return false;
    for (const struct ud_actor *other = world->actors;
         other < world->actors + world->scenario->ranks; other++)
        if (!ud_has_died(other) && other->finished < ud_min(actor->finished, calls_of(other)))
            return true;
    return false;
}

bool ud_program_step(struct ud_actor *actor)
{
    struct ud_world *world = actor->world;
    const struct ud_scenario *scenario = world->scenario;
    if (is_at_barrier(actor))
        return false;
    if (!actor->waiting && ud_chance(&world->dice, scenario->eagerness) &&
        further(actor, ud_roll(&world->dice, scenario->streams)))
        return true;
    if (actor->finished == calls_of(actor)) {
        for (uint32_t i = 0; i < scenario->streams; i++)
            if (further(actor, i))
                return true;
        actor->waiting = actor->engine.finalizing = true;
        return false;
    }
    const struct ud_started *started = actor->started[actor->finished];
    if (!started)
        return further(actor, scenario->broadcast[actor->finished].stream);
    actor->waiting = !started->transfer.done;
    if (actor->waiting)
        return false;
    if (!started->judged)
        judge(actor, actor->finished);
    actor->finished++;
    return true;
}

/* What a process holds to be stable must be in the buffers of all that live. */
static void check_stability(const struct ud_actor *actor, uint32_t index)
{
    const struct ud_world *world = actor->world;
    const struct ud_scenario *scenario = world->scenario;
    const struct ud_stream *ours = actor->streams[index].stream;
    if (!ours || scenario->deserters || scenario->stream[index].dissenters ||
        scenario->stream[index].refusers)
        return;
    for (uint32_t other = 0; other < scenario->ranks; other++) {
        const struct ud_actor_stream *theirs = &world->actors[other].streams[index];
        ud_position rested = scenario->first_position + ((ud_position)theirs->bookmark.epoch << 32);
        ud_position delivered = theirs->stream   ? theirs->stream->delivered
                                : theirs->closed ? ours->stable
                                                 : rested;
        if (ud_before(delivered, ours->stable) && !ud_has_died(&world->actors[other]))
            ud_object(actor, "calls data stable that process %u lacks", other);
    }
}

/* A transfer is judged the moment it is done, when a test call could see it. */
void ud_program_inspect(struct ud_actor *actor)
{
    const struct ud_scenario *scenario = actor->world->scenario;
    for (uint32_t i = actor->finished; i < scenario->broadcasts; i++)
        if (actor->started[i] && actor->started[i]->transfer.done && !actor->started[i]->judged)
            judge(actor, i);
    for (uint32_t i = 0; i < scenario->streams; i++)
        check_stability(actor, i);
}

bool ud_program_has_ended(const struct ud_actor *actor)
{
    for (uint32_t i = 0; i < actor->world->scenario->streams; i++)
        if (actor->streams[i].stream)
            return false;
    return actor->finished == calls_of(actor);
}

/* One outcome: of two survivors that have made a broadcast rightly, both have its bytes or none. */
void ud_program_compare(const struct ud_actor *actor, const struct ud_actor *other)
{
    const struct ud_scenario *scenario = actor->world->scenario;
    if (ud_has_died(other) || scenario->deserters)
        return;
    for (uint32_t i = 0; i < ud_min(actor->finished, other->finished); i++) {
        const struct ud_scenario_stream *stream = &scenario->stream[scenario->broadcast[i].stream];
        uint32_t erring = scenario->broadcast[i].erring;
        if (!stream->dissenters && !stream->refusers && !is_in(erring, actor) &&
            !is_in(erring, other) && !(erring >> root_of(scenario, i) & 1) &&
            actor->started[i]->transfer.fault != other->started[i]->transfer.fault)
            ud_object(actor, "ended broadcast %u otherwise than process %u", i, other->engine.self);
    }
}

void ud_program_end(struct ud_actor *actor)
{
    for (uint32_t i = 0; i < actor->world->scenario->broadcasts; i++) {
        struct ud_started *started = actor->started[i];
        if (started && !is_blank(started->bytes, started->transfer.size + GUARD))
            ud_object(actor, "had broadcast %u written too far or too late", i);
        free(started);
    }
}
