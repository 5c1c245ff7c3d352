/* The link over the library's own libfabric endpoint. libfabric is loaded on first use. */
#ifndef UNDYING_TRANSPORT_OFI_H
#define UNDYING_TRANSPORT_OFI_H

#include "src/transport/link.h"

struct ud_ofi_address {
    uint64_t name[12];
    uint64_t interface; /* a hash of its name: equal for the processes of a node that share it */
};

struct ud_ofi_wish {
    bool loopback; /* all processes share one network namespace, so TCP needs no other interface */
    bool no_tcp;   /* rather fail than offer only TCP */
};

/* One way to connect a job. One process proposes it, and each takes its own offer that is closest
 * to it, since hosts differ in their interfaces and in the order of them. */
struct ud_ofi_choice {
    char provider[32];
    char network[64];   /* libfabric's fabric; for TCP, a subnet */
    char interface[64]; /* libfabric's domain */
    uint32_t address_format;
};

/* What libfabric offers this process and the library can use, best first. */
struct ud_offers;

/* NULL if there is nothing usable, with the reason in `why`. */
struct ud_offers *ud_offers_new(struct ud_ofi_wish wish, const char **why);
void ud_offers_free(struct ud_offers *offers);

/* The best choice that has not been proposed yet. False if none is left. */
bool ud_offers_propose(struct ud_offers *offers, struct ud_ofi_choice *choice);

/* The job could not be connected through this interface, so no other provider is proposed on it. */
void ud_offers_rule_out(struct ud_offers *offers, const char *interface);

/* `mate` is this process's number on its node, by which the node's processes are spread over
 * equally near interfaces. NULL on failure, with the reason in `why`. */
struct ud_link *ud_ofi_open(const struct ud_link_setup *setup, const struct ud_offers *offers,
                            const struct ud_ofi_choice *choice, uint32_t mate,
                            struct ud_ofi_address *address, const char **why);

/* `addresses` is by process, must outlive the link, and is read when a peer is first sent to. */
void ud_ofi_meet(struct ud_link *link, const struct ud_ofi_address *addresses);

const char *ud_ofi_interface(const struct ud_link *link);

/* Whether this machine has a fabric that is faster than TCP. Does not load libfabric. */
bool ud_has_fast_fabric(void);

#endif
