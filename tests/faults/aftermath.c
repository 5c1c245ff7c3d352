#include "tests/faults/aftermath.h"

void expect_deaths(struct job job, int victims)
{
    int deaths = __builtin_popcount((unsigned)victims);
    job.launch = SUPERVISED;
    job.options = text("--on-death continue %s", job.options ? job.options : "");
    job.command = text("%s victims=%d", job.command, victims);
    const struct result *result = expect_success(job, job.ranks - deaths);
    expect_that(result,
                occurrences(result, "died: signal 9") == deaths && !occurrences(result, "evicted"));
}

void expect_no_leftovers(void)
{
    const struct result *result =
        run_shell(10, "for pid in $(pgrep -f '^[^ ]*(tests/faults/ranks|undying supervise)'); do "
                      "grep -slzxF TEST_CASE=$TEST_CASE /proc/$pid/environ; done; "
                      "ls /dev/shm | grep -i undying; "
                      "awk 'NR > 1 && $7 == 0 && $4 > 8000000 && system(\"test -d /proc/\" $5)' "
                      "/proc/sysvipc/shm");
    expect_that(result, !*result->output);
}
