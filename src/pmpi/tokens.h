/* The MPI_Request handles that stand for the library's requests.
 *
 * A token is a stand-in: a real request of the MPI's, so that it is valid in any language and equal
 * to no other handle. The wrappers never show it to the MPI. If a call gets past them, the MPI
 * finds a generalized request that has failed, and so reports no false completion. */
#ifndef UNDYING_PMPI_TOKENS_H
#define UNDYING_PMPI_TOKENS_H

#include "src/binding/request.h"

#pragma GCC visibility push(hidden)

/* Open addressing. Entries are only ever added, and a full table is replaced but kept, so a look-up
 * needs no lock. */
struct ud_tokens {
    struct ud_tokens *older;
    uint32_t mask, count;
    struct ud_token {
        MPI_Request handle;
        _Atomic(struct undying_request *) request;
    } entries[];
};

extern _Atomic(struct ud_tokens *) ud_tokens;

static inline uint32_t ud_token_hash(MPI_Request handle)
{
    return (uint32_t)((uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15U >> 32);
}

/* NULL for one of the MPI's own. */
static inline struct undying_request *ud_request_of(MPI_Request handle)
{
    const struct ud_tokens *table = atomic_load_explicit(&ud_tokens, memory_order_acquire);
    for (uint32_t i = ud_token_hash(handle); table; i++) {
        const struct ud_token *entry = &table->entries[i & table->mask];
        struct undying_request *request =
            atomic_load_explicit(&entry->request, memory_order_acquire);
        /* A call that got past the wrappers may have freed the token. */
        if (!request || (entry->handle == handle && request->token == handle))
            return request;
    }
    return NULL;
}

/* When the MPI frees the stand-in, it sets `*copy` to MPI_REQUEST_NULL, unless `copy` is NULL. */
int ud_new_stand_in(MPI_Request *handle, MPI_Request *copy);

/* Gives a request its token. Returns an error class. */
int ud_mint_token(struct undying_request *request);

/* Gives the application the handle of a request that a call has made, unless that has ended with
 * `error`. Returns an error that has been raised. */
static inline int ud_hand_out(int error, struct undying_request *request, MPI_Comm comm,
                              MPI_Request *handle)
{
    if (!error && request->token == MPI_REQUEST_NULL && (error = ud_mint_token(request))) {
        if (request->active) { /* it has been started, and nothing could end it later */
            ud_wait(request);
            ud_complete(request, &comm);
        } else {
            ud_free(request);
        }
        ud_raise(comm, error);
    }
    *handle = error ? MPI_REQUEST_NULL : request->token;
    return error;
}

#pragma GCC visibility pop

#endif
