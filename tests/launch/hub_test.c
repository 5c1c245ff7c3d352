/* The connections between `undying run` and the supervisors. */
#include <criterion/criterion.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/launch/address.h"
#include "src/launch/hub.h"

enum { KEY = 7, NAME = 8 };
static uint32_t heard, lost;

static void hear(struct ud_hub *hub, struct ud_hub_peer *peer,
                 const struct ud_control_message *message)
{
    (void)hub, (void)peer;
    cr_assert(message->rank == heard++);
}

static void lose(struct ud_hub *hub, struct ud_hub_peer *peer)
{
    (void)hub, (void)peer;
    lost++;
}

static struct ud_hub new_hub(void)
{
    return (struct ud_hub){NAME, KEY, hear, lose};
}

/* Returns the other end. */
static int add_peer(struct ud_hub *hub)
{
    int pair[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    ud_hub_add(hub, pair[0]);
    return pair[1];
}

Test(hub, keeps_messages_whole_and_in_order_for_a_peer_that_lags)
{
    enum { MESSAGES = 20000 };
    struct ud_hub sender = new_hub();
    struct ud_hub receiver = new_hub();
    ud_hub_add(&receiver, add_peer(&sender));
    for (uint32_t i = 0; i < MESSAGES; i++) {
        ud_hub_send_to_all(&sender, NULL,
                           (struct ud_control_message){.kind = UD_RANK_DEAD, .rank = i});
        ud_hub_wait(&sender, NULL, 0, 0);
    }
    while (heard < MESSAGES) {
        ud_hub_wait(&sender, NULL, 0, 0);
        ud_hub_wait(&receiver, NULL, 0, 0);
    }
    ud_hub_close(&sender);
    ud_hub_wait(&receiver, NULL, 0, UD_NEVER);
    cr_assert(lost == 1);
    ud_hub_close(&receiver);
}

Test(hub, drops_a_peer_that_sends_random_bytes)
{
    struct ud_hub hub = new_hub();
    srand48(1);
    for (uint32_t round = 0; round < 200; round++) {
        int stranger = add_peer(&hub);
        unsigned char bytes[3 * sizeof(struct ud_control_message)];
        size_t length = (size_t)lrand48() % sizeof bytes;
        for (size_t i = 0; i < length; i++)
            bytes[i] = (unsigned char)lrand48();
        cr_assert(write(stranger, bytes, length) == (ssize_t)length);
        ud_hub_wait(&hub, NULL, 0, 0);
        cr_assert(lost == round + (length >= sizeof(struct ud_control_message)));
        close(stranger);
        ud_hub_wait(&hub, NULL, 0, 0);
    }
    cr_assert(heard == 0 && lost == 200);
    ud_hub_close(&hub);
}

Test(hub, tells_a_bounded_number_of_peers_however_many_there_are)
{
    struct ud_hub hub = new_hub();
    for (size_t peers = 1; peers <= 100; peers++) {
        close(add_peer(&hub));
        ud_hub_send_to_some(&hub, 16, (struct ud_control_message){0});
        size_t told = 0;
        for (size_t i = 0; i < peers; i++) {
            told += hub.peers.items[i]->outbox.count / sizeof(struct ud_control_message);
            hub.peers.items[i]->outbox.count = 0;
        }
        cr_assert(told == ud_min(peers, 16));
    }
    ud_hub_close(&hub);
}
