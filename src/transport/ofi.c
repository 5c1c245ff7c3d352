#include "src/transport/ofi.h"

#include <dlfcn.h>
#include <glob.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECEIVES = 8, COMPLETIONS = 16 };

_Static_assert(sizeof((struct ud_packet *)0)->scratch >= sizeof(struct fi_context2),
               "the provider's");

/* The few calls that are symbols. All others go through the objects' own tables. */
struct library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
};

struct ofi_link {
    struct ud_link link;
    struct library library;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *endpoint;
    uint64_t regions;
    struct ud_packet *inbox[RECEIVES];
    bool expecting[RECEIVES];
    const struct ud_ofi_address *addresses;
};

bool ud_has_fast_fabric(void)
{
    glob_t devices;
    bool found =
        glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE | GLOB_NOSORT, NULL, &devices) == 0;
    globfree(&devices);
    return found;
}

/* Registers the packet on first use, if the provider wants local buffers registered. */
static bool describe(struct ofi_link *ofi, struct ud_packet *packet, void **descriptor)
{
    int mode = ofi->info->domain_attr->mr_mode;
    if (mode & FI_MR_LOCAL && !packet->region) {
        struct fid_mr *region = NULL;
        if (fi_mr_reg(ofi->domain, &packet->envelope, sizeof packet->envelope + packet->capacity,
                      FI_SEND | FI_RECV, 0, ++ofi->regions, 0, &region, NULL))
            return false;
        if (mode & FI_MR_ENDPOINT &&
            (fi_mr_bind(region, &ofi->endpoint->fid, 0) || fi_mr_enable(region))) {
            fi_close(&region->fid);
            return false;
        }
        packet->region = region;
    }
    *descriptor = packet->region ? fi_mr_desc(packet->region) : NULL;
    return true;
}

static bool post(struct ud_link *link, struct ud_packet *packet)
{
    struct ofi_link *ofi = (struct ofi_link *)link;
    uint64_t *known = &packet->to->handle; /* 1 + the address */
    fi_addr_t address = *known - 1;
    if (!*known &&
        fi_av_insert(ofi->av, ofi->addresses[packet->to->process].name, 1, &address, 0, NULL) != 1)
        return false;
    *known = address + 1;
    /* Not fi_inject: a completion for each send is what bounds the queue to a stopped peer. */
    void *descriptors[2] = {NULL, NULL};
    size_t lent = packet->loan.bytes ? packet->envelope.header.length : 0;
    struct iovec parts[] = {{&packet->envelope, packet->size - lent},
                            {(void *)packet->loan.bytes, lent}};
    return describe(ofi, packet, descriptors) &&
           !fi_sendv(ofi->endpoint, parts, descriptors, lent ? 2 : 1, address, packet->scratch);
}

static void expect_all(struct ofi_link *ofi)
{
    for (int i = 0; i < RECEIVES; i++) {
        struct ud_packet *packet = ofi->inbox[i];
        void *descriptor = NULL;
        if (!ofi->expecting[i] && describe(ofi, packet, &descriptor))
            ofi->expecting[i] = !fi_recv(ofi->endpoint, &packet->envelope, UD_MAX_PACKET,
                                         descriptor, FI_ADDR_UNSPEC, packet->scratch);
    }
}

/* A failed send is a lost frame. A failed receive has size 0, and its buffer is posted again. */
static void complete(struct ofi_link *ofi, void *context, size_t size)
{
    if (!context)
        return;
    struct ud_packet *packet =
        (struct ud_packet *)((char *)context - offsetof(struct ud_packet, scratch));
    if (packet->size) {
        ud_link_sent(&ofi->link, packet);
        return;
    }
    ud_link_arrived(&ofi->link, packet, size);
    ofi->expecting[packet->number] = false;
}

static void poll_ofi(struct ud_link *link)
{
    struct ofi_link *ofi = (struct ofi_link *)link;
    struct fi_cq_msg_entry entries[COMPLETIONS];
    expect_all(ofi);
    ssize_t count = fi_cq_read(ofi->cq, entries, COMPLETIONS);
    for (ssize_t i = 0; i < count; i++)
        complete(ofi, entries[i].op_context, entries[i].len);
    if (count == -FI_EAVAIL) {
        struct fi_cq_err_entry failures[2] = {0}; /* room for the fields that later versions add */
        if (fi_cq_readerr(ofi->cq, failures, 0) > 0)
            complete(ofi, failures->op_context, 0);
    }
}

static void close_object(void *object)
{
    if (object)
        fi_close(object); /* every object starts with its struct fid */
}

static void close_ofi(struct ud_link *link, bool deaths)
{
    (void)deaths;
    struct ofi_link *ofi = (struct ofi_link *)link;
    close_object(ofi->endpoint);
    for (int i = 0; i < RECEIVES; i++)
        if (ofi->inbox[i])
            LIST_INSERT_HEAD(&link->under_way, ofi->inbox[i], list);
    ud_link_destroy(link, close_object);
    close_object(ofi->cq);
    close_object(ofi->av);
    close_object(ofi->domain);
    close_object(ofi->fabric);
    if (ofi->info)
        ofi->library.freeinfo(ofi->info);
    free(ofi);
}

