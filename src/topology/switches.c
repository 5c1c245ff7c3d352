/* The file of switches. Every host in it is spelled out and sorted, so that a conflict is found
 * whichever hosts the job happens to run on. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/array.h"
#include "src/topology/text.h"
#include "src/topology/topology.h"

enum { NAME_SIZE = 256, MAX_HOSTS = 1 << 20, MAX_DIGITS = 9 };

static const char separators[] = " \t\n,;:=|\"'";

struct host {
    char *name;
    uint32_t owner; /* its switch */
    bool is_slurm;
    size_t line;
};

struct reader {
    struct ud_text text;
    UD_ARRAY(const char *) switches;
    UD_ARRAY(struct host) hosts;
    uint32_t owner; /* the switch of the current line */
    bool is_slurm;  /* the current line is in Slurm's form */
};

static bool begin_switch(struct reader *reader, const char *name)
{
    for (reader->owner = (uint32_t)reader->switches.count; reader->owner--;)
        if (strcasecmp(reader->switches.items[reader->owner], name) == 0)
            return true;
    reader->owner = (uint32_t)reader->switches.count;
    return UD_APPEND(&reader->switches, name) || ud_text_fail(&reader->text, "out of memory");
}

static bool add_host(struct reader *reader, const char *name, size_t length)
{
    if (reader->hosts.count == MAX_HOSTS)
        return ud_text_fail(&reader->text, "more than %d hosts", MAX_HOSTS);
    char *copy = strndup(name, length - (length && name[length - 1] == '.'));
    struct host host = {copy, reader->owner, reader->is_slurm, reader->text.line};
    if (copy && UD_APPEND(&reader->hosts, host))
        return true;
    free(copy);
    return ud_text_fail(&reader->text, "out of memory");
}

/* Returns the number of digits, or 0. */
static int read_number(const char **cursor, unsigned long *number)
{
    *cursor += strspn(*cursor, " ");
    size_t digits = strspn(*cursor, "0123456789");
    *number = strtoul(*cursor, NULL, 10);
    *cursor += digits + strspn(*cursor + digits, " ");
    return digits <= MAX_DIGITS ? (int)digits : 0;
}

/* Adds every host that continues the first `length` bytes of `name` with `rest` of `pattern`. */
static bool expand(struct reader *reader, const char *pattern, const char *rest, char *name,
                   size_t length)
{
    while (length < NAME_SIZE - MAX_DIGITS - 1 && *rest &&
           (isalnum((unsigned char)*rest) || strchr("-_.", *rest)))
        name[length++] = *rest++;
    if (!*rest)
        return add_host(reader, name, length);
    const char *close = strchr(rest, ']');
    if (*rest != '[' || !close || length >= NAME_SIZE - MAX_DIGITS - 1)
        return ud_text_fail(
            &reader->text, "\"%.100s\" is not a host name or a range such as node[01-16]", pattern);
    while (rest != close) {
        unsigned long first = 0;
        rest++;
        int width = read_number(&rest, &first);
        unsigned long last = first;
        if (*rest == '-' && (rest++, !read_number(&rest, &last)))
            width = 0;
        if (!width || first > last || (*rest != ',' && rest != close))
            return ud_text_fail(&reader->text,
                                "\"%.100s\" needs rising numbers, as in node[01-16,20]", pattern);
        for (unsigned long number = first; number <= last; number++) {
            int digits = snprintf(name + length, MAX_DIGITS + 1, "%0*lu", width, number);
            if (!expand(reader, pattern, close + 1, name, length + (size_t)digits))
                return false;
        }
    }
    return true;
}

