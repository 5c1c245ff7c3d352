#include "src/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_SIZE = 64 };

struct unit {
    const char *name;
    int64_t value;
};

/* Largest first: a value is printed in the first unit that divides it. */
static const struct unit byte_units[] = {{"TiB", INT64_C(1) << 40},
                                         {"GiB", 1 << 30},
                                         {"MiB", 1 << 20},
                                         {"KiB", 1 << 10},
                                         {"B", 1},
                                         {"g", 1 << 30},
                                         {"m", 1 << 20},
                                         {"k", 1 << 10},
                                         {"tb", INT64_C(1000000000000)},
                                         {"gb", 1000000000},
                                         {"mb", 1000000},
                                         {"kb", 1000},
                                         {NULL, 0}};
static const struct unit time_units[] = {
    {"h", INT64_C(3600000000000)},
    {"s", 1000000000},
    {"ms", 1000000},
    {"us", 1000},
    {"ns", 1},
    {"min", INT64_C(60000000000)},
    {"sec", 1000000000},
    {"µs", 1000},
    {"μs", 1000}, /* the Greek letter, where the one above is the micro sign */
    {NULL, 0}};
static const struct unit no_units[] = {{"", 1}, {NULL, 0}};
static const char separators[] = ",; \t\r\n\"'";
static const char *const truths[] = {"off", "on", "0", "1", "no", "yes", "false", "true", NULL};

static const struct unit *units_of(const struct ud_option *option)
{
    return option->type == UD_BYTES      ? byte_units
           : option->type == UD_DURATION ? time_units
                                         : no_units;
}

static bool is_padding(char c)
{
    return isspace((unsigned char)c) || c == '"' || c == '\'';
}

static const char *skip_byte_order_mark(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

/* `text` in lower case, without the spaces and quotes around it. False if it is too long. */
static bool normalize(const char *text, char word[WORD_SIZE])
{
    text = skip_byte_order_mark(text);
    while (is_padding(*text))
        text++;
    size_t length = strlen(text);
    while (length && is_padding(text[length - 1]))
        length--;
    if (length >= WORD_SIZE)
        return false;
    for (size_t i = 0; i < length; i++)
        word[i] = (char)(text[i] == '-' && i && !isdigit((unsigned char)text[i + 1])
                             ? '_'
                             : tolower((unsigned char)text[i]));
    word[length] = '\0';
    return true;
}

const struct ud_option *ud_option_named(const char *name)
{
    char word[WORD_SIZE];
    for (size_t i = 0; normalize(name, word) && i < ud_option_count; i++)
        if (strcmp(word, ud_options[i].name) == 0)
            return &ud_options[i];
    return NULL;
}

static bool parse_word(const char *const *words, const char *word, int64_t *value)
{
    for (*value = 0; words[*value]; ++*value) {
        const char *choice = words[*value];
        if (strcmp(word, choice) == 0 ||
            (strncmp(choice, "tree_", 5) == 0 && strcmp(word, choice + 5) == 0))
            return true;
    }
    return false;
}

static int64_t all_choices(const struct ud_option *option)
{
    int count = 0;
    while (option->choices[count])
        count++;
    return (INT64_C(1) << count) - 1;
}

/* A list such as "allreduce, MPI_Barrier". */
static bool parse_words(const struct ud_option *option, const char *text, int64_t *value)
{
    *value = 0;
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        char item[WORD_SIZE];
        char word[WORD_SIZE];
        int64_t choice = 0;
        size_t length = strcspn(text, separators);
        snprintf(item, sizeof item, "%.*s", (int)ud_min(length, WORD_SIZE), text);
        text += length;
        normalize(item, word);
        if (strcmp(word, "all") == 0)
            *value = all_choices(option);
        else if (parse_word(option->choices, strncmp(word, "mpi_", 4) ? word : word + 4, &choice))
            *value |= INT64_C(1) << choice;
        else if (strcmp(word, "none") != 0)
            return false;
    }
    return true;
}

static bool drop_ending(char *word, const char *ending)
{
    size_t length = strlen(word), drop = strlen(ending);
    if (length <= drop || strcmp(word + length - drop, ending) != 0)
        return false;
    word[length - drop] = '\0';
    return true;
}

