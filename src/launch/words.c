#include "src/launch/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ud_words_add(struct ud_words *words, const char *format, ...)
{
    UD_MUST_ALLOCATE(UD_RESERVE(words, words->count + 2));
    va_list values;
    va_start(values, format);
    int length = vasprintf(&words->items[words->count], format, values);
    va_end(values);
    UD_MUST_ALLOCATE(length >= 0);
    words->items[++words->count] = NULL;
}

void ud_words_add_all(struct ud_words *words, const struct ud_words *more)
{
    for (size_t i = 0; i < more->count; i++)
        ud_words_add(words, "%s", more->items[i]);
}

bool ud_words_have(const struct ud_words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return true;
    return false;
}

void ud_words_free(struct ud_words *words)
{
    while (words->count)
        free(words->items[--words->count]);
    free(words->items);
    *words = (struct ud_words){0};
}
