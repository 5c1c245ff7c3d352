/* libfabric's own types: for the files behind ofi.h, and their tests. */
#ifndef UNDYING_TRANSPORT_FABRIC_H
#define UNDYING_TRANSPORT_FABRIC_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "src/base/array.h"
#include "src/transport/ofi.h"

/* The few calls that are symbols. All others go through the objects' own tables. */
struct ud_libfabric {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
};

struct ud_offer {
    const struct fi_info *info;
    int grade; /* higher is better */
    bool is_tcp;
    bool is_near; /* its device is on the NUMA node that this process runs on */
    bool proposed, ruled_out;
};

struct ud_offers {
    struct ud_libfabric library;
    struct fi_info *list;
    UD_ARRAY(struct ud_offer) usable;
};

/* Fills `usable` from `list`. False if out of memory. */
bool ud_offers_rank(struct ud_offers *offers, struct ud_ofi_wish wish);

/* This process's offer for a choice. NULL if it lacks the provider. */
const struct ud_offer *ud_offer_for(const struct ud_offers *offers,
                                    const struct ud_ofi_choice *choice, uint32_t mate);

struct ud_ofi_link {
    struct ud_link link;
    struct ud_libfabric library;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *endpoint;
    uint64_t regions;
    const struct ud_ofi_address *addresses;

    /* Receives are numbered as they are posted. Those before `first_trusted` may never complete. */
    struct ud_packets receiving, idle;
    uint32_t receives; /* the packets on both lists */
    uint64_t first_trusted, next_number;
    uint32_t forgotten; /* the link's count at the last poll */
};

#endif
