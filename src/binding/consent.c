/* The first step of set-up. Ranks with different settings would plan differently, so it compares
 * them. One reduction does that and surveys the job; only a difference takes more, to explain it.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "src/binding/machine.h"
#include "src/binding/meeting.h"
#include "src/binding/wiring.h"
#include "src/transport/resources.h"

enum { MAX_OPTIONS = 64, SHOWN = 56 };

#define UNKNOWN UINT64_MAX

struct value {
    uint64_t digest; /* UNKNOWN without the memory to find it, and then taken on trust */
    char text[SHOWN];
};

static struct value value_of(const struct ud_option *option, const struct ud_settings *settings)
{
    struct value value = {0};
    ud_option_format(option, settings, value.text, sizeof value.text);
    if (option->type != UD_RANKS) {
        value.digest = ud_hash_bytes(0, value.text, strlen(value.text));
        return value;
    }
    if (!*settings->dying_list)
        return value;
    /* Lists that name the same ranks are the same, however they are written. */
    bool *listed = calloc(ud_runtime()->size, sizeof *listed);
    if (!listed)
        value.digest = UNKNOWN;
    else if (ud_parse_ranks(settings->dying_list, ud_runtime()->size, listed))
        for (uint32_t process = 0; process < ud_runtime()->size; process++)
            value.digest += listed[process] ? ud_mix(process) : 0;
    free(listed);
    return value;
}

/* True if the settings turn out to be the same after all. */
static bool compare_with_rank_0(MPI_Comm comm, const char *complaint)
{
    const struct ud_settings *settings = &ud_library.settings;
    _Static_assert(sizeof(struct value) == 64, "sent as bytes");
    struct value first[MAX_OPTIONS] = {0};
    for (size_t i = 0; ud_runtime()->self == 0 && i < ud_option_count; i++)
        first[i] = value_of(&ud_options[i], settings);
    ud_spread_bytes(comm, first, sizeof first);

    char conflict[UD_MESSAGE_SIZE] = "";
    for (size_t i = 0; i < ud_option_count && !*conflict; i++) {
        struct value own = value_of(&ud_options[i], settings);
        if (ud_options[i].may_differ || own.digest == first[i].digest || own.digest == UNKNOWN ||
            first[i].digest == UNKNOWN)
            continue;
        char name[64];
        char allowed[UD_MESSAGE_SIZE / 2];
        ud_option_variable(&ud_options[i], name, sizeof name);
        ud_option_allowed(&ud_options[i], allowed, sizeof allowed);
        snprintf(conflict, sizeof conflict,
                 "%s is \"%.55s\" on rank 0 but \"%.55s\" on rank %u; all ranks need the same "
                 "value; allowed: %s",
                 name, first[i].text, own.text, ud_runtime()->self, allowed);
    }

    /* A bad value is the cause of any conflict, so a rank that has one is the one to explain. */
    int own = complaint   ? (int)ud_runtime()->self
              : *conflict ? (int)(ud_runtime()->size + ud_runtime()->self)
                          : INT_MAX;
    int speaker = 0;
    PMPI_Allreduce(&own, &speaker, 1, MPI_INT, MPI_MIN, comm);
    if (speaker == own && own != INT_MAX)
        ud_say("%s", complaint ? complaint : conflict);
    return speaker == INT_MAX;
}

static uint64_t digest_of_settings(void)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < ud_option_count; i++)
        if (!ud_options[i].may_differ)
            digest = ud_mix(digest + value_of(&ud_options[i], &ud_library.settings).digest);
    return digest;
}

static uint64_t random_key(void)
{
    uint64_t key = 0;
    return getrandom(&key, sizeof key, 0) < 0 ? ud_mix(ud_now()) : key;
}

/* For the window, the thread's stack and libfabric, with room left for the MPI to go on. */
static bool has_enough_memory(void)
{
    enum { STACK_AND_LIBRARIES = 24 << 20 };
    return ud_has_free_memory(ud_window_size((uint64_t)ud_library.settings.window) +
                              STACK_AND_LIBRARIES + UD_HEADROOM);
}

bool ud_consent(MPI_Comm comm, const char *complaint, struct ud_survey *survey)
{
    /* The words are combined by a bitwise and. A value is the same on all processes exactly if its
     * complement is still its complement afterwards. */
    enum {
        SETTINGS,
        NOT_SETTINGS,
        NETWORK,
        NOT_NETWORK,
        JOB_KEY,
        CONTENT,
        ONE_NODE,
        FAST_FABRIC,
        NO_SWITCHES,
        NO_GPU_BUFFERS,
        ENOUGH_MEMORY,
        NO_STATS,
        WORDS
    };
    const struct ud_settings *settings = &ud_library.settings;
    bool is_first = ud_runtime()->self == 0;
    uint64_t words[WORDS] = {[SETTINGS] = digest_of_settings(),
                             [NETWORK] = ud_network_id(),
                             [JOB_KEY] = is_first ? random_key() : UINT64_MAX,
                             [CONTENT] = !complaint,
                             [ONE_NODE] = ud_launched_on_one_node(),
                             [FAST_FABRIC] = ud_has_fast_fabric(),
                             [NO_SWITCHES] = !is_first || !*settings->switches,
                             [ENOUGH_MEMORY] = has_enough_memory(),
                             [NO_STATS] = !settings->stats,
                             [NO_GPU_BUFFERS] = settings->buffers == UD_BUFFERS_HOST ||
                                                !ud_mpi_takes_gpu_buffers()};
    words[NOT_SETTINGS] = ~words[SETTINGS];
    words[NOT_NETWORK] = ~words[NETWORK];
    ud_and_all(comm, words, WORDS);

    bool one_network = words[NETWORK] == ~words[NOT_NETWORK];
    *survey = (struct ud_survey){.job_key = words[JOB_KEY],
                                 .one_node = words[ONE_NODE] && one_network,
                                 .one_network = one_network,
                                 .fast_fabric = words[FAST_FABRIC],
                                 .has_switches = !words[NO_SWITCHES],
                                 .short_of_memory = !words[ENOUGH_MEMORY],
                                 .wants_stats = !words[NO_STATS],
                                 .gpu_buffers = !words[NO_GPU_BUFFERS]};
    return (words[CONTENT] && words[SETTINGS] == ~words[NOT_SETTINGS]) ||
           compare_with_rank_0(comm, complaint);
}
