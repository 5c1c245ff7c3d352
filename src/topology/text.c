#include "src/topology/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static bool is_utf16(const char *bytes, size_t size)
{
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

/* Leaves room for a terminator. A binary file is refused at its first NUL, however long it is. */
static bool read_all(struct ud_text *text, FILE *file, size_t *size)
{
    for (size_t room = BLOCK; !feof(file); room *= 2) {
        char *bytes = realloc(text->bytes, room + 1);
        if (!bytes)
            return ud_text_fail(text, "out of memory");
        text->bytes = bytes;
        *size += fread(bytes + *size, 1, room - *size, file);
        if (ferror(file))
            return ud_text_fail(text, "%s", strerror(errno));
        if (!is_utf16(bytes, *size) && memchr(bytes, '\0', *size))
            return ud_text_fail(text, "not a text file");
    }
    return true;
}

static bool decode_utf16(struct ud_text *text, size_t *size)
{
    size_t room = 2 * *size;
    char *decoded = malloc(room + 1);
    char *in = text->bytes;
    char *out = decoded;
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    bool valid = decoded && decoder != (iconv_t)-1 && iconv(decoder, &in, size, &out, &room) == 0;
    if (decoder != (iconv_t)-1)
        iconv_close(decoder);
    free(text->bytes);
    text->bytes = decoded;
    *size = (size_t)(out - decoded);
    return (valid && !memchr(decoded, '\0', *size)) || ud_text_fail(text, "not valid UTF-16 text");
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
    if (!read || !text->bytes || (is_utf16(text->bytes, size) && !decode_utf16(text, &size)))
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
