#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/cli.h"

const char *const ud_format_names[] = {"table", "csv", NULL};

void ud_table_add(struct ud_table *table, const char *format, ...)
{
    char *cell = NULL;
    va_list values;
    va_start(values, format);
    if (vasprintf(&cell, format, values) < 0 || !UD_APPEND(&table->cells, cell))
        ud_need(NULL);
    va_end(values);
}

static bool is_number(const char *cell)
{
    char *end = NULL;
    (void)strtod(cell, &end);
    return !*end;
}

/* Quoted as RFC 4180 says. An apostrophe keeps a spreadsheet from running text as a formula. */
static void print_csv_cell(const char *cell, FILE *out)
{
    bool formula = *cell && strchr("=+-@\t\r", *cell) && !is_number(cell);
    bool quoted = strpbrk(cell, ",\"\r\n") != NULL;
    fprintf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *cell; cell++)
        fprintf(out, *cell == '"' ? "\"%c" : "%c", *cell);
    fputs(quoted ? "\"" : "", out);
}

void ud_table_print(struct ud_table *table, enum ud_format format, FILE *out)
{
    size_t columns = 1;
    while (table->columns[columns])
        columns++;
    int *widths = ud_need(calloc(columns, sizeof *widths));
    bool *textual = ud_need(calloc(columns, sizeof *textual));
    for (size_t i = 0; i < columns + table->cells.count; i++) {
        const char *cell = i < columns ? table->columns[i] : table->cells.items[i - columns];
        if ((int)strlen(cell) > widths[i % columns])
            widths[i % columns] = (int)strlen(cell);
        textual[i % columns] |= i >= columns && !is_number(cell) && strcmp(cell, "-") != 0;
    }
    for (size_t i = 0; i < columns + table->cells.count; i++) {
        const char *cell = i < columns ? table->columns[i] : table->cells.items[i - columns];
        size_t column = i % columns;
        bool last = column + 1 == columns;
        if (format == UD_CSV)
            print_csv_cell(cell, out);
        else
            fprintf(out, "%*s",
                    !textual[column] ? widths[column]
                    : last           ? 0
                                     : -widths[column],
                    cell);
        fputs(last ? "\n" : format == UD_CSV ? "," : "  ", out);
    }
    free(widths);
    free(textual);
    ud_table_free(table);
}

void ud_table_free(struct ud_table *table)
{
    while (table->cells.count)
        free(table->cells.items[--table->cells.count]);
    free(table->cells.items);
    *table = (struct ud_table){.columns = table->columns};
}
