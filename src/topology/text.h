/* A user's text file, line by line, with errors that name the file and the line. */
#ifndef UNDYING_TOPOLOGY_TEXT_H
#define UNDYING_TOPOLOGY_TEXT_H

#include <stdbool.h>
#include <stddef.h>

enum { UD_TEXT_MESSAGE_SIZE = 512 };

struct ud_text {
    const char *path;
    char *message; /* UD_TEXT_MESSAGE_SIZE bytes */
    char *bytes;   /* the whole file; the caller frees it, also after a failure */
    char *rest;    /* what follows the current line */
    size_t line;   /* counted from 1; 0 makes an error speak of the whole file */
};

/* Reads the whole file, which must be UTF-8. */
bool ud_text_open(struct ud_text *text, const char *path, char *message);

/* The next line without its ending (LF, CRLF or CR), or NULL. It lives as long as `bytes`. */
char *ud_text_line(struct ud_text *text);

/* Writes "PATH:LINE: ..." to the message, and returns false. */
bool ud_text_fail(const struct ud_text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
