/* `undying sim` and `undying plan`, as a user runs them. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/wait.h>

static const struct use {
    const char *arguments;
    int status;
    const char *output; /* a part of it */
} uses[] = {
    {"sim --ranks 1000 --dissemination tree_lame --k 3 --correction none --repair off -L 2 -o 1 "
     "-g 1 --format csv",
     0, "unreached\n1000,8,0,1,25,25,999,0.999,"},
    {"sim -n '8, 200' --dead '0;2.5 %' --runs 2 --seed 5 --format csv", 0, "\n200,8,5,6,"},
    {"sim -n 64 --ranks-per-node 8 --dead-nodes 2 --dying-list 1 --format csv", 0, "\n64,8,17,1,"},
    {"sim -n 9 --dying-list 0 --format csv", 0, ",8\n"},
    {"sim -n 1", 0, "colouring_time"},
    {"sim -n 50 -L 0 -o 0 -g 0 --dead 10 --format csv", 0, ",0\n"},
    {"sim -n 8 --dying-list 1 --format timeline", 0, "\nplot $run"},
    {"sim --collective agree -n 4096 --bytes 1MiB --format csv", 0, "\n4096,8,0,1,36,36,"},
    {"sim --collective allreduce -n 9 --dead 1 --format csv", 0, ",8\n"},
    {"sim --collective gather -n 9 --dead 1 --on-death continue --format csv", 0, ",0\n"},
    {"sim --collective scatter -n 1,2 --bytes 0,1MiB -L 0 -o 0 -g 0 --format csv", 0, ",0\n"},
    {"sim --collective barrier -n 8 --format timeline", 0, "\nplot $run"},
    {"sim --collective gather --uneven --late 1ms -n 16 --format csv", 0, "\n16,8,0,1,1000,"},
    {"sim --collective reduce --uneven", 2, "is for --collective gather or scatter"},
    {"sim --late 1ms", 2, "other than bcast"},
    {"sim --collective reduce --repair off", 2, "is for --collective bcast"},
    {"sim --collective barrier -n 2000000", 2, "more than 1048576 ranks"},
    {"sim --collective allgather -n 65536 --bytes 1GiB", 2, "would take"},
    {"sim --test adversary --runs 20", 0, "No promise was broken."},
    {"sim --test every-death --ranks 2 --format csv", 0, "runs,events"},
    {"sim --test collectives --runs 20", 0, "No promise was broken."},
    {"sim --test collectives-every-death --ranks 2 --format csv", 0, "reruns,resent"},
    {"sim --test membership --runs 20", 0, "No promise was broken."},
    {"sim --test membership --ranks 4", 2, "draws the number of ranks"},
    {"sim --test adversary --seed 3 --trace", 0, "opens stream"},
    {"sim --ranks 0", 2, "--ranks=\"0\" is not valid; allowed: 1 to 16777216"},
    {"sim --ranks 4,096", 2, "not thousands"},
    {"sim --ranks 8 --dead 8", 2, "--dead=\"8\" is not valid; allowed: 0 to 7"},
    {"sim --dead nan%", 2, "allowed: 0% to 100%"},
    {"sim --ranks 8 --dying-list 8", 2, "beyond the last, 7"},
    {"sim --ranks 8 --ranks-per-node 4 --dead-nodes 2", 2, "none of the 2 nodes"},
    {"sim --ranks 20000 --broadcasts 1000000", 2, "would take"},
    {"sim --runs 1000000000", 2, "more than 1000000 runs"},
    {"sim --format timeline", 2, "at most 128"},
    {"sim --test every_death --ranks 6", 2, "allowed: 2 to 5"},
    {"plan -n 8 --dissemination binomial --root 1 --format csv", 0, "\n3,1,7,4,,1,"},
    {"plan -n 1000000 --rank 0", 0, "tree_optimal with a hop of 4 gaps"},
    {"plan -n 8 --ranks-per-node 4 --format dot", 0, "  4 -> 5 [color"},
    {"plan -n 8 --root 8", 2, "--root=8 is not a live rank"},
    {"plan -n 1000000", 2, "pick one with --rank"},
};

Test(commands, answer_or_refuse)
{
    for (const struct use *use = uses; use < uses + sizeof uses / sizeof *uses; use++) {
        static char output[1 << 20];
        char command[256];
        snprintf(command, sizeof command, "src/cli/undying %s 2>&1", use->arguments);
        FILE *pipe = popen(command, "r");
        cr_assert_not_null(pipe);
        output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
        int status = pclose(pipe);
        cr_expect(WIFEXITED(status) && WEXITSTATUS(status) == use->status &&
                      strstr(output, use->output),
                  "%s:\n%.2000s", use->arguments, output);
    }
}
