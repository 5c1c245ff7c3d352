/* A misspelt variable would otherwise leave its setting at the default without a word. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "src/options/options.h"

enum { NAME_SIZE = 64 };

static const char prefix[] = "UNDYING_";

/* The beginnings of the names that the library's own processes pass to each other. */
static const char *const internal[] = {"UNDYING_RUN_", NULL};

/* The fewest edits that turn `typed` into part of `known`, times NAME_SIZE, plus the letters of
 * `known` outside that part. So UNDYING_STALL is nearer to STALL_LIMIT than to STATS. */
static size_t distance(const char *typed, const char *known)
{
    size_t length = strlen(known);
    size_t row[NAME_SIZE];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0];
        row[0] += NAME_SIZE;
        for (size_t j = 1; j <= length; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)*typed) == known[j - 1] ? 0U : NAME_SIZE);
            diagonal = row[j];
            row[j] = ud_min(replace, ud_min(row[j], row[j - 1]) + NAME_SIZE);
        }
    }
    size_t best = SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        best = ud_min(best, row[j] + length - j);
    return best;
}

static bool is_internal(const char *name)
{
    for (const char *const *start = internal; *start; start++)
        if (strncmp(name, *start, strlen(*start)) == 0)
            return true;
    return false;
}

const struct ud_option *ud_option_meant_by(const char *name)
{
    if (strncasecmp(name, prefix, strlen(prefix)) != 0 || is_internal(name))
        return NULL;
    const struct ud_option *nearest = ud_options;
    const char *typed = name + strlen(prefix);
    for (size_t i = 1; i < ud_option_count; i++)
        if (distance(typed, ud_options[i].name) < distance(typed, nearest->name))
            nearest = &ud_options[i];
    char variable[NAME_SIZE];
    ud_option_variable(nearest, variable, sizeof variable);
    return strcmp(name, variable) == 0 ? NULL : nearest;
}

void ud_warn_of_unknown_variables(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[NAME_SIZE];
        char meant[NAME_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const struct ud_option *option = ud_option_meant_by(name);
        if (!option)
            continue;
        ud_option_variable(option, meant, sizeof meant);
        fprintf(stderr, "undying: %s is not a setting and has no effect; the nearest is %s\n", name,
                meant);
    }
}
