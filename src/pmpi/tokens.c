#include "src/pmpi/tokens.h"

#include <malloc.h>
#include <stdlib.h>

_Atomic(struct ud_tokens *) ud_tokens;

static pthread_mutex_t minting = PTHREAD_MUTEX_INITIALIZER;

static int on_query(void *copy, MPI_Status *status)
{
    (void)copy;
    ud_say("rank %u: a wait or test has got past the interposer, so the MPI cannot complete the "
           "library's request. Call MPI by its ordinary names, not through dlsym or RTLD_DEEPBIND, "
           "and build the library for the version of the MPI that the program uses",
           ud_runtime()->self);
    ud_write_empty_status(status);
    return status->MPI_ERROR = MPI_ERR_REQUEST;
}

static int on_free(void *copy)
{
    if (copy)
        *(MPI_Request *)copy = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

static int on_cancel(void *copy, int complete)
{
    (void)copy, (void)complete;
    return MPI_SUCCESS;
}

#ifdef OPEN_MPI
/* Its Fortran MPI_Gatherv_init and the like take any request for one of its own collectives', and
 * write beyond the end of a generalized one. A new one comes from malloc and is in no table yet, so
 * it can be given more room. */
static bool make_room(MPI_Request *handle)
{
    MPI_Request roomy = realloc(*handle, malloc_usable_size(*handle) + 128);
    *handle = roomy ? roomy : *handle;
    return roomy;
}
#else
static bool make_room(const MPI_Request *handle)
{
    return handle;
}
#endif

int ud_new_stand_in(MPI_Request *handle, MPI_Request *copy)
{
    MPI_Request made = MPI_REQUEST_NULL;
    int error = PMPI_Grequest_start(on_query, on_free, on_cancel, copy, &made);
    if (error)
        return error;
    bool fits = make_room(&made);
    PMPI_Grequest_complete(made);
    if (!fits)
        PMPI_Request_free(&made);
    *handle = made;
    return fits ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

static void insert(struct ud_tokens *table, MPI_Request handle, struct undying_request *request)
{
    uint32_t i = ud_token_hash(handle);
    while (table->entries[i & table->mask].request)
        i++;
    table->entries[i & table->mask].handle = handle;
    atomic_store_explicit(&table->entries[i & table->mask].request, request, memory_order_release);
    table->count++;
}

/* At most a quarter full, so that a look-up of the MPI's own handle mostly ends at once. */
static struct ud_tokens *table_with_room(void)
{
    struct ud_tokens *old = ud_tokens;
    if (old && old->count < old->mask / 4)
        return old;
    uint32_t size = old ? 4 * (old->mask + 1) : 256;
    struct ud_tokens *table = calloc(1, sizeof *table + size * sizeof *table->entries);
    if (!table)
        return NULL;
    table->older = old;
    table->mask = size - 1;
    for (uint32_t i = 0; old && i <= old->mask; i++)
        if (old->entries[i].request)
            insert(table, old->entries[i].handle, old->entries[i].request);
    atomic_store_explicit(&ud_tokens, table, memory_order_release);
    return table;
}

/* The runtime frees the tokens in MPI_Finalize, after which the MPI may reuse their values. */
static void forget_tokens(void)
{
    for (struct ud_tokens *table = atomic_exchange(&ud_tokens, NULL), *older = NULL; table;
         table = older) {
        older = table->older;
        free(table);
    }
}

int ud_mint_token(struct undying_request *request)
{
    pthread_mutex_lock(&minting);
    ud_library.on_requests_closed = forget_tokens;
    struct ud_tokens *table = table_with_room();
    int error = table ? ud_new_stand_in(&request->token, &request->token) : MPI_ERR_NO_MEM;
    if (!error)
        insert(table, request->token, request);
    pthread_mutex_unlock(&minting);
    return error;
}
