/* Command lines that go on to the MPI's launcher. */
#ifndef UNDYING_CLI_LAUNCHER_H
#define UNDYING_CLI_LAUNCHER_H

#include "src/cli/cli.h"

/* An argument vector, always ended by NULL. */
struct ud_words {
    char **word;
    int count;
};

void ud_words_add(struct ud_words *words, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ud_words_free(struct ud_words *words);

/* The launcher of the MPI that the library was built with. */
extern const char ud_default_launcher[];

#define UD_LAUNCHER_FLAG(owner, field)                                                             \
    {                                                                                              \
        .option = {                                                                                \
            "mpiexec",                                                                             \
            .type = UD_PATH,                                                                       \
            .offset = offsetof(owner, field),                                                      \
            .fallback = ud_default_launcher,                                                       \
            .help = "The launcher. Options that this command does not know go to it."              \
        }                                                                                          \
    }

/* As ud_parse_command_line, but collects the options that `usage` does not know in `foreign`. */
int ud_parse_launch_line(const struct ud_usage *usage, int argc, char **argv, void *arguments,
                         struct ud_settings *settings, struct ud_words *foreign);

/* NAME=value for each setting that is not at its default. */
void ud_add_settings(struct ud_words *words, const struct ud_settings *settings);

/* This program's own file. */
char *ud_own_path(void);

#endif
