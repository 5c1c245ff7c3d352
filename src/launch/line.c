#include "src/launch/line.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "src/launch/dialect.h"

/* Each function that takes an option returns how many words it has used, or 0 after this. */
__attribute__((format(printf, 2, 3))) static int refuse(struct ud_line *line, const char *format,
                                                        ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(line->error, sizeof line->error, format, values);
    va_end(values);
    return 0;
}

static int refuse_several_programs(struct ud_line *line, const char *word)
{
    return refuse(line,
                  "\"%s\" would start several programs, and only the first under a supervisor; "
                  "start one script that chooses the program by its rank",
                  word);
}

static bool is_end(const char *word)
{
    return !word || strcmp(word, "--") == 0;
}

static bool is_executable(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_mode & S_IXUSR;
}

static bool is_program(const char *word)
{
    bool found = is_executable(word);
    const char *folders = strchr(word, '/') ? NULL : getenv("PATH");
    while (!found && folders && *folders) {
        char path[PATH_MAX];
        size_t length = strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", (int)length, folders, word);
        found = is_executable(path);
        folders += length + (folders[length] == ':');
    }
    return found;
}

static int take(struct ud_line *line, struct ud_words *into, char *const *words, int values)
{
    for (int i = 0; i <= values; i++) {
        if (is_end(words[i]))
            return refuse(line, "%s needs %s", words[0], values == 1 ? "a value" : "two values");
        ud_words_add(into, "%s", words[i]);
    }
    return 1 + values;
}

static bool is_count(const char *option)
{
    return ud_option_is(option, "n np ntasks") ||
           (option[1] == 'n' && isdigit((unsigned char)option[2]));
}

/* Every launcher's spelling is understood, since each of them is given "-n RANKS" in the end. */
static int take_count(struct ud_line *line, char *const *words)
{
    const char *equals = strchr(words[0], '=');
    bool apart = !equals && !isdigit((unsigned char)words[0][2]);
    const char *text = apart ? words[1] : equals ? equals + 1 : words[0] + 2;
    char *end = NULL;
    unsigned long ranks = text && isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;
    if (!ranks || ranks > INT_MAX || *end)
        return refuse(line, "%s needs a number of ranks, not \"%s\"", words[0], text ? text : "");
    line->ranks = (uint32_t)ranks;
    return 1 + apart;
}

/* Only "--" can show where the values of an unknown option end. It may be the program's own "--",
 * though, so a value that could be the program is refused too. */
static int take_unknown(struct ud_line *line, char *const *words)
{
    if (strchr(words[0], '='))
        return take(line, &line->foreign, words, 0);
    int values = 0;
    while (words[1 + values] && words[1 + values][0] != '-')
        values++;
    char *const *end = words;
    while (!is_end(*end))
        end++;
    if (!*end)
        return refuse(line,
                      "%s is not an option that this command knows. If it is the launcher's, end "
                      "the options with \"--\": ... %s [VALUE] -- PROGRAM [ARGUMENTS]",
                      words[0], words[0]);
    for (int i = 1; i <= values; i++)
        if (is_program(words[i]))
            return refuse(line,
                          "\"%s\" could be the program, or a value of %s; write \"%s -- %s\" or "
                          "\"%s=%s\"",
                          words[i], words[0], words[0], words[i], words[0], words[i]);
    return take(line, &line->foreign, words, values);
}

static int take_option(struct ud_line *line, char *const *words)
{
    int values = line->own_values(line->context, words[0], words[1]);
    if (values >= 0)
        return take(line, &line->own, words, values);
    if (is_count(words[0]))
        return take_count(line, words);
    if (ud_option_is(words[0], "configfile app multi-prog"))
        return refuse_several_programs(line, words[0]);
    if (line->launcher == UD_SRUN && strcmp(words[0], "-ppn") == 0)
        return take(line, &line->foreign, (char *[]){"--ntasks-per-node", words[1]}, 1);
    values = ud_launcher_values(line->launcher, words[0], words[1]);
    return values == UD_UNKNOWN_OPTION ? take_unknown(line, words)
                                       : take(line, &line->foreign, words, values);
}

/* A colon is an argument like any other, unless a second command line could follow it. */
static bool take_program(struct ud_line *line, char *const *words)
{
    for (; *words; words++) {
        if (strcmp(*words, ":") == 0 && words[1] && (words[1][0] == '-' || is_program(words[1])))
            return refuse_several_programs(line, ":");
        ud_words_add(&line->program, "%s", *words);
    }
    return true;
}

bool ud_line_read(struct ud_line *line, char *const *words)
{
    while (!is_end(*words) && **words == '-') {
        int used = take_option(line, words);
        if (!used)
            return false;
        words += used;
    }
    if (ud_words_have(&line->foreign, ":"))
        return refuse_several_programs(line, ":");
    return take_program(line, words + (*words && is_end(*words)));
}

void ud_line_free(struct ud_line *line)
{
    ud_words_free(&line->own);
    ud_words_free(&line->foreign);
    ud_words_free(&line->program);
}
