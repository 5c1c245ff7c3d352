/* What a rank tells its supervisor under `undying run`: a page that the two share, and that the
 * supervisor reads once the rank has ended. */
#ifndef UNDYING_LAUNCH_RECORD_H
#define UNDYING_LAUNCH_RECORD_H

#include "src/transport/ofi.h"

/* Holds the path of the page. */
#define UD_RECORD_VARIABLE "UNDYING_RUN_RECORD"

enum ud_stage {
    UD_LAUNCHED,
    UD_RUNNING,    /* the others can go on without this rank */
    UD_OUSTED,     /* evicted: it counts as dead, however it ends */
    UD_ABORTING,   /* the job is to end */
    UD_FINALIZING, /* it may have voted to end, and then nobody would evict it */
    UD_FINALIZED,
};

enum { UD_MAX_HEIRS = 32 };

/* Whom the supervisor tells of the rank's death, in case nobody on its node is left to do so. */
struct ud_will {
    uint64_t job_key;
    struct ud_ofi_wish wish;
    struct ud_ofi_choice choice;
    uint32_t count;
    struct ud_ofi_address heirs[UD_MAX_HEIRS];
};

struct ud_record {
    _Atomic int stage;
    uint32_t process, processes;
    ud_time silence_limit;
    uint32_t survivors; /* as of MPI_Finalize */
    int abort_code;
    struct ud_will will;
};

/* Sends the news of the death, and returns when it is out or after two seconds. */
void ud_execute_will(const struct ud_record *record);

#endif
