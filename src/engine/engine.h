/* The broadcast's state machine. Events come in as calls; sends go out through the host;
 * `ud_engine_tick` tells the next deadline. It does no I/O, reads no clock and has no globals.
 *
 * A stream is the broadcasts of one persistent request, or the one-shot broadcasts from one root.
 * Each call takes the stream's next turn. Each broadcast that has bytes is an epoch, cut into
 * chunks. A stream's state is four positions:
 *
 *     stable  <=  acknowledged  <=  delivered  <=  received
 *
 *   received      All before it has come and been forwarded. A later chunk may be here too.
 *   delivered     All before it is in the application's buffers. What lies between here and
 *                 `received` came early and waits.
 *   acknowledged  All before it is delivered here and at every live rank below.
 *   stable        The root has seen all before it acknowledged.
 *
 * The root keeps every chunk until it is stable, and a pull that a rank cannot answer goes on
 * toward the root. So any message may be lost, late or repeated: that costs time, never data.
 *
 * Every other rank has its unstable chunks within reach too, in its own memory or in a node-mate's
 * window. So when a root dies, whatever one survivor has finished, all can: see rescue.h. */
#ifndef UNDYING_ENGINE_ENGINE_H
#define UNDYING_ENGINE_ENGINE_H

#include "src/base/map.h"
#include "src/engine/store.h"
#include "src/plan/plan.h"
#include "src/wire/fault.h"

/* A key's `request` is the root's process, with this bit for a stream of one-shot broadcasts. The
 * host makes the key's `communicator` differ between a root's persistent requests. */
#define UD_ONE_SHOT (UINT32_C(1) << 31)

static inline uint32_t ud_root_of(struct ud_key key)
{
    return key.request & ~UD_ONE_SHOT;
}

/* One broadcast. The caller fills in the first five fields, and owns it again once it is `done`. */
struct ud_transfer {
    void *buffer;
    const void *layout; /* NULL: `size` dense bytes; otherwise the host gathers and scatters */
    uint64_t size;
    uint32_t chunk;     /* the root's chunk size */
    uint8_t size_class; /* the root's chooses the tree; another rank's only says whom to expect */

    bool done;
    bool waits_until_stable; /* done only once stable */
    uint8_t fault;           /* enum ud_fault */
    uint8_t arrival;         /* UD_CORRECTION or UD_REPAIR, if a chunk came that way */
    uint32_t turn;
    uint64_t moved;
    ud_position end;
    struct ud_transfer *next;
};

/* All that has to be remembered of a stream at rest. A new stream starts from zeros. */
struct ud_bookmark {
    uint32_t epoch, turn;
};

TAILQ_HEAD(ud_streams, ud_stream);

struct ud_stream {
    struct ud_entry entry;
    struct ud_engine *engine;
    const struct ud_schedule *schedule; /* of size class 0 */
    struct ud_key key;

    ud_position stable, acknowledged, delivered, received;
    ud_position offered;     /* `delivered`, as of the last request for an acknowledgement */
    ud_position requested;   /* the latest position whose acknowledgement was asked for */
    ud_position awaited;     /* the latest position of which some rank wants to hear it is stable */
    ud_position announced;   /* `stable`, as the children were last told */
    ud_position *child_acks; /* by the schedule's children */

    struct ud_shelf shelf;  /* in the order of positions */
    struct ud_chunk *early; /* the chunk at `delivered`, while that is before `received` */
    uint32_t ahead;         /* the shelf's chunks beyond `received` */

    struct ud_transfer *oldest, *newest; /* started and not done */
    struct ud_transfer *current;         /* the first of them that has bytes left to move */
    uint32_t turn;                       /* of the next call */
    uint32_t covered;                    /* the turns before it need no more chunks */

    uint8_t fault;    /* enum ud_fault */
    uint16_t rival;   /* with UD_DISAGREED: the other signature */
    uint32_t culprit; /* with UD_REFUSED or UD_DESERTED: the process that did it */
    bool closing;
    bool retiring; /* goes once it is at rest, unless a call comes first */
    bool frozen;   /* its root has died */

