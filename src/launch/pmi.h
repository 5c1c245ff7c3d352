/* The supervisor stands in the socket over which MPICH and its kin talk PMI to their launcher.
 * There it sees the MPI start and end, and keeps an abort from the launcher, which would kill all
 * supervisors before they could report. */
#ifndef UNDYING_LAUNCH_PMI_H
#define UNDYING_LAUNCH_PMI_H

#include "src/base/base.h"

struct ud_pmi {
    int launcher, rank; /* sockets; -1 if there is none, or no longer */
    int inherited;      /* the rank's end, which the supervisor closes once the rank has it */
    bool started, finalized, aborted;
    bool version_2;
    int abort_status;
};

/* Takes the launcher's socket, if there is one, and leaves another for the rank as PMI_FD. Call it
 * before opening any file. */
void ud_pmi_intercept(struct ud_pmi *pmi);

/* Call each when that socket is readable. */
void ud_pmi_serve_rank(struct ud_pmi *pmi);
void ud_pmi_serve_launcher(struct ud_pmi *pmi);

/* Hydra takes a rank that has started its MPI and not finalized it for a failure. So the supervisor
 * finalizes in its place. */
void ud_pmi_sign_off(struct ud_pmi *pmi);

#endif
