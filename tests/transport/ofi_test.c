#include <criterion/criterion.h>
#include <rdma/fi_endpoint.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/transport/fabric.h"
#include "src/transport/resources.h"

enum { KEY = 99, LINKS = 3 };

static struct ud_link *links[LINKS];
static struct ud_ofi_address addresses[LINKS];
static uint64_t delivered;
static ud_position last;
static char last_byte;

static void deliver(void *context, const struct ud_frame *frame)
{
    (void)context;
    delivered++;
    if (frame->header.length)
        last_byte = *(const char *)frame->payload.bytes;
    last = frame->header.position;
}

/* The last one belongs to another job. */
static void open_links(void)
{
    const char *why = NULL;
    struct ud_offers *offers = ud_offers_new((struct ud_ofi_wish){.loopback = true}, &why);
    struct ud_ofi_choice choice;
    cr_assert(offers && ud_offers_propose(offers, &choice), "%s", why);
    for (uint32_t i = 0; i < LINKS; i++) {
        struct ud_link_setup setup = {i + 1 < LINKS ? KEY : KEY + 1, i, LINKS, deliver};
        links[i] = ud_ofi_open(&setup, offers, &choice, i, &addresses[i], &why);
        cr_assert(links[i], "%s", why);
        ud_ofi_meet(links[i], addresses);
    }
    ud_offers_free(offers);
}

static void close_links(void)
{
    for (int i = 0; i < LINKS; i++)
        links[i]->carrier->close(links[i], false);
}

TestSuite(ofi, .init = open_links, .fini = close_links, .timeout = 60);

static void poll_all(void)
{
    for (int i = 0; i < LINKS; i++)
        ud_link_poll(links[i]);
}

static const struct ud_header sound = {.version = UD_WIRE_VERSION, .kind = UD_DATA};

Test(ofi, foreign_and_malformed_frames_are_dropped_and_counted)
{
    ud_link_send(links[2], 0, &(struct ud_frame){sound});
    ud_link_send(links[1], 0, &(struct ud_frame){{.version = UD_WIRE_VERSION + 1}});
    ud_link_send(links[1], 0, &(struct ud_frame){{.version = UD_WIRE_VERSION, .sender = LINKS}});
    ud_link_send(links[1], 0, &(struct ud_frame){sound});
    while (delivered + links[0]->refused < 4)
        poll_all();
    cr_assert_eq(delivered, 1);
}

Test(ofi, a_payload_without_a_seal_is_copied_when_it_has_to_wait)
{
    enum { SENT = 100 };
    char byte = 0;
    struct ud_frame frame = {sound, {&byte}};
    frame.header.length = 1;
    while (byte++ < SENT)
        ud_link_send(links[0], 1, &frame);
    cr_assert_gt(links[0]->unsent, 0);
    while (delivered < SENT)
        poll_all();
    cr_assert_eq(last_byte, SENT);
}

Test(ofi, a_peer_that_never_reads_holds_up_no_other_and_takes_bounded_memory)
{
    enum { SENT = 10000 };
    static char bytes[UD_MAX_CHUNK];
    struct ud_frame frame = {sound, {bytes}};
    ud_link_send(links[0], 1, &frame);
    while (!delivered)
        poll_all();

    frame.header.length = sizeof bytes;
    for (int i = 0; i < SENT; i++) {
        ud_link_send(links[0], 1, &frame);
        ud_link_poll(links[0]);
    }
    int packets = 0;
    const struct ud_packet *packet = NULL;
    LIST_FOREACH (packet, &links[0]->under_way, list)
        packets++;
    cr_assert(packets > 0 && packets <= 4);

    ud_link_send(links[0], 2, &frame);
    while (!links[2]->refused) {
        ud_link_poll(links[0]);
        ud_link_poll(links[2]);
    }
    frame.header = (struct ud_header){.version = UD_WIRE_VERSION, .flags = UD_FINAL, .position = 1};
    ud_link_forget(links[0], 1);
    ud_link_send(links[0], 1, &frame);
    while (last != 1)
        poll_all();
    cr_assert_lt(delivered, SENT / 10);
}

/* The tests below stand in for other providers, by replacing calls in the endpoint's table. */
static struct fi_ops_msg real, replaced;

