/* The library's one way to print. */
#ifndef UNDYING_RUNTIME_SAY_H
#define UNDYING_RUNTIME_SAY_H

#pragma GCC visibility push(hidden)

/* Prints one line to stderr, to explain a failure. Needs no lock. */
void ud_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#pragma GCC visibility pop

#endif
