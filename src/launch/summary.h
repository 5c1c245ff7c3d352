/* The lines in which `undying run` tells the user what has become of the job. */
#ifndef UNDYING_LAUNCH_SUMMARY_H
#define UNDYING_LAUNCH_SUMMARY_H

#include <stdio.h>

#include "src/launch/tally.h"

/* For a rank that is among the tally's events. Some of those need no line. */
void ud_tell_of_event(FILE *out, const struct ud_tally *tally, uint32_t rank);

/* The closing line. A job in which all went well has none. */
void ud_tell_of_verdict(FILE *out, const struct ud_tally *tally,
                        const struct ud_job_verdict *verdict);

#endif
