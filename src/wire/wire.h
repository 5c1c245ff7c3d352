/* The header that every message starts with. Payloads are the user's bytes and nothing else. */
#ifndef UNDYING_WIRE_WIRE_H
#define UNDYING_WIRE_WIRE_H

#include <stdatomic.h>

#include "src/base/base.h"

enum {
    UD_WIRE_VERSION = 3,
    UD_SMALL_PAYLOAD = 256, /* up to here, a payload costs a message no more than its header */
    UD_MAX_CHUNK = 256 * 1024,
    UD_MAX_IN_FLIGHT = 2047,
};

#define UD_NODE_MATES (UINT32_MAX - 1) /* as a destination: whoever on this node reads along */

/* A chunk's place in its stream: the epoch in the upper half, the chunk's index in the lower.
 * Compared by difference, so epochs may wrap. */
typedef uint64_t ud_position;

static inline bool ud_before(ud_position a, ud_position b)
{
    return (int64_t)(a - b) < 0;
}

enum ud_kind {
    /* Broadcasts. */
    UD_DATA,     /* the chunk at `position` */
    UD_NOTICE,   /* the sender has the chunk at `position`, and any copy that it sent went ahead */
    UD_PULL,     /* `sender` lacks the chunk at `position` */
    UD_PENDING,  /* the sender lacks that chunk too, and will send it on when it comes */
    UD_ACK,      /* all live ranks below the sender, in `view`, have all before `position` */
    UD_PROBE,    /* the root waits for an acknowledgement of all before `position` */
    UD_STABLE,   /* all live ranks have all before `position` */
    UD_HURRY,    /* the sender waits to hear that all before `position` is stable */
    UD_UNKNOWN,  /* the sender has no such stream now; with UD_LAST, it never will */
    UD_CONFLICT, /* ranks have planned this stream with different settings */
    UD_BUNDLE,   /* several small UD_DATA, which the runtime takes apart */

    /* The other collectives. */
    UD_PART,    /* the message of one `step` of one `slice` */
    UD_WANT,    /* the sender waits for that message */
    UD_SENT,    /* that message has left; it is lost if it has not come before this */
    UD_TAKEN,   /* the sender has finished all before `slice` */
    UD_REMIND,  /* the sender waits for a UD_TAKEN */
    UD_OUTCOME, /* the operation has ended this way at the sender */
    UD_ABSENT,  /* the sender has not started the operation, or is long past it */

    /* Membership. */
    UD_PING,     /* carries the sender's roll call, and asks for the receiver's */
    UD_PONG,     /* the answer */
    UD_FAREWELL, /* the sender has left the job */
    UD_NEWS,     /* deaths and revocations */
    UD_NOTED,    /* that news has come */

    UD_WAITING, /* the sender and all below it sit in blocking calls: see member/standstill.h */
    UD_KINDS,
};

const char *ud_kind_name(enum ud_kind kind);

/* Whether a rank sends it because it has waited for the receiver. */
static inline bool ud_is_question(enum ud_kind kind)
{
    return kind == UD_PULL || kind == UD_PROBE || kind == UD_HURRY || kind == UD_WANT ||
           kind == UD_REMIND;
}

enum ud_flag {
    UD_LAST = 1,       /* ends its epoch */
    UD_PLEASE_ACK = 2, /* acknowledge on delivery */
    UD_CORRECTION = 4,
    UD_REPAIR = 8,
    UD_MORE = 16,     /* on a pull: send a batch; on the end of its answer: the sender has more */
    UD_LEFTWARD = 32, /* checked correction, sent to the left */
    UD_FINAL = 64,    /* the sender may not be there to repeat this, so do not drop it */
    UD_LABELLED =
        128, /* to node-mates: the chunk stays in the sender's window until it is stable */
};

struct ud_key {
    uint64_t communicator;
    uint32_t request;
};

/* A prefix that all protocols share, and a body for each. */
struct ud_header {
    uint8_t version, kind, flags;
    union {
        uint8_t hops; /* gossip: the sends left; checked correction: the distance, up to 255 */
        uint8_t
            behind; /* UD_PART: all before this many operations ago are finished; 255: unknown */
    };
    uint32_t sender;
    uint64_t communicator;
    uint32_t request; /* which of the communicator's streams or lanes */
    uint32_t length;  /* of the payload */
    union {
        uint32_t view;
        uint32_t turn; /* UD_DATA: which of the root's broadcasts on this stream it belongs to */
    };
    uint16_t signature; /* of what the ranks must agree on */
    union {
        struct {
            /* UD_DATA: the chunks before this one that the root had not seen acknowledged.
             * UD_PULL with UD_MORE: how many chunks to send. */
            uint16_t in_flight : 11;
            uint16_t size_class : 5; /* of the broadcast: it chooses the tree */
        };
        uint16_t step;
    };
    union {
        ud_position position;
        struct {
            uint32_t slice, number; /* the operation's number in its lane, and a piece of it */
        };
    };
};
_Static_assert(sizeof(struct ud_header) == 40, "a header and 16 bytes fill one cache line's slot");

/* A block that mates can read is a cache line that begins with its seal, then the bytes. */
enum { UD_BLOCK_PREFIX = 64 };

/* Bytes that their owner may reuse at any time, after changing the seal. A reader copies first and
 * checks afterwards. */
struct ud_payload {
    const void *bytes;
    const _Atomic uint64_t *seal; /* NULL: valid for the whole call */
    uint64_t sealed;
    /* For a transport of the owner's that sends the bytes from where they are: they are not reused
     * while it keeps this above 0, which it may for UD_MAX_LOANS payloads. NULL: not on loan. */
    uint8_t *loans;
};

enum { UD_MAX_LOANS = 4 };

static inline bool ud_intact(const struct ud_payload *payload)
{
    if (!payload->seal)
        return true;
    atomic_thread_fence(memory_order_acquire); /* the copy's loads come before the seal's */
    return atomic_load_explicit(payload->seal, memory_order_relaxed) == payload->sealed;
}

struct ud_frame {
    struct ud_header header;
    struct ud_payload payload;
};

/* On a network, a packet is the job's key, the header and the payload, in the hosts' byte order. */
struct ud_envelope {
    uint64_t job_key;
    struct ud_header header;
};

/* False for a packet that is foreign or malformed. The frame's payload points into `packet`. */
bool ud_decode(const void *packet, size_t size, uint64_t job_key, uint32_t processes,
               struct ud_frame *frame);

#endif