    /* The root's. */
    uint32_t unrequested; /* chunks issued since it last asked for an acknowledgement */
    uint32_t loose;       /* 1 + the length of a chunk that is in flight but not kept */
    bool is_express;      /* all other ranks are on its node: see express.h */
    bool squeezed;        /* its chunk in flight did not fit its share of the window */

    /* Repair of the chunk at `received`. */
    uint32_t donor;     /* a process that was seen to be ahead, or UD_NOBODY */
    uint32_t silent[2]; /* for even and odd chunks: a source that does not answer, or UD_NOBODY */
    uint8_t size_class; /* the chunk's, as far as this rank can tell */
    uint8_t batch;      /* the chunks to ask of others than a silent source */
    bool asked;
    bool dropped; /* it came, and could not be taken */
    bool crowded; /* because there was no room for it */

    /* The timer. */
    uint8_t retries;  /* since the last progress */
    bool reassured;   /* the source has answered since the last tick */
    bool is_measured; /* the time from `heard` to the next chunk shows the link's pace */
    ud_time due;      /* 0: there was progress, so the next tick sets it anew */
    ud_time heard;    /* from the source, as of a tick */

    /* The engine's lists that it is on. */
    enum { UD_UNTIMED, UD_TIMED, UD_RESTING } timing;
    bool is_holding, is_starved;
    TAILQ_ENTRY(ud_stream) timer, holder, starved, one_shot;

    /* Checked correction of one chunk. Side 0 is the right. */
    struct ud_walk {
        ud_position position;
        uint32_t sent[2], limit[2]; /* a limit of 0: no walker was heard from on that side */
        ud_time due;
        bool active;
    } walk;

    struct ud_transfer filler; /* the root's empty broadcast, which covers turns without bytes */
};

/* Unless it says otherwise, a callback must not call the engine. */
struct ud_host {
    /* May drop the frame, unless it is UD_FINAL. `to` may be known dead. */
    void (*send)(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame);
    void (*gather)(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length);
    void (*scatter)(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length);
    /* The stream's schedule for a size class other than 0, or NULL if out of memory. */
    const struct ud_schedule *(*schedule)(struct ud_stream *stream, uint32_t size_class);
    /* The stream has closed or retired, and the engine is done with it. */
    void (*closed)(struct ud_stream *stream);

    /* The following may be NULL. */

    /* Calls ud_stream_open for a stream of one-shot broadcasts, so that this rank forwards them
     * before it has made the call itself. NULL if the host does not know the communicator. */
    struct ud_stream *(*open)(struct ud_engine *engine, struct ud_key key);
    /* True if the host has noted the bookmark, to open the stream from it when next needed. */
    bool (*retire)(struct ud_stream *stream, struct ud_bookmark bookmark);
    /* A memcpy into the window, for a chunk that only node-mates will read. */
    void (*fill)(struct ud_engine *engine, void *to, const void *from, size_t length);
    /* Whether frames wait in a transport's queue. */
    bool (*is_congested)(struct ud_engine *engine);
    /* Whether ud_engine_freeze has been told of this process. */
    bool (*is_gone)(struct ud_engine *engine, uint32_t process);
    /* Calls ud_engine_salvage for each block of each node-mate that ud_engine_relies_on. */
    void (*read_windows)(struct ud_engine *engine);
};

enum { UD_REFERENCES = 64 };

struct ud_engine {
    /* The host's to set, before ud_engine_init. */
    const struct ud_host *host;
    uint32_t self;
    ud_time min_patience, max_patience;
    /* Nothing runs this engine between the application's calls. Its transfers are then done only
     * once stable, when no peer can still need this process. */
    bool unattended;
    bool no_repair; /* for studies of bare schedules: no pulls and no acknowledgements */
    ud_position first_position;
    /* Room for UD_REFERENCES frames, zeroed, or NULL if no node-mate sends any. See archive.c. */
    struct ud_frame *references;
    bool finalizing; /* set at any time: this process opens no more streams */

