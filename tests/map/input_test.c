#include <math.h>

#include "src/map/map.h"
#include "tests/topology/files.h"

static char message[UD_TEXT_MESSAGE_SIZE];

#define MARKET "%%MatrixMarket matrix "

/* In each, tasks 0 and 1 exchange 3, tasks 1 and 2 exchange 8, and no others talk. */
static const char *const matrices[] = {
    "0,1,0\n2,0,3\n0,5,9\n",
    "\xef\xbb\xbf 0 , 1.5 ,0,\r\n\r\n1.5e0,\t0,\"4\",\r\n,,,\r\n0,+4,0,",
    "Traffic of run 7\nsep=;\n# bytes\n0;0,5;0\n2,5;0;8\n0;0;0\n",
    "  0  3  0\r  0  0  8\r  0  0  0\r",
    "0\t3\t\n\t0\t8\n\t\t0\n",
    ",1,\n2,,3\n,5,\n",
    "a,b,c\n0,1,0\n2,0,3\n0,5,0\n",
    "rank,a,\"b, c\",d\na,0,1,0\n\"b, c\",2,0,3\nd,0,5,0\n",
    ",0,1,2\n0,0,1,0\n1,2,0,3\n2,0,5,0\n",
    "rank|1|2|3\n1|0|1|0\n2|2|0|3\n3|0|5|0\n",
    "0,1,2\n0,1,0\n2,0,3\n0,5,0\n",
    "0,0,1,0\n1,2,0,3\n2,0,5,0\n",
    ",,0,1,0\n,,2,0,3\n,,0,5,0\n",
    "0,1,0,1\n2,0,3,5\n0,5,0,5\n2,6,3,11\n",
    "0,1,0,1\n2,0,3,5\n0,5,0,5\n2,6,3,\n",
    ",a,b,c,Total\na,0,1,0,1\nb,2,0,3,5\nc,0,5,,5\nTotal,2,6,3,11\n",
    "to;0;1;2;All\n0;0;1;0;1\n1;2;0;3;5\n2;0;5;0;5\nAll;2;6;3;11\n",
    "a,b,c,Sum\n0,1,0,1\n2,0,3,5\n0,5,0,5\n",
    "```csv\n#TRAFFIC\n0,1,0\n2,0,3\n0,5,0\n```\n",
    "Bytes in total\n0,1,0\n2,0,3\n0,5,0\n",
    "from,to,total\n0,1,3\n2,1,8\nTotal,,11\n",
    "From,To,Bytes\n0,1,1\n1,0,1\n2,1,8\n0,1,1\n",
    "note;bytes;dst;src\n;B;rank;rank\nok;3,0;1;0\n;8;1;2\n",
    "0.000;3.000;0.000\n0.000;0.000;8.000\n0.000;0.000;0.000\n",
    (MARKET "coordinate real general\n% comment\n3 3 4\n1 2 1\n2 1 2\n3\t2 \t8\n3 3 1\n"),
    ("\n" MARKET "Coordinate Real Symmetric\r\n3 3 2\r\n2 1 1.5\r\n3 2 4\r\n"),
    (MARKET "array integer general\n3 3\n0\n2\n0\n1\n0\n5\n0\n3\n0\n"),
    (MARKET "array real symmetric\n3 3\n0\n1.5\n0\n0\n4\n0\n"),
};
enum { MATRICES = sizeof matrices / sizeof *matrices };

static const char *const load_files[] = {
    "2\n0.5\n7\n",
    "2, 0.5, 7",
    "name,total\nocean,2\nice,0.5\nair,7\nTotal,9.5\n",
    "load\n2\n\n.5\n7e0\n",
    "task;load\n2;7\n0;2\n1;0,5\n",
    "1 2\n2 0.5\n3 7\n",
    "name,seconds\nocean,2\nice,0.5\nair,7\n",
    "load,host,rank\n7,a,2\n2,b,0\n0.5,c,1\n",
};
enum { LOAD_FILES = sizeof load_files / sizeof *load_files };

static double between(const struct ud_graph *graph, uint32_t a, uint32_t b)
{
    for (size_t edge = graph->first[a]; edge < graph->first[a + 1]; edge++)
        if (graph->peer[edge] == b)
            return graph->traffic[edge];
    return 0;
}

Test(input, every_spelling_gives_the_same_traffic)
{
    for (size_t i = 0; i < MATRICES; i++) {
        struct ud_graph graph;
        cr_assert(ud_read_traffic(file_of(matrices[i]), &graph, message), "%zu: %s", i, message);
        cr_assert(graph.size == 3 && graph.first[3] == 4, "%s", matrices[i]);
        cr_assert(between(&graph, 1, 0) == 3 && between(&graph, 1, 2) == 8, "%s", matrices[i]);
        ud_graph_free(&graph);
    }
}

Test(input, a_task_whose_traffic_happens_to_be_a_sum_is_no_total)
{
    static const char *const files[] = {"0,1,1\n1,0,1\n1,1,0\n", ",1,1\n1,,1\n1,1,\n"};
    for (size_t i = 0; i < 2; i++) {
        struct ud_graph graph;
        cr_assert(ud_read_traffic(file_of(files[i]), &graph, message), "%s", message);
        cr_assert_eq(graph.size, 3);
        ud_graph_free(&graph);
    }
}

