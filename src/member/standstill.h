/* Finds out that every survivor sits in a blocking call, so that none can end another's wait.
 *
 * The survivors form a tree, in the order of their processes. One that sits, and whose children
 * have all said the same a moment ago, says so to its parent. A report soon expires, so frames may
 * be lost, and a process that moves again need not take anything back. Nothing is sent before that.
 */
#ifndef UNDYING_MEMBER_STANDSTILL_H
#define UNDYING_MEMBER_STANDSTILL_H

#include "src/wire/wire.h"

enum { UD_STANDSTILL_RADIX = 64 };

enum ud_posture {
    UD_MOVING,
    UD_SITTING, /* for the whole limit, in a call that a death cannot leave blocked */
    UD_STUCK,   /* the same, in one that it can */
};

/* The host fills in the first part, and zeroes the rest. */
struct ud_standstill {
    uint32_t self, size;
    ud_time limit;
    bool (*is_dead)(struct ud_standstill *standstill, uint32_t process);
    void (*send)(struct ud_standstill *standstill, uint32_t to, struct ud_header header);

    bool found; /* all sit, and this is the stuck process that is to say so */

    ud_time now, next_report;
    uint32_t deaths;
    struct ud_sitting_child {
        ud_time expires;
        uint32_t stuck; /* a stuck process in its subtree, or UD_NOBODY */
    } children[UD_STANDSTILL_RADIX];
};

/* `deaths` is how many this process knows of. */
void ud_standstill_tick(struct ud_standstill *standstill, enum ud_posture posture, uint32_t deaths,
                        ud_time elapsed);

/* Takes a frame of the kind UD_WAITING. */
void ud_standstill_receive(struct ud_standstill *standstill, const struct ud_header *header);

#endif
