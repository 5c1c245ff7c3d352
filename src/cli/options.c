/* undying options */
#include <stdlib.h>

#include "src/cli/cli.h"
#include "src/cli/commands.h"

struct arguments {
    int64_t format;
};

enum { MARKDOWN = UD_CSV + 1 };

static const struct ud_usage usage = {
    .name = "options",
    .synopsis = "[--format FORMAT]",
    .description = "Lists the settings, with the values that they have in this environment.",
    .flags =
        (const struct ud_flag_spec[]){
            {.option = {"format", .type = UD_CHOICE, .offset = offsetof(struct arguments, format),
                        .fallback = "table",
                        .choices = (const char *const[]){"table", "csv", "markdown", NULL},
                        .help = "Text for people, CSV for scripts, or the table in the manual."}},
            {0}},
};

int ud_options_command(int argc, char **argv)
{
    struct arguments arguments;
    struct ud_settings settings;
    ud_parse_command_line(&usage, argc, argv, &arguments, &settings);
    struct ud_table table = {.columns =
                                 (const char *const[]){"variable", "value", "default", "allowed",
                                                       "info_key", "also", "meaning", NULL}};
    if (arguments.format == MARKDOWN)
        puts("| Setting | Default | Allowed | Info key | Also | Meaning "
             "|\n|---|---|---|---|---|---|");
    for (const struct ud_option *option = ud_options; option < ud_options + ud_option_count;
         option++) {
        char variable[64];
        char also[64];
        char value[UD_MESSAGE_SIZE];
        char allowed[UD_MESSAGE_SIZE];
        const char *const *aliases = option->aliases;
        const char *key = option->per_request ? "yes" : "no";
        ud_option_variable(option, variable, sizeof variable);
        ud_option_format(option, &settings, value, sizeof value);
        ud_option_allowed(option, allowed, sizeof allowed);
        snprintf(also, sizeof also, "%s%s%s", aliases[0] ? aliases[0] : "", aliases[1] ? ", " : "",
                 aliases[1] ? aliases[1] : "");
        const char *cells[] = {variable, value, option->fallback, allowed, key, also, option->help};
        if (arguments.format == MARKDOWN)
            printf("| `%s` | %s | %s | %s | %s | %s |\n", variable, option->fallback, allowed, key,
                   also, option->help);
        else if (arguments.format == UD_TABLE)
            printf("%s=%s%s%s\n    %s\n    Allowed: %s.%s\n", variable, value,
                   *also ? "    also " : "", also, option->help, allowed,
                   option->per_request ? " In lower case, it is an info key too." : "");
        else
            for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
                ud_table_add(&table, "%s", cells[i]);
    }
    if (arguments.format == UD_CSV)
        ud_table_print(&table, UD_CSV, stdout);
    return EXIT_SUCCESS;
}