/* Cuts the next word off a line; brackets hide separators. A key is a word before '='. */
static char *next_word(char **cursor, bool *is_key)
{
    char *word = *cursor + strspn(*cursor, separators);
    char *end = word;
    for (bool hidden = false; *end && (hidden || !strchr(separators, *end)); end++)
        hidden = *end == '[' || (hidden && *end != ']');
    *is_key = end[strspn(end, " \t")] == '=';
    *cursor = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

/* In Slurm's form, only the values of Nodes= are hosts; switches of switches list none. */
static bool read_line(struct reader *reader, char *line)
{
    bool is_key = false;
    const char *name = next_word(&line, &is_key);
    if (!name || (is_key && strcasecmp(name, "BlockSizes") == 0))
        return true;
    bool slurm = is_key && (!strcasecmp(name, "SwitchName") || !strcasecmp(name, "BlockName"));
    if (slurm && (!(name = next_word(&line, &is_key)) || is_key))
        return ud_text_fail(&reader->text, "the switch has no name");

    reader->is_slurm = slurm;
    size_t before = reader->hosts.count;
    bool in_hosts = true;
    bool needs_key = slurm;
    bool of_switches = false;
    for (const char *word; (word = next_word(&line, &is_key));) {
        char host[NAME_SIZE];
        if (needs_key && !is_key)
            return ud_text_fail(&reader->text, "expected Nodes= or Switches= before \"%.100s\"",
                                word);
        needs_key = false;
        if (is_key) {
            in_hosts = strcasecmp(word, "Nodes") == 0;
            if (!in_hosts && strcasecmp(word, "Switches") != 0 &&
                strcasecmp(word, "LinkSpeed") != 0)
                return ud_text_fail(&reader->text,
                                    "\"%.100s=\" is not Nodes=, Switches= or LinkSpeed=", word);
            of_switches |= strcasecmp(word, "Switches") == 0;
        } else if (in_hosts &&
                   !(begin_switch(reader, name) && expand(reader, word, word, host, 0))) {
            return false;
        }
    }
    return of_switches || reader->hosts.count > before ||
           ud_text_fail(&reader->text, "switch \"%.100s\" has no hosts; write them after its name",
                        name);
}

static bool read_lines(struct reader *reader)
{
    for (char *line; (line = ud_text_line(&reader->text));) {
        /* A backslash at the end joins the next line, which lies right behind in the buffer. */
        for (char *part = line; part;) {
            char *end = strchrnul(part, '#');
            while (end > part && isspace((unsigned char)end[-1]))
                end--;
            *end = '\0';
            part = end > part && end[-1] == '\\' ? ud_text_line(&reader->text) : NULL;
            if (part)
                memset(end - 1, ' ', (size_t)(part - end + 1));
        }
        if (!read_line(reader, line))
            return false;
    }
    reader->text.line = 0;
    return reader->hosts.count || ud_text_fail(&reader->text, "no switch with hosts is listed");
}

/* Ignores case. A dot sorts first, so a short name is followed by its qualified forms. */
static int compare_names(const char *a, const char *b)
{
    for (;; a++, b++) {
        int left = *a == '.' ? 1 : tolower((unsigned char)*a);
        int right = *b == '.' ? 1 : tolower((unsigned char)*b);
        if (left != right || !left)
            return left - right;
    }
}

static int by_name(const void *left, const void *right)
{
    const struct host *a = left;
    const struct host *b = right;
    int order = compare_names(a->name, b->name);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* Whether `name` is `stem`, perhaps with a domain. */
static bool qualifies(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    return strncasecmp(name, stem, length) == 0 && (!name[length] || name[length] == '.');
}

static bool agree(struct reader *reader, const char *name, const struct host *a,
                  const struct host *b)
{
    if (a->owner == b->owner)
        return true;
    if (a->line > b->line)
        return agree(reader, name, b, a);
    reader->text.line = b->line;
    return ud_text_fail(
        &reader->text, "host %.80s is under switch %.60s, but line %zu has it under %.60s", name,
        reader->switches.items[b->owner], a->line, reader->switches.items[a->owner]);
}

/* Slurm lets a host stand under several switches, one for each of its links. The first counts. */
static bool sort_hosts(struct reader *reader)
{
    qsort(reader->hosts.items, reader->hosts.count, sizeof *reader->hosts.items, by_name);
    struct host *stem = reader->hosts.items;
    for (struct host *host = stem; host < reader->hosts.items + reader->hosts.count; host++) {
        if (!qualifies(host->name, stem->name))
            stem = host;
        if (host->is_slurm && stem->is_slurm)
            host->owner = stem->owner;
        if (!agree(reader, stem->name, stem, host))
            return false;
    }
    return true;
}

static const struct host *first_from(const struct reader *reader, const char *name)
{
    size_t low = 0;
    for (size_t high = reader->hosts.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(reader->hosts.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return reader->hosts.items + low;
}

/* The file may know the host by a longer name, or by a shorter one. */
static bool look_up(struct reader *reader, const char *name, uint32_t *owner)
{
    const struct host *end = reader->hosts.items + reader->hosts.count;
    const struct host *first = first_from(reader, name);
    *owner = (uint32_t)reader->switches.count;
    for (const struct host *host = first; host < end && qualifies(host->name, name); host++) {
        if (!agree(reader, name, first, host))
            return false;
        *owner = host->owner;
    }
    char stem[NAME_SIZE];
    snprintf(stem, sizeof stem, "%s", name);
    for (char *dot; *owner == reader->switches.count && (dot = strrchr(stem, '.'));) {
        *dot = '\0';
        const struct host *host = first_from(reader, stem);
        if (host < end && compare_names(host->name, stem) == 0)
            *owner = host->owner;
    }
    return true;
}

static void free_reader(struct reader *reader)
{
    for (size_t i = 0; i < reader->hosts.count; i++)
        free(reader->hosts.items[i].name);
    free(reader->hosts.items);
    free(reader->switches.items);
    free(reader->text.bytes);
}

bool ud_read_switches(const char *path, size_t count, const char *const *hosts, uint32_t *switch_of,
                      char message[512])
{
    struct reader reader = {0};
    bool valid =
        ud_text_open(&reader.text, path, message) && read_lines(&reader) && sort_hosts(&reader);
    bool any_listed = count == 0;
    for (size_t i = 0; valid && i < count; i++) {
        valid = look_up(&reader, hosts[i], &switch_of[i]);
        any_listed |= switch_of[i] < reader.switches.count;
    }
    if (valid && any_listed)
        *message = '\0';
    else if (valid)
        ud_text_fail(&reader.text,
                     "lists none of the job's hosts and has no effect: it has names such as %.80s, "
                     "and the job %.80s",
                     reader.hosts.items[0].name, hosts[0]);
    free_reader(&reader);
    return valid;
}

/* Moves the reader's names to `hosts`, in the order in which they were read. */
static bool hand_over(struct reader *reader, struct ud_hosts *hosts)
{
    size_t count = reader->hosts.count;
    char **names = count ? calloc(count, sizeof *names) : NULL;
    if (!names)
        return ud_text_fail(&reader->text, count ? "out of memory" : "no host is named");
    for (size_t i = 0; i < count; i++)
        names[i] = reader->hosts.items[i].name;
    qsort(reader->hosts.items, count, sizeof *reader->hosts.items, by_name);
    for (size_t i = 1; i < count; i++) {
        if (qualifies(reader->hosts.items[i].name, reader->hosts.items[i - 1].name)) {
            free(names);
            return ud_text_fail(&reader->text, "%.100s is named twice",
                                reader->hosts.items[i - 1].name);
        }
    }
    *hosts = (struct ud_hosts){names, count};
    reader->hosts.count = 0;
    return true;
}

bool ud_expand_hosts(const char *list, struct ud_hosts *hosts, char message[512])
{
    struct reader reader = {.text = {.path = "hosts", .message = message, .bytes = strdup(list)}};
    char *cursor = reader.text.bytes;
    bool valid = cursor || ud_text_fail(&reader.text, "out of memory");
    /* "node1:4" would otherwise pass for two hosts. */
    if (strchr(list, ':'))
        valid = ud_text_fail(&reader.text, "give names only; the topology sets the cores");
    bool is_key = false;
    char name[NAME_SIZE];
    for (const char *word; valid && cursor && (word = next_word(&cursor, &is_key));)
        valid = expand(&reader, word, word, name, 0);
    valid = valid && hand_over(&reader, hosts);
    free_reader(&reader);
    return valid;
}

void ud_hosts_free(struct ud_hosts *hosts)
{
    while (hosts->count)
        free(hosts->names[--hosts->count]);
    free(hosts->names);
}
