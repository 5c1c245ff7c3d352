/* A run's network, scheduler and killer. It is fair only in that it relents when nothing has
 * moved for a while; if nothing moves even then, the protocol hangs. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "src/sim/broadcast/world.h"
#include "src/sim/support.h"

enum { RELENT_AFTER = 4 * UD_SCENARIO_PATIENCE, HANG_AFTER = 100 * UD_SCENARIO_PATIENCE };

/* What an event is: one of these, the news of a process's death, a decided ballot, or a letter. */
enum { STEP, ALARM, NEWS, BALLOT = NEWS + UD_SCENARIO_RANKS, LETTER = 1 << 20 };

struct ud_letter {
    struct ud_frame frame;
    void *copy; /* of the payload, unless it goes by reference */
};

void ud_tell(const struct ud_actor *actor, const char *format, ...)
{
    FILE *trace = actor->world->trace;
    if (!trace || ud_has_died(actor))
        return;
    fprintf(trace, "%9" PRIu64 "  process %-2u ", actor->world->queue.now, actor->engine.self);
    va_list values;
    va_start(values, format);
    vfprintf(trace, format, values);
    va_end(values);
    fputc('\n', trace);
}

void ud_object(const struct ud_actor *actor, const char *format, ...)
{
    char *broken = actor->world->verdict->broken;
    if (*broken || ud_has_died(actor))
        return;
    size_t size = sizeof actor->world->verdict->broken;
    int used = snprintf(broken, size, "process %u ", actor->engine.self);
    va_list values;
    va_start(values, format);
    vsnprintf(broken + used, size - (size_t)used, format, values);
    va_end(values);
    ud_tell(actor, "BROKEN: %s", broken + used);
}

static void tell_frame(const struct ud_actor *actor, const char *verb, uint32_t peer,
                       const struct ud_header *header)
{
    if (actor->world->trace)
        ud_tell(actor, "%s %u: %s, stream %u, epoch %u, chunk %u, flags %#x, view %08x", verb, peer,
                ud_kind_name(header->kind), (uint32_t)header->communicator,
                (uint32_t)(header->position >> 32), (uint32_t)header->position, header->flags,
                header->view);
}

static bool strikes(struct ud_world *world, uint32_t percent)
{
    return percent && world->queue.now - world->last_progress < RELENT_AFTER &&
           ud_chance(&world->dice, percent);
}

static ud_time delay(struct ud_world *world)
{
    bool late = strikes(world, world->scenario->lateness);
    return 100 + ud_roll(&world->dice, late ? 1000U << ud_roll(&world->dice, 6) : 200);
}

static void post(struct ud_world *world, ud_time after, uint32_t process, uint32_t what)
{
    ud_queue_push(&world->queue, (struct ud_event){world->queue.now + after, process, what});
}

static void post_news(struct ud_actor *actor, uint32_t dead)
{
    struct ud_world *world = actor->world;
    for (uint32_t process = 0; process < world->scenario->ranks; process++)
        if (dead >> process & 1)
            post(world, ud_roll(&world->dice, world->scenario->detection), actor->engine.self,
                 NEWS + process);
}

/* Counts one action, and tells whether the process lives to do it. One that dies inside the engine
 * runs to the end of that call, but unheard. */
static bool survives(struct ud_actor *actor)
{
    struct ud_world *world = actor->world;
    uint32_t self = actor->engine.self;
    bool follows = world->dead && world->scenario->entangled >> self & 1;
    if (!ud_has_died(actor) && (actor->age++ == world->scenario->lifetime[self] || follows)) {
        ud_tell(actor, "dies");
        world->dead |= 1U << self;
        world->verdict->deaths++;
        world->last_progress = world->queue.now;
        for (uint32_t other = 0; other < world->scenario->ranks; other++) {
            if (!world->scenario->unattended)
                post_news(&world->actors[other], 1U << self);
            post(world, 0, other, STEP); /* a barrier may have waited for it */
        }
    }
    return !ud_has_died(actor);
}

static void mail(struct ud_world *world, uint32_t to, const struct ud_frame *frame, ud_time after)
{
    if (!(frame->header.flags & UD_FINAL) && strikes(world, world->scenario->loss))
        return;
    struct ud_letter letter = {.frame = *frame};
    if (frame->header.length && ud_chance(&world->dice, 50)) {
        letter.copy = ud_must(malloc(frame->header.length));
        memcpy(letter.copy, frame->payload.bytes, frame->header.length);
        letter.frame.payload = (struct ud_payload){.bytes = letter.copy};
    }
    uint32_t what = LETTER + (uint32_t)world->letters.count;
    ud_must_have(UD_APPEND(&world->letters, letter));
    post(world, after + delay(world), to, what);
    if (strikes(world, world->scenario->repetition))
        post(world, after + 8 * delay(world), to, what);
}

