/* What `undying run` and the supervisors tell each other. Both ends are the same program, so the
 * structure travels as it is. */
#ifndef UNDYING_LAUNCH_MESSAGE_H
#define UNDYING_LAUNCH_MESSAGE_H

#include "src/launch/record.h"

enum ud_ending {
    UD_ALIVE,
    UD_FINISHED,
    UD_DISMISSED, /* ended by its supervisor, since the job was ending */

    /* Losses. */
    UD_KILLED,
    UD_EVICTED,
    UD_VANISHED, /* its supervisor is gone, perhaps with the whole host */
    UD_LEFT,     /* it exited with 0 before MPI_Finalize */

    /* The rank's own failures. */
    UD_FAILED,
    UD_ABORTED,
};

/* Whether the rank has started its MPI without the library. */
enum ud_bypass { UD_NO_BYPASS, UD_BYPASS, UD_BYPASS_UNKNOWN };

enum { UD_HOST_SIZE = 72 };

/* All that a supervisor knows of its rank. */
struct ud_report {
    uint32_t launched; /* the size of the job, as the launcher gives it; 0 if it does not */
    uint32_t world;    /* the same as the MPI gives it */
    uint32_t first_dead, recovered;
    uint8_t stage, ending, bypass;
    uint8_t status, signal; /* of the ending; after a signal, the status is 128 more than it */
    char host[UD_HOST_SIZE];
};

enum ud_message_kind {
    /* To `undying run`. It answers the first and the last with UD_HEARD. */
    UD_JOINED,
    UD_CHANGED,
    UD_ENDED,
    UD_DISCONNECTED, /* from a relay: that rank's supervisor is gone */

    /* To the supervisors. */
    UD_GREETING, /* the first message over TCP, with the job's name in place of its key */
    UD_HEARD,
    UD_RANK_DEAD,
    UD_KILL_RANK,
    UD_FINALE_OVER, /* a rank has left MPI_Finalize */
    UD_END_JOB,
    UD_ALL_ENDED,
};

struct ud_control_message {
    uint64_t key;
    uint32_t kind, rank;
    struct ud_report report;
};

#endif
