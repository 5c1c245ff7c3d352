/* undying run: starts the launcher on a supervisor for each rank, and adds up their reports. */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mpi.h>

#include "src/cli/commands.h"
#include "src/cli/launcher.h"
#include "src/cli/report.h"

/* Seconds: for evicted ranks to end by themselves, and for the launcher to obey SIGTERM. */
enum { GRACE = 2 };

struct arguments {
    const char *mpiexec;
};

static const struct ud_usage usage = {
    .name = "run",
    .synopsis = "-n RANKS [OPTIONS] [LAUNCHER OPTIONS] [--] PROGRAM [ARGUMENTS]",
    .description =
        "Runs an unchanged MPI program with the interposer, such that the survivors of a\n"
        "death go on. Exits with 0 if there are survivors and all of them did.",
    .flags = (const struct ud_flag_spec[]){UD_LAUNCHER_FLAG(struct arguments, mpiexec), {0}},
    .settings = (const char *const[]){"*", NULL},
};

struct job {
    char token[17];
    pid_t launcher;
    unsigned ranks, reports, survivors;
    unsigned finalized, expected; /* ranks that have got through MPI_Finalize, and that will */
    bool ended;                   /* by an abort, so `status` is final */
    int status;
    int pressure;  /* signals that the launcher has had from here */
    char line[64]; /* the start of what may be a report */
    size_t length;
};

static char *interposer_path(char *own)
{
    char *path = NULL;
    if (asprintf(&path, "%s/lib/libundying_pmpi.so", dirname(dirname(own))) < 0)
        ud_need(NULL);
    if (access(path, R_OK))
        ud_die(EXIT_FAILURE, "cannot read the interposer, %s: %m", path);
    if (strpbrk(path, " :"))
        ud_die(EXIT_FAILURE, "LD_PRELOAD cannot hold a path with a space or a colon: %s", path);
    return path;
}

static void add_launcher(struct ud_words *command, const char *mpiexec)
{
    ud_words_add(command, "%s", mpiexec);
    const char *name = strrchr(mpiexec, '/');
    if (strcmp(name ? name + 1 : mpiexec, "srun") == 0) {
        ud_words_add(command, "--kill-on-bad-exit=0");
        ud_words_add(command, "--wait=0");
        return;
    }
#ifdef OPEN_MPI
    ud_words_add(command, "--enable-recovery");
#else
    ud_words_add(command, "-disable-auto-cleanup");
#endif
}

static struct ud_words command_for(int argc, char **argv, const char *token)
{
    struct arguments arguments;
    struct ud_settings settings;
    struct ud_words foreign = {0};
    int program = ud_parse_launch_line(&usage, argc, argv, &arguments, &settings, &foreign);
    if (program >= argc)
        ud_die(UD_EXIT_USAGE,
               "no program to run; put \"--\" before it if it was taken for an option's value");

    struct ud_words command = {0};
    add_launcher(&command, arguments.mpiexec);
    for (int i = 0; i < foreign.count; i++)
        ud_words_add(&command, "%s", foreign.word[i]);
    char *own = ud_own_path();
    ud_words_add(&command, "%s", own);
    ud_words_add(&command, "supervise");
    ud_words_add(&command, "%s", token);
    char *interposer = interposer_path(own);
    ud_words_add(&command, "LD_PRELOAD=%s", interposer);
    ud_add_settings(&command, &settings);
    for (int i = program; i < argc; i++)
        ud_words_add(&command, "+%s", argv[i]);
    ud_words_free(&foreign);
    free(interposer);
    free(own);
    return command;
}

static pid_t launch(char **command, int errors, const sigset_t *mask)
{
    pid_t launcher = fork();
    if (launcher < 0)
        ud_die(EXIT_FAILURE, "cannot start %s: %m", *command);
    if (launcher > 0)
        return launcher;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, mask, NULL);
    dup2(errors, STDERR_FILENO);
    execvp(*command, command);
    fprintf(stderr, "undying: cannot run %s: %m\n", *command);
    _exit(127);
}

static void press(struct job *job)
{
    kill(job->launcher, job->pressure++ ? SIGKILL : SIGTERM);
    alarm(GRACE);
}