/* Rewrites a rate's unit as that of a size, and returns whether it counted bits. `word` is `text`
 * in lower case. A small b means bits, except in a plain "gib", which is a size as people type it.
 */
static bool rewrite_rate(const char *text, char *word)
{
    bool per_second =
        drop_ending(word, "/s") || drop_ending(word, "/sec") || drop_ending(word, "ps");
    if (drop_ending(word, "its") || drop_ending(word, "it"))
        return true;
    if (drop_ending(word, "ytes") || drop_ending(word, "yte"))
        return false;
    return strchr(text, 'b') && (per_second || !strstr(word, "ib"));
}

/* Read by hand, since strtod would follow the application's locale. */
static bool parse_quantity(const struct ud_option *option, const char *word, int64_t *value)
{
    char *rest = NULL;
    errno = 0;
    int64_t whole = strtoll(word, &rest, 10);
    if (errno || *word == '-' ||
        (rest == word && !(*word == '.' && isdigit((unsigned char)word[1]))))
        return false;
    double fraction = 0;
    if (*rest == '.' && option->type != UD_NUMBER) {
        const char *point = rest++;
        rest += strspn(rest, "0123456789");
        for (const char *digit = rest - 1; digit > point; digit--)
            fraction = (fraction + (*digit - '0')) / 10;
    }
    rest += strspn(rest, " ");

    size_t length = strlen(rest);
    int64_t scale = length ? 0 : option->unit ? option->unit : 1;
    for (const struct unit *unit = units_of(option); length && unit->name; unit++)
        if (strcasecmp(rest, unit->name) == 0)
            scale = unit->value;
    return scale && !__builtin_mul_overflow(whole, scale, value) &&
           !__builtin_add_overflow(*value, (int64_t)(fraction * (double)scale + 0.5), value);
}

bool ud_parse_ranks(const char *text, uint32_t ranks, bool *listed)
{
    text = skip_byte_order_mark(text);
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        unsigned long bounds[2] = {0, 0};
        for (int side = 0; side < 2; side++) {
            char *end = NULL;
            if (!isdigit((unsigned char)*text))
                return false;
            bounds[side] = bounds[1] = strtoul(text, &end, 10);
            text = end + strspn(end, " ");
            if (side || *text != '-')
                break;
            text += 1 + strspn(text + 1, " ");
        }
        if (bounds[0] > bounds[1] || bounds[1] >= ranks)
            return false;
        if (listed)
            memset(listed + bounds[0], true, bounds[1] - bounds[0] + 1);
    }
    return true;
}

static bool allows_auto(const struct ud_option *option)
{
    return option->type != UD_CHOICE && strcmp(option->fallback, "auto") == 0;
}

static bool parse_value(const struct ud_option *option, const char *text, void *field)
{
    if (ud_option_is_text(option)) {
        if (option->type == UD_RANKS && !ud_parse_ranks(text, UD_MAX_RANKS, NULL))
            return false;
        *(const char **)field = text;
        return true;
    }
    char word[WORD_SIZE];
    int64_t value = UD_CHOOSE;
    if (option->type == UD_CHOICES) {
        bool valid =
            parse_words(option, text[strspn(text, separators)] ? text : option->fallback, &value);
        if (valid)
            *(int64_t *)field = value;
        return valid;
    }
    bool valid = normalize(text, word) && (*word || normalize(option->fallback, word));
    if (option->type == UD_CHOICE) {
        valid = valid && parse_word(option->choices, word, &value);
    } else if (option->type == UD_SWITCH_ON_OFF) {
        valid = valid && parse_word(truths, word, &value);
        value %= 2;
    } else if (valid && !(allows_auto(option) && strcmp(word, "auto") == 0)) {
        bool in_bits = option->is_rate && rewrite_rate(text, word);
        valid = parse_quantity(option, word, &value);
        value /= in_bits ? 8 : 1;
        valid = valid && value >= option->min && value <= option->max;
    }
    if (valid)
        *(int64_t *)field = value;
    return valid;
}

