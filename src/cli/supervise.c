/* The parent of one rank. A launcher ends the job when a process dies by a signal, so this one
 * takes the rank's place before it, and always exits by itself. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/cli/cli.h"
#include "src/cli/commands.h"
#include "src/cli/report.h"
#include "src/launch/record.h"

static struct ud_record *share_record(void)
{
    int file = memfd_create("undying-record", MFD_CLOEXEC);
    void *record =
        file < 0 || ftruncate(file, sizeof(struct ud_record))
            ? MAP_FAILED
            : mmap(NULL, sizeof(struct ud_record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    char path[64]; /* a path, since a wrapper script may close descriptors */
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    if (record == MAP_FAILED || setenv(UD_RECORD_VARIABLE, path, true))
        ud_die(EXIT_FAILURE, "cannot share a page with the rank: %m");
    return record;
}

static void apply(char *assignment)
{
    char *value = strchr(assignment, '=');
    if (!value)
        ud_die(UD_EXIT_USAGE, "`undying supervise` is for `undying run` to call");
    *value++ = '\0';
    const char *others = strcmp(assignment, "LD_PRELOAD") == 0 ? getenv(assignment) : NULL;
    char *whole = NULL;
    if (asprintf(&whole, "%s%s%s", others ? others : "", others ? ":" : "", value) < 0 ||
        setenv(assignment, whole, true))
        ud_need(NULL);
    free(whole);
}

static pid_t start_rank(char **command, const sigset_t *mask)
{
    pid_t supervisor = getpid();
    pid_t rank = fork();
    if (rank < 0)
        ud_die(EXIT_FAILURE, "cannot start %s: %m", *command);
    if (rank > 0)
        return rank;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (getppid() == supervisor)
        execvp(*command, command);
    fprintf(stderr, "undying: cannot run %s: %m\n", *command);
    _exit(127);
}

static bool is_interruption(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

/* Launchers signal the whole process group, so the rank has had each signal too. A stopped rank
 * would keep the job waiting if it cannot act on one, or if it stops on its way out. Time counts in
 * ticks, which a suspended job does not get. */
static int await_rank(pid_t rank, const struct ud_record *record, const sigset_t *signals,
                      bool *interrupted)
{
    enum { TICK = 250000000, TICKS_TO_FORGET = 20 };
    ud_time stopped_for = 0;
    for (int fresh = 0, stopped = false;;) {
        int signal = sigtimedwait(signals, NULL,
                                  fresh || stopped ? &(struct timespec){.tv_nsec = TICK} : NULL);
        fresh = is_interruption(signal) ? TICKS_TO_FORGET : fresh - (fresh && signal < 0);
        *interrupted = fresh;
        for (int status = 0; waitpid(rank, &status, WNOHANG | WUNTRACED | WCONTINUED) == rank;) {
            if (WIFEXITED(status) || WIFSIGNALED(status))
                return status;
            stopped = WIFSTOPPED(status);
        }
        stopped_for = !stopped ? 0 : stopped_for + (signal < 0 ? TICK : 0);
        if (stopped &&
            (fresh || (record->stage >= UD_FINALIZING && stopped_for > record->silence_limit)))
            kill(rank, SIGKILL);
    }
}

/* Hydra takes a rank that has not signed off in PMI's wire protocol for a failure: it signals all
 * the others and spoils the exit status. If the rank has, the connection is closed by now. */
static void sign_off(void)
{
    static const char farewell[] = "cmd=finalize\n";
    const char *number = getenv("PMI_FD");
    struct pollfd launcher = {.fd = number ? (int)strtol(number, NULL, 10) : -1,
                              .events = POLLRDHUP};
    if (send(launcher.fd, farewell, strlen(farewell), MSG_NOSIGNAL) > 0)
        poll(&launcher, 1, 1000);
}

static void tell_of_death(const struct ud_record *record, int status)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (record->stage == UD_OUSTED)
        fprintf(stderr, "undying: rank %u on %s has ended after its eviction\n", record->process,
                host);
    else if (WIFSIGNALED(status))
        fprintf(stderr, "undying: rank %u on %s died: signal %d (%s)\n", record->process, host,
                WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        fprintf(stderr, "undying: rank %u on %s died: exit status %d before MPI_Finalize\n",
                record->process, host, WEXITSTATUS(status));
}

static enum ud_outcome judge(const struct ud_record *record, int status, bool interrupted)
{
    if (record->stage == UD_ABORTING ||
        (interrupted && WIFSIGNALED(status) && record->stage != UD_FINALIZED))
        return UD_ENDED_JOB;
    if (record->stage == UD_LAUNCHED)
        return status ? UD_ENDED_JOB : UD_SURVIVED;
    return record->stage == UD_FINALIZED && WIFEXITED(status) ? UD_SURVIVED : UD_DIED;
}

/* `undying supervise TOKEN NAME=value... +PROGRAM +ARGUMENT...`. The plus keeps the launcher from
 * reading the program's words as its own. */
int ud_supervise_command(int argc, char **argv)
{
    struct ud_record *record = share_record();
    int first = 2;
    for (; first < argc && argv[first][0] != '+'; first++)
        apply(argv[first]);
    if (first >= argc)
        ud_die(UD_EXIT_USAGE, "`undying supervise` is for `undying run` to call");
    for (int i = first; i < argc; i++)
        argv[i]++;

    sigset_t signals;
    sigset_t usual;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &usual);
    bool interrupted = false;
    int status = await_rank(start_rank(argv + first, &usual), record, &signals, &interrupted);
    enum ud_outcome outcome = judge(record, status, interrupted);

    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (outcome == UD_DIED)
        tell_of_death(record, status);
    else if (outcome == UD_ENDED_JOB && WIFSIGNALED(status) && !interrupted &&
             record->stage == UD_LAUNCHED)
        fprintf(stderr, "undying: a rank died before MPI_Init was done: signal %d (%s)\n",
                WTERMSIG(status), strsignal(WTERMSIG(status)));
    if (record->stage == UD_ABORTING && record->abort_code)
        code = record->abort_code;
    fprintf(stderr, UD_REPORT_FORMAT, UD_REPORT_MARK, argv[1], (int)outcome, code,
            record->survivors, record->processes);
    if (outcome == UD_DIED && record->stage != UD_OUSTED)
        ud_execute_will(record);
    if (record->stage != UD_LAUNCHED)
        sign_off();
    return outcome == UD_SURVIVED ? code : EXIT_SUCCESS;
}
