/* The files of traffic and of loads. */
#include <math.h>
#include <string.h>

#include "src/map/sheet.h"
#include "src/map/steps.h"

struct traffic {
    uint32_t tasks;
    struct ud_flows flows;
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct ud_sheet_form market_form = {.spaced = true};
static const struct ud_sheet_form traffic_form = {
    .columns = 3,
    .names = {WORDS("from", "source", "src", "sender"),
              WORDS("to", "target", "destination", "dest", "dst", "receiver"),
              WORDS("traffic", "bytes", "volume", "weight")}};
static const struct ud_sheet_form loads_form = {
    .columns = 2,
    .names = {WORDS("task", "rank", "id"), WORDS("load", "weight", "seconds", "time")}};

static bool is_whole(double number, double min, double max)
{
    return number >= min && number <= max && number == floor(number);
}

static struct ud_text *at_row(struct ud_text *text, const struct ud_sheet *sheet, size_t row)
{
    text->line = sheet->rows.items[row].line;
    return text;
}

static size_t width_of(const struct ud_sheet *sheet, size_t row)
{
    return sheet->rows.items[row].width - sheet->first;
}

/* Rows from `top` on must be `width` full cells. */
static bool check_rows(struct ud_text *text, const struct ud_sheet *sheet, size_t top, size_t width,
                       const char *expected)
{
    for (size_t row = top; row < sheet->rows.count; row++) {
        bool full = width_of(sheet, row) == width;
        for (size_t column = 0; column < width; column++)
            full &= !isnan(ud_sheet_at(sheet, row, column));
        if (!full)
            return ud_text_fail(at_row(text, sheet, row), "expected %s", expected);
    }
    return true;
}

/* Rows of two tasks, counted from `base`, and the traffic between them, which may be left out. */
static bool add_pairs(struct ud_text *text, const struct ud_sheet *sheet, size_t top, uint32_t base,
                      double factor, struct traffic *traffic)
{
    for (size_t row = top; row < sheet->rows.count; row++) {
        uint32_t ends[2];
        for (size_t i = 0; i < 2; i++) {
            double task = ud_sheet_at(sheet, row, i);
            if (!is_whole(task - base, 0, traffic->tasks - 1))
                return ud_text_fail(at_row(text, sheet, row), "%.15g is not a task from %u to %u",
                                    task, base, traffic->tasks - 1 + base);
            ends[i] = (uint32_t)task - base;
        }
        double amount = ud_sheet_at(sheet, row, 2);
        ud_flows_add(&traffic->flows, ends[0], ends[1], factor * (isnan(amount) ? 1 : amount));
    }
    return true;
}

/* Matrix Market */

struct banner {
    bool coordinate, pattern, symmetric;
};

static bool read_banner(struct ud_text *text, struct banner *banner)
{
    struct ud_cells words = {0};
    ud_split(ud_text_line(text), true, &words);
    bool valid = words.count == 5 && strcasecmp(words.items[1], "matrix") == 0;
    if (valid) {
        *banner = (struct banner){strcasecmp(words.items[2], "coordinate") == 0,
                                  strcasecmp(words.items[3], "pattern") == 0,
                                  strcasecmp(words.items[4], "symmetric") == 0};
        valid = (banner->coordinate || strcasecmp(words.items[2], "array") == 0) &&
                ((banner->pattern && banner->coordinate) ||
                 ud_is_one_of(words.items[3], WORDS("real", "double", "integer"))) &&
                (banner->symmetric || strcasecmp(words.items[4], "general") == 0);
    }
    free(words.items);
    return valid || ud_text_fail(text, "expected \"%%%%MatrixMarket matrix coordinate|array "
                                       "real|integer|pattern general|symmetric\"");
}

/* A symmetric file lists one triangle, whose entries stand for both directions. */
static bool read_market(struct ud_text *text, const struct ud_sheet *sheet, struct banner banner,
                        struct traffic *traffic)
{
    double size = ud_sheet_at(sheet, 0, 0);
    double entries = banner.coordinate  ? ud_sheet_at(sheet, 0, 2)
                     : banner.symmetric ? size * (size + 1) / 2
                                        : size * size;
    if (!is_whole(size, 1, UD_MAX_TASKS) || ud_sheet_at(sheet, 0, 1) != size || isnan(entries))
        return ud_text_fail(at_row(text, sheet, 0), "expected \"N N%s\", with N from 1 to %d tasks",
                            banner.coordinate ? " ENTRIES" : "", UD_MAX_TASKS);
    size_t width = !banner.coordinate ? 1 : banner.pattern ? 2 : 3;
    static const char *const forms[] = {"\"VALUE\"", "\"ROW COLUMN\"", "\"ROW COLUMN VALUE\""};
    if (!check_rows(text, sheet, 1, width, forms[width - 1]))
        return false;
    if (entries != (double)(sheet->rows.count - 1))
        return ud_text_fail(at_row(text, sheet, 0), "this calls for %.15g entries, but %zu follow",
                            entries, sheet->rows.count - 1);
    traffic->tasks = (uint32_t)size;
    double factor = banner.symmetric ? 2 : 1;
    if (banner.coordinate)
        return add_pairs(text, sheet, 1, 1, factor, traffic);
    size_t row = 1;
    for (uint32_t to = 0; to < traffic->tasks; to++)
        for (uint32_t from = banner.symmetric ? to : 0; from < traffic->tasks; from++)
            ud_flows_add(&traffic->flows, from, to, factor * ud_sheet_at(sheet, row++, 0));
    return true;
}

/* CSV */

static bool read_pair_list(struct ud_text *text, const struct ud_sheet *sheet,
                           struct traffic *traffic)
{
    traffic->tasks = UD_MAX_TASKS;
    if (!check_rows(text, sheet, 0, 3, "two tasks and their traffic") ||
        !add_pairs(text, sheet, 0, 0, 1, traffic))
        return false;
    double last = 0;
    for (size_t row = 0; row < sheet->rows.count; row++)
        last = fmax(last, fmax(ud_sheet_at(sheet, row, 0), ud_sheet_at(sheet, row, 1)));
    traffic->tasks = (uint32_t)last + 1;
    return true;
}

/* Whether `count` cells, across or down from a first one, count up from 0 or 1. */
static bool counts_up(const struct ud_sheet *sheet, size_t row, size_t column, bool across,
                      size_t count)
{
    double base = count ? ud_sheet_at(sheet, row, column) : NAN;
    bool rising = base == 0 || base == 1;
    for (size_t i = 0; rising && i < count; i++)
        rising = ud_sheet_at(sheet, across ? row : row + i, across ? column + i : column) ==
                 base + (double)i;
    return rising;
}

/* Where the matrix lies in a sheet, below and beside the tasks' names or numbers. */
struct frame {
    size_t top, left, size;
};

static struct frame frame_of(const struct ud_sheet *sheet)
{
    size_t width = sheet->end - sheet->first;
    size_t rows = sheet->rows.count;
    /* A corner that is empty or text, before 0, 1, 2. But a diagonal may be left empty too. */
    if (isnan(ud_sheet_at(sheet, 0, 0)) && rows > 1 && width == rows &&
        counts_up(sheet, 0, 1, true, rows - 1) &&
        (sheet->rows.items[0].label || ud_sheet_at(sheet, 0, 1) == 0 ||
         !isnan(ud_sheet_at(sheet, 1, 1))))
        return (struct frame){1, 1, rows - 1};
    if (rows == width + 1 && counts_up(sheet, 0, 0, true, width))
        return (struct frame){1, 0, width};
    bool named = sheet->rows.items[0].label && sheet->rows.items[rows - 1].label;
    return (struct frame){0, named || (width == rows + 1 && counts_up(sheet, 0, 0, false, rows)),
                          rows};
}

/* Rows in another order than the columns would be misread. */
static bool is_out_of_order(const struct ud_sheet *sheet, struct frame frame, size_t task)
{
    const char *label = sheet->rows.items[frame.top + task].label;
    if (frame.top && frame.left && !label)
        return ud_sheet_at(sheet, task + 1, 0) != ud_sheet_at(sheet, 0, task + 1);
    if (!label || sheet->heading.count < frame.size)
        return false;
    char *const *names = sheet->heading.items + sheet->heading.count - frame.size;
    for (size_t other = 0; other < frame.size && strcasecmp(label, names[task]) != 0; other++)
        if (strcasecmp(label, names[other]) == 0)
            return true;
    return false;
}

static bool check_square(struct ud_text *text, const struct ud_sheet *sheet, struct frame frame)
{
    for (size_t task = 0; task < frame.size; task++) {
        const struct ud_row *row = &sheet->rows.items[frame.top + task];
        size_t width = row->span - sheet->first - frame.left;
        text->line = row->line;
        if (row->label && (!frame.left || row->label_column != sheet->first))
            return ud_text_fail(text, "\"%.60s\" is not a plain number", row->label);
        /* A row may end in empty cells, but not short of them. */
        if (width < frame.size || width_of(sheet, frame.top + task) > frame.left + frame.size)
            return ud_text_fail(text,
                                "%zu columns in a matrix of %zu rows; it must be square, or a list "
                                "under the heading from,to,traffic",
                                width, frame.size);
        if (is_out_of_order(sheet, frame, task))
            return ud_text_fail(text, "the rows are not in the order of the columns");
    }
    return frame.size <= UD_MAX_TASKS || ud_text_fail(text, "more than %d tasks", UD_MAX_TASKS);
}

static double amount_at(const struct ud_sheet *sheet, struct frame frame, size_t from, size_t to)
{
    double amount = ud_sheet_at(sheet, frame.top + from, frame.left + to);
    return isnan(amount) ? 0 : amount;
}

/* Totals may have been rounded for display. */
static bool is_sum(double total, double sum)
{
    return fabs(total - sum) <= 1e-3 * sum;
}

/* Whether the last row and column are unnamed totals. Three tasks that all exchange the same amount
 * look like that too, but for the corner: that of totals has the grand total, or is the diagonal's
 * only empty cell. */
static bool ends_in_totals(const struct ud_sheet *sheet, struct frame frame)
{
    if (frame.size < 3)
        return false;
    size_t last = frame.size - 1;
    double all = 0;
    bool has_diagonal = true;
    for (size_t task = 0; task < last; task++) {
        double sent = 0, received = 0;
        for (size_t other = 0; other < last; other++) {
            sent += amount_at(sheet, frame, task, other);
            received += amount_at(sheet, frame, other, task);
        }
        if (!is_sum(amount_at(sheet, frame, task, last), sent) ||
            !is_sum(amount_at(sheet, frame, last, task), received))
            return false;
        all += sent;
        has_diagonal &= !isnan(ud_sheet_at(sheet, frame.top + task, frame.left + task));
    }
    double corner = ud_sheet_at(sheet, frame.top + last, frame.left + last);
    return all > 0 && (isnan(corner) ? has_diagonal : is_sum(corner, all));
}

static bool read_square(struct ud_text *text, const struct ud_sheet *sheet, struct traffic *traffic)
{
    struct frame frame = frame_of(sheet);
    if (!check_square(text, sheet, frame))
        return false;
    traffic->tasks = (uint32_t)frame.size - ends_in_totals(sheet, frame);
    for (uint32_t from = 0; from < traffic->tasks; from++)
        for (uint32_t to = from + 1; to < traffic->tasks; to++)
            ud_flows_add(&traffic->flows, from, to,
                         amount_at(sheet, frame, from, to) + amount_at(sheet, frame, to, from));
    return true;
}

static bool starts_with_banner(struct ud_text *text)
{
    const char *start = text->rest + strspn(text->rest, " \t\r\n");
    if (*start != '%' || strncasecmp(start + strspn(start, "%"), "MatrixMarket", 12) != 0)
        return false;
    while (text->rest + strcspn(text->rest, "\r\n") < start)
        ud_text_line(text);
    return true;
}

bool ud_read_traffic(const char *path, struct ud_graph *graph, char message[UD_TEXT_MESSAGE_SIZE])
{
    struct ud_text text;
    struct ud_sheet sheet = {0};
    struct traffic traffic = {0};
    struct banner banner = {0};
    bool valid = ud_text_open(&text, path, message);
    if (valid && starts_with_banner(&text))
        valid = read_banner(&text, &banner) && ud_read_sheet(&text, &market_form, &sheet) &&
                read_market(&text, &sheet, banner, &traffic);
    else if (valid)
        valid = ud_read_sheet(&text, &traffic_form, &sheet) &&
                (sheet.is_list ? read_pair_list : read_square)(&text, &sheet, &traffic);
    ud_sheet_free(&sheet);
    free(text.bytes);
    if (valid)
        *graph = ud_graph_of(traffic.tasks, &traffic.flows);
    free(traffic.flows.items);
    return valid;
}

/* Loads */

/* Rows of a task's number, from 0 or from 1 and in any order, and its load. */
static bool read_numbered_loads(struct ud_text *text, const struct ud_sheet *sheet, double *loads)
{
    if (!check_rows(text, sheet, 0, 2, "a task's number and its load"))
        return false;
    double base = 1;
    for (size_t row = 0; row < sheet->rows.count; row++) {
        base = ud_sheet_at(sheet, row, 0) == 0 ? 0 : base;
        loads[row] = NAN;
    }
    for (size_t row = 0; row < sheet->rows.count; row++) {
        double task = ud_sheet_at(sheet, row, 0) - base;
        bool known = is_whole(task, 0, (double)sheet->rows.count - 1);
        if (!known || !isnan(loads[(size_t)task]))
            return ud_text_fail(at_row(text, sheet, row), "task %.15g %s", task + base,
                                known ? "has a load already" : "is not in the matrix");
        loads[(size_t)task] = ud_sheet_at(sheet, row, 1);
    }
    return true;
}

static bool read_loads(struct ud_text *text, const struct ud_sheet *sheet, uint32_t tasks,
                       double *loads)
{
    size_t left = sheet->rows.items[0].label != NULL;
    size_t width = sheet->end - sheet->first - left;
    bool across = !sheet->is_list && sheet->rows.count == 1 && (tasks > 1 || width == 1);
    if ((across ? width : sheet->rows.count) != tasks)
        return ud_text_fail(text, "%zu loads, but the matrix has %u tasks",
                            across ? width : sheet->rows.count, tasks);
    if (!across && !left && (sheet->is_list || width_of(sheet, 0) == 2))
        return read_numbered_loads(text, sheet, loads);
    for (uint32_t task = 0; task < tasks; task++) {
        size_t row = across ? 0 : task;
        loads[task] = ud_sheet_at(sheet, row, left + (across ? task : 0));
        if (isnan(loads[task]) || (!across && width_of(sheet, row) != left + 1))
            return ud_text_fail(at_row(text, sheet, row), "expected one load for task %u", task);
    }
    return true;
}

bool ud_read_loads(const char *path, uint32_t tasks, double *loads,
                   char message[UD_TEXT_MESSAGE_SIZE])
{
    struct ud_text text;
    struct ud_sheet sheet = {0};
    bool valid = ud_text_open(&text, path, message) && ud_read_sheet(&text, &loads_form, &sheet) &&
                 read_loads(&text, &sheet, tasks, loads);
    ud_sheet_free(&sheet);
    free(text.bytes);
    return valid;
}
