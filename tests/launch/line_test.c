/* From what a user types to the launcher's command line. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "src/launch/kills.h"
#include "src/launch/launcher.h"

static int own_values(const void *context, const char *option, const char *next)
{
    (void)context, (void)next;
    return strcmp(option, "--stats") == 0 ? 0 : strcmp(option, "--window") == 0 ? 1 : -1;
}

static struct ud_words split(const char *text)
{
    struct ud_words words = {0};
    for (; *text; text += strcspn(text, " "), text += *text == ' ')
        ud_words_add(&words, "%.*s", (int)strcspn(text, " "), text);
    return words;
}

static char joined[1024];

static void join(const struct ud_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        sprintf(joined + strlen(joined), "%s%s", *joined ? " " : "", words->items[i]);
}

/* The command line after the loss of the `lost` hosts, with "@" for the supervisor; or the error.
 */
static const char *relaunched(const char *mpiexec, const char *typed, const char *lost,
                              const char *working)
{
    struct ud_mpi mpi = {strcmp(mpiexec, "mpirun") ? UD_HYDRA : UD_OPEN_MPI, "mpiexec", false};
    struct ud_launch launch = {&mpi, .line.own_values = own_values};
    struct ud_words words[] = {split(typed), split(lost), split(working), {0}};
    ud_choose_launcher(&launch, *mpiexec ? mpiexec : NULL, words[0].items);
    *joined = '\0';
    if (ud_line_read(&launch.line, words[0].items)) {
        ud_avoid_hosts(&launch, &words[1], &words[2]);
        words[3] = ud_launcher_command(&launch, false);
        ud_words_add(&words[3], "@");
        join(&words[3]);
        join(&launch.line.program);
    } else {
        snprintf(joined, sizeof joined, "refused: %s", launch.line.error);
    }
    for (int i = 0; i < 4; i++)
        ud_words_free(&words[i]);
    ud_line_free(&launch.line);
    ud_words_free(&launch.avoided);
    return joined;
}

static const char *launched(const char *mpiexec, const char *typed)
{
    return relaunched(mpiexec, typed, "", "");
}

static void leave_slurm(void)
{
    unsetenv("SLURM_JOB_ID");
    unsetenv("SLURM_STEP_ID");
}

TestSuite(lines, .init = leave_slurm);

