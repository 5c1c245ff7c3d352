#include "src/launch/task.h"

#include <stdlib.h>
#include <sys/stat.h>

uint32_t ud_variable_number(const char *variable, uint32_t otherwise)
{
    const char *text = variable ? getenv(variable) : NULL;
    char *end = NULL;
    unsigned long number = text ? strtoul(text, &end, 10) : 0;
    return text && end != text && !*end && number < UINT32_MAX ? (uint32_t)number : otherwise;
}

struct ud_launched ud_own_task(void)
{
    /* The MPIs' launchers come before srun, since they use it to start their own daemons. */
    static const struct variables {
        enum ud_launcher launcher;
        const char *mark, *rank, *ranks, *host;
    } table[] = {
        {UD_OPEN_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
         "PMIX_HOSTNAME"},
        {UD_HYDRA, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "PMI_RANK", "PMI_SIZE",
         "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"},
        {UD_HYDRA, "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "PMI_HOSTNAME"},
        {UD_HYDRA, "MPI_LOCALRANKID", "PMI_ID", "PMI_SIZE", "PMI_HOSTNAME"},
        {UD_SRUN, "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURMD_NODENAME"},
        {UD_OTHER_LAUNCHER, "PMI_RANK", "PMI_RANK", "PMI_SIZE", "PMI_HOSTNAME"},
        {UD_OTHER_LAUNCHER, "PMIX_RANK", "PMIX_RANK", NULL, "PMIX_HOSTNAME"},
    };
    for (const struct variables *row = table; row < table + sizeof table / sizeof *table; row++) {
        uint32_t rank = ud_variable_number(row->rank, UD_NOBODY);
        if (getenv(row->mark) && rank != UD_NOBODY)
            return (struct ud_launched){row->launcher, rank, ud_variable_number(row->ranks, 0),
                                        getenv(row->host)};
    }
    return (struct ud_launched){.launcher = UD_NO_LAUNCHER};
}

uint64_t ud_task_identity(void)
{
    struct stat pmi = {0};
    uint32_t file = ud_variable_number("PMI_FD", UD_NOBODY);
    uint64_t identity = file != UD_NOBODY && fstat((int)file, &pmi) == 0 ? pmi.st_ino : 0;
    for (const char *letter = getenv("PMIX_NAMESPACE"); letter && *letter; letter++)
        identity = ud_mix(identity + (unsigned char)*letter);
    return identity;
}
