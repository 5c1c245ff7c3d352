#include "src/runtime/say.h"

#include <stdarg.h>
#include <stdio.h>

void ud_say(const char *format, ...)
{
    char line[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    fprintf(stderr, "undying: %s\n", line);
}
