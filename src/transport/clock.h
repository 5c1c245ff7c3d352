#ifndef UNDYING_TRANSPORT_CLOCK_H
#define UNDYING_TRANSPORT_CLOCK_H

#include <time.h>

#include "src/base/base.h"

static inline ud_time ud_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (ud_time)now.tv_sec * 1000000000 + (ud_time)now.tv_nsec;
}

#endif
