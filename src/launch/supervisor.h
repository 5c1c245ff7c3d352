/* The parent of one rank. A launcher ends the job when one of its processes dies by a signal, so
 * the supervisor takes the rank's place before it. It reports to `undying run`, and passes that
 * one's news of deaths on to the rank. */
#ifndef UNDYING_LAUNCH_SUPERVISOR_H
#define UNDYING_LAUNCH_SUPERVISOR_H

#include "src/launch/address.h"

struct ud_supervision {
    struct ud_address monitor;
    uint32_t ranks; /* as the user has asked; 0 if the launcher chose */
    ud_time silence_limit;
    char **command;
};

/* Returns when the rank has ended, and `undying run` knows how. */
void ud_supervise(const struct ud_supervision *supervision);

#endif
