/* Choosing among libfabric's providers and interfaces. */
#include <dlfcn.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/transport/fabric.h"
#include "src/transport/resources.h"

/* The providers that may be used, best first. Any other is left alone, and some for a known reason:
 * psm2 and psm3 abort a process that sends to a dead peer; a sender that is killed in mid-send
 * wedges the receivers of shm; and ofi_rxd, which udp needs, is not ready for production. */
static const struct provider {
    const char *name;
    bool is_tcp;
} providers[] = {
    {"cxi", false},
    {"efa", false},
    {"verbs;ofi_rxm", false},
    {"opx", false},
    {"net", true},
    {"tcp", true},
    /* Under ofi_rxm, one stopped peer can hold up the others. */
    {"net;ofi_rxm", true},
    {"tcp;ofi_rxm", true},
    {"sockets", true},
};
enum { PROVIDERS = sizeof providers / sizeof *providers };

bool ud_has_fast_fabric(void)
{
    glob_t devices;
    bool found =
        glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE | GLOB_NOSORT, NULL, &devices) == 0;
    globfree(&devices);
    return found;
}

/* Some of libfabric's dependencies install signal handlers as they load, which is undone here. */
static bool load(struct ud_libfabric *library)
{
    static const int signals[] = {SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    enum { SIGNALS = sizeof signals / sizeof *signals };
    struct sigaction handlers[SIGNALS];
    for (int i = 0; i < SIGNALS; i++)
        sigaction(signals[i], NULL, &handlers[i]);
    void *handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_NODELETE);
    for (int i = 0; i < SIGNALS; i++)
        sigaction(signals[i], &handlers[i], NULL);
    if (!handle)
        return false;
    *library = (struct ud_libfabric){dlsym(handle, "fi_getinfo"), dlsym(handle, "fi_dupinfo"),
                                     dlsym(handle, "fi_freeinfo"), dlsym(handle, "fi_fabric"),
                                     dlsym(handle, "fi_strerror")};
    return library->getinfo && library->dupinfo && library->freeinfo && library->fabric &&
           library->strerror;
}

static struct fi_info *ask_for_offers(const struct ud_libfabric *library)
{
    struct fi_info *hints = library->dupinfo(NULL);
    if (!hints)
        return NULL;
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
    struct fi_info *list = NULL;
    library->getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &list);
    library->freeinfo(hints);
    return list;
}

static bool is_near(const struct fi_info *info)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (!bus || bus->bus_type != FI_BUS_PCI)
        return false;
    char text[64];
    snprintf(text, sizeof text, "/sys/bus/pci/devices/%04x:%02x:%02x.%x/numa_node",
             bus->attr.pci.domain_id, bus->attr.pci.bus_id, bus->attr.pci.device_id,
             bus->attr.pci.function_id);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    unsigned own = 0;
    bool near =
        fgets(text, sizeof text, file) && !getcpu(NULL, &own) && strtol(text, NULL, 10) == own;
    fclose(file);
    return near;
}

/* An offer that cannot be used has grade 0. */
static struct ud_offer assess(const struct fi_info *info, struct ud_ofi_wish wish)
{
    int i = 0;
    while (i < PROVIDERS && strcmp(providers[i].name, info->fabric_attr->prov_name) != 0)
        i++;
    if (i == PROVIDERS || info->ep_attr->max_msg_size < UD_MAX_PACKET)
        return (struct ud_offer){0};
    bool is_tcp = providers[i].is_tcp;
    bool loopback = strcmp(info->domain_attr->name, "lo") == 0;
    /* Every interface has such an address, and it means nothing on another host. */
    bool link_local = strncmp(info->fabric_attr->name, "fe80:", strlen("fe80:")) == 0;
    if (is_tcp && (wish.no_tcp || link_local || loopback != wish.loopback))
        return (struct ud_offer){0};
    return (struct ud_offer){.info = info,
                             .grade = 2 * (PROVIDERS - i) + (info->addr_format == FI_SOCKADDR_IN),
                             .is_tcp = is_tcp,
                             .is_near = !is_tcp && is_near(info)};
}

static bool has_choice(const struct ud_offer *offer, const char *provider, uint32_t address_format)
{
    return strcmp(offer->info->fabric_attr->prov_name, provider) == 0 &&
           offer->info->addr_format == address_format;
}

static const char *network_of(const struct ud_offer *offer)
{
    return offer->info->fabric_attr->name;
}

static const char *interface_of(const struct ud_offer *offer)
{
    return offer->info->domain_attr->name;
}

