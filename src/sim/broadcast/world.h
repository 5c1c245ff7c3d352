/* The inside of a run. adversary.c is the network, the scheduler and the killer; host.c is each
 * process's runtime; program.c is its application, and judges what that is given. */
#ifndef UNDYING_SIM_BROADCAST_WORLD_H
#define UNDYING_SIM_BROADCAST_WORLD_H

#include "src/base/array.h"
#include "src/engine/rescue.h"
#include "src/sim/broadcast/scenario.h"
#include "src/sim/queue.h"

enum { UD_SCENARIO_PATIENCE = 20000 }; /* the engines' longest, in ns */

struct ud_actor {
    struct ud_engine engine;
    struct ud_world *world;
    uint32_t rank;

    /* The adversary's. */
    uint32_t age;
    ud_time asleep_until, alarm;
    UD_ARRAY(uint32_t) postponed; /* events that came while the engine was not running */

    /* The host's. */
    uint32_t known_dead;
    uint32_t pages; /* of the table, that are decided in this view */
    struct ud_roster *roster;
    struct ud_actor_stream {
        struct ud_stream *stream; /* NULL unless open */
        struct ud_schedule *schedules[UD_SIZE_CLASSES];
        struct ud_bookmark bookmark;
        bool opened, closed; /* by the program */
        uint32_t next;       /* broadcast to start */
    } streams[UD_SCENARIO_STREAMS];
    struct ud_owned_chunk *chunks;
    struct ud_frame references[UD_REFERENCES];

    /* The program's. */
    struct ud_started *started[UD_SCENARIO_BROADCASTS];
    uint32_t finished; /* broadcasts */
    bool waiting;      /* inside the library */
    bool has_begun;
};

/* The agreement on one page in one view. It stands in for the allreduce that the runtime uses. */
struct ud_ballot {
    uint32_t view, number, voters;
    struct ud_page page;
};

struct ud_world {
    const struct ud_scenario *scenario;
    struct ud_verdict *verdict;
    FILE *trace;
    uint64_t dice;
    struct ud_queue queue;
    ud_time last_progress;
    uint32_t dead;
    uint32_t nodes;
    struct ud_shape shapes[UD_SCENARIO_STREAMS][2][UD_SIZE_CLASSES]; /* by the stream's wishes */
    unsigned char *payloads[UD_SCENARIO_BROADCASTS];
    UD_ARRAY(struct ud_letter) letters;
    UD_ARRAY(struct ud_ballot) ballots;
    struct ud_actor actors[UD_SCENARIO_RANKS]; /* by process */
};

static inline bool ud_has_died(const struct ud_actor *actor)
{
    return actor->world->dead >> actor->engine.self & 1;
}

/* adversary.c */
void ud_adversary_send(struct ud_actor *actor, uint32_t to, const struct ud_frame *frame);
void ud_adversary_vote(struct ud_actor *actor, const struct ud_page *page);
void ud_tell(const struct ud_actor *actor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ud_object(const struct ud_actor *actor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* host.c */
void ud_host_begin(struct ud_actor *actor);
struct ud_key ud_host_key(const struct ud_scenario *scenario, uint32_t stream);
struct ud_stream *ud_host_stream(struct ud_actor *actor, uint32_t index); /* opens it if need be */
void ud_host_learn(struct ud_actor *actor, uint32_t dead_process);
void ud_host_decide(struct ud_actor *actor, const struct ud_ballot *ballot);
void ud_host_end(struct ud_actor *actor);

/* program.c */
void ud_program_begin(struct ud_actor *actor);
bool ud_program_step(struct ud_actor *actor); /* false if it cannot go on yet, or has ended */
void ud_program_inspect(struct ud_actor *actor);
bool ud_program_has_ended(const struct ud_actor *actor);
void ud_program_compare(const struct ud_actor *actor, const struct ud_actor *other);
void ud_program_end(struct ud_actor *actor);

#endif
