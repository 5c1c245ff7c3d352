/* The kills that a user asks for, to test a program's recovery. */
#ifndef UNDYING_LAUNCH_KILLS_H
#define UNDYING_LAUNCH_KILLS_H

#include "src/launch/tally.h"

/* The times count from when all ranks have left MPI_Init. */
struct ud_kill {
    uint32_t rank; /* UD_NOBODY: any that is alive */
    ud_time earliest, latest;
};

/* Starts zeroed. */
struct ud_kills {
    UD_ARRAY(struct ud_kill) plan; /* in the order of `earliest`, which is then the drawn time */
    size_t done;
    uint64_t random;
};

/* Reads RANK@TIME or RANK@TIME-TIME, where either side may be "random", or that word alone. */
bool ud_kill_parse(struct ud_kill *kill, const char *text);

void ud_kills_draw(struct ud_kills *kills, const struct ud_kill *wishes, size_t count,
                   uint64_t seed);

/* UD_NEVER if none is left. */
ud_time ud_kills_next_time(const struct ud_kills *kills);

/* Takes the next kill, and returns its victim. That is UD_NOBODY if no such rank is running. */
uint32_t ud_kills_take(struct ud_kills *kills, const struct ud_tally *tally);

#endif
