/* A process on the bench: an application that follows the script, and as much of a runtime as the
 * engine needs. The promises are checked here, on what the application gets to see. */
#include <string.h>

#include "src/sim/support.h"
#include "src/sim/world.h"

enum { GUARD = 8, BLANK = 0xa5 };

/* A started broadcast. Its buffer is blank beyond `size`, and all blank again once it is done. */
struct ud_job {
    struct ud_transfer transfer;
    bool judged;
    unsigned char bytes[];
};

struct ud_owned_chunk {
    struct ud_chunk chunk;
    struct ud_owned_chunk *next;
    _Atomic uint64_t seal;
    unsigned char bytes[];
};

static struct ud_actor *actor_of(const struct ud_stream *stream)
{
    return UD_OWNER(stream->engine, struct ud_actor, engine);
}

static void send(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame)
{
    ud_adversary_send(actor_of(stream), to, frame);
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

static void closed(struct ud_stream *stream)
{
    struct ud_actor *actor = actor_of(stream);
    struct ud_actor_stream *own = &actor->streams[stream->key.request];
    ud_tell(actor, "has closed stream %u", stream->key.request);
    free(own->schedule);
    free(stream);
    own->schedule = NULL;
    own->stream = NULL;
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    struct ud_actor *actor = UD_OWNER(store, struct ud_actor, engine.store);
    struct ud_owned_chunk *owned = ud_must(malloc(sizeof *owned + size));
    *owned = (struct ud_owned_chunk){.chunk = {.bytes = owned->bytes, .seal = &owned->seal},
                                     .next = actor->chunks};
    actor->chunks = owned;
    return &owned->chunk;
}

static struct ud_roster *new_roster(const struct ud_actor *actor)
{
    const struct ud_script *script = actor->world->script;
    bool dead[UD_BENCH_RANKS];
    for (uint32_t process = 0; process < script->ranks; process++)
        dead[process] = actor->known_dead >> process & 1;
    return ud_must(ud_roster_new(
        &(struct ud_members){script->ranks, script->processes, script->places, dead}));
}

/* The first broadcast of a stream from `index` on, or the end of the script. */
static uint32_t next_of(const struct ud_script *script, uint32_t stream, uint32_t index)
{
    while (index < script->broadcasts && script->broadcast[index].stream != stream)
        index++;
    return index;
}

void ud_program_begin(struct ud_actor *actor)
{
    static const struct ud_host host = {send, gather, scatter, closed};
    const struct ud_script *script = actor->world->script;
    struct ud_engine *engine = &actor->engine;
    engine->host = &host;
    engine->min_patience = 1000;
    engine->max_patience = UD_BENCH_PATIENCE;
    engine->unattended = script->unattended;
    engine->first_position = script->first_position;
    ud_store_init(&engine->store, UD_MIN_WINDOW, grow);
    for (int i = 0; script->store_capacity && i < UD_CLASSES; i++)
        ud_store_limit(&engine->store, i, script->store_capacity);
    actor->roster = new_roster(actor);
    actor->world->nodes = ud_roster_nodes(actor->roster);
    for (uint32_t i = 0; i < script->streams; i++)
        actor->streams[i].next = next_of(script, i, 0);
}

static struct ud_schedule *plan(const struct ud_actor *actor, uint32_t index)
{
    const struct ud_world *world = actor->world;
    const struct ud_script_stream *stream = &world->script->stream[index];
    struct ud_shape shape =
        ud_choose_shape(&stream->wishes[stream->dissenters >> actor->engine.self & 1],
                        world->script->ranks, world->nodes, stream->size_class);
    return ud_must(ud_plan(&shape, actor->roster, stream->root, actor->rank));
}

static void open_stream(struct ud_actor *actor, uint32_t index)
{
    struct ud_actor_stream *own = &actor->streams[index];
    own->opened = true;
    own->stream = ud_must(malloc(sizeof *own->stream));
    own->schedule = plan(actor, index);
    ud_tell(actor, "opens stream %u, whose root is %u", index, own->schedule->root);
    ud_stream_open(own->stream, &actor->engine, (struct ud_key){1, index}, own->schedule);
}

static void start(struct ud_actor *actor, struct ud_actor_stream *own)
{
    struct ud_world *world = actor->world;
    uint32_t index = own->next;
    const struct ud_script_broadcast *broadcast = &world->script->broadcast[index];
    bool is_root = own->schedule->is_root;
    bool cramped = !is_root && broadcast->cramped >> actor->engine.self & 1;
    uint32_t size = cramped ? broadcast->size / 2 : broadcast->size;
    struct ud_job *job = actor->jobs[index] = ud_must(malloc(sizeof *job + size + GUARD));
    *job = (struct ud_job){.transfer = {.buffer = job->bytes,
                                        .layout = ud_chance(&world->dice, 30) ? job : NULL,
                                        .size = size,
                                        .chunk = is_root ? broadcast->chunk : 0}};
    memset(job->bytes, BLANK, size + GUARD);
    if (is_root)
        memcpy(job->bytes, world->payloads[index], size);
    own->next = next_of(world->script, broadcast->stream, index + 1);
    actor->has_begun = true;
    ud_tell(actor, "starts broadcast %u on stream %u, of %u bytes", index, broadcast->stream, size);
    ud_stream_start(own->stream, &job->transfer);
}

/* Does the next thing in a stream's life: open, start each broadcast, close. */
static bool further(struct ud_actor *actor, uint32_t index)
{
    struct ud_actor_stream *own = &actor->streams[index];
    if (!own->opened) {
        open_stream(actor, index);
    } else if (own->next < actor->world->script->broadcasts) {
        start(actor, own);
    } else if (own->stream && !own->stream->closing) {
        ud_tell(actor, "closes stream %u", index);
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

static void judge(struct ud_actor *actor, uint32_t index)
{
    struct ud_world *world = actor->world;
    const struct ud_script_broadcast *broadcast = &world->script->broadcast[index];
    const struct ud_script_stream *stream = &world->script->stream[broadcast->stream];
    struct ud_job *job = actor->jobs[index];
    const struct ud_transfer *transfer = &job->transfer;
    ud_tell(actor, "is done with broadcast %u, fault %u", index, transfer->fault);

    bool root_dead = actor->known_dead >> world->script->processes[stream->root] & 1;
    if ((transfer->fault == UD_ROOT_DEAD && root_dead) ||
        (transfer->fault == UD_DISAGREED && stream->dissenters))
        world->verdict->refused++;
    else if (transfer->fault != (transfer->size < broadcast->size ? UD_TRUNCATED : UD_OK))
        ud_object(actor, "ended broadcast %u with the undue fault %u", index, transfer->fault);
    else if (memcmp(job->bytes, world->payloads[index], transfer->size) != 0)
        ud_object(actor, "has the wrong bytes after broadcast %u", index);
    else
        world->verdict->delivered++;
    memset(job->bytes, BLANK, transfer->size);
    job->judged = true;
}

static bool is_at_barrier(const struct ud_actor *actor)
{
    const struct ud_world *world = actor->world;
    if (!actor->finished || !world->script->broadcast[actor->finished - 1].barrier)
        return false;
    for (uint32_t other = 0; other < world->script->ranks; other++)
        if (!ud_has_died(&world->actors[other]) && world->actors[other].finished < actor->finished)
            return true;
    return false;
}

bool ud_program_step(struct ud_actor *actor)
{
    struct ud_world *world = actor->world;
    const struct ud_script *script = world->script;
    if (is_at_barrier(actor))
        return false;
    if (!actor->waiting && ud_chance(&world->dice, script->eagerness) &&
        further(actor, ud_roll(&world->dice, script->streams)))
        return true;
    if (actor->finished == script->broadcasts) {
        for (uint32_t i = 0; i < script->streams; i++)
            if (further(actor, i))
                return true;
        actor->waiting = true; /* in MPI_Finalize */
        return false;
    }
    const struct ud_job *job = actor->jobs[actor->finished];
    if (!job)
        return further(actor, script->broadcast[actor->finished].stream);
    actor->waiting = !job->transfer.done;
    if (actor->waiting)
        return false;
    if (!job->judged)
        judge(actor, actor->finished);
    actor->finished++;
    return true;
}

void ud_program_receive(struct ud_actor *actor, const struct ud_frame *frame)
{
    if (actor->known_dead >> frame->header.sender & 1)
        return;
    struct ud_stream *stream = actor->streams[frame->header.request].stream;
    struct ud_frame reply = {0};
    if (stream)
        ud_stream_receive(stream, frame);
    else if (ud_engine_stray(&actor->engine, &frame->header, &reply.header))
        ud_adversary_send(actor, frame->header.sender, &reply);
}

void ud_program_learn(struct ud_actor *actor, uint32_t dead_process)
{
    ud_tell(actor, "learns that %u is dead", dead_process);
    struct ud_roster *old_roster = actor->roster;
    actor->known_dead |= 1U << dead_process;
    actor->roster = new_roster(actor);
    for (uint32_t i = 0; i < actor->world->script->streams; i++) {
        struct ud_actor_stream *own = &actor->streams[i];
        if (!own->stream)
            continue;
        struct ud_schedule *old_schedule = own->schedule;
        own->schedule = plan(actor, i);
        ud_stream_replan(own->stream, own->schedule);
        free(old_schedule);
    }
    ud_roster_free(old_roster);
}

/* What a process holds to be stable must be in the buffers of all that live. */
static void check_stability(const struct ud_actor *actor, uint32_t index)
{
    const struct ud_world *world = actor->world;
    const struct ud_stream *ours = actor->streams[index].stream;
    for (uint32_t other = 0; ours && other < world->script->ranks; other++) {
        const struct ud_actor_stream *theirs = &world->actors[other].streams[index];
        ud_position delivered = theirs->stream   ? theirs->stream->delivered
                                : theirs->opened ? ours->stable
                                                 : world->script->first_position;
        if (ud_before(delivered, ours->stable) && !world->script->stream[index].dissenters &&
            !ud_has_died(&world->actors[other]))
            ud_object(actor, "calls data stable that process %u lacks", other);
    }
}

/* A transfer is judged the moment it is done, when a test call could see it. */
void ud_program_inspect(struct ud_actor *actor)
{
    const struct ud_script *script = actor->world->script;
    for (uint32_t i = actor->finished; i < script->broadcasts; i++)
        if (actor->jobs[i] && actor->jobs[i]->transfer.done && !actor->jobs[i]->judged)
            judge(actor, i);
    for (uint32_t i = 0; i < script->streams; i++)
        check_stability(actor, i);
}

bool ud_program_has_ended(const struct ud_actor *actor)
{
    for (uint32_t i = 0; i < actor->world->script->streams; i++)
        if (actor->streams[i].stream)
            return false;
    return actor->finished == actor->world->script->broadcasts;
}

void ud_program_end(struct ud_actor *actor)
{
    const struct ud_script *script = actor->world->script;
    for (uint32_t i = 0; i < script->streams; i++) {
        if (actor->streams[i].stream)
            ud_stream_fail(actor->streams[i].stream, UD_EVICTED);
        if (actor->streams[i].stream)
            ud_stream_close(actor->streams[i].stream);
    }
    for (uint32_t i = 0; i < script->broadcasts; i++) {
        struct ud_job *job = actor->jobs[i];
        if (job && !is_blank(job->bytes, job->transfer.size + GUARD))
            ud_object(actor, "had broadcast %u written too far or too late", i);
        free(job);
    }
    for (struct ud_owned_chunk *next, *owned = actor->chunks; owned; owned = next) {
        if (owned->chunk.shelf || owned->chunk.kept)
            ud_object(actor, "still holds a chunk after closing");
        next = owned->next;
        free(owned);
    }
    actor->world->verdict->corrected += actor->engine.corrected;
    actor->world->verdict->repaired += actor->engine.repaired;
    ud_engine_finish(&actor->engine);
    ud_roster_free(actor->roster);
}
