/* How a supervisor tells `undying run` of its rank's end: one marked line on standard error, which
 * every launcher carries home, and which `undying run` takes out again. */
#ifndef UNDYING_CLI_REPORT_H
#define UNDYING_CLI_REPORT_H

/* The mark, the job's random token, an enum ud_outcome, the exit status, the number of ranks that
 * got through MPI_Finalize together (0 if this one did not), and the number in the job. */
#define UD_REPORT_MARK '\036'
#define UD_REPORT_FORMAT "%c%s %d %d %u %u\n"

enum ud_outcome {
    UD_SURVIVED,
    UD_DIED,
    UD_ENDED_JOB, /* the others cannot go on */
};

#endif
