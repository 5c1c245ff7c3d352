#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/cli.h"

const char *const ud_format_names[] = {"table", "csv", NULL};

void ud_table_add(struct ud_table *table, const char *format, ...)
{
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 64;
        table->cells = ud_need(reallocarray(table->cells, table->capacity, sizeof *table->cells));
    }
    va_list values;
    va_start(values, format);
    if (vasprintf(&table->cells[table->count++], format, values) < 0)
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
    for (size_t i = 0; i < columns + table->count; i++) {
        const char *cell = i < columns ? table->columns[i] : table->cells[i - columns];
        if ((int)strlen(cell) > widths[i % columns])
            widths[i % columns] = (int)strlen(cell);
        textual[i % columns] |= i >= columns && !is_number(cell) && strcmp(cell, "-") != 0;
    }
    for (size_t i = 0; i < columns + table->count; i++) {
        const char *cell = i < columns ? table->columns[i] : table->cells[i - columns];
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
    while (table->count)
        free(table->cells[--table->count]);
    free(table->cells);
    *table = (struct ud_table){.columns = table->columns};
    free(widths);
    free(textual);
}
