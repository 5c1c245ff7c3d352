#include "src/map/sheet.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "src/map/steps.h"

enum { NUMBER_SIZE = 400, EXACT_DIGITS = 15 };

static const double largest = 1e100; /* no sum of costs can overflow */

bool ud_is_one_of(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* A comma gives way to the others, beside which it may be a decimal one. */
static char separator_of(const char *line)
{
    char separator = ' ';
    bool quoted = false;
    for (const char *c = line; *(c += strcspn(c, separator == ',' ? "\";|\t" : "\";|\t,")); c++) {
        quoted ^= *c == '"';
        bool padding = *c == '\t' && ((c > line && c[-1] == ',') || !c[strspn(c, " \t")]);
        if (quoted || *c == '"' || padding)
            continue;
        if (*c == ';' || *c == '|')
            return *c;
        if (separator != '\t')
            separator = *c;
    }
    return separator;
}

static bool is_padding(char c)
{
    return c == ' ' || c == '\t' || c == '"' || c == '\'';
}

void ud_split(char *line, bool spaced, struct ud_cells *cells)
{
    for (char *tab = line; spaced && (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char separator = cells->separator = separator_of(line);
    size_t filled = 0;
    cells->count = 0;
    for (char *start = line, *next = line; next; start = next) {
        char *end = start;
        for (bool quoted = false; *end && (quoted || *end != separator); end++)
            quoted ^= *end == '"';
        next = *end ? end + 1 : NULL;
        while (start < end && is_padding(*start))
            start++;
        while (end > start && is_padding(end[-1]))
            end--;
        *end = '\0';
        if (*start || separator != ' ')
            ud_need_memory(UD_APPEND(cells, start));
        filled = *start ? cells->count : filled;
    }
    cells->span = cells->count;
    cells->count = filled;
}

/* Takes a decimal comma too. Large matrices are mostly whole numbers, for which strtod is slow. */
static bool parse_number(const char *cell, double *number)
{
    uint64_t whole = 0;
    size_t length = 0;
    for (; cell[length] >= '0' && cell[length] <= '9' && length < EXACT_DIGITS; length++)
        whole = 10 * whole + (uint64_t)(cell[length] - '0');
    *number = (double)whole;
    if (!cell[length])
        return length > 0;
    char copy[NUMBER_SIZE];
    const char *comma = strchr(cell, ',');
    if (comma && snprintf(copy, sizeof copy, "%s", cell) < NUMBER_SIZE) {
        copy[comma - cell] = '.';
        cell = copy;
    }
    char *end = NULL;
    *number = strtod(cell, &end);
    return !*end;
}

/* 1,234 is about a thousand in one country and about one in another. So is 1.234. */
static bool may_part_thousands(const char *cell, const char *mark)
{
    return mark && mark > cell && mark - cell <= 3 && *cell != '0' && strlen(mark) == 4 &&
           strspn(mark + 1, "0123456789") == 3;
}

/* What a file tells about its points. Where commas are decimal, spreadsheets write semicolons. */
struct notation {
    bool decimal_comma, decimal_point;
    const char *doubt; /* the first cell like 1.234 */
    size_t line;
    bool semicolons;
};

static void observe(struct notation *notation, const struct ud_cells *cells, size_t line)
{
    notation->semicolons |= cells->separator == ';';
    for (size_t i = 0; cells->separator != ',' && i < cells->count; i++) {
        const char *cell = cells->items[i];
        const char *mark = cell + strspn(cell, "0123456789");
        bool doubtful = *mark == '.' && may_part_thousands(cell, mark);
        notation->decimal_comma |= *mark == ',';
        notation->decimal_point |= *mark == '.' && !doubtful;
        if (doubtful && !notation->doubt) {
            notation->doubt = cell;
            notation->line = line;
        }
    }
}

static bool check_notation(struct ud_text *text, const struct notation *notation)
{
    if (!notation->doubt ||
        !(notation->decimal_comma || (notation->semicolons && !notation->decimal_point)))
        return true;
    text->line = notation->line;
    return ud_text_fail(text, "%s is ambiguous; drop the point, or add a fourth decimal",
                        notation->doubt);
}

static bool read_amount(const struct ud_text *text, const char *cell, double *amount)
{
    if (!parse_number(cell, amount))
        return ud_text_fail(text, "\"%.60s\" is not a plain number", cell);
    if (!(*amount >= 0 && *amount <= largest))
        return ud_text_fail(text, "%.60s is not between 0 and 1e100", cell);
    return *amount < 1 || !may_part_thousands(cell, strchr(cell, ',')) ||
           ud_text_fail(text, "%s is ambiguous; drop the comma, or write a decimal point", cell);
}

/* A title or the columns' names. One stray word among numbers is rather a label or a mistake. */
static bool is_heading(const struct ud_cells *cells)
{
    size_t words = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < cells->count; i++) {
        double number = 0;
        if (*cells->items[i])
            ++*(parse_number(cells->items[i], &number) ? &numbers : &words);
    }
    return words > numbers;
}

static bool add_row(const struct ud_text *text, struct ud_sheet *sheet,
                    const struct ud_cells *cells)
{
    ud_need_memory(UD_RESERVE(&sheet->rows, sheet->rows.count + 1));
    struct ud_row *row = &sheet->rows.items[sheet->rows.count++];
    *row = (struct ud_row){.line = text->line,
                           .amounts = ud_zeroed(cells->count, sizeof(double)),
                           .width = cells->count,
                           .span = cells->span};
    bool begun = false;
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i];
        double number = 0;
        row->amounts[i] = NAN;
        if (!*cell)
            continue;
        if (!begun && i + 1 < cells->count && !parse_number(cell, &number)) {
            row->label = cell;
            row->label_column = i;
        } else if (!read_amount(text, cell, &row->amounts[i])) {
            return false;
        }
        if (i < sheet->first)
            sheet->first = i;
        begun = true;
    }
    if (cells->count > sheet->end)
        sheet->end = cells->count;
    return true;
}