bool ud_option_parse(const struct ud_option *option, const char *spelling, const char *text,
                     void *target, char message[UD_MESSAGE_SIZE])
{
    if (parse_value(option, text, (char *)target + option->offset))
        return true;
    char allowed[UD_MESSAGE_SIZE / 2];
    ud_option_allowed(option, allowed, sizeof allowed);
    snprintf(message, UD_MESSAGE_SIZE, "%.64s=\"%.100s\" is not valid; allowed: %s", spelling, text,
             allowed);
    return false;
}

struct ud_settings ud_default_settings(void)
{
    struct ud_settings settings = {0};
    for (const struct ud_option *option = ud_options; option < ud_options + ud_option_count;
         option++)
        parse_value(option, option->fallback, (char *)&settings + option->offset);
    return settings;
}

void ud_option_variable(const struct ud_option *option, char *name, size_t size)
{
    snprintf(name, size, "UNDYING_%s", option->name);
    for (; *name; name++)
        *name = (char)toupper((unsigned char)*name);
}

bool ud_settings_from_environment(struct ud_settings *settings, char message[UD_MESSAGE_SIZE])
{
    for (const struct ud_option *option = ud_options; option < ud_options + ud_option_count;
         option++) {
        char own[WORD_SIZE];
        ud_option_variable(option, own, sizeof own);
        const char *names[] = {own, option->aliases[0], option->aliases[1], NULL};
        for (const char **name = names; *name; name++) {
            const char *text = getenv(*name);
            if (!text || !*text)
                continue;
            if (!ud_option_parse(option, *name, text, settings, message))
                return false;
            break;
        }
    }
    return true;
}

static void format_quantity(const struct ud_option *option, int64_t value, char *text, size_t size)
{
    const struct unit *unit = units_of(option);
    while (value % unit->value)
        unit++;
    snprintf(text, size, "%" PRId64 "%s", value / unit->value, value ? unit->name : "");
}

static void list_choices(const struct ud_option *option, int64_t chosen, const char *separator,
                         char *text, size_t size)
{
    for (size_t i = 0, used = 0; option->choices[i] && used < size; i++)
        if (chosen >> i & 1)
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? separator : "",
                                     option->choices[i]);
}

void ud_option_format(const struct ud_option *option, const void *target, char *text, size_t size)
{
    const void *field = (const char *)target + option->offset;
    if (ud_option_is_text(option)) {
        snprintf(text, size, "%s", *(const char *const *)field);
        return;
    }
    int64_t value = *(const int64_t *)field;
    if (option->type == UD_CHOICE || option->type == UD_SWITCH_ON_OFF)
        snprintf(text, size, "%s", (option->choices ? option->choices : truths)[value]);
    else if (option->type == UD_CHOICES && (!value || value == all_choices(option)))
        snprintf(text, size, value ? "all" : "none");
    else if (option->type == UD_CHOICES)
        list_choices(option, value, ",", text, size);
    else if (value == UD_CHOOSE)
        snprintf(text, size, "auto");
    else
        format_quantity(option, value, text, size);
}

void ud_option_allowed(const struct ud_option *option, char *text, size_t size)
{
    char low[WORD_SIZE];
    char high[WORD_SIZE];
    switch (option->type) {
    case UD_CHOICE:
        list_choices(option, all_choices(option), ", ", text, size);
        break;
    case UD_CHOICES: {
        size_t used = (size_t)snprintf(text, size, "all, none, or a list of ");
        list_choices(option, all_choices(option), ", ", text + used, size - used);
        break;
    }
    case UD_SWITCH_ON_OFF:
        snprintf(text, size, "on, off");
        break;
    case UD_RANKS:
        snprintf(text, size, "ranks and ranges, such as 1,4-6");
        break;
    case UD_PATH:
    case UD_TEXT:
        snprintf(text, size, option->type == UD_PATH ? "a file name" : "text");
        break;
    default:
        format_quantity(option, option->min, low, sizeof low);
        format_quantity(option, option->max, high, sizeof high);
        snprintf(text, size, "%s%s %s %s%s", allows_auto(option) ? "auto, " : "", low,
                 option->max == INT64_MAX ? "or" : "to", option->max == INT64_MAX ? "more" : high,
                 option->unit == 0      ? ""
                 : option->unit == 1000 ? " (a bare number is in us)"
                                        : " (a bare number is in s)");
    }
}