Test(input, a_pattern_counts_one_for_each_entry)
{
    struct ud_graph graph;
    cr_assert(ud_read_traffic(file_of(MARKET "coordinate pattern general\n5 5 1\n1 4\n"), &graph,
                              message));
    cr_assert(graph.size == 5 && between(&graph, 3, 0) == 1);
    ud_graph_free(&graph);
}

Test(input, every_spelling_gives_the_same_loads)
{
    for (size_t i = 0; i < LOAD_FILES; i++) {
        double loads[3];
        cr_assert(ud_read_loads(file_of(load_files[i]), 3, loads, message), "%s", message);
        cr_assert(loads[0] == 2 && loads[1] == 0.5 && loads[2] == 7, "%s", load_files[i]);
    }
}

static void expect_refusal(bool read, const char *path, const char *cause)
{
    cr_assert_not(read, "%s", cause);
    cr_expect_eq(strstr(message, cause), message + strlen(path), "%s", message);
}

Test(input, bad_traffic_names_file_line_and_cause)
{
    static const char *const cases[][2] = {
        {"from,to,bytes\n0,1,5\n#REF!,1,5\n", ":3: expected two tasks"},
        {"", ": there is no row of numbers"},
        {"0,1\n1,x\n", ":2: \"x\" is not a plain number"},
        {"0,1,1\nO,0,1\n1,1,0\n", ":2: \"O\" is not a plain number"},
        {"0,1\n\n-1,0\n", ":3: -1 is not between 0 and 1e100"},
        {"0,nan\n1,0\n", ":1: nan is not between"},
        {"0;1,234\n1;0\n", ":1: 1,234 is ambiguous"},
        {"0;12\n1.500;0\n", ":2: 1.500 is ambiguous"},
        {"0,1,2\n1,0\n1,1,0\n", ":2: 2 columns in a matrix of 3 rows"},
        {"5,1,2\n7,0,2\n", ":1: 3 columns in a matrix of 2 rows"},
        {",a,b\nb,0,1\na,1,0\n", ":2: the rows are not in the order of the columns"},
        {",0,1\n1,0,1\n0,1,0\n", ":2: the rows are not in the order of the columns"},
        {"from,to,bytes\n0,1.5,3\n", ":2: 1.5 is not a task"},
        {MARKET "coordinate complex general\n", ":1: expected \"%%MatrixMarket"},
        {MARKET "coordinate real general\n2 3 0\n", ":2: expected \"N N ENTRIES\""},
        {MARKET "coordinate real general\n9999999999 9999999999 0\n", ":2: expected \"N N"},
        {MARKET "coordinate real general\n2 2 2\n1 2 1\n", ":2: this calls for 2 entries, but 1"},
        {MARKET "coordinate real general\n2 2 1\n0 1 1\n", ":3: 0 is not a task from 1 to 2"},
        {MARKET "coordinate real general\n2 2 1\n1 2\n", ":3: expected \"ROW COLUMN VALUE\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *path = file_of(cases[i][0]);
        expect_refusal(ud_read_traffic(path, &(struct ud_graph){0}, message), path, cases[i][1]);
    }
}

Test(input, bad_loads_name_file_line_and_cause)
{
    static const char *const cases[][2] = {
        {"1\n2\n", ": 2 loads, but the matrix has 3 tasks"},
        {"1\n-2\n3\n", ":2: -2 is not between"},
        {"task\n0\n1\n2\n", ":2: expected a task's number and its load"},
        {"1\n2,5\n3\n", ":2: expected one load for task 1"},
        {"0,1\n1,1\n1,1\n", ":3: task 1 has a load already"},
        {"0,1\n1,1\n3,1\n", ":3: task 3 is not in the matrix"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *path = file_of(cases[i][0]);
        expect_refusal(ud_read_loads(path, 3, (double[3]){0}, message), path, cases[i][1]);
    }
}

Test(input, damaged_files_give_sound_values_or_are_refused)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < 6000; i++) {
        struct ud_graph graph = {0};
        const char *path = damaged_file_of(matrices[i % MATRICES], &seed);
        bool sound = ud_read_traffic(path, &graph, message) || strstr(message, path) == message;
        for (uint32_t task = 0; task < graph.size; task++)
            for (size_t edge = graph.first[task]; edge < graph.first[task + 1]; edge++)
                sound &= graph.traffic[edge] > 0 && isfinite(graph.traffic[edge]) &&
                         between(&graph, graph.peer[edge], task) == graph.traffic[edge];
        ud_graph_free(&graph);

        double loads[3] = {NAN, NAN, NAN};
        if (ud_read_loads(damaged_file_of(load_files[i % LOAD_FILES], &seed), 3, loads, message))
            sound &= loads[0] >= 0 && loads[1] >= 0 && loads[2] >= 0;
        cr_assert(sound, "case %zu", i);
    }
}
