#include "src/launch/launcher.h"

#include <stdio.h>
#include <string.h>

#include "src/launch/dialect.h"

static bool spans_slurm_nodes(void)
{
    return getenv("SLURM_JOB_ID") && ud_variable_number("SLURM_JOB_NUM_NODES", 1) > 1;
}

/* Slurm writes the CPUs of the allocation's nodes as in "72(x2),36". */
static unsigned long allocated_cpus(void)
{
    unsigned long sum = 0;
    for (char *at = getenv("SLURM_JOB_CPUS_PER_NODE"); at; at = strchr(at, ',')) {
        unsigned long cpus = strtoul(at + (*at == ','), &at, 10);
        sum += cpus * (strncmp(at, "(x", 2) == 0 ? strtoul(at + 2, &at, 10) : 1);
    }
    return sum;
}

static bool srun_has_pmi2(void)
{
    char list[1024] = "";
    FILE *srun = popen("srun --mpi=list 2>&1", "r");
    if (!srun)
        return false;
    list[fread(list, 1, sizeof list - 1, srun)] = '\0';
    return pclose(srun) == 0 && strstr(list, "pmi2");
}

/* Whether the line is right for `launcher`, with an option that `other` would not take so. */
static bool is_written_for(const struct ud_line *typed, char *const *words,
                           enum ud_launcher launcher, enum ud_launcher other)
{
    struct ud_line line = {launcher, typed->own_values, typed->context, .ranks = 0};
    bool found = false;
    size_t count = ud_line_read(&line, words) ? line.foreign.count : 0;
    for (char **option = line.foreign.items; count-- && !found; option++) {
        if (**option != '-' || ud_option_is(*option, "ppn") ||
            ud_launcher_values(launcher, *option, option[1]) == UD_UNKNOWN_OPTION)
            continue;
        /* srun would read a word such as -env as a letter with a value. */
        found = ud_launcher_values(other, *option, option[1]) == UD_UNKNOWN_OPTION ||
                (other == UD_SRUN && (*option)[1] != '-' && (*option)[2]);
    }
    ud_line_free(&line);
    return found;
}

/* Of all launchers, only srun with PMI-2 goes on when a node is lost. */
static bool prefers_srun(const struct ud_launch *launch, char *const *words)
{
    enum ud_launcher usual = launch->mpi->launcher;
    return getenv("SLURM_JOB_ID") && !launch->mpi->needs_pmix &&
           !is_written_for(&launch->line, words, usual, UD_SRUN) &&
           (spans_slurm_nodes() || is_written_for(&launch->line, words, UD_SRUN, usual)) &&
           srun_has_pmi2();
}

void ud_choose_launcher(struct ud_launch *launch, const char *wish, char *const *words)
{
    launch->mpiexec = wish ? wish : prefers_srun(launch, words) ? "srun" : launch->mpi->mpiexec;
    launch->stands_in = !wish && launch->mpiexec != launch->mpi->mpiexec;
    launch->line.launcher =
        strcmp(basename(launch->mpiexec), "srun") == 0 ? UD_SRUN : launch->mpi->launcher;
}

/* The value of srun's --mpi that the user has chosen, or NULL. */
static const char *chosen_plugin(const struct ud_words *options)
{
    for (size_t i = options->count; i--;) {
        const char *equals = strchr(options->items[i], '=');
        if (ud_option_is(options->items[i], "mpi"))
            return equals ? equals + 1 : options->items[i + 1];
    }
    return NULL;
}

static const char *plugin_for(const struct ud_launch *launch)
{
    const char *chosen = chosen_plugin(&launch->line.foreign);
    return chosen ? chosen : launch->mpi->needs_pmix ? "pmix" : "pmi2";
}

void ud_explain_launcher(const struct ud_launch *launch)
{
    if (launch->line.launcher == UD_SRUN && strncmp(plugin_for(launch), "pmix", 4) == 0)
        warnx("Slurm's PMIx ends the job at the first death; %s would go on", launch->mpi->mpiexec);
    else if (launch->line.launcher != UD_SRUN && spans_slurm_nodes())
        warnx("under %s the job survives dead ranks, but not a lost node; %s", launch->mpiexec,
              launch->mpi->needs_pmix ? "this MPI needs Slurm's PMIx, which survives neither"
                                      : "that takes srun with its pmi2 plugin, and srun's options");
}

bool ud_is_inside_launcher(void)
{
    /* A shell that srun has started is a place to launch jobs from. */
    struct ud_launched task = ud_own_task();
    if (task.launcher == UD_SRUN)
        return task.ranks > 1 && !getenv("SLURM_PTY_PORT");
    return task.launcher != UD_NO_LAUNCHER;
}

struct ud_words ud_launcher_command(const struct ud_launch *launch, bool surviving)
{
    /* srun's last one passes a single Ctrl-C on to the ranks. */
    static const char *const to_survive[][5] = {
        [UD_HYDRA] = {"-disable-auto-cleanup"},
        [UD_OPEN_MPI] = {"--enable-recovery"},
        [UD_SRUN] = {"--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--disable-status"},
    };
    const struct ud_line *line = &launch->line;
    struct ud_words command = {0};
    ud_words_add(&command, "%s", launch->mpiexec);
    for (const char *const *option = to_survive[line->launcher]; surviving && *option; option++)
        ud_words_add(&command, "%s", *option);
    if (line->launcher == UD_SRUN && !chosen_plugin(&line->foreign))
        ud_words_add(&command, "--mpi=%s", plugin_for(launch));
    if (line->launcher == UD_SRUN && getenv("SLURM_STEP_ID"))
        ud_words_add(&command, "--overlap"); /* or it waits for the step that this shell is in */
    if (launch->stands_in && line->ranks > allocated_cpus())
        ud_words_add(&command, "--overcommit"); /* as the MPI's launcher would */
    if (line->ranks) {
        ud_words_add(&command, "-n");
        ud_words_add(&command, "%u", line->ranks);
    }
    ud_words_add_all(&command, &line->foreign);
    return command;
}