static struct ud_ofi_link *replace_calls(struct ud_link *link)
{
    struct ud_ofi_link *ofi = (struct ud_ofi_link *)link;
    real = replaced = *ofi->endpoint->msg;
    ofi->endpoint->msg = &replaced;
    return ofi;
}

static struct {
    const struct iovec *parts;
    void **descriptors;
    size_t count;
    fi_addr_t to;
    void *context;
} deferred;

static ssize_t defer_send(struct fid_ep *endpoint, const struct iovec *parts, void **descriptors,
                          size_t count, fi_addr_t to, void *context)
{
    (void)endpoint;
    deferred = (__typeof__(deferred)){parts, descriptors, count, to, context};
    return 0;
}

Test(ofi, a_provider_may_read_the_vector_long_after_the_send)
{
    struct ud_ofi_link *ofi = replace_calls(links[0]);
    replaced.sendv = defer_send;
    ud_link_send(links[0], 1, &(struct ud_frame){sound});
    const char *packet = (const char *)LIST_FIRST(&links[0]->under_way);
    cr_assert((size_t)((const char *)deferred.parts - packet) < sizeof(struct ud_packet));
    cr_assert((size_t)((const char *)deferred.descriptors - packet) < sizeof(struct ud_packet));
    while (real.sendv(ofi->endpoint, deferred.parts, deferred.descriptors, deferred.count,
                      deferred.to, deferred.context))
        poll_all();
    while (!delivered)
        poll_all();
}

static int to_swallow;

/* As ofi_rxm treats a half-filled receive whose connection closes. */
static ssize_t swallow_receive(struct fid_ep *endpoint, void *buffer, size_t size, void *descriptor,
                               fi_addr_t from, void *context)
{
    if (!to_swallow)
        return real.recv(endpoint, buffer, size, descriptor, from, context);
    to_swallow--;
    return 0;
}

static void deliver_one(void)
{
    uint64_t before = delivered;
    ud_link_send(links[1], 0, &(struct ud_frame){sound});
    while (delivered == before)
        poll_all();
    poll_all();
}

Test(ofi, receives_that_are_lost_one_by_one_are_replaced)
{
    struct ud_ofi_link *ofi = replace_calls(links[0]);
    replaced.recv = swallow_receive;
    for (int i = 0; i < 200; i++) {
        to_swallow = i % 10 == 0;
        deliver_one();
    }
    cr_assert(ofi->receives > 20 && ofi->receives <= 30, "%u", ofi->receives);
}

Test(ofi, receives_that_are_all_lost_at_a_death_are_replaced)
{
    replace_calls(links[0]);
    replaced.recv = swallow_receive;
    for (to_swallow = 8; to_swallow;)
        deliver_one();
    ud_link_forget(links[0], 2);
    deliver_one();
    cr_assert_eq(delivered, 9);
}

static ssize_t refuse_send(struct fid_ep *endpoint, const struct iovec *parts, void **descriptors,
                           size_t count, fi_addr_t to, void *context)
{
    (void)endpoint, (void)parts, (void)descriptors, (void)count, (void)to, (void)context;
    return -FI_EAGAIN;
}

Test(ofi, nothing_waits_for_a_dead_peer_that_was_never_sent_to)
{
    replace_calls(links[0]);
    replaced.sendv = refuse_send;
    ud_link_forget(links[0], 2);
    ud_link_send(links[0], 2, &(struct ud_frame){.header.version = UD_WIRE_VERSION});
    cr_assert_eq(links[0]->unsent, 0);
}

Test(ofi, a_link_without_descriptors_names_them_and_goes_on_when_they_are_back)
{
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int lowest = dup(STDERR_FILENO);
    close(lowest);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest, usual.rlim_max});
    cr_assert_null(ud_link_shortage(links[0]));
    ud_link_send(links[0], 1, &(struct ud_frame){sound});
    poll_all();
    const char *shortage = ud_link_shortage(links[0]);
    setrlimit(RLIMIT_NOFILE, &usual);
    cr_assert(shortage && strstr(shortage, "ulimit -n"));
    while (!delivered)
        poll_all();
}

Test(files, a_limit_of_1024_is_enough_for_any_job)
{
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    cr_assert(ud_make_room_for_connections(4096) && ud_make_room_for_connections(65536));
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 64}), 0);
    cr_assert(ud_make_room_for_connections(15) && ud_has_free_descriptors(30));
    cr_assert_not(ud_make_room_for_connections(4096));
}
