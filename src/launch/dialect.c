#include "src/launch/dialect.h"

#include <string.h>

/* The names of the options that take no, one and two further words. */
static const char *const options[][3] = {
    [UD_HYDRA] = {"l v verbose info version profile prepend-rank print-all-exitcodes genvall "
                  "genvnone envall envnone enable-x disable-x disable-auto-cleanup "
                  "disable-hostname-propagation enable-hostname-propagation pmi-port "
                  "skip-launch-node hybrid-hosts",
                  "f hostfile machinefile machine hosts host hostlist ppn genvlist envlist wdir "
                  "launcher launcher-exec bootstrap bootstrap-exec rmk topolib bind-to binding "
                  "map-by membind demux iface prepend-pattern outfile-pattern errfile-pattern "
                  "outfile errfile nameserver order-nodes localhost usize gpus-per-proc rankmap "
                  "memory-alloc-kinds",
                  "env genv"},
    [UD_OPEN_MPI] = {"v q V verbose quiet version oversubscribe nooversubscribe allow-run-as-root "
                     "report-bindings display-map display-allocation tag-output timestamp-output "
                     "merge-stderr-to-stdout xml use-hwthread-cpus nolocal noprefix pernode "
                     "bynode bycore byslot bind-to-core bind-to-socket enable-recovery "
                     "get-stack-traces report-state-on-timeout leave-session-attached "
                     "debug-daemons show-progress set-cwd-to-session-dir preload-binary s",
                     "H host hostfile machinefile default-hostfile rankfile rf map-by rank-by "
                     "bind-to N npernode npersocket ppr cpu-set cpu-list cpus-per-proc "
                     "cpus-per-rank x wdir wd path prefix output output-filename output-directory "
                     "display runtime-options timeout stdin tune am with-ft preload-files "
                     "report-pid report-uri xterm launch-agent tmpdir stream-buffering "
                     "memory-alloc-kinds forward-signals",
                     "mca gmca prtemca pmixmca gpmixmca omca gomca"},
    /* An option of srun's whose value is optional has it in the same word. */
    [UD_SRUN] = {"bcast compress contiguous disable-status exact exclusive hold immediate "
                 "kill-on-bad-exit label nice no-allocate no-kill overcommit overlap "
                 "oversubscribe preserve-env propagate pty quiet quit-on-interrupt reboot "
                 "resv-ports send-libs spread-job test-only unbuffered use-min-nodes verbose "
                 "version x11",
                 "account acctg-freq bb bbf bcast-exclude begin chdir cluster-constraint clusters "
                 "comment constraint container core-spec cores-per-socket cpu-bind cpu_bind "
                 "cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution "
                 "epilog error exclude export extra-node-info gpu-bind gpu-freq gpus "
                 "gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint input "
                 "job-name jobid licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu "
                 "mem-per-gpu mincpus mpi network nodefile nodelist nodes ntasks-per-core "
                 "ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition "
                 "power prefer priority profile prolog qos relative reservation signal "
                 "slurmd-debug sockets-per-node task-epilog task-prolog tasks-per-node thread-spec "
                 "threads threads-per-core time time-min tmp wait wckey",
                 ""},
};

bool ud_option_is(const char *option, const char *names)
{
    const char *name = option + strspn(option, "-");
    size_t length = strcspn(name, "=");
    for (const char *at = names; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (name != option && size == length && memcmp(at, name, length) == 0)
            return true;
        at += size;
    }
    return false;
}

/* srun follows getopt: letters may be run together, and the rest of the word may be a value. */
static int values_of_letters(const char *letters)
{
    for (const char *letter = letters; *letter; letter++) {
        if (strchr("AbBcCdDeGiJLmMNopqrStTwWx", *letter))
            return !letter[1];
        if (strchr("IkK", *letter))
            return 0;
        if (!strchr("EHlOQsuvVXZ", *letter))
            return UD_UNKNOWN_OPTION;
    }
    return *letters ? 0 : UD_UNKNOWN_OPTION;
}

int ud_launcher_values(enum ud_launcher launcher, const char *option, const char *next)
{
    if (launcher == UD_SRUN && option[1] != '-')
        return values_of_letters(option + 1);
    for (int values = 0; values < 3; values++) {
        if (!ud_option_is(option, options[launcher][values]))
            continue;
        if (strchr(option, '='))
            return 0;
        /* Hydra takes `-genv NAME=value` as well as `-genv NAME value`. */
        return launcher == UD_HYDRA && values == 2 && next && strchr(next, '=') ? 1 : values;
    }
    return UD_UNKNOWN_OPTION;
}
