#include <criterion/criterion.h>

#include "src/transport/ofi.h"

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
    for (uint32_t i = 0; i < LINKS; i++) {
        const char *why = NULL;
        struct ud_link_setup setup = {i + 1 < LINKS ? KEY : KEY + 1, i, LINKS, deliver};
        links[i] = ud_ofi_open(&setup, (struct ud_ofi_wish){.loopback = true}, &addresses[i], &why);
        cr_assert(links[i], "%s", why);
        ud_ofi_meet(links[i], addresses);
    }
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
    for (byte = 1; byte <= SENT; byte++)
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