Test(lines, put_the_supervisor_before_the_program)
{
    static const char *const cases[][3] = {
        {"srun", "-n 2 --no-kill ./app input", "srun --mpi=pmi2 -n 2 --no-kill @ ./app input"},
        {"srun", "-n4 ./app input", "srun --mpi=pmi2 -n 4 @ ./app input"},
        {"srun", "--ntasks=4 -lO -N2 -o file app", "srun --mpi=pmi2 -n 4 -lO -N2 -o file @ app"},
        {"srun", "-lo file -K -c 2 app -c", "srun --mpi=pmi2 -lo file -K -c 2 @ app -c"},
        {"srun", "-np 8 -ppn 2 --mpi none app", "srun -n 8 --ntasks-per-node 2 --mpi none @ app"},
        {"mpiexec", "-n4 --stats app -n 3", "mpiexec -n 4 @ app -n 3"},
        {"mpiexec", "-genv A 1 --window 8M -genv B=2 app", "mpiexec -genv A 1 -genv B=2 @ app"},
        {"mpiexec", "-genv A --stats app", "mpiexec -genv A --stats @ app"},
        {"mpiexec", "-new 1 -newer -- app", "mpiexec -new 1 -newer @ app"},
        {"mpiexec", "-new=1 app -- x", "mpiexec -new=1 @ app -- x"},
        {"mpiexec", "-- cut -d : some-file", "mpiexec @ cut -d : some-file"},
        {"mpirun", "--np 2 --mca a b --oversubscribe app",
         "mpirun -n 2 --mca a b --oversubscribe @ app"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_str_eq(launched(cases[i][0], cases[i][1]), cases[i][2]);
}

Test(lines, are_refused_when_in_doubt)
{
    static const char *const cases[][2] = {
        {"-n 2 --no-kill ./app input", "--no-kill [VALUE] -- PROGRAM"},
        {"-n 2 -new /bin/sh -- x", "\"/bin/sh\" could be the program"},
        {"-n ./app", "needs a number of ranks"},
        {"-n 0 ./app", "needs a number of ranks"},
        {"-n2x ./app", "needs a number of ranks"},
        {"-hosts -- ./app", "-hosts needs a value"},
        {"-n 1 ./a : -n 2 ./b", "several programs"},
        {"-n 1 -- ./a : /bin/sh", "several programs"},
        {"-configfile file", "several programs"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *result = launched("mpiexec", cases[i][0]);
        cr_expect(strstr(result, "refused: ") && strstr(result, cases[i][1]), "%s", result);
    }
}

/* The launcher would run a word that it takes for the program without a supervisor. */
Test(lines, of_random_words_never_give_the_launcher_a_program_as_a_bare_word)
{
    static const char *const pool[] = {"-n",    "2",  "-n3",   "--",      "-",       ":",
                                       "-genv", "-l", "--new", "--stats", "",        "/bin/sh",
                                       "--x=1", "-K", "-o",    "=",       "--window"};
    int accepted = 0;
    srand48(1);
    for (int round = 0; round < 20000; round++) {
        struct ud_words words = {0};
        for (long i = lrand48() % 6; i >= 0; i--)
            ud_words_add(&words, "%s", pool[(size_t)lrand48() % (sizeof pool / sizeof *pool)]);
        ud_words_add(&words, "last");
        struct ud_line line = {(enum ud_launcher)(round % 3), own_values};
        bool good = ud_line_read(&line, words.items);
        cr_assert(good == !*line.error);
        accepted += good;
        bool has_valued = ud_words_have(&words, "-genv") || ud_words_have(&words, "-o");
        cr_assert(!good || has_valued || !ud_words_have(&line.foreign, "/bin/sh"));
        for (size_t i = 1; good && i <= line.program.count; i++)
            cr_assert_str_eq(line.program.items[line.program.count - i],
                             words.items[words.count - i]);
        ud_line_free(&line);
        ud_words_free(&words);
    }
    cr_assert(accepted > 5000);
}

Test(lines, keep_a_new_attempt_off_lost_hosts)
{
    cr_expect_str_eq(relaunched("mpiexec", "-n 4 -hosts n1:2,n12,n2,spare app", "n1", "n12"),
                     "mpiexec -n 4 -hosts n12,n2,spare @ app");
    cr_expect_str_eq(relaunched("mpirun", "-n 4 app", "b", "a c"),
                     "mpirun -n 4 --host a,c --oversubscribe @ app");
    setenv("SLURM_JOB_NUM_NODES", "4", true);
    cr_expect_str_eq(relaunched("srun", "-n 6 -N3 app", "b", "a c"),
                     "srun --mpi=pmi2 -n 6 -N3 --exclude=b --overlap @ app");
    cr_expect_str_eq(relaunched("srun", "-w a,b -xd --exclude e --exclude=f app", "b", "a"),
                     "srun --mpi=pmi2 --exclude=d,e,f,b --overlap @ app");

    char path[256];
    snprintf(path, sizeof path, "%s/hosts", getenv("TEST_TMPDIR"));
    FILE *file = fopen(path, "w");
    fputs("a:2\n b slots=2\nbb\n", file);
    fclose(file);
    char text[512];
    snprintf(text, sizeof text, "-f %s app", path);
    cr_assert(sscanf(relaunched("mpiexec", text, "b", "a"), "mpiexec -f %255s", path) == 1);
    cr_assert((file = fopen(path, "r")));
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    cr_expect_str_eq(text, "a:2\nbb\n");
}

Test(kills, are_read_in_all_their_forms)
{
    struct ud_kill kill;
    cr_assert(ud_kill_parse(&kill, "3@1.5") && kill.rank == 3 &&
              kill.earliest == 1500 * UD_MILLISECOND && kill.latest == kill.earliest);
    cr_assert(ud_kill_parse(&kill, "random@10ms-2s") && kill.rank == UD_NOBODY &&
              kill.earliest == 10 * UD_MILLISECOND && kill.latest == 2 * UD_SECOND);
    cr_assert(ud_kill_parse(&kill, "0@random") && kill.rank == 0 && kill.latest == 10 * UD_SECOND);
    cr_assert(ud_kill_parse(&kill, "random") && kill.rank == UD_NOBODY);
    static const char *const wrong[] = {"",     "3",     "@1s",     "3@",   "-1@1s",
                                        "x@1s", "3@1s-", "3@2s-1s", "3@-1", "3@1s@2s"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        cr_expect_not(ud_kill_parse(&kill, wrong[i]), "%s", wrong[i]);
}

Test(kills, at_random_take_each_rank_once_and_in_the_order_of_their_times)
{
    struct ud_tally tally = {0};
    ud_tally_report(&tally, 0, &(struct ud_report){.launched = 3}, false, 0);
    struct ud_kill any = {UD_NOBODY, 5, 50};
    unsigned firsts = 0;
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct ud_kills kills = {0};
        ud_kills_draw(&kills, (struct ud_kill[]){any, any, any, {1, 60, 60}}, 4, ud_mix(seed));
        unsigned victims = 0;
        for (ud_time last = 5, time = 0; (time = ud_kills_next_time(&kills)) != UD_NEVER;
             last = time) {
            uint32_t victim = ud_kills_take(&kills, &tally);
            cr_assert(time >= last && (victim == UD_NOBODY) == (kills.done == 3));
            victims += victim == UD_NOBODY ? 0 : 1U << victim;
            firsts |= kills.done == 1 ? victims : 0;
        }
        cr_assert(victims == 7);
        free(kills.plan.items);
    }
    cr_assert(firsts == 5);
    ud_tally_free(&tally);
}
