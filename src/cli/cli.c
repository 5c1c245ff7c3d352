#include "src/cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 64, FIRST_LONG = 256, HELP_WIDTH = 92 };

struct flag {
    const struct ud_option *option;
    void *target;
    char letter;
    char name[32];
};

void ud_die(int status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *message = NULL;
    if (vasprintf(&message, format, values) >= 0)
        fprintf(stderr, "undying: %s\n", message);
    va_end(values);
    free(message);
    exit(status);
}

void *ud_need(void *pointer)
{
    if (!pointer)
        ud_die(EXIT_FAILURE, "out of memory");
    return pointer;
}

int ud_finish_output(int status)
{
    if (fflush(stdout) || ferror(stdout))
        ud_die(EXIT_FAILURE, "cannot write the output");
    return status;
}

static bool takes(const struct ud_usage *usage, const char *setting)
{
    for (const char *const *name = usage->settings; name && *name; name++)
        if (strcmp(*name, "*") == 0 || strcmp(*name, setting) == 0)
            return true;
    return false;
}

static char letter_of(const char *setting)
{
    static const char *const logp[] = {"Llatency", "ooverhead", "ggap"};
    for (size_t i = 0; i < sizeof logp / sizeof *logp; i++)
        if (strcmp(setting, logp[i] + 1) == 0)
            return logp[i][0];
    return 0;
}

static void respell(char *name)
{
    for (; *name && *name != '='; name++)
        if (*name == '_')
            *name = '-';
}

static size_t list_flags(const struct ud_usage *usage, void *arguments,
                         struct ud_settings *settings, struct flag flags[MAX_FLAGS])
{
    size_t count = 0;
    for (const struct ud_flag_spec *spec = usage->flags; spec && spec->option.name; spec++)
        flags[count++] = (struct flag){&spec->option, arguments, spec->letter, ""};
    for (size_t i = 0; i < ud_option_count; i++)
        if (takes(usage, ud_options[i].name))
            flags[count++] =
                (struct flag){&ud_options[i], settings, letter_of(ud_options[i].name), ""};
    for (size_t i = 0; i < count; i++) {
        snprintf(flags[i].name, sizeof flags[i].name, "--%s", flags[i].option->name);
        respell(flags[i].name);
    }
    return count;
}

static void print_wrapped(const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > HELP_WIDTH ? memrchr(text, ' ', HELP_WIDTH) : NULL;
        length = space ? (size_t)(space - text) : length;
        printf("      %.*s\n", (int)length, text);
        text += length + (space != NULL);
    }
}

static _Noreturn void print_help(const struct ud_usage *usage, const struct flag *flags,
                                 size_t count)
{
    printf("usage: undying %s %s\n\n%s\n\n", usage->name, usage->synopsis, usage->description);
    for (const struct flag *flag = flags; flag < flags + count; flag++) {
        char allowed[UD_MESSAGE_SIZE];
        ud_option_allowed(flag->option, allowed, sizeof allowed);
        printf(flag->letter ? "  -%c, " : "  ", flag->letter);
        printf("%s  %s", flag->name, allowed);
        printf(*flag->option->fallback ? "; default %s\n" : "\n", flag->option->fallback);
        print_wrapped(flag->option->help);
    }
    exit(EXIT_SUCCESS);
}

static void set(const struct flag *flag, const char *text)
{
    char message[UD_MESSAGE_SIZE];
    if (!ud_option_parse(flag->option, flag->name, text, flag->target, message))
        ud_die(UD_EXIT_USAGE, "%s", message);
}

/* A switch may stand alone: it takes the next word only if that is one of its values. */
static bool takes_word(const struct ud_option *option, const char *word)
{
    char message[UD_MESSAGE_SIZE];
    struct ud_option probe = *option;
    probe.offset = 0;
    return option->type != UD_SWITCH_ON_OFF ||
           (word && ud_option_parse(&probe, "", word, &(int64_t){0}, message));
}

int ud_own_values(const struct ud_usage *usage, const char *word, const char *next)
{
    struct flag flags[MAX_FLAGS];
    char name[sizeof flags->name];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    respell(name);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return 0;
    for (size_t i = list_flags(usage, NULL, NULL, flags); i--;)
        if (strcmp(name, flags[i].name) == 0 ||
            (flags[i].letter && name[1] == flags[i].letter && !name[2]))
            return !strchr(word, '=') && takes_word(flags[i].option, next);
    return -1;
}

int ud_parse_command_line(const struct ud_usage *usage, int argc, char **argv, void *arguments,
                          struct ud_settings *settings)
{
    char message[UD_MESSAGE_SIZE];
    if (settings) {
        *settings = ud_default_settings();
        if (!ud_settings_from_environment(settings, message))
            ud_die(UD_EXIT_USAGE, "%s", message);
    }
    struct flag flags[MAX_FLAGS];
    size_t count = list_flags(usage, arguments, settings, flags);
    struct option longs[MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_FLAGS + 4] = "+:h";
    for (size_t i = 0; i < count; i++) {
        bool is_switch = flags[i].option->type == UD_SWITCH_ON_OFF;
        longs[i + 1] =
            (struct option){flags[i].name + 2, is_switch ? optional_argument : required_argument,
                            NULL, flags[i].letter ? flags[i].letter : FIRST_LONG + (int)i};
        if (flags[i].letter)
            memcpy(letters + strlen(letters), (char[]){flags[i].letter, ':'}, 2);
        if (flags[i].target == arguments)
            set(&flags[i], flags[i].option->fallback);
    }

    for (optind = 1; optind < argc;) {
        const char *word = argv[optind];
        if (strncmp(word, "--", 2) == 0)
            respell(argv[optind]);
        int code = getopt_long(argc, argv, letters, longs, NULL);
        if (code == -1)
            break;
        if (code == 'h')
            print_help(usage, flags, count);
        if (code == '?' || code == ':')
            ud_die(UD_EXIT_USAGE, "%s %s; see `undying %s --help`", word,
                   code == '?' ? "is not an option" : "needs a value", usage->name);
        for (size_t i = 0; i < count; i++)
            if (longs[i + 1].val == code)
                set(&flags[i], optarg ? optarg
                               : optind < argc && takes_word(flags[i].option, argv[optind])
                                   ? argv[optind++]
                                   : "on");
    }
    if (optind < argc && !usage->takes_operands)
        ud_die(UD_EXIT_USAGE, "unexpected \"%s\"; see `undying %s --help`", argv[optind],
               usage->name);
    return optind;
}

struct ud_list ud_split_list(const char *option, const char *list)
{
    struct ud_list items = {.text = ud_need(strdup(list))};
    for (char *rest = items.text, *item; (item = strsep(&rest, ",;"));) {
        item += strspn(item, " \t\r\n");
        if (items.count == UD_LONGEST_LIST)
            ud_die(UD_EXIT_USAGE, "%s lists more than %d values", option, UD_LONGEST_LIST);
        if (item[0] == '0' && item[1] >= '0' && item[1] <= '9')
            ud_die(UD_EXIT_USAGE, "%s=\"%.100s\": commas part the values of a list, not thousands",
                   option, list);
        if (*item)
            items.item[items.count++] = item;
    }
    if (!items.count)
        ud_die(UD_EXIT_USAGE, "%s needs a value", option);
    return items;
}

void ud_write_whole_lines(void)
{
    static char buffer[BUFSIZ];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
}
