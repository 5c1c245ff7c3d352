/* The inside of the bench. adversary.c is the network, the scheduler and the killer;
 * program.c is each process's application and runtime, and judges what they are given. */
#ifndef UNDYING_SIM_WORLD_H
#define UNDYING_SIM_WORLD_H

#include "src/sim/bench.h"
#include "src/sim/queue.h"

enum { UD_BENCH_PATIENCE = 20000 }; /* the engines' longest, in ns */

struct ud_actor {
    struct ud_engine engine;
    struct ud_world *world;
    uint32_t rank;

    /* The adversary's. */
    uint32_t age;
    ud_time asleep_until, alarm;
    struct ud_list postponed; /* events that came while the engine was not running */

    /* The program's. */
    uint32_t known_dead;
    struct ud_roster *roster;
    struct ud_actor_stream {
        struct ud_stream *stream; /* NULL unless open */
        struct ud_schedule *schedule;
        bool opened;
        uint32_t next; /* broadcast to start */
    } streams[UD_BENCH_STREAMS];
    struct ud_job *jobs[UD_BENCH_BROADCASTS];
    struct ud_owned_chunk *chunks;
    uint32_t finished; /* broadcasts */
    bool waiting;      /* inside the library */
    bool has_begun;
};

struct ud_world {
    const struct ud_script *script;
    struct ud_verdict *verdict;
    FILE *trace;
    uint64_t dice;
    struct ud_queue queue;
    ud_time last_progress;
    uint32_t dead;
    uint32_t nodes;
    unsigned char *payloads[UD_BENCH_BROADCASTS];
    struct ud_letter *letters;
    size_t letter_count, letter_capacity;
    struct ud_actor actors[UD_BENCH_RANKS]; /* by process */
};

static inline bool ud_has_died(const struct ud_actor *actor)
{
    return actor->world->dead >> actor->engine.self & 1;
}

/* adversary.c */
void ud_adversary_send(struct ud_actor *actor, uint32_t to, const struct ud_frame *frame);
void ud_tell(const struct ud_actor *actor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ud_object(const struct ud_actor *actor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* program.c */
void ud_program_begin(struct ud_actor *actor);
bool ud_program_step(struct ud_actor *actor); /* false if it cannot go on yet, or has ended */
void ud_program_receive(struct ud_actor *actor, const struct ud_frame *frame);
void ud_program_learn(struct ud_actor *actor, uint32_t dead_process);
void ud_program_inspect(struct ud_actor *actor);
bool ud_program_has_ended(const struct ud_actor *actor);
void ud_program_end(struct ud_actor *actor);

#endif
