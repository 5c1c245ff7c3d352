/* Sorts a command line into the command's own options, the launcher's, and the program. A launcher
 * that took a wrong word for its program would run that unsupervised, so any doubt is an error. */
#ifndef UNDYING_LAUNCH_LINE_H
#define UNDYING_LAUNCH_LINE_H

#include "src/launch/task.h"
#include "src/launch/words.h"

struct ud_line {
    /* The caller sets these. `own_values` returns how many words follow one of the command's own
     * options, and a negative number for any other word. */
    enum ud_launcher launcher;
    int (*own_values)(const void *context, const char *option, const char *next);
    const void *context;

    struct ud_words own, foreign, program;
    uint32_t ranks; /* 0 if the line leaves the number to the launcher */
    char error[512];
};

/* `words` ends with NULL. False if the line is refused; it must be freed either way. */
bool ud_line_read(struct ud_line *line, char *const *words);
void ud_line_free(struct ud_line *line);

#endif
