/* What a launcher tells the processes that it starts, through their environment. */
#ifndef UNDYING_LAUNCH_TASK_H
#define UNDYING_LAUNCH_TASK_H

#include "src/base/base.h"

enum ud_launcher { UD_HYDRA, UD_OPEN_MPI, UD_SRUN, UD_OTHER_LAUNCHER, UD_NO_LAUNCHER };

struct ud_launched {
    enum ud_launcher launcher;
    uint32_t rank;
    uint32_t ranks;   /* 0 if the launcher does not say */
    const char *host; /* the launcher's name for this host, or NULL */
};

struct ud_launched ud_own_task(void);

/* Stands for this process's connection to its launcher. A child inherits it, unless another
 * launcher has started that child. It is 0 if there is no connection. */
uint64_t ud_task_identity(void);

/* The number in a variable of the environment, or `otherwise`. */
uint32_t ud_variable_number(const char *variable, uint32_t otherwise);

#endif