/* Those who expect the sender's copy read it at once; its other node mates late, or never. */
static void cast(struct ud_actor *sender, const struct ud_frame *frame)
{
    struct ud_world *world = sender->world;
    const struct ud_place *places = world->scenario->places;
    uint32_t self = sender->engine.self;
    for (uint32_t mate = 0; mate < world->scenario->ranks; mate++) {
        if (mate == self || places[mate].domain[UD_NODE] != places[self].domain[UD_NODE])
            continue;
        const struct ud_stream *theirs =
            world->actors[mate].streams[frame->header.communicator].stream;
        if (theirs && theirs->schedule->source == self)
            mail(world, mate, frame, 0);
        else if (ud_chance(&world->dice, 30))
            mail(world, mate, frame, ud_roll(&world->dice, UD_SCENARIO_PATIENCE));
    }
}

void ud_adversary_send(struct ud_actor *actor, uint32_t to, const struct ud_frame *frame)
{
    if (!survives(actor))
        return;
    tell_frame(actor, to == UD_NODE_MATES ? "writes on node" : "sends to",
               to == UD_NODE_MATES
                   ? actor->world->scenario->places[actor->engine.self].domain[UD_NODE]
                   : to,
               &frame->header);
    if (to == UD_NODE_MATES)
        cast(actor, frame);
    else if (to < actor->world->scenario->ranks && to != actor->engine.self)
        mail(actor->world, to, frame, 0);
    else
        ud_object(actor, "sent a %s to process %u", ud_kind_name(frame->header.kind), to);
}

/* Each voter hears the result at its own time, and may learn of another death before. */
void ud_adversary_vote(struct ud_actor *actor, const struct ud_page *page)
{
    struct ud_world *world = actor->world;
    if (!survives(actor))
        return;
    struct ud_ballot fresh = {actor->known_dead, actor->pages, actor->known_dead, *page};
    size_t index = 0;
    while (index < world->ballots.count && (world->ballots.items[index].view != fresh.view ||
                                            world->ballots.items[index].number != fresh.number))
        index++;
    ud_must_have(index < world->ballots.count || UD_APPEND(&world->ballots, fresh));
    struct ud_ballot *ballot = &world->ballots.items[index];
    ud_merge_pages(&ballot->page, page);
    ballot->voters |= 1U << actor->engine.self;
    if ((uint32_t)__builtin_popcount(ballot->voters) != world->scenario->ranks)
        return;
    for (uint32_t process = 0; process < world->scenario->ranks; process++)
        post(world, 4 * delay(world), process, BALLOT + (uint32_t)index);
}

static bool engine_runs(const struct ud_actor *actor)
{
    return !actor->world->scenario->unattended || actor->waiting;
}

static void step(struct ud_actor *actor)
{
    struct ud_world *world = actor->world;
    uint32_t finished = actor->finished;
    bool had_begun = actor->has_begun;
    if (ud_program_step(actor)) {
        world->last_progress = world->queue.now;
        post(world, delay(world) / 2, actor->engine.self, STEP);
    }
    if (world->scenario->unattended && actor->has_begun && !had_begun)
        post_news(actor, world->dead);
    bool deserts = world->scenario->deserters >> actor->engine.self & 1;
    if (actor->finished != finished && (world->scenario->broadcast[finished].barrier || deserts))
        for (uint32_t other = 0; other < world->scenario->ranks; other++)
            if (world->actors[other].finished >= actor->finished)
                post(world, delay(world), other, STEP);
    for (; engine_runs(actor) && actor->postponed.count; actor->postponed.count--)
        post(world, delay(world), actor->engine.self,
             actor->postponed.items[actor->postponed.count - 1]);
}

/* Changes whenever one of the process's streams gets anywhere. */
static uint64_t progress_of(const struct ud_actor *actor)
{
    uint64_t sum = ud_mix(actor->known_dead) + actor->pages;
    for (uint32_t i = 0; i < actor->world->scenario->streams; i++) {
        const struct ud_stream *stream = actor->streams[i].stream;
        sum = ud_mix(sum) + (stream ? ud_mix(stream->stable) + ud_mix(stream->delivered + 1) +
                                          stream->received + stream->covered + stream->fault
                                    : 0);
    }
    return sum;
}

