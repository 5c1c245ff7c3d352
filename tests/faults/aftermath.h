/* Checks on jobs in which ranks die. */
#ifndef UNDYING_TESTS_FAULTS_AFTERMATH_H
#define UNDYING_TESTS_FAULTS_AFTERMATH_H

#include "tests/harness/job.h"

#define RANKS "tests/faults/ranks "

/* Under `undying run`, the ranks whose bits are set in `victims` are killed and the others finish.
 */
void expect_deaths(struct job job, int victims);

/* None of this case's ranks and supervisors is left, nor any ended process's shared memory. */
void expect_no_leftovers(void);

#endif
