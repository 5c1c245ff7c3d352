/* What has become of each rank, and what follows for the job. It does no I/O and reads no clock. */
#ifndef UNDYING_LAUNCH_TALLY_H
#define UNDYING_LAUNCH_TALLY_H

#include "src/launch/message.h"
#include "src/launch/words.h"

enum { UD_EXIT_LOSS = 75 }; /* EX_TEMPFAIL: trying again may work */

struct ud_fate {
    struct ud_report report; /* the latest; its ending is the first that was known */
    bool joined;
    bool closed;         /* nothing more will be heard of it */
    bool taken_for_dead; /* by another rank, before the job began to end */
    bool host_silent;    /* it vanished, and nothing on its host has said so */
    ud_time ended_at;
};

/* Starts zeroed, but for `asked`. */
struct ud_tally {
    uint32_t asked; /* the ranks that the user wants, or 0 */
    UD_ARRAY(struct ud_fate) fates;
    UD_ARRAY(uint32_t) events; /* the ranks that were lost or failed, in the order heard of */
    uint32_t joined, running, closed;
    bool mpi_started, library_started, finale_over;
    bool doomed;          /* the ranks that are left cannot go on */
    uint32_t wrong_size;  /* of a job that is not as large as asked for, or 0 */
    bool launcher_misfit; /* and it is the MPI that differs from the launcher */
};

static inline bool ud_is_loss(enum ud_ending ending)
{
    return ending >= UD_KILLED && ending <= UD_LEFT;
}

/* `last` is for a supervisor's final report. */
void ud_tally_report(struct ud_tally *tally, uint32_t rank, const struct ud_report *report,
                     bool last, ud_time now);

/* A supervisor is gone. That means nothing after its final report. */
void ud_tally_disconnect(struct ud_tally *tally, uint32_t rank, bool host_silent, ud_time now);

/* The launcher has ended, so whoever has not reported never will. */
void ud_tally_close(struct ud_tally *tally, ud_time now);
void ud_tally_free(struct ud_tally *tally);

struct ud_job_verdict {
    int status;
    bool loss;       /* the status is UD_EXIT_LOSS because of a loss, not as a rank's own */
    bool continuing; /* the ranks had UNDYING_ON_DEATH=continue */
    uint32_t first;  /* the rank of the first event, or UD_NOBODY */
    uint32_t finished, lost;
};

struct ud_job_verdict ud_tally_verdict(const struct ud_tally *tally);

/* A host is lost if the last that is known of it is silence. */
void ud_tally_hosts(const struct ud_tally *tally, struct ud_words *lost, struct ud_words *working);

#endif
