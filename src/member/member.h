/* Membership: who is dead, and which communicators are revoked. Events come in as calls, each with
 * the time; sends and callbacks go out through the host; `ud_member_deadline` tells when the next
 * tick is due. It does no I/O, reads no clock and has no globals.
 *
 * A process's set of dead only grows, and the sets of all survivors become equal, although frames
 * are lost, repeated or late. Each process talks to O(log P) others: see neighbours.c. News travels
 * as news.c describes. silence.c suspects those that are stopped or cut off, and roll.c evicts
 * them. path.c deals with a path that breaks between only two. */
#ifndef UNDYING_MEMBER_MEMBER_H
#define UNDYING_MEMBER_MEMBER_H

#include "src/member/set.h"
#include "src/wire/wire.h"

enum { UD_MEMBER_PAYLOAD = 1024 }; /* the most that a frame of membership carries */

/* The job's processes in a row of seats, node after node. The tables are the host's, so that all
 * processes of a node, or of a simulation, can share one copy. */
struct ud_seating {
    uint32_t size, nodes;
    const uint32_t *first_seat; /* by node, and `size` after the last; NULL: a seat for each node */
    const uint32_t *process_at; /* by seat; NULL: process p has seat p */
    const uint32_t *seat_of;    /* by process; NULL likewise */
};

/* From the world's roster without deaths, which must outlive the seating. */
struct ud_roster;
struct ud_seating ud_seating_of(const struct ud_roster *world);

/* A set of dead processes, for all to read. */
struct ud_dead {
    UD_ARRAY(uint32_t) log; /* the processes, in the order in which this one learnt of them */
    uint32_t view;          /* the sum of their marks */
    struct ud_set seats;
    const uint32_t *seat_of;
};

static inline bool ud_dead_has(const struct ud_dead *dead, uint32_t process)
{
    return dead->log.count &&
           ud_set_has(&dead->seats, dead->seat_of ? dead->seat_of[process] : process);
}

/* For messages. UD_NOBODY if nobody is dead. */
static inline uint32_t ud_dead_first(const struct ud_dead *dead)
{
    return dead->log.count ? dead->log.items[0] : UD_NOBODY;
}

/* Why this process no longer belongs to the job. */
enum ud_exit {
    UD_STILL_IN,
    UD_VOTED_OUT,   /* the others have evicted it */
    UD_CUT_OFF,     /* it has not reached a majority for a whole limit */
    UD_PATH_BROKEN, /* it needs a peer that only the others can reach */
    UD_FORGETFUL,   /* it had no memory for some news */
};

struct ud_member;

/* Only `send` is required. The others come at the end of an event, after its sends, and may call
 * the member. */
struct ud_member_host {
    /* May drop the frame. The payload is valid during the call only. Must not call the member. */
    void (*send)(struct ud_member *member, uint32_t to, const struct ud_frame *frame);
    /* The log of the dead has grown by the entries from index `from` on. With `by_verdict` this
     * process has evicted them itself, and is the one to tell the user. */
    void (*died)(struct ud_member *member, size_t from, bool by_verdict);
    void (*revoked)(struct ud_member *member, uint64_t communicator);
    /* Unlike the others, this comes in mid-event, and must not call the member. */
    void (*forgets)(struct ud_member *member, uint64_t revoked_communicator);
    /* The last callback: `member->exit` says why. This process is never in its own log. */
    void (*ousted)(struct ud_member *member);
};

struct ud_member_setup {
    const struct ud_member_host *host;
    struct ud_seating seating;
    uint32_t self;
    ud_time pace;          /* between two frames of news in a long burst: about one latency */
    ud_time patience;      /* before news is sent again; it doubles with each try */
    ud_time silence_limit; /* 0: nobody is evicted */
};

/* The host embeds this, reads its fields, and finds itself again with UD_OWNER. It must not move.
 */
struct ud_member {
    struct ud_dead dead; /* ended or evicted */
    /* The dead, and the ranks that are known to play dead: whom broadcasts leave out. */
    const struct ud_dead *absent;
    enum ud_exit exit;
    uint32_t unreachable; /* with UD_PATH_BROKEN, that peer */
    struct ud_member_state *state;
};

/* False if out of memory. Closing is safe after that, and on a zeroed member. */
bool ud_member_open(struct ud_member *member, const struct ud_member_setup *setup);
void ud_member_close(struct ud_member *member);

/* Takes every frame of a kind from UD_PING to UD_NOTED, also one from a process that is known dead.
 */
void ud_member_receive(struct ud_member *member, const struct ud_frame *frame, ud_time now);

/* Certain deaths, as the kernel or a supervisor reports them: one batch. Those that are known
 * already cost nothing. If this process is among them, it takes itself for evicted. */
void ud_member_bury(struct ud_member *member, const uint32_t *processes, size_t count, ud_time now);

/* That peer's view differs from this one's, so tell it who is dead. Call it for each such frame: it
 * limits its own rate, and does not repeat what is lost. */
void ud_member_share(struct ud_member *member, uint32_t peer, ud_time now);

/* This process has had to ask that peer for something. Call it for each such question. */
void ud_member_note_question(struct ud_member *member, uint32_t peer);

/* Adds a process to `absent` alone, with no news and no callback. False if out of memory. */
bool ud_member_play_dead(struct ud_member *member, uint32_t process);

/* Every survivor gets the `revoked` callback, this process within the call, unless it has had it.
 * That holds if any process that has had the callback survives. Ids are never used twice. */
void ud_member_revoke(struct ud_member *member, uint64_t communicator, ud_time now);

/* For a communicator that is new to this process; for older ones, keep what the callback said. The
 * member remembers the latest UD_REVOCATIONS_KEPT, and beyond them all of the last minute. The host
 * is told of each that it forgets. */
enum { UD_REVOCATIONS_KEPT = 4096 };
bool ud_member_is_revoked(const struct ud_member *member, uint64_t communicator);

/* The job is over for this process, and its peers may leave, so it evicts nobody any more, itself
 * included. Those who are not so far may still need its vote: it should stay until it knows that
 * there are none, or else for UD_LIMITS_TO_STAY silence limits. */
enum { UD_LIMITS_TO_STAY = 4 };
void ud_member_retire(struct ud_member *member);

/* A tick may come early, and is then cheap. Any event can move the deadline, which is UD_NEVER if
 * there is nothing to do. */
void ud_member_tick(struct ud_member *member, ud_time now);
ud_time ud_member_deadline(const struct ud_member *member);

#endif
