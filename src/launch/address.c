#include "src/launch/address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "src/launch/message.h"
#include "src/transport/clock.h"

enum { MAX_INTERFACES = 64, LISTENING = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

static void set(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

/* Returns the socket if `good`, and otherwise closes it. */
static int keep_if(bool good, int socket)
{
    int error = errno;
    if (!good && socket >= 0)
        close(socket);
    errno = error;
    return good ? socket : -1;
}

int ud_listen_remotely(struct ud_address *address)
{
    /* Both families have the port in the same place, and all zeros mean every interface. */
    struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(address->port)};
    int listener = socket(AF_INET6, LISTENING, 0);
    if (listener < 0)
        listener = socket(any.sin6_family = AF_INET, LISTENING, 0);
    set(listener, IPPROTO_IPV6, IPV6_V6ONLY, false);
    set(listener, SOL_SOCKET, SO_REUSEADDR, true);
    socklen_t size = sizeof any;
    bool good = bind(listener, (struct sockaddr *)&any, size) == 0 &&
                listen(listener, INT_MAX) == 0 &&
                getsockname(listener, (struct sockaddr *)&any, &size) == 0;
    address->port = ntohs(any.sin6_port);
    return keep_if(good, listener);
}

static bool leads_outside(const struct ifaddrs *interface)
{
    const struct sockaddr_in6 *own = (const void *)interface->ifa_addr;
    return own && (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
           (own->sin6_family == AF_INET ||
            (own->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&own->sin6_addr)));
}

void ud_address_write(const struct ud_address *address, struct ud_words *words)
{
    char hosts[MAX_INTERFACES * (INET6_ADDRSTRLEN + 1)] = "";
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all))
        err(EXIT_FAILURE, "cannot list this host's addresses");
    int count = 0;
    for (const struct ifaddrs *at = all; at && count < MAX_INTERFACES; at = at->ifa_next) {
        char host[INET6_ADDRSTRLEN];
        if (leads_outside(at) && !getnameinfo(at->ifa_addr, sizeof(struct sockaddr_in6), host,
                                              sizeof host, NULL, 0, NI_NUMERICHOST))
            sprintf(hosts + strlen(hosts), "%s%s", count++ ? "," : "", host);
    }
    freeifaddrs(all);
    ud_words_add(words, "%" PRIx64 "/%" PRIx64 "/%hu/%s", address->name, address->key,
                 address->port, hosts);
}

bool ud_address_read(struct ud_address *address, const char *word)
{
    int length = 0;
    sscanf(word, "%" SCNx64 "/%" SCNx64 "/%hu/%n", &address->name, &address->key, &address->port,
           &length);
    address->hosts = word + length;
    return length > 0;
}

static struct sockaddr_un local_name(const struct ud_address *address)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "undying-%" PRIx64, address->name);
    return name;
}

int ud_listen_locally(const struct ud_address *address)
{
    struct sockaddr_un name = local_name(address);
    int listener = socket(AF_UNIX, LISTENING, 0);
    return keep_if(bind(listener, (struct sockaddr *)&name, sizeof name) == 0 &&
                       listen(listener, INT_MAX) == 0,
                   listener);
}

/* Any user can take an abstract name, so the listener's owner is checked. */
int ud_connect_locally(const struct ud_address *address)
{
    struct sockaddr_un name = local_name(address);
    struct ucred owner;
    int peer = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return keep_if(
        connect(peer, (struct sockaddr *)&name, sizeof name) == 0 &&
            getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof owner}) == 0 &&
            owner.uid == geteuid(),
        peer);
}

static int begin_to_connect(const char *host, uint16_t port)
{
    char service[8];
    snprintf(service, sizeof service, "%hu", port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, service, &hints, &found))
        return -1;
    int peer = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    set(peer, SOL_SOCKET, SO_RCVLOWAT,
        sizeof(struct ud_control_message)); /* wake for a whole greeting */
    bool good = connect(peer, found->ai_addr, found->ai_addrlen) == 0 || errno == EINPROGRESS;
    freeaddrinfo(found);
    return keep_if(good, peer);
}

static bool has_greeted(int peer, const struct ud_address *address)
{
    struct ud_control_message greeting;
    set(peer, SOL_SOCKET, SO_RCVLOWAT, 1);
    return recv(peer, &greeting, sizeof greeting, 0) == sizeof greeting &&
           greeting.kind == UD_GREETING && greeting.key == address->name;
}

/* Some addresses lead nowhere from here, and one such as docker0's leads to another machine. So all
 * are tried at once, and the first that greets with the job's name is taken. */
int ud_connect_remotely(const struct ud_address *address)
{
    struct pollfd tries[MAX_INTERFACES];
    size_t count = 0;
    for (const char *at = address->hosts; *at && count < MAX_INTERFACES; at += strspn(at, ",")) {
        char host[INET6_ADDRSTRLEN];
        size_t length = strcspn(at, ",");
        snprintf(host, sizeof host, "%.*s", (int)length, at);
        tries[count] = (struct pollfd){begin_to_connect(host, address->port), POLLIN, 0};
        count += tries[count].fd >= 0;
        at += length;
    }
    int found = -1;
    for (ud_time end = ud_now() + 30 * UD_SECOND; found < 0 && count && ud_now() < end;) {
        poll(tries, count, 1000);
        for (size_t i = count; found < 0 && i--;) {
            if (!tries[i].revents)
                continue;
            found = keep_if(has_greeted(tries[i].fd, address), tries[i].fd);
            tries[i] = tries[--count];
        }
    }
    while (count)
        close(tries[--count].fd);
    return found;
}

bool ud_is_remote(int socket)
{
    int family = AF_UNIX;
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family != AF_UNIX;
}

void ud_limit_silence(int socket, ud_time limit)
{
    int between_probes = (int)ud_min(limit / 4 / UD_SECOND + 1, 60);
    set(socket, IPPROTO_TCP, TCP_NODELAY, true);
    set(socket, SOL_SOCKET, SO_KEEPALIVE, true);
    set(socket, IPPROTO_TCP, TCP_KEEPIDLE, between_probes);
    set(socket, IPPROTO_TCP, TCP_KEEPINTVL, between_probes);
    set(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)ud_min(limit / UD_MILLISECOND, INT_MAX));
}
