/* Keeping a new attempt off the hosts that were lost. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/launch/dialect.h"
#include "src/launch/launcher.h"

/* An entry begins with its host, as in "node1:4" and "node1 slots=4". Open MPI drops the domain. */
static bool is_lost(const char *entry, const struct ud_words *lost)
{
    entry += strspn(entry, " \t");
    for (size_t i = 0; i < lost->count; i++) {
        size_t length = strlen(lost->items[i]);
        if (strncmp(entry, lost->items[i], length) == 0 && strchr(":., \t\r\n", entry[length]))
            return true;
    }
    return false;
}

/* Adds one word: `prefix`, and the names with commas between them. */
static void add_list(struct ud_words *options, const char *prefix, const struct ud_words *names)
{
    char *list = NULL;
    FILE *out = open_memstream(&list, &(size_t){0});
    UD_MUST_ALLOCATE(out);
    for (size_t i = 0; i < names->count; i++)
        fprintf(out, "%s%s", i ? "," : "", names->items[i]);
    UD_MUST_ALLOCATE(fclose(out) == 0);
    ud_words_add(options, "%s%s", prefix, list);
    free(list);
}

static void add_filtered_list(struct ud_words *options, char *list, const struct ud_words *lost)
{
    struct ud_words kept = {0};
    for (const char *entry = NULL; (entry = strsep(&list, ","));)
        if (!is_lost(entry, lost))
            ud_words_add(&kept, "%s", entry);
    add_list(options, "", &kept);
    ud_words_free(&kept);
}

/* The copy lives in memory for as long as this process does. */
static void add_filtered_file(struct ud_words *options, const char *path,
                              const struct ud_words *lost)
{
    FILE *file = fopen(path, "re");
    int copy = file ? memfd_create("undying-hosts", MFD_CLOEXEC) : -1;
    if (copy < 0)
        err(EXIT_FAILURE, "cannot copy the file of hosts, %s", path);
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        if (!is_lost(line, lost))
            dprintf(copy, "%s", line);
    free(line);
    fclose(file);
    ud_words_add(options, "/proc/%d/fd/%d", getpid(), copy);
}

/* The MPIs' launchers cannot exclude a host. So the user's own list is given again without the lost
 * ones, which lets spare hosts in it take their ranks. Returns whether there is such a list. */
static bool filter_users_hosts(struct ud_words *options, const struct ud_words *lost)
{
    struct ud_words filtered = {0};
    bool found = false;
    for (size_t i = 0; i < options->count; i++) {
        char *option = options->items[i];
        bool is_file = ud_option_is(option, "f hostfile machinefile machine default-hostfile");
        if (!is_file && !ud_option_is(option, "H host hosts hostlist")) {
            ud_words_add(&filtered, "%s", option);
            continue;
        }
        char *equals = strchr(option, '=');
        char *value = equals ? equals + 1 : options->items[++i];
        ud_words_add(&filtered, "%.*s", (int)strcspn(option, "="), option);
        if (value && is_file)
            add_filtered_file(&filtered, value, lost);
        else if (value)
            add_filtered_list(&filtered, value, lost);
        found = true;
    }
    ud_words_free(options);
    *options = filtered;
    return found;
}

/* Removes one of srun's options in all its spellings, and adds the values to `values`. */
static void take_out(struct ud_words *options, const char *name, char letter,
                     struct ud_words *values)
{
    struct ud_words kept = {0};
    for (size_t i = 0; i < options->count; i++) {
        const char *option = options->items[i];
        bool is_short = option[0] == '-' && option[1] == letter;
        if (!is_short && !ud_option_is(option, name)) {
            ud_words_add(&kept, "%s", option);
            continue;
        }
        const char *rest = is_short ? option + 2 : strchrnul(option, '=');
        ud_words_add(values, "%s", *rest ? rest + !is_short : options->items[++i]);
    }
    ud_words_free(options);
    *options = kept;
}

/* The last of two equal options counts for srun, so these override the user's and the batch
 * script's. The same ranks must fit on fewer nodes, unless the allocation has some to spare. */
static void exclude_from_step(struct ud_launch *launch, const struct ud_words *lost, size_t used)
{
    struct ud_line *line = &launch->line;
    size_t nodes = ud_variable_number("SLURM_JOB_NUM_NODES", 0);
    size_t left =
        nodes > launch->avoided.count ? ud_min(nodes - launch->avoided.count, used) : used;
    struct ud_words hosts = {0};
    take_out(&line->foreign, "nodelist", 'w', &hosts); /* srun would insist on each of them */
    ud_words_free(&hosts);
    take_out(&line->foreign, "exclude", 'x', &hosts);
    ud_words_add_all(&hosts, lost);
    add_list(&line->foreign, "--exclude=", &hosts);
    ud_words_free(&hosts);
    /* The last step holds its resources until Slurm has noticed the loss. */
    ud_words_add(&line->foreign, "--overlap");
    if (left == used)
        return;
    ud_words_add(&line->foreign, "--nodes=%zu", left);
    ud_words_add(&line->foreign, "--ntasks-per-node=%zu", (line->ranks + left - 1) / left);
    ud_words_add(&line->foreign, "--overcommit");
}

void ud_avoid_hosts(struct ud_launch *launch, const struct ud_words *lost,
                    const struct ud_words *working)
{
    struct ud_line *line = &launch->line;
    /* If all seem lost, the launcher has killed the relays, and nothing is known. */
    if (!lost->count || !working->count)
        return;
    for (size_t i = 0; i < lost->count; i++)
        if (!ud_words_have(&launch->avoided, lost->items[i]))
            ud_words_add(&launch->avoided, "%s", lost->items[i]);
    if (line->launcher == UD_SRUN) {
        exclude_from_step(launch, lost, lost->count + working->count);
        return;
    }
    if (!filter_users_hosts(&line->foreign, lost)) {
        ud_words_add(&line->foreign, line->launcher == UD_HYDRA ? "-hosts" : "--host");
        add_list(&line->foreign, "", working);
    }
    if (line->launcher == UD_OPEN_MPI && !ud_words_have(&line->foreign, "--oversubscribe"))
        ud_words_add(&line->foreign, "--oversubscribe");
}