static void run_engine(struct ud_actor *actor, uint32_t what)
{
    struct ud_world *world = actor->world;
    uint64_t progress = progress_of(actor);
    if (what >= LETTER) {
        struct ud_frame frame = world->letters.items[what - LETTER].frame;
        tell_frame(actor, "hears from", frame.header.sender, &frame.header);
        if (!(actor->known_dead >> frame.header.sender & 1))
            ud_engine_receive(&actor->engine, &frame);
    } else if (what >= BALLOT) {
        ud_host_decide(actor, &world->ballots.items[what - BALLOT]);
    } else if (what >= NEWS) {
        ud_host_learn(actor, what - NEWS);
    }
    if (progress_of(actor) == progress)
        return;
    world->last_progress = world->queue.now;
    if (actor->waiting)
        step(actor);
}

static void handle(struct ud_actor *actor, uint32_t what)
{
    struct ud_world *world = actor->world;
    ud_time now = world->queue.now;
    if (what == ALARM && now < actor->alarm)
        return;
    if (now >= actor->asleep_until && strikes(world, world->scenario->drowsiness))
        actor->asleep_until = now + ud_roll(&world->dice, 2 * UD_SCENARIO_PATIENCE);
    if (now < actor->asleep_until) {
        post(world, actor->asleep_until - now, actor->engine.self, what);
        return;
    }
    if (what == ALARM)
        actor->alarm = UD_NEVER;
    if (!survives(actor))
        return;
    world->verdict->events++;
    if (what == STEP)
        step(actor);
    else if (engine_runs(actor))
        run_engine(actor, what);
    else
        ud_must_have(UD_APPEND(&actor->postponed, what));

    uint64_t progress = progress_of(actor);
    ud_time due = engine_runs(actor) ? ud_engine_tick(&actor->engine, now) : UD_NEVER;
    if (progress_of(actor) != progress && actor->waiting)
        post(world, 0, actor->engine.self, STEP);
    if (due < actor->alarm) {
        actor->alarm = due;
        post(world, due - now, actor->engine.self, ALARM);
    }
    ud_program_inspect(actor);
}

static void begin(struct ud_world *world)
{
    const struct ud_scenario *scenario = world->scenario;
    for (uint32_t i = 0; i < scenario->broadcasts; i++) {
        uint32_t words = (2 * scenario->broadcast[i].size + 1) / sizeof(uint64_t) + 1;
        uint64_t *payload = ud_must(calloc(words, sizeof *payload));
        for (uint32_t word = 0; word < words; word++)
            payload[word] = ud_mix((uint64_t)i << 32 | word);
        world->payloads[i] = (unsigned char *)payload;
    }
    for (uint32_t rank = 0; rank < scenario->ranks; rank++) {
        uint32_t process = scenario->processes[rank];
        world->actors[process] = (struct ud_actor){
            .engine.self = process, .world = world, .rank = rank, .alarm = UD_NEVER};
        ud_host_begin(&world->actors[process]);
        ud_program_begin(&world->actors[process]);
        post(world, delay(world), process, STEP);
    }
    for (uint32_t process = 0; process < scenario->ranks; process++)
        if (!scenario->lifetime[process])
            survives(&world->actors[process]);
}

static void end(struct ud_world *world)
{
    for (uint32_t process = 0; process < world->scenario->ranks; process++) {
        struct ud_actor *actor = &world->actors[process];
        if (!ud_program_has_ended(actor))
            ud_object(actor, "hangs, having finished %u of %u broadcasts", actor->finished,
                      world->scenario->broadcasts);
        for (uint32_t other = 0; other < process; other++)
            ud_program_compare(actor, &world->actors[other]);
    }
    for (uint32_t process = 0; process < world->scenario->ranks; process++) {
        ud_host_end(&world->actors[process]);
        ud_program_end(&world->actors[process]);
        free(world->actors[process].postponed.items);
    }
    for (size_t i = 0; i < world->letters.count; i++)
        free(world->letters.items[i].copy);
    for (uint32_t i = 0; i < world->scenario->broadcasts; i++)
        free(world->payloads[i]);
    free(world->letters.items);
    free(world->ballots.items);
    ud_queue_free(&world->queue);
}

uint32_t ud_run_scenario(const struct ud_scenario *scenario, FILE *trace,
                         struct ud_verdict *verdict)
{
    struct ud_world world = {
        .scenario = scenario, .verdict = verdict, .trace = trace, .dice = ~scenario->seed};
    verdict->runs++;
    begin(&world);
    for (struct ud_event event; !*verdict->broken && ud_queue_pop(&world.queue, &event) &&
                                event.time - world.last_progress < HANG_AFTER;)
        if (!ud_has_died(&world.actors[event.rank]))
            handle(&world.actors[event.rank], event.what);
    end(&world);
    return world.dead;
}
