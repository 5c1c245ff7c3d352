#include "src/topology/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/array.h"

enum { BLOCK = 64 * 1024 };

bool ud_text_fail(const struct ud_text *text, const char *format, ...)
{
    int used = snprintf(text->message, UD_TEXT_MESSAGE_SIZE,
                        text->line ? "%.200s:%zu: " : "%.200s: ", text->path, text->line);
    va_list values;
    va_start(values, format);
    vsnprintf(text->message + used, UD_TEXT_MESSAGE_SIZE - (size_t)used, format, values);
    va_end(values);
    for (char *c = text->message; *c; c++) /* a file must not drive the terminal */
        if ((unsigned char)*c < ' ')
            *c = '?';
    return false;
}

/* Leaves room for a terminator. A binary file is refused at its first NUL, however long it is. */
static bool read_all(struct ud_text *text, FILE *file, size_t *size)
{
    UD_ARRAY(char) bytes = {0};
    while (!feof(file)) {
        if (!UD_RESERVE(&bytes, *size + BLOCK + 1))
            return ud_text_fail(text, "out of memory");
        text->bytes = bytes.items;
        size_t count = fread(bytes.items + *size, 1, BLOCK, file);
        if (ferror(file))
            return ud_text_fail(text, "%s", strerror(errno));
        if (memchr(bytes.items + *size, '\0', count))
            return ud_text_fail(text, "not UTF-8 text");
        *size += count;
    }
    return true;
}

bool ud_text_open(struct ud_text *text, const char *path, char *message)
{
    *text = (struct ud_text){.path = path, .message = message};
    FILE *file = fopen(path, "re");
    if (!file)
        return ud_text_fail(text, "%s", strerror(errno));
    size_t size = 0;
    bool read = read_all(text, file, &size);
    fclose(file);
    if (!read || !text->bytes)
        return false;
    text->bytes[size] = '\0';
    text->rest = text->bytes + (strncmp(text->bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);

    /* Spreadsheets and web pages pad with no-break spaces. */
    for (char *space = text->rest; (space = strstr(space, "\xc2\xa0"));)
        memset(space, ' ', 2);
    return true;
}

char *ud_text_line(struct ud_text *text)
{
    char *line = text->rest;
    if (!*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    text->rest = end + (*end == '\r');
    text->rest += *text->rest == '\n';
    *end = '\0';
    text->line++;
    return line;
}
