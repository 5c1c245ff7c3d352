/* What the files of `undying sim` and `undying plan` share. */
#ifndef UNDYING_CLI_SIM_SIM_H
#define UNDYING_CLI_SIM_SIM_H

#include "src/cli/cli.h"
#include "src/sim/logp.h"

#define UD_FLAG(arguments, name, kind, otherwise, ...)                                             \
    .option = {#name, .type = (kind), .offset = offsetof(arguments, name),                         \
               .fallback = (otherwise), __VA_ARGS__}
#define UD_PLANNING_SETTINGS                                                                       \
    "dissemination", "k", "correction", "distance", "gossip_seed", "gossip_rounds", "chunk",       \
        "latency", "overhead", "gap", "bandwidth", "dying_list"

enum { UD_SIM_RANKS = 1 << 24, UD_TIMELINE = UD_CSV + 1 };
enum { UD_AGREEMENT = UD_OPERATIONS }; /* a choice of --collective */
enum ud_test {
    UD_NO_TEST,
    UD_ADVERSARY,
    UD_EVERY_DEATH,
    UD_COLLECTIVES,
    UD_COLLECTIVES_EVERY_DEATH,
    UD_MEMBERSHIP
};

struct ud_sim_arguments {
    const char *ranks, *bytes, *dead; /* lists to sweep */
    int64_t collective, uneven, late, broadcasts, runs, seed, repair, min_patience;
    int64_t ranks_per_node, scattered, placement, node_latency, node_overhead, node_bandwidth;
    int64_t dead_nodes, death_time, known;
    int64_t test, trace, format;
    struct ud_settings settings;
};

/* sim.c */
/* One number out of a list that was given as `option`. Exits if it is not valid. */
int64_t ud_number_in(const char *text, const char *option, enum ud_option_type type, int64_t min,
                     int64_t max);
/* By rank, those in the setting `dying_list`. Exits if it names others. */
bool *ud_listed_dead(const struct ud_settings *settings, uint32_t ranks);
/* Shown on a terminal only, and wiped when all is done. */
void ud_show_progress(uint64_t done, uint64_t total);

int ud_sweep(const struct ud_sim_arguments *arguments);
int ud_test_protocol(const struct ud_sim_arguments *arguments);
void ud_draw_timeline(const struct ud_study *study);

#endif
