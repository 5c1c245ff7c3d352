/* Waiting for a barrier, reduction or gather, on the application's thread. */
#ifndef UNDYING_RUNTIME_RECEIPT_H
#define UNDYING_RUNTIME_RECEIPT_H

#include "src/runtime/dispatch.h"
#include "src/runtime/post.h"
#include "src/runtime/progress.h"

#pragma GCC visibility push(hidden)

/* True once the application may go on. Reads the rings of the mates whose turn it is, and no
 * further than this operation needs. */
static inline bool ud_receipt_poll(struct ud_runtime *runtime, struct ud_receipt *receipt,
                                   bool blocks)
{
    enum { MOST_FRAMES = 16 }; /* a faster writer must not keep this rank from answering pings */
    for (int i = 0; !receipt->done && i < MOST_FRAMES; i++) {
        uint32_t process = ud_attend(receipt);
        uint16_t mate = process == UD_NOBODY ? UD_NO_MATE : runtime->mate_of[process];
        struct ud_frame frame;
        if (mate == UD_NO_MATE)
            break;
        if (!ud_shm_read(runtime->shm, mate, &frame)) {
            ud_shm_expect(runtime->shm, mate, receipt->expected);
            if (!blocks || runtime->rivals ||
                !ud_shm_await(runtime->shm, mate, receipt->expected) ||
                !ud_shm_read(runtime->shm, mate, &frame))
                break;
        }
        if (ud_offer(receipt, &frame))
            runtime->arrivals++;
        else
            ud_dispatch(runtime, &frame);
    }
    if (!receipt->done)
        ud_progress(runtime);
    return receipt->done && (!ud_has_unsent(runtime) || ud_flush(runtime));
}

/* Lets go of the lock between polls. False if the operation has paused for a chore instead. */
static inline bool ud_receipt_wait(struct ud_runtime *runtime, struct ud_receipt *receipt)
{
    for (uint32_t idle = 0;;) {
        uint64_t arrivals = runtime->arrivals;
        if (ud_receipt_poll(runtime, receipt, true))
            return true;
        if (ud_chore_of(receipt).bytes)
            return false;
        bool busy = arrivals != runtime->arrivals;
        ud_thread_note_arithmetic(&runtime->thread);
        ud_runtime_leave(runtime);
        if (busy)
            idle = 0;
        else
            ud_relax(runtime, &idle);
        ud_runtime_enter(runtime);
    }
}

#pragma GCC visibility pop

#endif
