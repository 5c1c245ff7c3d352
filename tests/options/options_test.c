#include "src/options/options.h"

#include <criterion/criterion.h>

#include "src/sim/support.h"

enum { INVALID = -99 };

static int64_t value_in(const struct ud_settings *settings, const struct ud_option *option)
{
    return *(const int64_t *)((const char *)settings + option->offset);
}

static int64_t parsed(const char *name, const char *text)
{
    struct ud_settings settings = ud_default_settings();
    const struct ud_option *option = ud_option_named(name);
    char message[UD_MESSAGE_SIZE];
    return ud_option_parse(option, name, text, &settings, message) ? value_in(&settings, option)
                                                                   : INVALID;
}

Test(options, take_values_as_people_type_them)
{
    static const struct {
        const char *name, *text;
        int64_t value;
    } cases[] = {
        {"dissemination", " Tree-Lame\r\n", UD_LAME},
        {"dissemination", "\xef\xbb\xbf'binomial_in_order'", UD_BINOMIAL_IN_ORDER},
        {"dissemination", "tree", INVALID},
        {"Gossip-Seed", "9223372036854775807", INT64_MAX},
        {"gossip_seed", "9223372036854775808", INVALID},
        {"distance", "0", 0},
        {"distance", "AUTO", UD_CHOOSE},
        {"distance", "", UD_CHOOSE},
        {"distance", "-1", INVALID},
        {"distance", "65", INVALID},
        {"k", "auto", INVALID},
        {"k", "2.5", INVALID},
        {"k", "3x", INVALID},
        {"chunk", "16 kib", 16384},
        {"chunk", "1.5k", 1536},
        {"window", "10MB", 10000000},
        {"count_max", "99999999999 TiB", INVALID},
        {"bandwidth", "12.5 GB/s", 12500000000},
        {"bandwidth", "100Gb/s", 12500000000},
        {"bandwidth", "100 Gbit/s", 12500000000},
        {"bandwidth", "100GBIT", 12500000000},
        {"bandwidth", "100gbps", 12500000000},
        {"bandwidth", "100Gb", 12500000000},
        {"bandwidth", "1.6Tb/s", 200000000000},
        {"bandwidth", "8Gib/s", 1 << 30},
        {"bandwidth", "1gib", 1 << 30},
        {"bandwidth", "2 Gbytes/sec", 2000000000},
        {"bandwidth", "2GBps", 2000000000},
        {"bandwidth", "1kb/s", INVALID},
        {"window", "10MB/s", INVALID},
        {"latency", "2", 2000},
        {"latency", ".35", 350},
        {"latency", "1.2µs", 1200},
        {"latency", ".", INVALID},
        {"latency", "2s", INVALID},
        {"silence_limit", "2 min", 120000000000},
        {"detection_delay", "0.25", 250000000},
        {"thread", "No", 0},
        {"stats", "TRUE", 1},
        {"stats", "2", INVALID},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_eq(parsed(cases[i].name, cases[i].text), cases[i].value, "%s=%s", cases[i].name,
                     cases[i].text);
    cr_expect_null(ud_option_named("distanse"));
}

Test(options, every_default_is_valid)
{
    struct ud_settings settings;
    char message[UD_MESSAGE_SIZE];
    for (const struct ud_option *option = ud_options; option < ud_options + ud_option_count;
         option++)
        cr_expect(ud_option_parse(option, option->name, option->fallback, &settings, message), "%s",
                  message);
}

Test(options, the_environment_takes_the_names_of_libdying)
{
    clearenv();
    setenv("TREE_TYPE", "lame", 1);
    setenv("CORR_DIST", "7", 1);
    setenv("TREE_LAME_K", "3", 1);
    setenv("UNDYING_K", "4", 1);
    setenv("DYING_LIST", "", 1);
    struct ud_settings settings = ud_default_settings();
    char message[UD_MESSAGE_SIZE];
    cr_assert(ud_settings_from_environment(&settings, message));
    cr_assert(settings.wishes.dissemination == UD_LAME && settings.wishes.distance == 7);
    cr_assert_eq(settings.wishes.k, 4, "the library's own name wins");

    setenv("CORRT_DIST", "far", 1);
    cr_assert_not(ud_settings_from_environment(&settings, message));
    cr_assert_str_eq(message, "CORRT_DIST=\"far\" is not valid; allowed: auto, 0 to 64");
}

Test(options, rank_lists_take_any_separator)
{
    bool listed[10] = {0};
    cr_assert(ud_parse_ranks("\"1; 3,,5 - 7 9\"\r\n", 10, listed));
    cr_assert_arr_eq(listed, ((bool[]){0, 1, 0, 1, 0, 1, 1, 1, 0, 1}), sizeof listed);
    static const char *const bad[] = {
        "10", "3-1", "-1", "1-", "1-2-3", "1x", "99999999999999999999"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        cr_expect_not(ud_parse_ranks(bad[i], 10, listed), "%s", bad[i]);
}

/* What is accepted is in range and survives printing; what is refused changes nothing. */
Test(options, fuzz)
{
    static const char *const pieces[] = {
        "0",    "1",  "9",     "64",   "99999999999", ".", "-",    " ",  "k",  "MiB", "s", "/s",
        "auto", "on", "tree_", "lame", "\"",          ",", "\xff", "%n", "Gb", "it",  "ps"};
    const struct ud_settings defaults = ud_default_settings();
    uint64_t dice = 1;
    uint32_t accepted = 0;
    for (int round = 0; round < 50000; round++) {
        char text[512] = "";
        char *end = text;
        for (uint32_t count = ud_roll(&dice, round % 50 ? 5 : 40); count; count--)
            end = stpcpy(end, pieces[ud_roll(&dice, sizeof pieces / sizeof *pieces)]);
        ud_parse_ranks(text, 65, (bool[65]){0});

        const struct ud_option *option = &ud_options[ud_roll(&dice, (uint32_t)ud_option_count)];
        struct ud_settings settings = defaults;
        char message[UD_MESSAGE_SIZE];
        if (!ud_option_parse(option, "x", text, &settings, message)) {
            cr_assert(value_in(&settings, option) == value_in(&defaults, option) &&
                      strstr(message, "allowed: "));
        } else if (!ud_option_is_text(option)) {
            int64_t value = value_in(&settings, option);
            cr_assert(!option->max || value == UD_CHOOSE ||
                      (value >= option->min && value <= option->max));
            ud_option_format(option, &settings, message, sizeof message);
            cr_assert_eq(parsed(option->name, message), value, "%s=%s", option->name, text);
            accepted++;
        }
    }
    cr_assert_gt(accepted, 1000);
}

Test(options, take_lists_of_operations_as_people_type_them)
{
    cr_assert_eq(parsed("collectives", " MPI_Allreduce; Barrier,\r\n"),
                 1 << UD_ALLREDUCE | 1 << UD_BARRIER);
    cr_assert_eq(parsed("collectives", " "), (1 << UD_OPERATIONS) - 1);
    cr_assert_eq(parsed("collectives", "none"), 0);
    char message[UD_MESSAGE_SIZE];
    cr_assert_not(ud_option_parse(ud_option_named("collectives"), "x", "bcast,scan",
                                  &(struct ud_settings){0}, message));
    cr_assert(strstr(message, "a list of bcast, barrier"));
}

Test(options, an_unknown_variable_has_a_nearest_setting)
{
    static const char *const cases[][2] = {
        {"UNDYING_DISTANSE", "distance"},      {"UNDYING_STALL", "stall_limit"},
        {"UNDYING_ONDEATH", "on_death"},       {"undying_stats", "stats"},
        {"UNDYING_COLLECTIVE", "collectives"}, {"UNDYING_THREADS", "thread"},
        {"UNDYING_SEED", "gossip_seed"},       {"UNDYING_WINDOW_SIZE", "window"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_eq(ud_option_meant_by(cases[i][0]), ud_option_named(cases[i][1]), "%s",
                     cases[i][0]);
    for (size_t i = 0; i < ud_option_count; i++) {
        char name[64];
        ud_option_variable(&ud_options[i], name, sizeof name);
        cr_expect_null(ud_option_meant_by(name), "%s", name);
    }
    cr_expect_null(ud_option_meant_by("UNDYING_RUN_RECORD"));
    cr_expect_null(ud_option_meant_by("PATH"));
}
