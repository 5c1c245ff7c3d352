/* Runs MPI programs from Criterion tests, which cannot run under a launcher themselves. */
#ifndef UNDYING_TESTS_JOB_H
#define UNDYING_TESTS_JOB_H

#include <criterion/criterion.h>
#include <stdbool.h>

/* Relative to a test's working directory. */
#define UNDYING "prefix/bin/undying"
#define INTERPOSER "prefix/lib/libundying_pmpi.so"

extern const char mpiexec[];
extern const bool is_open_mpi;

#if defined __SANITIZE_ADDRESS__ || defined RANKS_UNDER_TSAN
enum { SANITIZED = 1 }; /* memory grows by itself, and everything is slower */
#else
enum { SANITIZED = 0 };
#endif

/* The transports, and how the stats name them. The pure ones come first; the others need 3 ranks.
 */
enum { PURE_WAYS = 3, WAYS = 5 };
extern const struct way {
    const char *transport, *named;
    int nodes;
} ways[WAYS];

enum launch { PRELOADED, PLAIN, SUPERVISED };

struct job {
    const char *command; /* shell words: the program and its arguments */
    int ranks;
    int nodes; /* pretended on this machine, round-robin; 0 is one */
    enum launch launch;
    const char *environment; /* shell words: NAME=value ... */
    const char *preload;     /* a further library, loaded first */
    const char *options;     /* for the launcher */
    int timeout;             /* seconds; 0 is 120 */
};

struct result {
    int status;
    char command[4096];
    char output[1 << 16]; /* both streams; the start, if there is more */
};

/* The results are valid until the next call. */
const struct result *run_job(struct job job);
const struct result *run_shell(int timeout, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The job exits with 0, after `finishing` of its ranks have got through rank_finish. */
const struct result *expect_success(struct job job, int finishing);

/* Valid for the next 15 calls. */
const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A Python with mpi4py and NumPy for this MPI. Without one, the case is skipped. */
const char *python_or_skip(void);

int occurrences(const struct result *result, const char *needle);

/* The sum over all ranks of a figure that UNDYING_STATS prints, such as "served". */
long statistic(const struct result *result, const char *name);

#define expect_that(result, condition)                                                             \
    cr_assert(condition, "%s\n%s\nexited with %d:\n%s", #condition, (result)->command,             \
              (result)->status, (result)->output)

#endif
