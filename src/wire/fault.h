/* How an operation can end. Ranks tell each other, so the numbers are part of the protocol. */
#ifndef UNDYING_WIRE_FAULT_H
#define UNDYING_WIRE_FAULT_H

enum ud_fault {
    UD_OK,
    UD_ROOT_DEAD,
    UD_EVICTED,   /* this process is out of the job */
    UD_TRUNCATED, /* the ranks' calls do not match */
    UD_DISAGREED, /* the ranks' settings do not match */
    UD_NO_MEMORY,
    UD_PART_DEAD, /* the result would lack a dead rank's part */
    UD_REVOKED,
    UD_DESERTED, /* a rank is in MPI_Finalize without having made the call */
    UD_SHORT,    /* a broadcast's root sent less than this rank expected, or nothing */
    UD_REFUSED,  /* another rank has failed to make this persistent broadcast */
    UD_FAULTS
};

#endif
