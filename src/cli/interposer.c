#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/cli/cli.h"

char *ud_interposer_path(void)
{
    char *own = realpath("/proc/self/exe", NULL);
    char *path = NULL;
    if (!own)
        ud_die(EXIT_FAILURE, "cannot find this program's own file: %m");
    if (asprintf(&path, "%s/lib/libundying_pmpi.so", dirname(dirname(own))) < 0)
        ud_need(NULL);
    free(own);
    if (access(path, R_OK))
        ud_die(EXIT_FAILURE, "cannot read the interposer, %s: %m", path);
    if (strpbrk(path, " :"))
        ud_die(EXIT_FAILURE, "LD_PRELOAD cannot hold a path with a space or a colon: %s", path);
    return path;
}
