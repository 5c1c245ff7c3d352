#include "src/topology/topology.h"
#include "tests/topology/files.h"

static char message[512];

static const char *const hosts[] = {"node01", "NODE02.lab.example", "node09", "node10", "big", "x"};
enum { HOSTS = sizeof hosts / sizeof *hosts };

static const char *const spellings[] = {
    "s1 node01 node02 big\ns2 node09 node10\n",
    "# racks\n\ns1 node[01-04],big # the first\ns2 node[09-10]",
    "\xef\xbb\xbfs1: Node[01, 02 - 03]; \"big\"\r\n\r\ns2 = node09\r\nS2\tnode1[0]\r\n",
    "s1,node01.lab.example\ns1,node02.lab.example.\ns2,node[0-1][0,9]\ns1,big.lab.example\n",
    ("SwitchName=top Switches=s[1-2] LinkSpeed=100\n"
     "SwitchName=s1 Nodes=node[01-02],\\\n  big LinkSpeed=10\n"
     "switchname = s2 nodes = node[09-16]\n"),
    "BlockName=b1 Nodes=node0[1-2],big\nBlockName=b2 Nodes=node[09-10]\nBlockSizes=2,4\n",
};
enum { SPELLINGS = sizeof spellings / sizeof *spellings };

Test(switches, every_spelling_gives_the_same_switches)
{
    for (size_t i = 0; i < SPELLINGS; i++) {
        uint32_t switch_of[HOSTS];
        cr_assert(ud_read_switches(file_of(spellings[i]), HOSTS, hosts, switch_of, message), "%s",
                  message);
        cr_assert_arr_eq(switch_of, ((uint32_t[]){0, 0, 1, 1, 0, 2}), sizeof switch_of, "%zu", i);
    }
}

Test(switches, slurm_may_list_a_host_twice_and_the_first_switch_counts)
{
    const char *path =
        file_of("SwitchName=a Nodes=node[01-09]\nSwitchName=b Nodes=node[09-10],big\n");
    uint32_t switch_of[HOSTS];
    cr_assert(ud_read_switches(path, HOSTS, hosts, switch_of, message), "%s", message);
    cr_assert_arr_eq(switch_of, ((uint32_t[]){0, 0, 0, 1, 1, 2}), sizeof switch_of);
    cr_assert_str_empty(message);
}

Test(switches, a_file_that_matches_no_host_draws_a_warning)
{
    uint32_t switch_of[HOSTS];
    cr_assert(ud_read_switches(file_of("a node[1-2]\n"), HOSTS, hosts, switch_of, message));
    cr_assert(strstr(message, "lists none of the job's hosts") &&
                  strstr(message, "as node1, and the job node01"),
              "%s", message);
}

Test(switches, only_a_domain_may_differ)
{
    const char *path = file_of("a n1.east 10.0.0.1 n2\nb n1.west 10.0.0.2 n2-ib\n");
    const char *names[] = {"n1.east",   "n1.west", "n1.north", "10.0.0.2",
                           "10.0.0.20", "n20",     "n2.x"};
    uint32_t switch_of[7];
    cr_assert(ud_read_switches(path, 7, names, switch_of, message), "%s", message);
    cr_assert_arr_eq(switch_of, ((uint32_t[]){0, 1, 2, 1, 2, 2, 0}), sizeof switch_of);
    cr_assert_not(ud_read_switches(path, 1, (const char *[]){"n1"}, switch_of, message));
}

Test(switches, errors_name_file_line_and_cause)
{
    static const char *const cases[][2] = {
        {"a n[1-4]\n\nb n[4-8]\n", ":3: host n4 is under switch b, but line 1 has it under a"},
        {"a n1.x\nb n1\n", ":2: host n1 is under switch b"},
        {"a n1\nb n[4-2]\n", ":2: \"n[4-2]\" needs rising numbers"},
        {"a n[]\n", ":1: \"n[]\" needs rising numbers"},
        {"a n[1-2\n", ":1: \"n[1-2\" is not a host name"},
        {"a $(reboot)\n", ":1: \"$(reboot)\" is not a host name"},
        {"node01\nnode02\n", ":1: switch \"node01\" has no hosts"},
        {"SwitchName=a Node=n1\n", ":1: \"Node=\" is not Nodes="},
        {"SwitchName= Nodes=n1\n", ":1: the switch has no name"},
        {"SwitchName=a\n", ":1: switch \"a\" has no hosts"},
        {"SwitchName=a n1\n", ":1: expected Nodes= or Switches= before \"n1\""},
        {"a n[0-999999999]\n", ":1: more than 1048576 hosts"},
        {"# nothing\n", ": no switch with hosts"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *path = file_of(cases[i][0]);
        cr_assert_not(ud_read_switches(path, 0, NULL, NULL, message), "%s", cases[i][0]);
        cr_assert_eq(strstr(message, cases[i][1]), message + strlen(path), "%s", message);
    }
    cr_assert_not(ud_read_switches("absent", 0, NULL, NULL, message));
    cr_assert_str_eq(message, "absent: No such file or directory");
    cr_assert_not(ud_read_switches("/dev/zero", 0, NULL, NULL, message));
    cr_assert_str_eq(message, "/dev/zero: not UTF-8 text");
}

Test(switches, damaged_files_are_read_or_refused)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < 3000; i++) {
        const char *path = damaged_file_of(spellings[i % SPELLINGS], &seed);
        uint32_t switch_of[HOSTS];
        bool read = ud_read_switches(path, HOSTS, hosts, switch_of, message);
        cr_assert(read ? switch_of[0] < 10 : strstr(message, path) == message);
    }
}

Test(hosts, a_list_keeps_its_order_and_has_no_repeats)
{
    struct ud_hosts list;
    cr_assert(ud_expand_hosts("z, n[09-10]", &list, message));
    cr_assert_eq(list.count, 3);
    cr_assert_str_eq(list.names[0], "z");
    cr_assert_str_eq(list.names[1], "n09");
    cr_assert_str_eq(list.names[2], "n10");
    ud_hosts_free(&list);
    cr_assert_not(ud_expand_hosts("n[1-3],N2.lab", &list, message));
    cr_assert_str_eq(message, "hosts: n2 is named twice");
    cr_assert_not(ud_expand_hosts("a:4,b:2", &list, message));
    cr_assert_not(ud_expand_hosts(" ", &list, message));
}
