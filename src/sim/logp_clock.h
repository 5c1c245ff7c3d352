/* The LogP clock and network, on which a program runs one protocol. logp.c has the model,
 * logp_bcast.c and logp_collective.c the two programs. */
#ifndef UNDYING_SIM_LOGP_CLOCK_H
#define UNDYING_SIM_LOGP_CLOCK_H

#include "src/base/array.h"
#include "src/sim/logp.h"
#include "src/sim/queue.h"

#define UD_SIM_MAX_PATIENCE (100 * UD_MILLISECOND)

struct ud_clock;

/* The calls come for live ranks only. */
struct ud_logp_program {
    /* Lets a rank take a frame, if there is one, and do what is due. Returns when it next wants the
     * processor, which may be at once or never. */
    ud_time (*work)(struct ud_clock *clock, uint32_t rank, const struct ud_frame *frame);
    /* The moment that ud_clock_notify has set. */
    void (*notice)(struct ud_clock *clock, uint32_t rank);
    /* Whether a mate reads what `writer` sends to UD_NODE_MATES. */
    bool (*reads)(const struct ud_clock *clock, uint32_t mate, uint32_t writer);
};

struct ud_processor {
    ud_time time;                    /* it is busy until then */
    ud_time next_send, next_receive; /* the gap allows them from then on */
    ud_time alarm;                   /* the earliest wake-up on its way */
    uint64_t messages;
    uint32_t inbox, inbox_end;
    uint32_t next_mate;           /* on a ring of the node's ranks */
    uint32_t finished, succeeded; /* operations */
};

/* A program embeds this, and finds itself again with UD_OWNER. */
struct ud_clock {
    const struct ud_study *study;
    const struct ud_logp_program *program;
    struct ud_outcome outcome;
    struct ud_queue queue;
    struct ud_processor *processors;              /* by rank */
    struct ud_roster *first_roster, *last_roster; /* before the deaths, and after them if any */

    struct ud_network node;
    struct ud_sim_link *links; /* by node */
    UD_ARRAY(struct ud_sim_message) messages;
    uint32_t free_message;
    void *zeros; /* stands for every payload of the user's */
};

void ud_clock_open(struct ud_clock *clock, const struct ud_study *study,
                   const struct ud_logp_program *program);
/* Runs until nothing is in flight and no rank wants its processor. */
void ud_clock_run(struct ud_clock *clock);
struct ud_outcome ud_clock_close(struct ud_clock *clock);

/* Only membership's payloads arrive as they were sent. The others keep just their length. */
void ud_clock_send(struct ud_clock *clock, uint32_t from, uint32_t to,
                   const struct ud_frame *frame);
void ud_clock_wake(struct ud_clock *clock, uint32_t rank);
void ud_clock_notify(struct ud_clock *clock, uint32_t rank, ud_time time);
/* Counts an operation as ended at a rank. */
void ud_clock_finish(struct ud_clock *clock, uint32_t rank, bool succeeded, ud_time time);

static inline bool ud_is_doomed(const struct ud_study *study, uint32_t rank)
{
    return study->dead && study->dead[rank];
}

static inline bool ud_is_dead_at(const struct ud_study *study, uint32_t rank, ud_time time)
{
    return ud_is_doomed(study, rank) && time >= study->death_time;
}

static inline bool ud_are_deaths_foreknown(const struct ud_study *study)
{
    return study->dead && !study->death_time && !study->detection_delay;
}

static inline bool ud_are_mates(const struct ud_study *study, uint32_t a, uint32_t b)
{
    return study->places && study->places[a].domain[UD_NODE] == study->places[b].domain[UD_NODE];
}

/* As the planner sees the machine, without the ranks in `dead`, which may be NULL. */
struct ud_roster *ud_study_roster(const struct ud_study *study, const bool *dead);

struct ud_outcome ud_time_broadcasts(const struct ud_study *study);
struct ud_outcome ud_time_collectives(const struct ud_study *study);

#endif
