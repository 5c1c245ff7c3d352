/* The link over the library's own libfabric endpoint. libfabric is loaded on first use. */
#ifndef UNDYING_TRANSPORT_OFI_H
#define UNDYING_TRANSPORT_OFI_H

#include "src/transport/link.h"

struct ud_ofi_address {
    char provider[32];
    uint64_t name[12];
};

struct ud_ofi_wish {
    bool loopback; /* all processes share one network namespace, so TCP needs no other interface */
    bool no_tcp;   /* rather fail than offer only TCP */
};

/* NULL on failure, with the reason in `why`. */
struct ud_link *ud_ofi_open(const struct ud_link_setup *setup, struct ud_ofi_wish wish,
                            struct ud_ofi_address *address, const char **why);

/* `addresses` is by process, must outlive the link, and is read when a peer is first sent to. */
void ud_ofi_meet(struct ud_link *link, const struct ud_ofi_address *addresses);

/* Whether this machine has a fabric that is faster than TCP. Does not load libfabric. */
bool ud_has_fast_fabric(void);

#endif
