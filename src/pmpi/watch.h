/* The watch over the MPI's own requests, under `undying run`. It notes whom each request needs, and
 * looks at them only once a rank has died or a communicator is revoked. It then takes a request
 * that cannot complete away from the MPI, as soon as the MPI will not touch its buffer any more.
 *
 * The same table holds the parties of matched messages, windows and files. */
#ifndef UNDYING_PMPI_WATCH_H
#define UNDYING_PMPI_WATCH_H

#include "src/pmpi/remains.h"
#include "src/pmpi/stall.h"

#pragma GCC visibility push(hidden)

enum ud_handle_kind { UD_REQUEST_HANDLE, UD_MESSAGE_HANDLE, UD_WINDOW_HANDLE, UD_FILE_HANDLE };

/* What it takes to end an operation early. */
enum ud_nature {
    UD_POSTED_SEND,             /* is abandoned if its peer is dead; a live one discards it */
    UD_POSTED_SYNCHRONOUS_SEND, /* the same, but being discarded is no success */
    UD_POSTED_RECEIVE,          /* is cancelled, unless it has been matched */
    UD_OPAQUE,                  /* cannot be ended: a collective, for one */
    UD_OPAQUE_MESSAGE,          /* the same, and cannot complete without its peer */
    UD_POSTED_EXCHANGE,         /* the same, and needs `second_peer` too */
};

struct ud_posting {
    enum ud_nature nature;
    int peer; /* a rank, MPI_ANY_SOURCE or UD_EVERYONE */
    int second_peer, tag;
    bool persistent;
    bool blocking;         /* the application has no handle to the request */
    bool announced;        /* a matched message: see ud_may_be_announced */
    bool among_neighbours; /* a collective that may not need the dead */
    bool bulky;            /* may take long while all is well */
};

struct ud_watched {
    struct ud_entry by_handle;
    struct ud_posting posting;
    struct ud_party *party;
    const char *call;
    uint32_t serial;     /* tells it from an earlier request with the same handle */
    uint32_t cleared_at; /* ud_troubles() when nothing was found in its way */
    int error;           /* that it ends with */
    bool held;           /* it has `error` once the MPI is done with it */
    bool unstarted;      /* it failed before the MPI got it */
    bool is_idle;        /* persistent, and not started since it has failed */
    bool abandoned;      /* persistent, and for ever active in the MPI */
    ud_time stalled, last_look;
};

/* Who is to say when a request is complete, and what they say. */
enum ud_standing {
    UD_WITH_MPI,
    UD_INACTIVE,
    UD_RUNNING_ON,
    UD_COMPLETE,
    UD_IN_DOUBT, /* a receive from any source that reports a death, and stays posted */
};

/* The handle that the MPI gives to all sends that are complete at once, which need no watch. It is
 * MPI_REQUEST_NULL if the MPI has none. */
extern MPI_Request ud_sent_request;
void ud_find_sent_request(void);

/* Notes a handle that the MPI has just made, and takes over the reference to `party`. Without the
 * memory for it this returns NULL, and only the backstop covers the handle. */
struct ud_watched *ud_watch(enum ud_handle_kind kind, uintptr_t handle, struct ud_party *party,
                            struct ud_posting posting);

/* Watches the request that a call on `comm` has made, unless the call gave an `error`, which this
 * returns. */
int ud_watch_request(int error, const MPI_Request *request, MPI_Comm comm,
                     struct ud_posting posting);

/* Makes a request that completes with `failure`, and takes over the reference to `party`. Without
 * the memory for one, raises and returns the failure. */
int ud_make_failed_request(struct ud_party *party, int failure, MPI_Request *request);

/* If the operation could not complete, makes a request that has failed already and returns true.
 * `error` is then the result of the call. */
bool ud_fails_at_once(MPI_Comm comm, int peer, MPI_Request *request, int *error);

/* NULL for a handle that is not watched. */
struct ud_watched *ud_watched(enum ud_handle_kind kind, uintptr_t handle);

/* Gives the caller a reference. */
struct ud_party *ud_party_of_handle(enum ud_handle_kind kind, uintptr_t handle);

/* Once the MPI has freed a handle, another thread may get the same one. So take a `mark` before the
 * call that frees it, and only what was watched by then is forgotten. */
uint32_t ud_watch_mark(void);
void ud_unwatch(enum ud_handle_kind kind, uintptr_t handle, uint32_t mark);

/* Needless while ud_troubles() is 0: all requests are then with the MPI. */
enum ud_standing ud_judge(struct ud_watched *watched, MPI_Request request);

/* For an operation that the MPI keeps, and that may or may not complete. Ends the job at the stall
 * limit. */
void ud_count_stall(struct ud_watched *watched);

/* Has a send or a receive end with `error`, as soon as the MPI has let go of it. */
void ud_give_up(struct ud_watched *watched, MPI_Request request, int error);

/* Completes a request that is UD_COMPLETE, and returns its error without raising it. */
int ud_dispose(struct ud_watched *watched, MPI_Request *request);

/* For MPI_Start: false if the MPI is to start the request. Otherwise it has failed. */
bool ud_fails_to_start(struct ud_watched *watched);

/* Between two polls of the MPI that found nothing. `idle` counts them, from 0. */
void ud_poll_library(uint32_t *idle);

static inline void ud_wait_on(uint32_t *idle)
{
    enum { QUIET_POLLS = 256 }; /* longer than a round trip on a node */
    if (++*idle >= QUIET_POLLS || ud_runtime()->rivals)
        ud_poll_library(idle);
}

#pragma GCC visibility pop

#endif
