/* The inside of a trial. network.c is the scheduler, the network and the killer; player.c is each
 * process's application and runtime; membership.c tells it who is dead; judge.c makes the calls'
 * inputs and checks their outcomes. */
#ifndef UNDYING_SIM_COLLECTIVE_STAGE_H
#define UNDYING_SIM_COLLECTIVE_STAGE_H

#include "src/base/array.h"
#include "src/member/member.h"
#include "src/sim/collective/trial.h"
#include "src/sim/queue.h"
#include "src/sim/support.h"

enum { UD_TRIAL_PATIENCE = 20000 }; /* the longest, in ns */
enum { UD_TRIAL_SILENCE = 32 * UD_TRIAL_PATIENCE };
enum { UD_TRIAL_MINIATURE = 8 }; /* so that a few hundred bytes go the way of large payloads */

/* One rank's call. Its buffers are freed when it is judged, so that the sanitizers see later use.
 */
struct ud_trial_attempt {
    struct ud_receipt receipt;
    bool started, judged;
    uint64_t *input, *output;
    struct ud_slot *slots;
    uint32_t missing; /* a bit for each process */
    uint64_t digest;  /* of the output */
};

struct ud_player {
    struct ud_collective collective;
    struct ud_member member;
    struct ud_stage *stage;
    uint32_t rank;

    /* The adversary's. */
    uint32_t age;
    ud_time asleep_until, alarm;

    struct ud_store store;
    _Alignas(16) char shown[UD_TRIAL_SHOWN];
    UD_ARRAY(struct ud_chunk *) chunks;
    struct ud_team team;
    struct ud_roster *roster;
    uint32_t known_dead; /* a bit for each process */
    struct ud_trial_lane {
        struct ud_lane lane;
        enum { UD_UNOPENED, UD_OPEN, UD_SHUT, UD_GONE } state;
        uint32_t next;           /* call to start */
    } lanes[UD_TRIAL_LANES + 1]; /* and the finale's */
    struct ud_trial_attempt attempts[UD_TRIAL_CALLS];
    uint32_t finished; /* calls */
    uint32_t partings; /* of the finale, started */
    struct ud_receipt parting;
    ud_time stays_until; /* in the second parting */
    bool has_left;
};

struct ud_trial_letter {
    struct ud_frame frame;
    void *copy; /* of the payload, unless it goes by reference */
};

struct ud_stage {
    const struct ud_trial *trial;
    struct ud_findings *findings;
    FILE *trace;
    uint64_t dice;
    struct ud_roster *world;
    struct ud_queue queue;
    ud_time last_progress;
    uint32_t dead;   /* a bit for each process, the evicted included */
    uint32_t halted; /* those of them that have stopped running */
    UD_ARRAY(struct ud_trial_letter) letters;
    struct ud_player players[UD_TRIAL_RANKS]; /* by process */
};

static inline bool ud_is_among(uint32_t processes, const struct ud_player *player)
{
    return processes >> player->collective.self & 1;
}

/* The call as this player makes it. */
static inline const struct ud_trial_call *ud_call_at(const struct ud_player *player, uint32_t index)
{
    const struct ud_trial *trial = player->stage->trial;
    const struct ud_trial_call *call = &trial->call[index];
    return call->blunder == UD_WRONG_OPERATION && call->blunderer == player->rank ? &trial->stray
                                                                                  : call;
}

/* network.c */
void ud_stage_send(struct ud_player *player, uint32_t to, const struct ud_frame *frame);
void ud_narrate(const struct ud_player *player, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ud_accuse(const struct ud_player *player, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* player.c */
void ud_player_begin(struct ud_player *player);
bool ud_player_step(struct ud_player *player); /* false if it cannot go on yet, or has left */
void ud_player_change_view(struct ud_player *player);
void ud_player_inspect(struct ud_player *player);
void ud_player_end(struct ud_player *player);

/* membership.c */
void ud_player_join(struct ud_player *player);
void ud_judge_sides(const struct ud_stage *stage);

/* judge.c */
struct ud_task ud_prepare_attempt(struct ud_player *player, uint32_t index);
ud_kernel *ud_trial_kernel(const struct ud_trial_call *call);
void ud_judge_attempt(struct ud_player *player, uint32_t index);
void ud_discard_attempt(struct ud_trial_attempt *attempt);
void ud_judge_survivors(struct ud_stage *stage);

#endif
