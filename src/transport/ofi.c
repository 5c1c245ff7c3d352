#include "src/transport/ofi.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/transport/fabric.h"

enum { TRUSTED_RECEIVES = 8, MAX_RECEIVES = 256, COMPLETIONS = 16 };

_Static_assert(sizeof((struct ud_packet *)0)->scratch >= sizeof(struct fi_context2),
               "the provider keeps its context there");

/* Registers the packet on first use, if the provider wants local buffers registered. */
static bool describe(struct ud_ofi_link *ofi, struct ud_packet *packet, void **descriptor)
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
    struct ud_ofi_link *ofi = (struct ud_ofi_link *)link;
    uint64_t *known = &packet->to->handle; /* 1 + the address */
    fi_addr_t address = *known - 1;
    if (!*known &&
        fi_av_insert(ofi->av, ofi->addresses[packet->to->process].name, 1, &address, 0, NULL) != 1)
        return false;
    *known = address + 1;
    /* Some providers read the vector and its descriptors until the send completes. */
    size_t lent = packet->loan.bytes ? packet->envelope.header.length : 0;
    packet->parts[0] = (struct iovec){&packet->envelope, packet->size - lent};
    packet->parts[1] = (struct iovec){(void *)packet->loan.bytes, lent};
    /* Not fi_inject: a completion for each send is what bounds the queue to a stopped peer. */
    return describe(ofi, packet, &packet->descriptors[0]) &&
           !fi_sendv(ofi->endpoint, packet->parts, packet->descriptors, lent ? 2 : 1, address,
                     packet->scratch);
}

/* NULL if there is none, and no more may or can be made. */
static struct ud_packet *idle_receive(struct ud_ofi_link *ofi)
{
    struct ud_packet *packet = LIST_FIRST(&ofi->idle);
    if (!packet && ofi->receives < MAX_RECEIVES && (packet = ud_packet_new(UD_MAX_CHUNK))) {
        LIST_INSERT_HEAD(&ofi->idle, packet, list);
        ofi->receives++;
    }
    return packet;
}

/* A receive that a sender has half filled stays taken while that sender is stopped, and ofi_rxm
 * drops it without a completion if the sender dies. So a receive is no longer counted on once a
 * later one has completed, or a peer has died, and another is posted beside it. */
static void post_receives(struct ud_ofi_link *ofi)
{
    if (ofi->forgotten != ofi->link.forgotten)
        ofi->first_trusted = ofi->next_number;
    ofi->forgotten = ofi->link.forgotten;
    while (ofi->next_number - ofi->first_trusted < TRUSTED_RECEIVES) {
        struct ud_packet *packet = idle_receive(ofi);
        if (!packet || !describe(ofi, packet, &packet->descriptors[0]) ||
            fi_recv(ofi->endpoint, &packet->envelope, UD_MAX_PACKET, packet->descriptors[0],
                    FI_ADDR_UNSPEC, packet->scratch))
            return;
        packet->number = ofi->next_number++;
        LIST_REMOVE(packet, list);
        LIST_INSERT_HEAD(&ofi->receiving, packet, list);
    }
}

/* A failed send is a lost frame. A failed receive has size 0, and its buffer is used again. */
static void complete(struct ud_ofi_link *ofi, void *context, size_t size)
{
    if (!context)
        return;
    struct ud_packet *packet = UD_OWNER(context, struct ud_packet, scratch);
    if (packet->to) {
        ud_link_sent(&ofi->link, packet);
        return;
    }
    ud_link_arrived(&ofi->link, packet, size);
    ofi->first_trusted = ud_max(ofi->first_trusted, packet->number + 1);
    LIST_REMOVE(packet, list);
    LIST_INSERT_HEAD(&ofi->idle, packet, list);
}

