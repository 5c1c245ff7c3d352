/* undying run: launches a supervisor for each rank, and launches them again if the user wishes. */
#include <fcntl.h>
#include <unistd.h>

#include "src/cli/commands.h"
#include "src/cli/launcher.h"
#include "src/launch/monitor.h"

struct arguments {
    const char *mpiexec, *last_kill;
    int64_t restarts, port;
};

static const struct ud_usage usage = {
    .name = "run",
    .synopsis = "-n RANKS [OPTIONS] [LAUNCHER OPTIONS] [--] PROGRAM [ARGUMENTS]",
    .description =
        "Runs an unchanged MPI program with the interposer, such that the survivors of a\n"
        "death go on. Exits with 75 after a loss, unless --on-death is continue or the program\n"
        "has recovered; and with a rank's own status if that has failed first.",
    .flags =
        (const struct ud_flag_spec[]){
            UD_LAUNCHER_FLAG(struct arguments, mpiexec),
            {.option = {"restarts", .type = UD_NUMBER,
                        .offset = offsetof(struct arguments, restarts), .max = 1000000,
                        .fallback = "0",
                        .help = "How often to launch the job again, on the hosts that still work, "
                                "after a loss has made it fail. UNDYING_RUN_ATTEMPT counts the "
                                "attempts from 1."}},
            {.option = {"kill", .type = UD_TEXT, .offset = offsetof(struct arguments, last_kill),
                        .fallback = "",
                        .help = "RANK@TIME kills that rank so long after MPI_Init, in the first "
                                "attempt. RANK can be random, and TIME a range such as 1s-5s; "
                                "random alone is random@0s-10s. Repeat it for more kills."}},
            {.option = {"port", .type = UD_NUMBER, .offset = offsetof(struct arguments, port),
                        .max = UINT16_MAX, .fallback = "0",
                        .help = "The TCP port at which other hosts report to this command; 0 is "
                                "any free one."}},
            {0}},
    .settings = (const char *const[]){"*", NULL},
};

struct run {
    struct arguments arguments;
    struct ud_settings settings;
    struct ud_launch launch;
    UD_ARRAY(struct ud_kill) kills;
    int signals;
    sigset_t usual_mask;
};

static void read_kills(struct run *run)
{
    const struct ud_line *line = &run->launch.line;
    for (char **word = line->own.items; *word; word++) {
        const char *text = ud_value_of(word, "--kill");
        struct ud_kill kill;
        if (!text)
            continue;
        if (!ud_kill_parse(&kill, text))
            ud_die(UD_EXIT_USAGE,
                   "--kill=\"%s\" is not valid; allowed: RANK@TIME, as in 3@2s, 3@1s-5s or "
                   "random@500ms; or random",
                   text);
        if (kill.rank != UD_NOBODY && line->ranks && kill.rank >= line->ranks)
            ud_die(UD_EXIT_USAGE, "--kill=\"%s\" is not valid; allowed: ranks from 0 to %u", text,
                   line->ranks - 1);
        UD_MUST_ALLOCATE(UD_APPEND(&run->kills, kill));
    }
}

static struct ud_job_outcome attempt(const struct run *run, int64_t number)
{
    const struct ud_line *line = &run->launch.line;
    char *own = ud_own_path();
    char *interposer = ud_interposer_path();
    struct ud_words before = ud_launcher_command(&run->launch, true);
    ud_words_add(&before, "%s", own);
    ud_words_add(&before, "supervise");
    struct ud_words after = {0};
    ud_words_add(&after, "%u", line->ranks);
    ud_words_add(&after, "LD_PRELOAD=%s", interposer);
    ud_words_add(&after, "UNDYING_RUN_ATTEMPT=%lld", (long long)number);
    ud_add_settings(&after, &run->settings);
    for (size_t i = 0; i < line->program.count; i++)
        ud_words_add(&after, "+%s", line->program.items[i]);

    struct ud_job_outcome outcome = ud_monitor(&(struct ud_attempt){
        .launcher = line->launcher,
        .before = &before,
        .after = &after,
        .ranks = line->ranks,
        .port = (uint16_t)run->arguments.port,
        .silence_limit = run->settings.silence_limit,
        .kills = run->kills.items,
        .kill_count = number == 1 ? run->kills.count : 0,
        .signals = run->signals,
        .usual_mask = &run->usual_mask,
    });
    ud_words_free(&before);
    ud_words_free(&after);
    free(interposer);
    free(own);
    return outcome;
}

static int run_with_restarts(struct run *run)
{
    int64_t attempts = run->arguments.restarts + 1;
    for (int64_t number = 1;; number++) {
        struct ud_job_outcome outcome = attempt(run, number);
        bool again = outcome.restartable && number < attempts;
        if (again) {
            run->launch.line.ranks = outcome.ranks; /* as many as before, also on fewer hosts */
            ud_avoid_hosts(&run->launch, &outcome.lost_hosts, &outcome.working_hosts);
            fprintf(stderr, "undying: attempt %lld of %lld", (long long)number + 1,
                    (long long)attempts);
            for (size_t i = 0; i < run->launch.avoided.count; i++)
                fprintf(stderr, "%s%s", i ? ", " : ", without ", run->launch.avoided.items[i]);
            fputc('\n', stderr);
        }
        ud_words_free(&outcome.lost_hosts);
        ud_words_free(&outcome.working_hosts);
        if (!again)
            return outcome.status;
    }
}

/* A socket must not become the standard error of a caller that has closed it. */
static void fill_standard_streams(void)
{
    int file = 0;
    while ((file = open("/dev/null", O_RDWR)) >= 0 && file <= STDERR_FILENO)
        continue;
    close(file);
}

int ud_run_command(int argc, char **argv)
{
    (void)argc;
    struct run run = {0};
    fill_standard_streams();
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ); /* whole lines, since the ranks write there too */
    ud_parse_launch_line(&usage, argv, &run.arguments, &run.settings, &run.launch);
    if (!run.launch.line.program.count)
        ud_die(UD_EXIT_USAGE, "no program to run; it goes last, after \"--\" if there is doubt");
    read_kills(&run);
    ud_explain_launcher(&run.launch);
    run.signals = ud_take_monitor_signals(&run.usual_mask);
    int status = run_with_restarts(&run);
    free(run.kills.items);
    ud_line_free(&run.launch.line);
    ud_words_free(&run.launch.avoided);
    return status;
}