/* A provider may offer one interface several times, with different attributes. */
static bool is_listed(const struct ud_offers *offers, const struct ud_offer *offer)
{
    for (size_t i = 0; i < offers->usable.count; i++) {
        const struct ud_offer *other = &offers->usable.items[i];
        if (other->grade == offer->grade && strcmp(network_of(other), network_of(offer)) == 0 &&
            strcmp(interface_of(other), interface_of(offer)) == 0)
            return true;
    }
    return false;
}

bool ud_offers_rank(struct ud_offers *offers, struct ud_ofi_wish wish)
{
    for (const struct fi_info *info = offers->list; info; info = info->next) {
        struct ud_offer offer = assess(info, wish);
        if (!offer.grade || is_listed(offers, &offer))
            continue;
        if (!UD_APPEND(&offers->usable, offer))
            return false;
        /* Offers of one grade keep libfabric's order. */
        struct ud_offer *place = &offers->usable.items[offers->usable.count - 1];
        for (; place > offers->usable.items && place[-1].grade < offer.grade; place--)
            *place = place[-1];
        *place = offer;
    }
    return true;
}

static const char *fill(struct ud_offers *offers, struct ud_ofi_wish wish)
{
    enum { FILES_TO_OPEN_AN_ENDPOINT = 16 };
    if (!ud_has_free_descriptors(FILES_TO_OPEN_AN_ENDPOINT))
        return "the limit on open files (ulimit -n) leaves too few for libfabric";
    if (!load(&offers->library))
        return "libfabric.so.1 cannot be loaded";
    offers->list = ask_for_offers(&offers->library);
    if (!ud_offers_rank(offers, wish))
        return "out of memory";
    if (offers->usable.count)
        return NULL;
    return wish.no_tcp ? "libfabric offers only TCP, and the MPI has a faster fabric"
                       : "libfabric has no usable provider";
}

struct ud_offers *ud_offers_new(struct ud_ofi_wish wish, const char **why)
{
    struct ud_offers *offers = calloc(1, sizeof *offers);
    if (!(*why = offers ? fill(offers, wish) : "out of memory"))
        return offers;
    ud_offers_free(offers);
    return NULL;
}

void ud_offers_free(struct ud_offers *offers)
{
    if (!offers)
        return;
    if (offers->list)
        offers->library.freeinfo(offers->list);
    free(offers->usable.items);
    free(offers);
}

bool ud_offers_propose(struct ud_offers *offers, struct ud_ofi_choice *choice)
{
    for (size_t i = 0; i < offers->usable.count; i++) {
        struct ud_offer *offer = &offers->usable.items[i];
        if (offer->proposed || offer->ruled_out)
            continue;
        offer->proposed = true;
        *choice = (struct ud_ofi_choice){.address_format = offer->info->addr_format};
        snprintf(choice->provider, sizeof choice->provider, "%s",
                 offer->info->fabric_attr->prov_name);
        snprintf(choice->network, sizeof choice->network, "%s", network_of(offer));
        snprintf(choice->interface, sizeof choice->interface, "%s", interface_of(offer));
        return true;
    }
    return false;
}

void ud_offers_rule_out(struct ud_offers *offers, const char *interface)
{
    for (size_t i = 0; i < offers->usable.count; i++)
        if (strcmp(interface_of(&offers->usable.items[i]), interface) == 0)
            offers->usable.items[i].ruled_out = true;
}

/* Higher is closer, and 0 does not fit at all. Being on the proposed network counts most. On a
 * routed network each host has a subnet of its own, and then the interface's name is the best clue.
 * The ports of a fast fabric are interchangeable, so there nearness decides instead. */
static int closeness(const struct ud_offer *offer, const struct ud_ofi_choice *choice)
{
    if (!has_choice(offer, choice->provider, choice->address_format))
        return 0;
    bool same_network = strcmp(network_of(offer), choice->network) == 0;
    bool same_name = strcmp(interface_of(offer), choice->interface) == 0;
    int clues =
        offer->is_tcp ? 2 * same_name + !offer->ruled_out : 2 * !offer->ruled_out + offer->is_near;
    return 1 + 4 * same_network + clues;
}

const struct ud_offer *ud_offer_for(const struct ud_offers *offers,
                                    const struct ud_ofi_choice *choice, uint32_t mate)
{
    int best = 1;
    uint32_t ties = 0;
    for (size_t i = 0; i < offers->usable.count; i++) {
        int own = closeness(&offers->usable.items[i], choice);
        ties = own > best ? 1 : ties + (own == best);
        best = own > best ? own : best;
    }
    /* The quotient keeps the turns even if only every other mate is near these interfaces. */
    uint32_t turn = ties ? (mate + mate / ties) % ties : 0;
    for (size_t i = 0; i < offers->usable.count; i++) {
        const struct ud_offer *offer = &offers->usable.items[i];
        if (closeness(offer, choice) == best && (offer->is_tcp || turn-- == 0))
            return offer;
    }
    return NULL;
}
