#include "src/launch/child.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

int ud_take_signals(const sigset_t *signals, sigset_t *usual)
{
    signal(SIGCHLD, SIG_DFL); /* while it is ignored, the kernel drops the children's statuses */
    sigprocmask(SIG_BLOCK, signals, usual);
    int file = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (file < 0)
        err(EXIT_FAILURE, "cannot wait for signals");
    return file;
}

pid_t ud_start_child(char **command, const sigset_t *usual, int parting_signal, bool may_be_here)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start %s", *command);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, parting_signal);
    sigprocmask(SIG_SETMASK, usual, NULL);
    if (getppid() != parent)
        _exit(127);
    execvp(*command, command);
    if (errno == ENOENT && may_be_here)
        execv(*command, command);
    dprintf(STDERR_FILENO, "undying: cannot run %s: %m\n", *command);
    _exit(127);
}

int ud_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
