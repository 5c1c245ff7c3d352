/* The state machine. Events come in as calls; sends go out through the host; `ud_engine_tick`
 * tells the next deadline. It does no I/O, reads no clock and has no globals.
 *
 * A stream is the broadcasts of one persistent request, or the one-shot broadcasts from one root.
 * Each broadcast is an epoch, cut into chunks. A stream's state is four positions:
 *
 *     stable  <=  acknowledged  <=  delivered  <=  received
 *
 *   received      All before it has come and been forwarded. Only the chunk at this position is
 *                 taken: an earlier one is a duplicate, a later one shows a gap, which is pulled.
 *   delivered     All before it is in the application's buffers. What lies between here and
 *                 `received` came early and is kept in the store.
 *   acknowledged  All before it is delivered here and at every live rank below.
 *   stable        The root has seen all before it acknowledged, and has dropped its copies.
 *
 * The root keeps every chunk until it is stable, and a pull that a rank cannot answer goes on
 * toward the root. So any message may be lost, late or repeated: that costs time, never data. */
#ifndef UNDYING_ENGINE_ENGINE_H
#define UNDYING_ENGINE_ENGINE_H

#include "src/engine/store.h"
#include "src/plan/plan.h"
#include "src/wire/fault.h"

/* One broadcast. The caller fills in the first five fields, and owns it again once it is `done`. */
struct ud_transfer {
    void *buffer;
    const void *layout; /* NULL: `size` dense bytes; otherwise the host gathers and scatters */
    uint64_t size;
    uint32_t chunk; /* the root's chunk size */
    uint32_t turn;  /* must be the root's: if not, the ranks do not mean the same broadcast */

    bool done;
    bool settles;  /* done only once stable */
    uint8_t fault; /* enum ud_fault */
    uint8_t route; /* UD_CORRECTION or UD_REPAIR, if a chunk came that way */
    uint64_t moved;
    ud_position end;
    struct ud_transfer *next;
};

struct ud_stream {
    struct ud_engine *engine;
    const struct ud_schedule *schedule;
    struct ud_key key;

    ud_position stable, acknowledged, delivered, received;
    ud_position offered;     /* `delivered`, as of the last request for an acknowledgement */
    ud_position requested;   /* the latest position whose acknowledgement was asked for */
    ud_position *child_acks; /* by the schedule's children */
    struct ud_shelf shelf;
    struct ud_chunk *early; /* the chunk at `delivered`, while that is before `received` */

    struct ud_transfer *oldest, *newest; /* started and not done */
    struct ud_transfer *current;         /* the first of them that has bytes left to move */
    uint32_t loose;       /* root: 1 + the length of a chunk that is in flight but not kept */
    uint32_t unrequested; /* root: chunks issued since it last asked for an acknowledgement */

    uint32_t donor; /* a process that was seen to be ahead, or UD_NOBODY */
    bool asked;     /* for the chunk at `received` */
    bool closing;
    bool timed;      /* on the engine's list */
    uint8_t fault;   /* enum ud_fault */
    uint16_t rival;  /* with UD_DISAGREED: the other signature */
    uint8_t retries; /* since the last progress */
    ud_time due;     /* 0: there was progress, so the next tick sets it anew */
    LIST_ENTRY(ud_stream) timer;

    /* Checked correction of one chunk. Side 0 is the right. */
    struct ud_walk {
        ud_position position;
        uint32_t sent[2], limit[2]; /* a limit of 0: no walker was heard from on that side */
        ud_time due;
        bool active;
    } walk;
};

struct ud_host {
    /* May drop the frame, unless it is UD_FINAL. `to` may be known dead. Must not call the
     * engine. */
    void (*send)(struct ud_stream *stream, uint32_t to, const struct ud_frame *frame);
    void (*gather)(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length);
    void (*scatter)(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length);
    /* The stream has closed, and the engine is done with it. */
    void (*closed)(struct ud_stream *stream);
};

struct ud_engine {
    const struct ud_host *host;
    uint32_t self;
    ud_time min_patience, max_patience;
    /* Nothing runs this engine between the application's calls. Its transfers are then done only
     * once stable, when no peer can still need this process. */
    bool unattended;
    bool no_repair; /* for studies of bare schedules: no pulls and no acknowledgements */
    ud_position first_position;

    struct ud_store store;
    LIST_HEAD(, ud_stream) timers;
    uint8_t missed[64]; /* by a hash: streams whose first chunk came before they were open */
    struct ud_dispute *disputes;  /* streams that were found disagreed while not open */
    uint64_t corrected, repaired; /* broadcasts that arrived that way */
};

/* The schedule stays the caller's, and must live until it is replaced or the stream has closed. */
void ud_stream_open(struct ud_stream *stream, struct ud_engine *engine, struct ud_key key,
                    const struct ud_schedule *schedule);
void ud_stream_start(struct ud_stream *stream, struct ud_transfer *transfer);
void ud_stream_receive(struct ud_stream *stream, const struct ud_frame *frame);

/* The death event: a schedule planned with the new view. */
void ud_stream_replan(struct ud_stream *stream, const struct ud_schedule *schedule);

/* Ends started and later transfers with `fault`, except those whose payload is already here. */
void ud_stream_fail(struct ud_stream *stream, enum ud_fault fault);

/* No more transfers will start. The host's `closed` follows once no peer needs this stream. It
 * may come from within this or any later call on the stream, or from a tick. */
void ud_stream_close(struct ud_stream *stream);

/* A frame for a stream that is not open. True if `reply` is to go back to its sender. Peers need
 * that answer to close, so a process gives it until all have closed their streams. */
bool ud_engine_stray(struct ud_engine *engine, const struct ud_header *header,
                     struct ud_header *reply);

/* Acts on deadlines up to `now`, and returns the next one. */
ud_time ud_engine_tick(struct ud_engine *engine, ud_time now);

/* Frees what the engine itself has allocated. The store's chunks are the host's. */
void ud_engine_finish(struct ud_engine *engine);

#endif