    /* Set by ud_engine_init. Tests may lower them. */
    uint64_t heap_limit;     /* bytes of chunks that did not fit the window */
    uint32_t most_one_shots; /* streams; beyond that, the oldest retire */
    uint32_t most_squeezed;  /* streams that go on at once although the window is full */
    uint32_t page_size;      /* see rescue.h */

    struct ud_store store;
    struct ud_shelf staged; /* spare chunks that carry copies from the heap to a transport */
    uint64_t heap_bytes;

    struct ud_map streams;
    struct ud_streams timers, resting;
    struct ud_streams holders;   /* have kept a chunk since they were last told to hurry */
    struct ud_streams starved;   /* roots that wait for their turn at a full window */
    struct ud_streams one_shots; /* oldest first */
    uint32_t timed, one_shot_count;
    uint32_t squeezed, also_squeezed; /* streams; the latter raise the limit while none gets on */
    ud_time starved_due;              /* 0: room was freed, so the next tick sets it anew */
    ud_time starved_wait;
    ud_time next_round; /* of the timers, while they are too many for one tick */
    ud_time lull;       /* the longest recent pause between two chunks of a broadcast */

    struct ud_map archives;
    TAILQ_HEAD(, ud_archive) strays; /* archives of streams that are not open, oldest first */
    uint32_t stray_count, next_reference, reference_count;
    uint64_t stray_bytes;
    struct ud_rescue {
        bool has_begun, is_deciding;
        const uint32_t *newly_dead; /* during ud_engine_freeze */
        uint32_t newly_dead_count;
        uint32_t pages;         /* decided in this view */
        struct ud_key last_key; /* on those pages */
    } rescue;

    uint64_t corrected, repaired; /* broadcasts that arrived that way */
};

/* `grow` is the store's. The engine must not be moved afterwards. */
void ud_engine_init(struct ud_engine *engine, uint64_t window,
                    struct ud_chunk *(*grow)(struct ud_store *, uint32_t));

/* Frees what the engine itself has allocated. The store's chunks are the host's. */
void ud_engine_finish(struct ud_engine *engine);

/* Takes a frame of one of the broadcast's kinds. Peers need answers to close their streams, so a
 * process goes on calling this until all have. */
void ud_engine_receive(struct ud_engine *engine, const struct ud_frame *frame);

/* Acts on deadlines up to `now`, and returns the next one. */
ud_time ud_engine_tick(struct ud_engine *engine, ud_time now);

/* In place of opening a persistent request's stream: makes it fail on all the other ranks.
 * `processes` is by rank, or NULL if rank r is process r. */
void ud_engine_refuse(struct ud_engine *engine, struct ud_key key, const uint32_t *processes,
                      uint32_t ranks);

/* NULL unless the stream is open. */
static inline struct ud_stream *ud_stream_with(const struct ud_engine *engine, struct ud_key key)
{
    struct ud_entry *entry = ud_map_find(&engine->streams, key.communicator, key.request);
    return entry ? UD_OWNER(entry, struct ud_stream, entry) : NULL;
}

/* The schedule stays the caller's, and must live until it is replaced or the stream has closed.
 * Opening one stream may retire another. */
void ud_stream_open(struct ud_stream *stream, struct ud_engine *engine, struct ud_key key,
                    const struct ud_schedule *schedule, struct ud_bookmark bookmark);
void ud_stream_start(struct ud_stream *stream, struct ud_transfer *transfer);

/* Takes the next turn for a call that was refused. If this is the root, the others' calls fail;
 * otherwise this rank throws away what the root sends. */
void ud_stream_skip(struct ud_stream *stream);

/* The death event: a schedule planned with the new view. It comes after ud_engine_freeze. */
void ud_stream_replan(struct ud_stream *stream, const struct ud_schedule *schedule);

/* Ends started and later transfers with `fault`, except those whose payload is already here. */
void ud_stream_fail(struct ud_stream *stream, enum ud_fault fault);

/* No more transfers will start. The host's `closed` follows once no peer needs this stream. It
 * may come from within this or any later call on the engine. */
void ud_stream_close(struct ud_stream *stream);

#endif
