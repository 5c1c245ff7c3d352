/* Set-up between nodes. Rank 0 proposes libfabric's offers in turn, until one opens on all
 * processes and carries a message between their nodes. The MPI is the last resort. */
#include <stdio.h>
#include <string.h>

#include "src/binding/meeting.h"
#include "src/binding/wiring.h"
#include "src/runtime/dispatch.h"
#include "src/transport/mpi.h"
#include "src/transport/resources.h"

/* The default figures are an RDMA fabric's. Over TCP they would cut payloads too finely. */
static void assume_tcp(struct ud_network *network)
{
    struct ud_network usual = ud_default_settings().wishes.network;
    if (memcmp(network, &usual, sizeof usual) == 0)
        *network = (struct ud_network){
            .latency = 10000, .overhead = 5000, .gap = 5000, .bytes_per_second = UINT64_C(4) << 30};
}

void ud_close_link(bool deaths)
{
    struct ud_runtime *runtime = ud_runtime();
    if (runtime->link)
        runtime->link->carrier->close(runtime->link, deaths);
    if (ud_library.hidden != MPI_COMM_NULL && !deaths)
        PMPI_Comm_free(&ud_library.hidden);
    runtime->link = NULL;
}

/* One search for a provider and an interface. */
struct search {
    MPI_Comm comm;
    struct ud_link_setup setup;
    struct ud_offers *offers;
    struct ud_ofi_choice choice;
    bool has_failed;
    bool has_made_room; /* the limit on open files is raised once */
};

/* Collective: true if any process has a reason to give this choice up. The user is told of the
 * first failure, which is that of the best offer. */
static bool fails(struct search *search, const char *own)
{
    char later[UD_REASON_SIZE];
    bool failed =
        ud_first_reason(search->comm, own, search->has_failed ? later : ud_library.reason);
    search->has_failed |= failed;
    return failed;
}

static bool has_room_for_connections(struct search *search, uint32_t peers)
{
    bool was_made = search->has_made_room;
    search->has_made_room = true;
    return was_made ? ud_has_free_descriptors(ud_descriptors_for(peers))
                    : ud_make_room_for_connections(peers);
}

/* Returns NULL, or `text` with the reason for a failure. */
static const char *open_endpoint(struct search *search, struct ud_ofi_address *address,
                                 char text[UD_REASON_SIZE])
{
    struct ud_runtime *runtime = ud_runtime();
    const char *why = NULL;
    uint32_t mate = runtime->shm ? ud_shm_self(runtime->shm) : runtime->self;
    uint32_t peers = runtime->size - (runtime->shm ? runtime->mate_count : 1);
    runtime->link =
        ud_ofi_open(&search->setup, search->offers, &search->choice, mate, address, &why);
    if (!runtime->link)
        snprintf(text, UD_REASON_SIZE, "libfabric's %s on %s does not open on rank %u: %s",
                 search->choice.provider, search->choice.interface, runtime->self, why);
    else if (runtime->link->is_tcp && !has_room_for_connections(search, peers))
        snprintf(text, UD_REASON_SIZE,
                 "the limit on open files (ulimit -n) leaves rank %u fewer than the %u that its "
                 "TCP connections need",
                 runtime->self, ud_descriptors_for(peers));
    else
        return NULL;
    return text;
}

static void exchange_addresses(MPI_Comm comm, const struct ud_ofi_address *own)
{
    const struct ud_runtime *runtime = ud_runtime();
    struct ud_ofi_address *addresses = runtime->directory.addresses;
    ud_gather_bytes(comm, own, addresses, sizeof *own);
    ud_spread_bytes(comm, ud_keeps_directory(runtime) ? addresses : NULL,
                    runtime->size * sizeof *own);
    ud_holds_for_all(comm, true); /* the mates wait for their node's copy */
    ud_ofi_meet(runtime->link, addresses);
}

/* True if the choice works; otherwise the link may still have to be closed. */
static bool try_choice(struct search *search)
{
    const struct ud_runtime *runtime = ud_runtime();
    char text[UD_REASON_SIZE];
    struct ud_ofi_address address = {0};
    if (fails(search, open_endpoint(search, &address, text)))
        return false;
    exchange_addresses(search->comm, &address);
    bool all_answered = false;
    uint32_t silent = ud_probe_link(search->comm, &all_answered);
    if (all_answered)
        return true;
    const char *interface = ud_ofi_interface(runtime->link);
    snprintf(text, sizeof text, "rank %u cannot reach rank %u through %s (libfabric's %s)",
             runtime->self, silent, interface, search->choice.provider);
    ud_offers_rule_out(search->offers, interface);
    fails(search, silent == UD_NOBODY ? NULL : text);
    return false;
}

static bool propose(struct search *search)
{
    if (ud_runtime()->self == 0 && !ud_offers_propose(search->offers, &search->choice))
        *search->choice.provider = '\0';
    ud_spread_bytes(search->comm, &search->choice, sizeof search->choice);
    return *search->choice.provider;
}

/* NULL, or why not. */
static const char *open_ofi(MPI_Comm comm, const struct ud_survey *survey,
                            const struct ud_link_setup *setup)
{
    struct ud_runtime *runtime = ud_runtime();
    /* The MPI's own messages are faster than TCP there, but are not safe after a death. */
    struct ud_ofi_wish wish = {.loopback = survey->one_network,
                               .no_tcp = survey->fast_fabric && !runtime->supervised &&
                                         ud_library.settings.transport == UD_VIA_AUTO};
    const char *why = NULL;
    struct search search = {.comm = comm, .setup = *setup, .offers = ud_offers_new(wish, &why)};
    if (!fails(&search, why))
        while (propose(&search) && !try_choice(&search))
            ud_close_link(false);
    ud_offers_free(search.offers);
    if (!runtime->link)
        return ud_library.reason;
    if (runtime->link->is_tcp)
        assume_tcp(&runtime->wishes.network);
    return NULL;
}

static const char *open_mpi(MPI_Comm comm, const struct ud_link_setup *setup)
{
    struct ud_runtime *runtime = ud_runtime();
    if (PMPI_Comm_dup(comm, &ud_library.hidden) == MPI_SUCCESS) {
        PMPI_Comm_set_errhandler(ud_library.hidden, MPI_ERRORS_RETURN);
        runtime->link = ud_mpi_open(setup, ud_library.hidden);
    }
    if (ud_holds_for_all(comm, runtime->link))
        return NULL;
    ud_close_link(true); /* closing in order would need every rank's link */
    return "a rank is out of memory";
}

const char *ud_open_link(MPI_Comm comm, const struct ud_survey *survey, int *error)
{
    struct ud_runtime *runtime = ud_runtime();
    if (runtime->mate_count == runtime->size || runtime->size == 1)
        return NULL;
    struct ud_link_setup setup = {survey->job_key, runtime->self, runtime->size, ud_deliver,
                                  runtime};
    int64_t transport = ud_library.settings.transport;
    if (transport == UD_VIA_SHM || transport == UD_VIA_MPI)
        return open_mpi(comm, &setup);
    const char *why = ud_library.remark = open_ofi(comm, survey, &setup);
    if (why && transport == UD_VIA_OFI) {
        if (runtime->self == 0)
            ud_say("UNDYING_TRANSPORT=\"ofi\" cannot work: %s", why);
        *error = MPI_ERR_ARG;
    } else if (why && !runtime->supervised) {
        return open_mpi(comm, &setup);
    }
    return why;
}