/* Some of libfabric's dependencies install signal handlers as they load. */
static bool load(struct library *library)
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
    *library = (struct library){dlsym(handle, "fi_getinfo"), dlsym(handle, "fi_dupinfo"),
                                dlsym(handle, "fi_freeinfo"), dlsym(handle, "fi_fabric")};
    return library->getinfo && library->dupinfo && library->freeinfo && library->fabric;
}

/* Higher is better, and 0 is never used. Offers of one grade keep libfabric's order. */
enum { FAST_GRADE = 10 };
static int grade(const struct fi_info *offer, struct ud_ofi_wish wish)
{
    static const struct {
        const char *name;
        int grade;
    } providers[] = {
        /* A sender that is killed in mid-send wedges the shared-memory providers' receivers. */
        {"shm", 0}, {"sm2", 0}, {"lnx", 0}, {"udp", 1}, {"sockets", 1}, {"tcp", 3}, {"net", 3}};
    const char *name = offer->fabric_attr->prov_name;
    size_t core = strcspn(name, ";");
    if (offer->ep_attr->max_msg_size < UD_MAX_PACKET)
        return 0;
    for (size_t i = 0; i < sizeof providers / sizeof *providers; i++) {
        if (strlen(providers[i].name) != core || strncmp(name, providers[i].name, core) != 0)
            continue;
        bool loopback = strcmp(offer->domain_attr->name, "lo") == 0;
        if (!providers[i].grade || wish.no_tcp || loopback != wish.loopback)
            return 0;
        /* Under ofi_rxm, one stopped peer can hold up the others. */
        return 2 * (providers[i].grade + !name[core]) + (offer->addr_format == FI_SOCKADDR_IN);
    }
    return FAST_GRADE;
}

static struct fi_info *choose_provider(const struct library *library, struct ud_ofi_wish wish)
{
    struct fi_info *hints = library->dupinfo(NULL);
    if (!hints)
        return NULL;
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
    struct fi_info *offers = NULL;
    struct fi_info *best = NULL;
    library->getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &offers);
    for (struct fi_info *offer = offers; offer; offer = offer->next)
        if (grade(offer, wish) > (best ? grade(best, wish) : 0))
            best = offer;
    best = best ? library->dupinfo(best) : NULL;
    library->freeinfo(offers);
    library->freeinfo(hints);
    return best;
}

static bool open_endpoint(struct ofi_link *ofi, struct ud_ofi_address *address)
{
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_NONE};
    struct fi_av_attr av = {.type = FI_AV_UNSPEC};
    size_t size = sizeof address->name;
    return !ofi->library.fabric(ofi->info->fabric_attr, &ofi->fabric, NULL) &&
           !fi_domain(ofi->fabric, ofi->info, &ofi->domain, NULL) &&
           !fi_cq_open(ofi->domain, &cq, &ofi->cq, NULL) &&
           !fi_av_open(ofi->domain, &av, &ofi->av, NULL) &&
           !fi_endpoint(ofi->domain, ofi->info, &ofi->endpoint, NULL) &&
           !fi_ep_bind(ofi->endpoint, &ofi->av->fid, 0) &&
           !fi_ep_bind(ofi->endpoint, &ofi->cq->fid, FI_TRANSMIT | FI_RECV) &&
           !fi_enable(ofi->endpoint) && !fi_getname(&ofi->endpoint->fid, address->name, &size);
}

static const char *bring_up(struct ofi_link *ofi, struct ud_ofi_wish wish,
                            struct ud_ofi_address *address)
{
    if (!load(&ofi->library))
        return "libfabric.so.1 cannot be loaded";
    if (!(ofi->info = choose_provider(&ofi->library, wish)))
        return wish.no_tcp ? "libfabric offers only TCP, and the MPI has a faster fabric"
                           : "libfabric has no usable provider";
    if (!open_endpoint(ofi, address)) {
        ofi->endpoint = NULL; /* ofi_rxm crashes on closing one that was never enabled */
        return "libfabric cannot open an endpoint";
    }
    for (uint32_t i = 0; i < RECEIVES; i++) {
        if (!(ofi->inbox[i] = ud_packet_new(UD_MAX_CHUNK)))
            return "out of memory";
        ofi->inbox[i]->number = i;
    }
    if (ofi->info->tx_attr->iov_limit > 1 && !(ofi->info->domain_attr->mr_mode & FI_MR_LOCAL))
        ofi->link.may_borrow = UD_MAX_LOANS;
    ofi->link.is_tcp = grade(ofi->info, wish) < FAST_GRADE;
    const char *provider = ofi->info->fabric_attr->prov_name;
    snprintf(address->provider, sizeof address->provider, "%s", provider);
    snprintf(ofi->link.name, sizeof ofi->link.name, "ofi/%s", provider);
    expect_all(ofi);
    return NULL;
}

struct ud_link *ud_ofi_open(const struct ud_link_setup *setup, struct ud_ofi_wish wish,
                            struct ud_ofi_address *address, const char **why)
{
    static const struct ud_carrier carrier = {post, poll_ofi, close_ofi};
    struct ofi_link *ofi = calloc(1, sizeof *ofi);
    *why = "out of memory";
    if (!ofi)
        return NULL;
    ud_link_init(&ofi->link, &carrier, setup);
    if (!(*why = bring_up(ofi, wish, address)))
        return &ofi->link;
    close_ofi(&ofi->link, false);
    return NULL;
}

void ud_ofi_meet(struct ud_link *link, const struct ud_ofi_address *addresses)
{
    ((struct ofi_link *)link)->addresses = addresses;
}