static void poll_ofi(struct ud_link *link)
{
    struct ud_ofi_link *ofi = (struct ud_ofi_link *)link;
    struct fi_cq_msg_entry entries[COMPLETIONS];
    post_receives(ofi);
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
    struct ud_ofi_link *ofi = (struct ud_ofi_link *)link;
    close_object(ofi->endpoint);
    ud_packets_free(&ofi->receiving, close_object);
    ud_packets_free(&ofi->idle, close_object);
    ud_link_destroy(link, close_object);
    close_object(ofi->cq);
    close_object(ofi->av);
    close_object(ofi->domain);
    close_object(ofi->fabric);
    if (ofi->info)
        ofi->library.freeinfo(ofi->info);
    free(ofi);
}

/* Returns 0, or libfabric's negative error. */
static int open_endpoint(struct ud_ofi_link *ofi, struct ud_ofi_address *address)
{
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_NONE};
    struct fi_av_attr av = {.type = FI_AV_UNSPEC};
    struct fid_ep *endpoint = NULL;
    int error = 0;
    if ((error = ofi->library.fabric(ofi->info->fabric_attr, &ofi->fabric, NULL)) ||
        (error = fi_domain(ofi->fabric, ofi->info, &ofi->domain, NULL)) ||
        (error = fi_cq_open(ofi->domain, &cq, &ofi->cq, NULL)) ||
        (error = fi_av_open(ofi->domain, &av, &ofi->av, NULL)) ||
        (error = fi_endpoint(ofi->domain, ofi->info, &endpoint, NULL)) ||
        (error = fi_ep_bind(endpoint, &ofi->av->fid, 0)) ||
        (error = fi_ep_bind(endpoint, &ofi->cq->fid, FI_TRANSMIT | FI_RECV)) ||
        (error = fi_enable(endpoint)))
        return error; /* ofi_rxm crashes on closing an endpoint that was never enabled */
    ofi->endpoint = endpoint;
    return fi_getname(&endpoint->fid, address->name, &(size_t){sizeof address->name});
}

/* NULL, or why not. */
static const char *bring_up(struct ud_ofi_link *ofi, const struct ud_offer *offer,
                            struct ud_ofi_address *address)
{
    if (!(ofi->info = ofi->library.dupinfo(offer->info)))
        return "out of memory";
    int error = open_endpoint(ofi, address);
    if (error)
        return ofi->library.strerror(-error);
    post_receives(ofi);
    if (ofi->next_number < TRUSTED_RECEIVES)
        return "out of memory";
    if (ofi->info->tx_attr->iov_limit > 1 && !(ofi->info->domain_attr->mr_mode & FI_MR_LOCAL))
        ofi->link.may_borrow = UD_MAX_LOANS;
    ofi->link.is_tcp = offer->is_tcp;
    const char *interface = ud_ofi_interface(&ofi->link);
    address->interface = ud_hash_bytes(0, interface, strlen(interface));
    snprintf(ofi->link.name, sizeof ofi->link.name, "ofi/%s", ofi->info->fabric_attr->prov_name);
    return NULL;
}

struct ud_link *ud_ofi_open(const struct ud_link_setup *setup, const struct ud_offers *offers,
                            const struct ud_ofi_choice *choice, uint32_t mate,
                            struct ud_ofi_address *address, const char **why)
{
    static const struct ud_carrier carrier = {post, poll_ofi, close_ofi};
    const struct ud_offer *offer = ud_offer_for(offers, choice, mate);
    struct ud_ofi_link *ofi = offer ? calloc(1, sizeof *ofi) : NULL;
    if (!ofi) {
        *why = offer ? "out of memory" : "it is not offered there";
        return NULL;
    }
    ud_link_init(&ofi->link, &carrier, setup);
    ofi->library = offers->library;
    if (!(*why = bring_up(ofi, offer, address)))
        return &ofi->link;
    close_ofi(&ofi->link, false);
    return NULL;
}

void ud_ofi_meet(struct ud_link *link, const struct ud_ofi_address *addresses)
{
    ((struct ud_ofi_link *)link)->addresses = addresses;
}

const char *ud_ofi_interface(const struct ud_link *link)
{
    return ((const struct ud_ofi_link *)link)->info->domain_attr->name;
}
