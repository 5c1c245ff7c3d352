/* Shared memory inside a node.
 *
 * Each process writes its frames into a ring of its own, once, however many read them. A payload
 * too large for the ring stays where it is, in the writer's window, which lives here too. The
 * writer never waits: it overwrites frames that a slow reader has not reached, and the protocols
 * repair that. So a process may die or stop between any two instructions without holding up
 * another. */
#ifndef UNDYING_TRANSPORT_SHM_H
#define UNDYING_TRANSPORT_SHM_H

#include "src/wire/wire.h"

/* The processes of a node are its "mates", numbered from 0. */
enum { UD_ALL_MATES = UINT16_MAX, UD_NO_MATE = UINT16_MAX - 1, UD_MAX_MATES = UINT16_MAX - 2 };

/* The bytes of a ring, and of the largest payload that is copied into it. */
enum { UD_SHM_RING = 1 << 20, UD_SHM_INLINE = 2048 };

/* The largest payload that a UD_FINAL frame can take into a mailbox. */
enum { UD_SHM_LETTER = 1024 };

struct ud_shm;

/* A segment has a ring and a window for each mate, and one common part. The sizes are in bytes. */
struct ud_shm_shape {
    uint32_t mates;
    size_t window, common;
};

size_t ud_shm_size(struct ud_shm_shape shape);

/* Mate 0 creates the segment, which has no name in any file system and goes with its last user.
 * Returns its id, or -1. */
int ud_shm_create(struct ud_shm_shape shape);

/* Mate 0 opens the segment first, and keeps it open while the others do. It leaves `proof` in it,
 * by which they know that the id means the same segment to them. NULL on failure. */
struct ud_shm *ud_shm_open(int id, struct ud_shm_shape shape, uint16_t self, uint64_t proof);
void ud_shm_close(struct ud_shm *shm);

uint16_t ud_shm_self(const struct ud_shm *shm);
void *ud_shm_window(const struct ud_shm *shm);
const void *ud_shm_window_of(const struct ud_shm *shm, uint16_t mate);
void *ud_shm_common(const struct ud_shm *shm);

/* A payload larger than UD_SHM_INLINE must be a block of the window. A UD_FINAL frame goes to a
 * mailbox, which is not overwritten until it has been read, if one is free and large enough. */
void ud_shm_send(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame);

/* The same into the ring, without the bell: for a mate that will look there by itself. */
void ud_shm_write(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame);

/* memcpy, in whichever way is faster if `to` is in the window. `shm` may be NULL. */
void ud_shm_fill(struct ud_shm *shm, void *to, const void *from, size_t length);

/* Call after writing a frame that the next will resemble, and so fetches that one's lines. */
void ud_shm_prepare(struct ud_shm *shm, uint32_t length);

/* The next frame from `mate` that is for this process or for all. */
bool ud_shm_read(struct ud_shm *shm, uint16_t mate, struct ud_frame *frame);

/* The same for UD_FINAL frames, which come with the bell. The payload is valid until the next call.
 */
bool ud_shm_read_final(struct ud_shm *shm, uint16_t mate, struct ud_frame *frame);

/* Call while waiting for `length` bytes from `mate`. It prefetches their lines, so that they arrive
 * together with their header. */
void ud_shm_expect(const struct ud_shm *shm, uint16_t mate, uint64_t length);

/* Watches the ring of `mate` for a few cache lines' trips, as closely as can be. True if a frame
 * seems to have come. `length` is as above. */
bool ud_shm_await(const struct ud_shm *shm, uint16_t mate, uint64_t length);

/* Call when a wait for `length` bytes begins. A reader that keeps up with a streaming writer slows
 * it down, by taking each line away while it is being written. So this may pause for a moment, to
 * let the writer get ahead. */
void ud_shm_hold_back(struct ud_shm *shm, uint64_t length);

/* Calls `drain` for each mate that may have sent to this process alone since the last call. */
void ud_shm_answer_bell(struct ud_shm *shm, void (*drain)(void *context, uint16_t mate),
                        void *context);

/* From joining until leaving, the calling thread holds a robust mutex. If it ends in between, the
 * kernel marks the mutex, and that is how the mates learn of the process's death. */
void ud_shm_join(struct ud_shm *shm);
void ud_shm_leave(struct ud_shm *shm);

/* True once a mate has ended without leaving. */
bool ud_shm_has_ended(const struct ud_shm *shm, uint16_t mate);

/* The mark is for the mate itself to find, should it wake up. */
void ud_shm_evict(struct ud_shm *shm, uint16_t mate);
bool ud_shm_is_evicted(const struct ud_shm *shm, uint16_t mate);

static inline bool ud_shm_is_dead(const struct ud_shm *shm, uint16_t mate)
{
    return ud_shm_has_ended(shm, mate) || ud_shm_is_evicted(shm, mate);
}

#endif
