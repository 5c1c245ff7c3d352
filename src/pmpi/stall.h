/* Under `undying run`, ends a job that a death has left waiting in the MPI, which nothing else can
 * get a thread out of. A guard tells the library's thread what each application thread waits in.
 * None of this wants the lock. */
#ifndef UNDYING_PMPI_STALL_H
#define UNDYING_PMPI_STALL_H

#include "src/pmpi/party.h"

#pragma GCC visibility push(hidden)

/* What a call does, which says how long it may take while all is well. */
enum ud_work {
    UD_NO_WORK,
    UD_MESSAGES,  /* waits for other ranks, and otherwise takes no time to speak of */
    UD_BULK,      /* a collective or a large message: any time */
    UD_FILE_WORK, /* the same, and the thread may be busy with a file */
    UD_SHRINKING, /* all members have arrived, and it takes no time to speak of */
};

struct ud_guard {
    _Atomic(enum ud_work) work;
    _Atomic(const char *) call;
    _Atomic(struct ud_party *) party; /* the call stalls if one of them is dead; may be NULL */
    _Atomic uint32_t number;          /* as in struct ud_current_call */
    const void *frame;                /* on the stack of the call that has begun the guard */
};

/* What ud_guard_end puts back. A call can be within another, through a callback. */
struct ud_outer_guard {
    enum ud_work work;
    const char *call;
    struct ud_party *party;
    uint32_t number;
    const void *frame;
    struct ud_guard *guard;
};

/* The thread's one guard is not on its stack, which an error handler may leave by a long jump. */
extern UD_THREAD_LOCAL struct ud_guard *ud_own_guard;
struct ud_guard *ud_new_guard(void);

static inline void ud_guard_set(struct ud_guard *guard, const struct ud_outer_guard *to)
{
    guard->frame = to->frame;
    atomic_store_explicit(&guard->call, to->call, memory_order_relaxed);
    atomic_store_explicit(&guard->number, to->number, memory_order_relaxed);
    atomic_store_explicit(&guard->party, to->party, memory_order_release);
    atomic_store_explicit(&guard->work, to->work, memory_order_release);
}

/* The caller keeps its reference to `party` until the guard has ended. */
static inline void ud_guard_begin(struct ud_outer_guard *outer, enum ud_work work,
                                  struct ud_party *party)
{
    struct ud_guard *guard = ud_own_guard ? ud_own_guard : ud_new_guard();
    *outer = (struct ud_outer_guard){.guard = guard};
    if ((uintptr_t)guard->frame > (uintptr_t)outer) /* or it has ended, perhaps by a long jump */
        *outer = (struct ud_outer_guard){guard->work,   guard->call,  guard->party,
                                         guard->number, guard->frame, guard};
    ud_guard_set(guard, &(struct ud_outer_guard){work, ud_current_call.name, party,
                                                 ud_current_call.number, outer, guard});
}

static inline void ud_guard_end(const struct ud_outer_guard *outer)
{
    ud_guard_set(outer->guard, outer);
}

/* `call` under the stall limit. Takes over the reference to `party`. */
#define UD_GUARDED(work, party, call)                                                              \
    __extension__({                                                                                \
        struct ud_party *guarded_party = (party);                                                  \
        struct ud_outer_guard outer_guard;                                                         \
        bool guarded = ud_is_watching();                                                           \
        if (guarded)                                                                               \
            ud_guard_begin(&outer_guard, work, guarded_party);                                     \
        int guarded_result = (call);                                                               \
        if (guarded) {                                                                             \
            ud_guard_end(&outer_guard);                                                            \
            ud_party_release(guarded_party);                                                       \
        }                                                                                          \
        guarded_result;                                                                            \
    })

/* Call after set-up, under `undying run`. */
void ud_guards_install(void);

/* Call after a successful shrink: it shows that the first `deaths` deaths have not blocked the MPI.
 */
void ud_note_mpi_works(uint32_t deaths);

/* Ends the job with a message. `dead` is UD_NOBODY if the communicator is revoked instead. */
_Noreturn void ud_end_stalled_job(const char *call, ud_time waited, uint32_t dead);

/* How long a call gets that has little chance left to complete. */
ud_time ud_brief_limit(void);

#pragma GCC visibility pop

#endif
