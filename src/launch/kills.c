#include "src/launch/kills.h"

#include <stdio.h>
#include <string.h>

#include "src/options/options.h"

static bool parse_value(const struct ud_option *option, const char *text, size_t length,
                        void *value)
{
    char part[64];
    char message[UD_MESSAGE_SIZE];
    snprintf(part, sizeof part, "%.*s", (int)length, text);
    return length && length < sizeof part && ud_option_parse(option, "", part, value, message);
}

static bool parse_times(struct ud_kill *kill, const char *text)
{
    static const struct ud_option time = {"time", .type = UD_DURATION, .unit = UD_SECOND,
                                          .max = 1000000 * UD_SECOND, .fallback = "0"};
    const char *dash = strchr(text, '-');
    const char *last = dash ? dash + 1 : text;
    return parse_value(&time, text, strcspn(text, "-"), &kill->earliest) &&
           parse_value(&time, last, strlen(last), &kill->latest) && kill->earliest <= kill->latest;
}

bool ud_kill_parse(struct ud_kill *kill, const char *text)
{
    static const struct ud_option number = {"rank", .type = UD_NUMBER, .max = INT32_MAX,
                                            .fallback = "0"};
    *kill = (struct ud_kill){.rank = UD_NOBODY, .latest = 10 * UD_SECOND};
    const char *at = strchr(text, '@');
    if (!at)
        return strcmp(text, "random") == 0;
    int64_t rank = UD_NOBODY;
    if (strncmp(text, "random@", strlen("random@")) != 0 &&
        !parse_value(&number, text, (size_t)(at - text), &rank))
        return false;
    kill->rank = (uint32_t)rank;
    return strcmp(at + 1, "random") == 0 || parse_times(kill, at + 1);
}

static uint64_t draw(struct ud_kills *kills, uint64_t choices)
{
    return ud_mix(kills->random++) % choices;
}

static int by_time(const void *left, const void *right)
{
    ud_time a = ((const struct ud_kill *)left)->earliest;
    ud_time b = ((const struct ud_kill *)right)->earliest;
    return (a > b) - (a < b);
}

void ud_kills_draw(struct ud_kills *kills, const struct ud_kill *wishes, size_t count,
                   uint64_t seed)
{
    kills->random = seed;
    for (size_t i = 0; i < count; i++) {
        struct ud_kill kill = wishes[i];
        kill.earliest += draw(kills, kill.latest - kill.earliest + 1);
        UD_MUST_ALLOCATE(UD_APPEND(&kills->plan, kill));
    }
    if (count)
        qsort(kills->plan.items, count, sizeof *kills->plan.items, by_time);
}

ud_time ud_kills_next_time(const struct ud_kills *kills)
{
    return kills->done < kills->plan.count ? kills->plan.items[kills->done].earliest : UD_NEVER;
}

static bool is_running(const struct ud_tally *tally, uint32_t rank)
{
    return rank < tally->fates.count && !tally->fates.items[rank].report.ending;
}

/* The report of an earlier victim may still be on its way. */
static bool is_named(const struct ud_kills *kills, uint32_t rank)
{
    for (size_t i = 0; i < kills->plan.count; i++)
        if (kills->plan.items[i].rank == rank)
            return true;
    return false;
}

uint32_t ud_kills_take(struct ud_kills *kills, const struct ud_tally *tally)
{
    struct ud_kill *kill = &kills->plan.items[kills->done++];
    if (kill->rank != UD_NOBODY)
        return is_running(tally, kill->rank) ? kill->rank : UD_NOBODY;
    uint32_t victim = UD_NOBODY;
    for (uint32_t rank = 0, candidates = 0; rank < tally->fates.count; rank++)
        if (is_running(tally, rank) && !is_named(kills, rank) && draw(kills, ++candidates) == 0)
            victim = rank;
    return kill->rank = victim;
}
