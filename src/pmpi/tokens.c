#include "src/pmpi/tokens.h"

#include <stdlib.h>

_Atomic(struct ud_tokens *) ud_tokens;

static pthread_mutex_t minting = PTHREAD_MUTEX_INITIALIZER;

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
    int error = table ? PMPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request->token)
                      : MPI_ERR_NO_MEM;
    if (!error)
        insert(table, request->token, request);
    pthread_mutex_unlock(&minting);
    return error;
}
