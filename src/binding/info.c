/* Settings as info keys. */
#include <stdio.h>
#include <string.h>

#include "src/binding/request.h"

static const char prefix[] = "undying_";

static bool read_key(MPI_Info info, const char *key, struct ud_settings *settings,
                     char message[UD_MESSAGE_SIZE])
{
    const struct ud_option *option = ud_option_named(key + strlen(prefix));
    if (!option || !option->per_request) {
        snprintf(message, UD_MESSAGE_SIZE,
                 "%.100s is not an info key; `undying options` lists them", key);
        return false;
    }
    char value[MPI_MAX_INFO_VAL + 1] = "";
    int found = 0;
    PMPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    return ud_option_parse(option, key, value, settings, message);
}

int ud_read_settings(MPI_Info info, MPI_Comm comm, struct ud_settings *settings)
{
    int keys = 0;
    if (PMPI_Info_get_nkeys(info, &keys))
        return MPI_ERR_INFO;
    for (int i = 0; i < keys; i++) {
        char key[MPI_MAX_INFO_KEY + 1];
        char message[UD_MESSAGE_SIZE];
        PMPI_Info_get_nthkey(info, i, key);
        if (strncasecmp(key, prefix, strlen(prefix)) != 0 || read_key(info, key, settings, message))
            continue;
        int rank = 0;
        PMPI_Comm_rank(comm, &rank);
        if (rank == 0)
            ud_say("%s", message);
        return MPI_ERR_INFO_VALUE;
    }
    return MPI_SUCCESS;
}

int ud_read_info(MPI_Info info, MPI_Comm comm, struct ud_wishes *wishes)
{
    struct ud_settings settings = {.wishes = *wishes};
    int error = ud_read_settings(info, comm, &settings);
    if (!error)
        *wishes = settings.wishes;
    return error;
}

void ud_explain_conflict(uint16_t ours, uint16_t theirs)
{
    int64_t values[2];
    const char *name = ud_signature_conflict(ours, theirs, values);
    const struct ud_option *option = name ? ud_option_named(name) : NULL;
    if (!option)
        return;
    char texts[2][64] = {"a given tree", "a given tree"};
    for (int i = 0; i < 2; i++) {
        struct ud_settings settings;
        memcpy((char *)&settings + option->offset, &values[i], sizeof *values);
        if (strcmp(name, "dissemination") != 0 || values[i] != UD_GIVEN)
            ud_option_format(option, &settings, texts[i], sizeof *texts);
    }
    ud_say("%s%s is \"%s\" on rank %u but \"%s\" on another; all ranks need the same value", prefix,
           name, texts[0], ud_runtime()->self, texts[1]);
}
