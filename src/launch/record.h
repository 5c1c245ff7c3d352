/* The page that a rank shares with its supervisor under `undying run`. It outlives the rank, so the
 * supervisor can tell how far a dead rank had got.
 *
 * The rank's calls all accept NULL, which is the record of a process without a supervisor. */
#ifndef UNDYING_LAUNCH_RECORD_H
#define UNDYING_LAUNCH_RECORD_H

#include <signal.h>

#include "src/base/base.h"

/* Holds the path of the page, until a process has claimed it. */
#define UD_RECORD_VARIABLE "UNDYING_RUN_RECORD"

/* Tells the supervisor of a new stage. Its default action is nothing, so a process that has
 * inherited the id of a dead supervisor comes to no harm. */
#define UD_STAGE_SIGNAL SIGURG

/* A rank's stage only rises. */
enum ud_rank_stage {
    UD_LAUNCHED,
    UD_STARTING,   /* inside MPI_Init, where the others need it */
    UD_RUNNING,    /* the others can go on without it */
    UD_FINALIZING, /* it may have voted to end the job, and then nobody would evict it */
    UD_FINALIZED,
    UD_ABORTING, /* the job is to end */
    UD_OUSTED,   /* evicted: it counts as lost, however it ends */
};

enum { UD_NOTICES = 1 << 10 };

struct ud_record {
    /* The supervisor writes these before it starts the rank. */
    pid_t supervisor;
    uint32_t expected_world; /* 0: any */
    uint64_t identity;       /* ud_task_identity */

    /* The rank writes these. Each is in place before the stage that it belongs to. */
    _Atomic pid_t owner;
    _Atomic int stage;
    uint32_t world;
    int abort_status;
    _Atomic uint32_t first_dead; /* the first death that it learnt of, or UD_NOBODY */
    _Atomic uint32_t recovered;  /* the deaths that it knew when the program last dealt with them */

    /* A queue of deaths, from the supervisor to the rank. */
    _Atomic uint32_t posted, taken;
    uint32_t notices[UD_NOTICES];
};

/* Call this before the MPI's MPI_Init. It returns the record only once, and only to the rank
 * itself: never to an MPI program that the rank, or a script around it, has launched. */
struct ud_record *ud_record_claim(void);

/* Whether this process has claimed a record, perhaps through another copy of the library. */
bool ud_record_is_claimed(void);

/* Does not return if the world is not the one that the user has asked for. */
void ud_record_note_world(struct ud_record *record, uint32_t size);

void ud_record_advance(struct ud_record *record, enum ud_rank_stage stage);
void ud_record_note_death(struct ud_record *record, uint32_t process);

/* The program has listed, acknowledged, agreed or shrunk, when this many processes were dead. With
 * UD_ANY_LOSS, its user has accepted all losses beforehand. */
#define UD_ANY_LOSS UINT32_MAX
void ud_record_note_recovery(struct ud_record *record, uint32_t deaths);

/* Takes deaths that the supervisor has heard of, and returns how many. */
size_t ud_record_take_deaths(struct ud_record *record, uint32_t *processes, size_t capacity);

/* Ends the job. A rank that is evicted, or has left MPI_Finalize, ends only itself. */
_Noreturn void ud_record_abort(struct ud_record *record, int status);

/* The supervisor's calls. The first sets UD_RECORD_VARIABLE, and returns NULL with errno set. */
struct ud_record *ud_record_create(uint32_t expected_world);
void ud_record_post_death(struct ud_record *record, uint32_t process);

#endif
