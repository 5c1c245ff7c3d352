/* What the commands share: their command lines, their errors and their tables. */
#ifndef UNDYING_CLI_CLI_H
#define UNDYING_CLI_CLI_H

#include <stdio.h>

#include "src/base/array.h"
#include "src/options/options.h"

enum { UD_EXIT_USAGE = 2 };

/* One of a command's own options. Its offset counts from the command's structure of arguments. */
struct ud_flag_spec {
    char letter; /* 0: none */
    struct ud_option option;
};

struct ud_usage {
    const char *name;
    const char *synopsis, *description;
    const struct ud_flag_spec *flags; /* ends with an entry that has no name */
    /* The library's settings that the command takes as --<name>; ends with NULL. A list of just
     * "*" is all of them. They start from the environment. */
    const char *const *settings;
    bool takes_operands;
};

/* Fills `arguments` and `settings`, defaults first. Exits after --help or an error. Stops at the
 * first operand and returns its index. */
int ud_parse_command_line(const struct ud_usage *usage, int argc, char **argv, void *arguments,
                          struct ud_settings *settings);

/* How many words belong to the option `word`, or -1 if the command has no such option. */
int ud_own_values(const struct ud_usage *usage, const char *word, const char *next);

/* The values of an option that takes several. Free `text`. Exits if there are none, or too many. */
enum { UD_LONGEST_LIST = 64 };
struct ud_list {
    char *text, *item[UD_LONGEST_LIST];
    size_t count;
};
struct ud_list ud_split_list(const char *option, const char *list);

/* Call after MPI_Init. MPICH's turns the output's buffer off, and the launcher could then put a
 * message from standard error in the middle of a line. */
void ud_write_whole_lines(void);

/* Prints "undying: ..." and exits with `status`. */
_Noreturn void ud_die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns `status`, or exits if the standard output could not be written. */
int ud_finish_output(int status);

/* Returns `pointer`, or exits if it is NULL. */
void *ud_need(void *pointer);

/* The interposer that was installed with this program, fit for LD_PRELOAD. Free it. */
char *ud_interposer_path(void);

/* Rows that are printed at the end, as aligned columns or as CSV. */
enum ud_format { UD_TABLE, UD_CSV };
extern const char *const ud_format_names[];
#define UD_FORMAT_FLAG(owner, field)                                                               \
    {                                                                                              \
        .option = {                                                                                \
            "format",                                                                              \
            .type = UD_CHOICE,                                                                     \
            .offset = offsetof(owner, field),                                                      \
            .fallback = "table",                                                                   \
            .choices = ud_format_names,                                                            \
            .help = "A table for people, or CSV for scripts."                                      \
        }                                                                                          \
    }

struct ud_table {
    const char *const *columns; /* ends with NULL */
    UD_ARRAY(char *) cells;
};

/* Adds the next cell, row by row. */
void ud_table_add(struct ud_table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Prints the table and frees its cells. */
void ud_table_print(struct ud_table *table, enum ud_format format, FILE *out);
void ud_table_free(struct ud_table *table);

#endif
