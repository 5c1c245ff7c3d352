/* One attempt at a job, as `undying run` sees it: it starts the launcher, adds up the supervisors'
 * reports, spreads the news of deaths, and ends a job that cannot go on. */
#ifndef UNDYING_LAUNCH_MONITOR_H
#define UNDYING_LAUNCH_MONITOR_H

#include <signal.h>

#include "src/launch/kills.h"
#include "src/launch/task.h"
#include "src/launch/words.h"

struct ud_attempt {
    enum ud_launcher launcher;
    /* The whole command line is `before`, the monitor's address as one word, and `after`. */
    const struct ud_words *before, *after;
    uint32_t ranks;
    uint16_t port; /* 0: any */
    ud_time silence_limit;
    const struct ud_kill *kills;
    size_t kill_count;
    int signals; /* from ud_take_monitor_signals */
    const sigset_t *usual_mask;
};

struct ud_job_outcome {
    int status;
    uint32_t ranks;
    bool restartable;
    struct ud_words lost_hosts, working_hosts; /* only if it is restartable */
};

/* Call it once for all attempts, so that no interruption falls between two. */
int ud_take_monitor_signals(sigset_t *usual_mask);

struct ud_job_outcome ud_monitor(const struct ud_attempt *attempt);

#endif
