/* Ranks with different settings would plan differently, so set-up compares them with rank 0's. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/binding/library.h"
#include "src/plan/tree.h"

enum { MAX_OPTIONS = 32, SHOWN = 56 };

#define UNKNOWN UINT64_MAX

struct value {
    uint64_t digest; /* UNKNOWN without the memory to find it, and then taken on trust */
    char text[SHOWN];
};

static struct value value_of(const struct ud_option *option, const struct ud_settings *settings)
{
    struct value value = {0};
    ud_option_format(option, settings, value.text, sizeof value.text);
    for (const char *c = option->type == UD_RANKS ? "" : value.text; *c; c++)
        value.digest = ud_mix(value.digest + (unsigned char)*c);
    if (option->type != UD_RANKS)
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

bool ud_consent(MPI_Comm comm, const struct ud_settings *settings, const char *complaint)
{
    _Static_assert(sizeof(struct value) == 64, "sent as bytes");
    struct value first[MAX_OPTIONS] = {0};
    for (size_t i = 0; ud_runtime()->self == 0 && i < ud_option_count; i++)
        first[i] = value_of(&ud_options[i], settings);
    PMPI_Bcast(first, sizeof first, MPI_BYTE, 0, comm);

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

    /* A bad value is the cause of any conflict, so it speaks first. */
    int own = complaint   ? (int)ud_runtime()->self
              : *conflict ? (int)(ud_runtime()->size + ud_runtime()->self)
                          : INT_MAX;
    int speaker = 0;
    PMPI_Allreduce(&own, &speaker, 1, MPI_INT, MPI_MIN, comm);
    if (speaker == own && own != INT_MAX)
        ud_say("%s", complaint ? complaint : conflict);
    return speaker == INT_MAX;
}
