/* Starting a program, and waiting for it among other events. */
#ifndef UNDYING_LAUNCH_CHILD_H
#define UNDYING_LAUNCH_CHILD_H

#include <signal.h>
#include <stdbool.h>

/* Blocks `signals`, and returns a descriptor to read them from, which never blocks. */
int ud_take_signals(const sigset_t *signals, sigset_t *usual);

/* The child has the signal mask `usual`, and gets `parting_signal` when this process dies. If the
 * command cannot be run, it says so and exits with 127. With `may_be_here`, one that is not on the
 * PATH is sought in the working directory too, as the launchers do. */
pid_t ud_start_child(char **command, const sigset_t *usual, int parting_signal, bool may_be_here);

/* The status that a shell would give. */
int ud_exit_status(int wait_status);

#endif
