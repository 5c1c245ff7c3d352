/* What the commands that start a launcher have in common. */
#ifndef UNDYING_CLI_LAUNCHER_H
#define UNDYING_CLI_LAUNCHER_H

#include "src/cli/cli.h"
#include "src/launch/launcher.h"

#define UD_LAUNCHER_FLAG(owner, field)                                                             \
    {                                                                                              \
        .option = {                                                                                \
            "mpiexec",                                                                             \
            .type = UD_PATH,                                                                       \
            .offset = offsetof(owner, field),                                                      \
            .fallback = "",                                                                        \
            .help = "The launcher, which gets all options that are not listed here. By default "   \
                    "it is the MPI's own, or srun in a Slurm allocation of several nodes."         \
        }                                                                                          \
    }

/* As ud_parse_command_line, but the words that are not the command's own go to `launch`. The texts
 * in `arguments` and `settings` last as long as that does. */
void ud_parse_launch_line(const struct ud_usage *usage, char **argv, void *arguments,
                          struct ud_settings *settings, struct ud_launch *launch);

/* The value of the option `name`, if `words` begins with it; otherwise NULL. */
const char *ud_value_of(char *const *words, const char *name);

/* NAME=value for each setting that is not at its default. */
void ud_add_settings(struct ud_words *words, const struct ud_settings *settings);

/* This program's own file. */
char *ud_own_path(void);

#endif
