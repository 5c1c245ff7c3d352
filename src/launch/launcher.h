/* Which launcher starts a job, and the options that it needs beside the user's. */
#ifndef UNDYING_LAUNCH_LAUNCHER_H
#define UNDYING_LAUNCH_LAUNCHER_H

#include "src/launch/line.h"

/* The MPI that the library was built with. */
struct ud_mpi {
    enum ud_launcher launcher;
    const char *mpiexec;
    bool needs_pmix; /* it cannot start through srun's PMI-2 */
};

struct ud_launch {
    const struct ud_mpi *mpi;
    const char *mpiexec;
    bool stands_in; /* it is srun, though the user has not asked for that */
    struct ud_line line;
    struct ud_words avoided; /* the hosts that earlier attempts have lost */
};

/* Sets `mpiexec` and `line.launcher`. `wish` is the user's launcher, or NULL. In a Slurm allocation
 * the choice depends on whose options `words`, which ends with NULL, holds. */
void ud_choose_launcher(struct ud_launch *launch, const char *wish, char *const *words);

/* Says why not, if the user could expect the job to survive a lost node and it will not. */
void ud_explain_launcher(const struct ud_launch *launch);

/* Whether this process is itself one of a job's ranks. */
bool ud_is_inside_launcher(void);

/* The launcher's command line, up to the program. With `surviving`, a death does not end the job.
 */
struct ud_words ud_launcher_command(const struct ud_launch *launch, bool surviving);

/* Changes the options so that the next launch keeps off the `lost` hosts. */
void ud_avoid_hosts(struct ud_launch *launch, const struct ud_words *lost,
                    const struct ud_words *working);

#endif
