#include "src/binding/machine.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t ud_kernel_id(void)
{
    char boot[HOST_NAME_MAX + 1] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, boot, sizeof boot) <= 0)
        gethostname(boot, sizeof boot);
    if (file >= 0)
        close(file);
    return ud_hash_bytes(0, boot, sizeof boot);
}

uint64_t ud_network_id(void)
{
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    return ud_mix(ud_kernel_id() + network.st_ino);
}

/* MPICH accepts each of its settings under several prefixes. */
static bool mpich_pretends_nodes(void)
{
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "MPI", 3) == 0 &&
            (strstr(*entry, "CLIQUES=") || strstr(*entry, "_NOLOCAL=") ||
             strstr(*entry, "_NO_LOCAL=")))
            return true;
    return false;
}

bool ud_launched_on_one_node(void)
{
    /* Slurm comes last: under another launcher, its step is that of the launcher's daemons. */
    static const char *const counts[][2] = {{"MPI_LOCALNRANKS", "PMI_SIZE"},
                                            {"OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"},
                                            {"SLURM_STEP_TASKS_PER_NODE", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        const char *here = getenv(counts[i][0]);
        const char *in_all = getenv(counts[i][1]);
        if (here)
            return in_all && strcmp(here, in_all) == 0 && !mpich_pretends_nodes();
    }
    return false;
}

/* The lists end with NULL. */
static const struct vendor {
    const char *devices;      /* a pattern for glob(3) */
    const char *queries[3];   /* the MPI's own answer, where it has one */
    const char *libraries[5]; /* parts of the names of transports that reach the device's memory */
} vendors[] = {
    {"/dev/{nvidia[0-9]*,dxg}",
     {"MPIX_Query_cuda_support"},
     {"libuct_cuda.", "libmpi_gtl_cuda.", "mca_accelerator_cuda.", "libmca_common_cuda."}},
    {"/dev/kfd",
     {"MPIX_Query_hip_support", "MPIX_Query_rocm_support"},
     {"libuct_rocm.", "libmpi_gtl_hsa.", "mca_accelerator_rocm."}},
    {"/sys/bus/pci/drivers/{i915,xe}/*:*",
     {"MPIX_Query_ze_support"},
     {"libuct_ze.", "libmpi_gtl_ze.", "mca_accelerator_ze."}},
};

static bool has_device(const struct vendor *vendor)
{
    glob_t devices;
    bool found = glob(vendor->devices, GLOB_BRACE | GLOB_NOSORT, NULL, &devices) == 0;
    globfree(&devices);
    return found;
}

static int is_transport_of(struct dl_phdr_info *object, size_t size, void *vendor)
{
    (void)size;
    for (const char *const *name = ((const struct vendor *)vendor)->libraries; *name; name++)
        if (strstr(object->dlpi_name, *name))
            return true;
    return false;
}

static bool is_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && atoi(value) != 0; // NOLINT(cert-err34-c): anything else means off
}

static bool is_supported(const struct vendor *vendor)
{
    bool answered = false;
    for (const char *const *name = vendor->queries; *name; name++) {
        int (*query)(void) = dlsym(RTLD_DEFAULT, *name);
        if (query && query())
            return true;
        answered |= query != NULL;
    }
    /* The last one is on by default in any MPICH, so it only counts if the MPI cannot be asked. */
    return dl_iterate_phdr(is_transport_of, (void *)vendor) || is_on("MPICH_GPU_SUPPORT_ENABLED") ||
           is_on("MV2_USE_CUDA") || is_on("I_MPI_OFFLOAD") ||
           (!answered && is_on("MPIR_CVAR_ENABLE_GPU"));
}

bool ud_mpi_takes_gpu_buffers(void)
{
    for (size_t i = 0; i < sizeof vendors / sizeof *vendors; i++)
        if (has_device(&vendors[i]) && is_supported(&vendors[i]))
            return true;
    return false;
}
