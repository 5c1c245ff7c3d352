/* The options of each launcher, as far as it takes to find the program on a command line. */
#ifndef UNDYING_LAUNCH_DIALECT_H
#define UNDYING_LAUNCH_DIALECT_H

#include "src/launch/task.h"

enum { UD_UNKNOWN_OPTION = -1 };

/* How many words follow `option` as its values, or UD_UNKNOWN_OPTION. `next` may be NULL. */
int ud_launcher_values(enum ud_launcher launcher, const char *option, const char *next);

/* Whether the name in `option`, without its dashes and any "=value", is one of `names`, which
 * spaces separate. */
bool ud_option_is(const char *option, const char *names);

#endif
