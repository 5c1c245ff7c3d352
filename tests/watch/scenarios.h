#ifndef UNDYING_TESTS_WATCH_SCENARIOS_H
#define UNDYING_TESTS_WATCH_SCENARIOS_H

#include "tests/watch/victim.h"

/* messages.c */
void healthy(void);
void messages(void);
void threads(void);

/* stalls.c */
void stall(void);
void bystanders(void);
void deadlock(void);
void checkpoint(void);
void led(void);
void modes(void);

#endif
