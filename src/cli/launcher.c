#include "src/cli/launcher.h"

#include <mpi.h>
#include <string.h>

#if defined OPEN_MPI
static const struct ud_mpi own_mpi = {UD_OPEN_MPI, UD_MPIEXEC, .needs_pmix = true};
#elif defined UD_MPICH_WITH_PMIX
static const struct ud_mpi own_mpi = {UD_HYDRA, UD_MPIEXEC, .needs_pmix = true};
#else
static const struct ud_mpi own_mpi = {UD_HYDRA, UD_MPIEXEC, .needs_pmix = false};
#endif

/* Single letters are the launcher's: to srun, -o is the file for the output. */
static int own_values(const void *usage, const char *option, const char *next)
{
    return option[1] == '-' || strcmp(option, "-h") == 0 ? ud_own_values(usage, option, next) : -1;
}

const char *ud_value_of(char *const *words, const char *name)
{
    size_t length = strlen(name);
    if (!*words || strncmp(*words, name, length) != 0)
        return NULL;
    return (*words)[length] == '=' ? *words + length + 1 : (*words)[length] ? NULL : words[1];
}

static const char *launcher_among(char *const *words)
{
    const char *found = NULL;
    for (; words && *words && strcmp(*words, "--") != 0 && !found; words++)
        found = ud_value_of(words, "--mpiexec");
    return found && *found ? found : NULL;
}

static bool read_line(const struct ud_usage *usage, char **argv, const char *wish,
                      struct ud_launch *launch)
{
    *launch = (struct ud_launch){&own_mpi, .line = {.own_values = own_values, .context = usage}};
    ud_words_add(&launch->line.own, "%s", argv[0]);
    ud_choose_launcher(launch, wish, argv + 1);
    return ud_line_read(&launch->line, argv + 1);
}

void ud_parse_launch_line(const struct ud_usage *usage, char **argv, void *arguments,
                          struct ud_settings *settings, struct ud_launch *launch)
{
    /* The launcher decides where the options end, and only then is it known whether a --mpiexec
     * was this command's option or the program's argument. */
    struct ud_line *line = &launch->line;
    const char *wish = launcher_among(argv);
    bool good = read_line(usage, argv, wish, launch);
    if (wish && launcher_among(line->program.items) && !launcher_among(line->own.items)) {
        ud_line_free(line);
        good = read_line(usage, argv, NULL, launch);
    }
    for (size_t i = 0, seen = 0; i < line->own.count; i++)
        if (ud_value_of(line->own.items + i, "--mpiexec") && seen++)
            ud_die(UD_EXIT_USAGE, "--mpiexec is given twice");
    ud_parse_command_line(usage, (int)line->own.count, line->own.items, arguments, settings);
    if (!good)
        ud_die(UD_EXIT_USAGE, "%s", line->error);
    if (ud_is_inside_launcher())
        ud_die(UD_EXIT_USAGE,
               "`undying %s` starts the launcher itself, but a launcher has started it; write "
               "`undying %s -n RANKS ...` in place of mpiexec or srun",
               usage->name, usage->name);
}

void ud_add_settings(struct ud_words *words, const struct ud_settings *settings)
{
    struct ud_settings defaults = ud_default_settings();
    for (const struct ud_option *option = ud_options; option < ud_options + ud_option_count;
         option++) {
        char name[64];
        char value[64];
        char usual[64];
        ud_option_variable(option, name, sizeof name);
        ud_option_format(option, settings, value, sizeof value);
        ud_option_format(option, &defaults, usual, sizeof usual);
        const char *text = ud_option_is_text(option)
                               ? *(const char *const *)((const char *)settings + option->offset)
                               : value;
        if (strcmp(value, usual) != 0) {
            ud_words_add(words, "%s=%s", name, text);
            continue;
        }
        unsetenv(name); /* an option may have undone it */
        for (const char *const *alias = option->aliases; *alias; alias++)
            unsetenv(*alias);
    }
}

char *ud_own_path(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        ud_die(EXIT_FAILURE, "cannot find this program's own file: %m");
    return path;
}
