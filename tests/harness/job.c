#include "tests/harness/job.h"

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char mpiexec[] = UD_MPIEXEC;
#ifdef OPEN_MPI
const bool is_open_mpi = true;
#else
const bool is_open_mpi = false;
#endif

const struct way ways[WAYS] = {{"auto", "transport shm\n", 1},
                               {"mpi", "transport mpi\n", 1},
                               {"ofi", "transport ofi/", 1},
                               {"auto", "transport shm+ofi/", 2},
                               {"shm", "transport shm+mpi\n", 2}};

const char *text(const char *format, ...)
{
    static char texts[16][2048];
    static unsigned next;
    char *made = texts[next++ % 16];
    va_list values;
    va_start(values, format);
    vsnprintf(made, sizeof *texts, format, values);
    va_end(values);
    return made;
}

static void prepare_environment(void)
{
    static const char *const settings[][2] = {
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"}, /* the same for Open MPI 4 */
/* The MPIs' own traffic stays off the network. */
#if defined OPEN_MPI && OMPI_MAJOR_VERSION < 5
        {"OMPI_MCA_btl", "self,vader"},
#else
        {"OMPI_MCA_btl", "self,sm"},
#endif
        {"UCX_NET_DEVICES", "lo"},
        {"FI_TCP_IFACE", "lo"},
        {"HWLOC_COMPONENTS", "-linuxio,-pci"}, /* a scan for devices slows every rank's start */
        {"ASAN_OPTIONS", "verify_asan_link_order=0"},
        {"UCX_MEM_EVENTS", "no"},
        {"UCX_ERROR_SIGNALS", ""},
#if MPICH_NUMVERSION >= 50000000 /* over UCX, its own MPI_Dist_graph_create hangs between cliques  \
                                  */
        {"MPIR_CVAR_CH4_NETMOD", "ofi"},
        {"FI_PROVIDER", "tcp"},
#endif
    };
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        setenv(settings[i][0], settings[i][1], false);
    setenv("TEST_CASE", text("%d", getpid()), true); /* marks the processes that it starts */
    setenv("HOME", getenv("TEST_TMPDIR") ? getenv("TEST_TMPDIR") : "/tmp", false);
}

const struct result *run_shell(int timeout, const char *format, ...)
{
    static struct result result;
    va_list values;
    va_start(values, format);
    vsnprintf(result.command, sizeof result.command, format, values);
    va_end(values);
    prepare_environment();
    setenv("TEST_COMMAND", result.command, true);
    FILE *shell =
        popen(text("timeout -k 5 %d bash -c \"$TEST_COMMAND\" </dev/null 2>&1", timeout), "r");
    cr_assert(shell);
    result.output[fread(result.output, 1, sizeof result.output - 1, shell)] = '\0';
    while (fgetc(shell) != EOF)
        continue;
    int status = pclose(shell);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return &result;
}

static const char *or_empty(const char *words)
{
    return words ? words : "";
}

const struct result *run_job(struct job job)
{
    /* Open MPI has no setting that splits a machine into nodes. The library that does so stands in
     * for the MPI, and so comes after the interposer. */
    bool splits = job.nodes > 1 && is_open_mpi;
    bool interposed = job.launch == PRELOADED || (splits && job.launch == SUPERVISED);
    const char *preload =
        text("%s tests/harness/libpolite.so %s %s", or_empty(job.preload),
             interposed ? INTERPOSER : "", splits ? "tests/harness/libcliques.so" : "");
    const char *launcher = job.launch == SUPERVISED ? UNDYING " run" : mpiexec;
    return run_shell(job.timeout ? job.timeout : 120,
                     "%s EXPECTED_RANKS=%d %s %s -n %d %s %sLD_PRELOAD%s'%s' %s",
                     or_empty(job.environment), job.ranks,
                     job.nodes > 1 ? text("MPIR_CVAR_NUM_CLIQUES=%d", job.nodes) : "", launcher,
                     job.ranks, or_empty(job.options), is_open_mpi ? "-x " : "-genv ",
                     is_open_mpi ? "=" : " ", preload, job.command);
}

const struct result *expect_success(struct job job, int finishing)
{
    const struct result *result = run_job(job);
    expect_that(result, result->status == 0 && occurrences(result, "has finished") == finishing);
    return result;
}

const char *python_or_skip(void)
{
    const char *python = text("$(dirname %s)/python3", mpiexec);
    if (SANITIZED || run_shell(20, "%s -c 'import mpi4py, numpy'", python)->status != 0)
        cr_skip_test("needs a Python with mpi4py and NumPy beside the MPI's launcher, and no "
                     "sanitizer");
    return python;
}

int occurrences(const struct result *result, const char *needle)
{
    int count = 0;
    for (const char *at = result->output; (at = strstr(at, needle)); at++)
        count++;
    return count;
}

long statistic(const struct result *result, const char *name)
{
    long sum = 0;
    for (const char *at = result->output; (at = strstr(at, name)); at++)
        sum += strtol(at + strlen(name), NULL, 10);
    return sum;
}