static bool find_columns(const struct ud_sheet_form *form, const struct ud_cells *heading,
                         size_t *columns)
{
    for (size_t c = 0; c < form->columns; c++) {
        columns[c] = 0;
        while (columns[c] < heading->count &&
               !ud_is_one_of(heading->items[columns[c]], form->names[c]))
            columns[c]++;
        if (columns[c] < heading->count)
            continue;
        if (c + 1 < form->columns)
            return false;
        columns[c] = 0;
        while (columns[c] < heading->count &&
               (!*heading->items[columns[c]] || columns[c] == columns[0] ||
                columns[c] == columns[c - 1]))
            columns[c]++;
    }
    return true;
}

/* A spreadsheet's errors begin with '#' too, and must not make their row vanish. */
static bool is_comment(const char *line)
{
    line += strspn(line, " \t\"");
    if (*line != '#')
        return *line == '%' || strncmp(line, "```", 3) == 0;
    size_t length = 1 + strspn(line + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return strncmp(line, "#N/A", 4) != 0 &&
           (length == 1 || (line[length] != '!' && line[length] != '?'));
}

static bool names_total(const char *cell)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum",
                                        "sums",  "sum:",   "all",    NULL};
    return ud_is_one_of(cell, words);
}

static bool is_row_of_totals(const struct ud_cells *cells)
{
    size_t first = 0;
    while (!*cells->items[first])
        first++;
    return names_total(cells->items[first]);
}

static void drop_last(struct ud_cells *cells)
{
    cells->span = --cells->count;
    while (cells->count && !*cells->items[cells->count - 1])
        cells->count--;
}

/* The line whose last cell names a column of totals. A title may end in such a word too, but is not
 * as wide as the rows, give or take their labels. */
struct totals {
    size_t width;
    char separator;
};

static void drop_total(struct totals *totals, bool is_above_rows, struct ud_cells *cells)
{
    if (is_above_rows && cells->count > 2 && names_total(cells->items[cells->count - 1]))
        *totals = (struct totals){cells->count, cells->separator};
    if (cells->separator == totals->separator &&
        (cells->count == totals->width || cells->count == totals->width + 1))
        drop_last(cells);
}

bool ud_read_sheet(struct ud_text *text, const struct ud_sheet_form *form, struct ud_sheet *sheet)
{
    *sheet = (struct ud_sheet){.first = SIZE_MAX};
    struct ud_cells cells = {0};
    struct notation notation = {0};
    struct totals totals = {0};
    size_t columns[UD_LIST_COLUMNS] = {0};
    char *picked[UD_LIST_COLUMNS];
    bool valid = true;
    for (char *line; valid && (line = ud_text_line(text));) {
        if (is_comment(line))
            continue;
        ud_split(line, form->spaced, &cells);
        if (!cells.count)
            continue;
        if (sheet->rows.count && is_row_of_totals(&cells))
            continue;
        bool may_be_matrix = !sheet->is_list && !form->spaced &&
                             (sheet->rows.count || !find_columns(form, &cells, columns));
        if (may_be_matrix)
            drop_total(&totals, !sheet->rows.count, &cells);
        struct ud_cells row = cells;
        if (sheet->is_list) {
            row.items = picked;
            row.count = row.span = form->columns;
            for (size_t c = 0; c < form->columns; c++)
                picked[c] = columns[c] < cells.count ? cells.items[columns[c]] : "";
        }
        if (sheet->rows.count || form->spaced || !is_heading(&row)) {
            observe(&notation, &row, text->line);
            valid = add_row(text, sheet, &row);
        } else if (!sheet->is_list) {
            cells = sheet->heading;
            sheet->heading = row;
            sheet->is_list = find_columns(form, &row, columns);
        }
    }
    free(cells.items);
    text->line = 0;
    sheet->first = sheet->is_list ? 0 : sheet->first;
    return valid && check_notation(text, &notation) &&
           (sheet->rows.count || ud_text_fail(text, "there is no row of numbers"));
}

double ud_sheet_at(const struct ud_sheet *sheet, size_t row, size_t column)
{
    const struct ud_row *cells = &sheet->rows.items[row];
    return sheet->first + column < cells->width ? cells->amounts[sheet->first + column] : NAN;
}

void ud_sheet_free(struct ud_sheet *sheet)
{
    for (size_t i = 0; i < sheet->rows.count; i++)
        free(sheet->rows.items[i].amounts);
    free(sheet->rows.items);
    free(sheet->heading.items);
}
