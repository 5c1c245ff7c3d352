#include "src/cli/launcher.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char ud_default_launcher[] = UD_MPIEXEC;

void ud_words_add(struct ud_words *words, const char *format, ...)
{
    words->word = ud_need(reallocarray(words->word, (size_t)words->count + 2, sizeof *words->word));
    va_list values;
    va_start(values, format);
    if (vasprintf(&words->word[words->count++], format, values) < 0)
        ud_need(NULL);
    va_end(values);
    words->word[words->count] = NULL;
}

void ud_words_free(struct ud_words *words)
{
    while (words->count)
        free(words->word[--words->count]);
    free(words->word);
    words->word = NULL;
}

static bool is_among(const char *name, const char *list)
{
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

/* How many words follow an option of Hydra's or Open MPI's. A wrong guess is harmless if "--" comes
 * before the program. */
static int values_of(const char *option)
{
    static const char none[] =
        " l v q verbose quiet prepend-rank print-all-exitcodes genvall genvnone envall envnone "
        "enable-x disable-x disable-auto-cleanup enable-auto-cleanup disable-hostname-propagation "
        "enable-hostname-propagation oversubscribe nooversubscribe allow-run-as-root "
        "report-bindings display-map tag-output timestamp-output use-hwthread-cpus nolocal "
        "noprefix label exclusive ";
    static const char two[] = " env genv mca gmca prtemca pmixmca omca gomca ";
    const char *name = option + strspn(option, "-");
    return !*name || strchr(name, '=') || is_among(name, none) ? 0 : is_among(name, two) ? 2 : 1;
}

int ud_parse_launch_line(const struct ud_usage *usage, int argc, char **argv, void *arguments,
                         struct ud_settings *settings, struct ud_words *foreign)
{
    /* The command's own words move to the front of argv, where they outlive this call. */
    int own = 1;
    int next = 1;
    while (next < argc && argv[next][0] == '-' && strcmp(argv[next], "--") != 0) {
        int values = ud_own_values(usage, argv[next], argv[next + 1]);
        if (values >= 0) {
            for (int end = next + 1 + values; next < end && next < argc;)
                argv[own++] = argv[next++];
            continue;
        }
        values = values_of(argv[next]);
        ud_words_add(foreign, "%s", argv[next++]);
        for (; values && next < argc && strcmp(argv[next], "--") != 0; values--)
            ud_words_add(foreign, "%s", argv[next++]);
    }
    ud_parse_command_line(usage, own, argv, arguments, settings);
    return next + (next < argc && strcmp(argv[next], "--") == 0);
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
