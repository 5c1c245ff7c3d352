#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/cli/commands.h"
#include "src/cli/launcher.h"
#include "undying.h"

/* To undying-mpi, which is installed beside this program. */
static int hand_over(int argc, char **argv)
{
    struct ud_words command = {0};
    char *own = ud_own_path();
    ud_words_add(&command, "%s-mpi", own);
    free(own);
    for (int i = 0; i < argc; i++)
        ud_words_add(&command, "%s", argv[i]);
    execv(*command.items, command.items);
    ud_die(EXIT_FAILURE, "cannot run %s: %m", *command.items);
}

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
    bool starts_library; /* which then warns of unknown variables itself, on one rank */
} commands[] = {
    {"run", ud_run_command, "run an MPI program that survives dead ranks", true},
    {"bench", hand_over, "time each operation, served and passed to the MPI", true},
    {"ping", hand_over, "check every rank and measure the network", true},
    {"wireup", hand_over, "time a job from its launch to its first message", true},
    {"sim", ud_sim_command, "simulate broadcasts, or test the protocol", false},
    {"plan", ud_plan_command, "print a broadcast's schedule", false},
    {"map", ud_map_command, "place an application's tasks on cores by load and traffic", false},
    {"options", ud_options_command, "list the settings", false},
    {"supervise", ud_supervise_command, NULL, true},
};
enum { COMMANDS = sizeof commands / sizeof *commands };

static void print_usage(FILE *out)
{
    fputs("usage: undying COMMAND [OPTIONS]\n\n", out);
    for (size_t i = 0; i < COMMANDS; i++)
        if (commands[i].summary)
            fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command has --help.\n", out);
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < COMMANDS; i++) {
        if (strcmp(argv[0], commands[i].name) != 0)
            continue;
        if (!commands[i].starts_library)
            ud_warn_of_unknown_variables();
        return commands[i].run(argc, argv);
    }
    if (strcmp(argv[0], "--version") == 0)
        puts("undying " UNDYING_VERSION);
    else if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
        print_usage(stdout);
    else
        ud_die(UD_EXIT_USAGE, "\"%s\" is not a command; see `undying --help`", argv[0]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return UD_EXIT_USAGE;
    }
    return ud_finish_output(dispatch(argc - 1, argv + 1));
}
