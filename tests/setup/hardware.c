/* Preloaded to pretend hardware: the library's searches below /dev and /sys look in the folder that
 * HARDWARE names instead. With SPARE_FILES, the limit on open files leaves only that many free
 * once the library has begun its set-up. */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void limit_open_files(long spare)
{
    int lowest = dup(STDERR_FILENO);
    close(lowest);
    rlim_t limit = (rlim_t)(lowest + spare);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit});
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    __typeof__(glob) *next = dlsym(RTLD_NEXT, "glob");
    const char *spare = getenv("SPARE_FILES");
    if (spare && strcmp(pattern, "/dev/kfd") == 0) /* one of the first things that set-up does */
        limit_open_files(strtol(spare, NULL, 10));
    const char *root = getenv("HARDWARE");
    if (!root || (strncmp(pattern, "/dev/", 5) != 0 && strncmp(pattern, "/sys/", 5) != 0))
        return next(pattern, flags, on_error, found);
    char moved[PATH_MAX];
    snprintf(moved, sizeof moved, "%s%s", root, pattern);
    return next(moved, flags, on_error, found);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
