/* undying supervise: what `undying run` has the launcher start in place of each rank. */
#include <string.h>

#include "src/cli/cli.h"
#include "src/cli/commands.h"
#include "src/launch/supervisor.h"

static _Noreturn void refuse(void)
{
    ud_die(UD_EXIT_USAGE, "`undying supervise` is for `undying run` to call");
}

static void apply(char *assignment)
{
    char *value = strchr(assignment, '=');
    if (!value)
        refuse();
    *value++ = '\0';
    const char *others = strcmp(assignment, "LD_PRELOAD") == 0 ? getenv(assignment) : NULL;
    char *whole = NULL;
    if (asprintf(&whole, "%s%s%s", others ? others : "", others ? ":" : "", value) < 0 ||
        setenv(assignment, whole, true))
        ud_need(NULL);
    free(whole);
}

/* `undying supervise ADDRESS RANKS NAME=value... +PROGRAM +ARGUMENT...`. The plus keeps the
 * launcher from reading the program's words as its own. */
int ud_supervise_command(int argc, char **argv)
{
    struct ud_supervision supervision = {0};
    if (argc < 4 || !ud_address_read(&supervision.monitor, argv[1]))
        refuse();
    supervision.ranks = (uint32_t)strtoul(argv[2], NULL, 10);
    int first = 3;
    for (; first < argc && argv[first][0] != '+'; first++)
        apply(argv[first]);
    if (first == argc)
        refuse();
    for (int i = first; i < argc; i++)
        argv[i]++;
    supervision.command = argv + first;

    /* The rank complains of a bad setting itself. */
    struct ud_settings settings = ud_default_settings();
    ud_settings_from_environment(&settings, (char[UD_MESSAGE_SIZE]){0});
    supervision.silence_limit = settings.silence_limit;
    ud_supervise(&supervision);
    return EXIT_SUCCESS; /* whatever has become of the rank, or the launcher would react to it */
}
