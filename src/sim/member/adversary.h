/* Membership against a seeded adversary.
 *
 * Each seed draws a small job, a network that loses, repeats and delays frames, and a few mishaps:
 * kills, also in mid-send and of whoever passes a verdict, revocations, naps that draw suspicion,
 * a suspension of the whole job, and outages that last past the limit. The run then checks that
 *
 *   - those who go on have the same dead, namely all the others, so at most one side goes on;
 *   - they know the same revocations, each once;
 *   - while the healthy are a majority, none of them is lost, and nobody else evicts anybody;
 *   - nobody is evicted early, an outage takes about one limit, and the job falls quiet again. */
#ifndef UNDYING_SIM_MEMBER_ADVERSARY_H
#define UNDYING_SIM_MEMBER_ADVERSARY_H

#include <stdio.h>

#include "src/base/base.h"

/* Totals over any number of runs. Starts zeroed. */
struct ud_member_verdict {
    uint64_t runs, events, killed, evicted, cut_off, revocations;
    char broken[256]; /* the first broken promise, or empty */
};

/* `trace` gets a line for each event, unless it is NULL. */
void ud_test_membership(uint64_t seed, FILE *trace, struct ud_member_verdict *verdict);

#endif
