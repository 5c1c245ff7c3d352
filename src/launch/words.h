/* A list of strings that can serve as a command line, and what else the commands' side of this
 * folder has in common. That side exits when it runs out of memory. */
#ifndef UNDYING_LAUNCH_WORDS_H
#define UNDYING_LAUNCH_WORDS_H

#include <err.h>
#include <stdlib.h>

#include "src/base/array.h"

#define UD_SECOND (1000 * UD_MILLISECOND)

#define UD_MUST_ALLOCATE(success) ((success) ? (void)0 : errx(EXIT_FAILURE, "out of memory"))

/* A UD_ARRAY that owns its strings, with NULL after the last. */
struct ud_words {
    char **items;
    size_t count, capacity;
};

void ud_words_add(struct ud_words *words, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void ud_words_add_all(struct ud_words *words, const struct ud_words *more);
bool ud_words_have(const struct ud_words *words, const char *word);
void ud_words_free(struct ud_words *words);

#endif
