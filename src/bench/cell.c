#include "src/bench/cell.h"

#include <stdlib.h>
#include <string.h>

const char *const ud_bench_operation_names[] = {"bcast",     "barrier",  "reduce",  "allreduce",
                                                "allgather", "gather",   "scatter", "allgatherv",
                                                "gatherv",   "scatterv", NULL};
const char *const ud_bench_form_names[] = {"blocking", "nonblocking", "persistent", NULL};
const char *const ud_bench_type_names[] = {"double", "float", "int", "strided", "struct", NULL};

/* Returns the index of the field at `*text` among the words, or -1, and moves to the next field. */
static int take_word(const char **text, const char *const *words)
{
    const char *field = *text;
    size_t length = strcspn(field, ",");
    *text += length + (field[length] == ',');
    for (int i = 0; words[i]; i++)
        if (strlen(words[i]) == length && strncmp(field, words[i], length) == 0)
            return i;
    return -1;
}

bool ud_parse_cell(const char *text, struct ud_bench_cell *cell)
{
    int operation = take_word(&text, ud_bench_operation_names);
    int form = take_word(&text, ud_bench_form_names);
    int type = take_word(&text, ud_bench_type_names);
    size_t digits = strspn(text, "0123456789");
    if (operation < 0 || form < 0 || type < 0 || !digits || text[digits] != ',')
        return false;
    size_t bytes = strtoul(text, NULL, 10);
    text += digits + 1;
    int roots = take_word(&text, (const char *const[]){"fixed", "rotating", NULL});
    int place = take_word(&text, (const char *const[]){"apart", "in-place", NULL});
    *cell = (struct ud_bench_cell){(enum ud_bench_operation)operation,
                                   (enum ud_bench_form)form,
                                   (enum ud_bench_type)type,
                                   bytes,
                                   roots == 1,
                                   place == 1};
    return roots >= 0 && place >= 0 && !*text;
}
