/* The figures behind the closing table of UNDYING_STATS. */
#ifndef UNDYING_BINDING_TOTALS_H
#define UNDYING_BINDING_TOTALS_H

#include "src/base/base.h"
#include "src/plan/operation.h"

/* Who has carried a call out, and if it was the MPI, why. */
enum ud_handling {
    UD_SERVED,
    UD_JOB_PASSED,
    UD_NOT_WANTED,
    UD_COMM_PASSED,
    UD_TRANSPORT_PASSED,
    UD_OPERANDS_PASSED,
    UD_VERDICTS
};

/* One rank's figures, or those of several added up. */
struct ud_totals {
    struct ud_figures {
        uint64_t calls, bytes;
        ud_time time;
    } of[UD_OPERATIONS][UD_VERDICTS];
    uint64_t ranks;
    /* For these two the largest counts, not the sum. */
    uint64_t deaths;
    ud_time recovery;
};

#endif
