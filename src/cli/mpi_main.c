/* undying-mpi: the commands that call the MPI. Loading one can take half a second, which `undying
 * run` and its supervisors must not spend, so these are a program of their own. */
#include <errno.h>
#include <string.h>

#include "src/cli/cli.h"
#include "src/cli/commands.h"

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(int argc, char **argv);
    } commands[] = {{"bench", ud_bench_command},
                    {"ping", ud_ping_command},
                    {"wireup", ud_wireup_command},
                    {"wireup-rank", ud_wireup_rank_command}};
    program_invocation_short_name = "undying";
    for (size_t i = 0; argc > 1 && i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return ud_finish_output(commands[i].run(argc - 1, argv + 1));
    ud_die(UD_EXIT_USAGE, "this program is for `undying` to call; see `undying --help`");
}