static void take_report(struct job *job, const char *text)
{
    char *rest = NULL;
    long outcome = strtol(text, &rest, 10);
    int status = (int)strtol(rest, &rest, 10);
    unsigned together = (unsigned)strtoul(rest, &rest, 10);
    job->ranks = (unsigned)strtoul(rest, NULL, 10);
    job->reports++;
    if (job->ended || job->pressure)
        return;
    if (outcome == UD_ENDED_JOB) {
        job->ended = true;
        job->status = status & 0xff ? status : EXIT_FAILURE;
        /* Ranks that fail alike should all get to say why. */
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
        return;
    }
    job->survivors += outcome == UD_SURVIVED;
    if (outcome == UD_SURVIVED && !job->status)
        job->status = status;
    if (together && (!job->expected || together < job->expected))
        job->expected = together;
    /* Whoever is left after that has been evicted, and may never wake. */
    if (together && ++job->finalized >= job->expected)
        alarm(GRACE);
}

/* Passes standard error on, byte for byte, without the reports. */
static void filter(struct job *job, const char *bytes, size_t count)
{
    size_t prefix = strlen(job->token) + 1;
    for (size_t i = 0; i < count; i++) {
        if (job->length && (bytes[i] == UD_REPORT_MARK || job->length + 1 == sizeof job->line ||
                            (job->length < prefix && bytes[i] != job->token[job->length - 1]))) {
            fwrite(job->line, 1, job->length, stderr);
            job->length = 0;
        }
        if (!job->length && bytes[i] != UD_REPORT_MARK) {
            fputc(bytes[i], stderr);
            continue;
        }
        job->line[job->length++] = bytes[i];
        if (bytes[i] == '\n') {
            job->line[job->length] = '\0';
            take_report(job, job->line + prefix);
            job->length = 0;
        }
    }
    fflush(stderr);
}

static bool read_errors(struct job *job, int errors)
{
    char bytes[1 << 16];
    ssize_t count = read(errors, bytes, sizeof bytes);
    if (count > 0)
        filter(job, bytes, (size_t)count);
    return count > 0;
}

/* Returns the launcher's wait status. */
static int watch(struct job *job, int errors, int signals)
{
    struct pollfd sources[] = {{errors, POLLIN, 0}, {signals, POLLIN, 0}};
    int status = 0;
    while (waitpid(job->launcher, &status, WNOHANG) == 0) {
        poll(sources, 2, -1);
        if (sources[0].revents && !read_errors(job, errors))
            sources[0].fd = -1;
        struct signalfd_siginfo signal = {0};
        if (!sources[1].revents || read(signals, &signal, sizeof signal) < 0 ||
            signal.ssi_signo == SIGCHLD)
            continue;
        if (signal.ssi_signo == SIGALRM)
            press(job);
        else if (signal.ssi_code != SI_KERNEL) /* the terminal has told the launcher itself */
            kill(job->launcher, (int)signal.ssi_signo);
    }
    while (poll(sources, 1, 0) > 0 && read_errors(job, errors))
        continue;
    return status;
}

static int verdict(const struct job *job, int launcher_status)
{
    int launcher = WIFSIGNALED(launcher_status) ? 128 + WTERMSIG(launcher_status)
                                                : WEXITSTATUS(launcher_status);
    if (job->ended || job->status)
        return job->status;
    if (job->survivors && job->expected &&
        (job->finalized >= job->expected || job->reports == job->ranks))
        return EXIT_SUCCESS;
    if (launcher || !job->reports)
        return launcher;
    if (job->survivors && !job->expected)
        return EXIT_SUCCESS; /* not an MPI program */
    fputs(job->survivors ? "undying: the launcher has lost some of the ranks\n"
                         : "undying: no rank survived\n",
          stderr);
    return EXIT_FAILURE;
}

int ud_run_command(int argc, char **argv)
{
    struct job job = {0};
    uint64_t token = 0;
    int errors[2];
    if (getrandom(&token, sizeof token, 0) < 0 || pipe2(errors, O_CLOEXEC))
        ud_die(EXIT_FAILURE, "cannot set the job up: %m");
    snprintf(job.token, sizeof job.token, "%016" PRIx64, token);
    struct ud_words command = command_for(argc, argv, job.token);

    static const int handled[] = {SIGCHLD, SIGALRM, SIGINT,  SIGTERM,
                                  SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t usual;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, &usual);
    int signal_file = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_file < 0)
        ud_die(EXIT_FAILURE, "cannot set the job up: %m");

    job.launcher = launch(command.word, errors[1], &usual);
    ud_words_free(&command);
    close(errors[1]);
    setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
    return verdict(&job, watch(&job, errors[0], signal_file));
}
