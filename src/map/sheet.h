/* A table of amounts, as people and spreadsheets write it. */
#ifndef UNDYING_MAP_SHEET_H
#define UNDYING_MAP_SHEET_H

#include "src/base/array.h"
#include "src/topology/text.h"

enum { UD_LIST_COLUMNS = 3 };

/* Ignores case. `words` ends with NULL. */
bool ud_is_one_of(const char *word, const char *const *words);

struct ud_cells {
    char **items;
    size_t count, capacity;
    size_t span; /* the count with the empty cells at the end */
    char separator;
};

/* Cuts a line in place at its semicolons, bars, tabs, commas or else spaces. Cells lose their
 * quotes and padding; the empty ones at the end are dropped. `spaced` makes tabs spaces. */
void ud_split(char *line, bool spaced, struct ud_cells *cells);

struct ud_row {
    size_t line;
    const char *label; /* the text before the row's amounts, or NULL */
    double *amounts;   /* NAN where a cell is empty or holds the label */
    size_t label_column;
    size_t width, span; /* without and with the empty cells at the end */
};

struct ud_sheet {
    struct ud_cells heading; /* the last line of text above the rows */
    UD_ARRAY(struct ud_row) rows;
    size_t first, end; /* the columns that hold anything */
    bool is_list;      /* the rows hold just the form's columns, in its order */
};

/* A list is known by its heading, which names its columns in any order and among others. */
struct ud_sheet_form {
    bool spaced;    /* Matrix Market: tabs are spaces, and there is no heading */
    size_t columns; /* of a list */
    /* The names that each column may have. The last is otherwise the first column left over. */
    const char *const *names[UD_LIST_COLUMNS];
};

/* Reads the rest of `text`, which must outlive the sheet. Leaves out the rows, and a matrix's last
 * column, that are named as totals. Free the sheet after a failure too. */
bool ud_read_sheet(struct ud_text *text, const struct ud_sheet_form *form, struct ud_sheet *sheet);
void ud_sheet_free(struct ud_sheet *sheet);

/* The amount in a cell, or NAN. */
double ud_sheet_at(const struct ud_sheet *sheet, size_t row, size_t column);

#endif
