/* The choice among libfabric's offers, on made-up lists that stand in for other machines. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/transport/fabric.h"

struct line {
    char *provider, *network, *interface;
};

static struct ud_offers offers;

static void offer(const struct line *lines, struct ud_ofi_wish wish)
{
    enum { MOST = 16 };
    static struct fi_info infos[MOST];
    static struct fi_fabric_attr fabrics[MOST];
    static struct fi_domain_attr domains[MOST];
    static struct fi_ep_attr endpoint = {.max_msg_size = SIZE_MAX};
    for (int i = 0; lines[i].provider; i++) {
        fabrics[i] =
            (struct fi_fabric_attr){.prov_name = lines[i].provider, .name = lines[i].network};
        domains[i] = (struct fi_domain_attr){.name = lines[i].interface};
        infos[i] = (struct fi_info){.next = lines[i + 1].provider ? &infos[i + 1] : NULL,
                                    .fabric_attr = &fabrics[i],
                                    .domain_attr = &domains[i],
                                    .ep_attr = &endpoint};
    }
    offers.list = infos;
    offers.usable.count = 0;
    cr_assert(ud_offers_rank(&offers, wish));
}

static void expect_proposal(const char *provider, const char *interface)
{
    struct ud_ofi_choice choice;
    cr_assert(ud_offers_propose(&offers, &choice));
    cr_assert_str_eq(choice.provider, provider);
    cr_assert_str_eq(choice.interface, interface);
}

static const char *taken(struct ud_ofi_choice choice, uint32_t mate)
{
    const struct ud_offer *own = ud_offer_for(&offers, &choice, mate);
    return own ? own->info->domain_attr->name : "none";
}

static const struct line mixed[] = {{"psm3", "a", "eth0"},
                                    {"psm2", "b", "hfi1_0"},
                                    {"verbs;ofi_rxd", "IB-0", "mlx5_0-dgram"},
                                    {"udp;ofi_rxd", "10.0.0.0/24", "eth0"},
                                    {"novel", "c", "novel0"},
                                    {"shm", "shm", "shm"},
                                    {"tcp;ofi_rxm", "172.17.0.0/16", "docker0"},
                                    {"tcp;ofi_rxm", "10.0.0.0/24", "eth0"},
                                    {"tcp", "172.17.0.0/16", "docker0"},
                                    {"tcp", "10.0.0.0/24", "eth0"},
                                    {"tcp", "fe80::/64", "veth7"},
                                    {"tcp", "127.0.0.1/32", "lo"},
                                    {"verbs;ofi_rxm", "IB-0", "mlx5_0"},
                                    {"verbs;ofi_rxm", "IB-0", "mlx5_0"},
                                    {0}};

Test(offers, come_in_the_lists_order_and_only_from_the_list)
{
    offer(mixed, (struct ud_ofi_wish){0});
    expect_proposal("verbs;ofi_rxm", "mlx5_0");
    expect_proposal("tcp", "docker0");
    ud_offers_rule_out(&offers, "docker0");
    expect_proposal("tcp", "eth0");
    expect_proposal("tcp;ofi_rxm", "eth0");
    cr_assert_not(ud_offers_propose(&offers, &(struct ud_ofi_choice){0}));

    offer(mixed, (struct ud_ofi_wish){.no_tcp = true});
    cr_assert_eq(offers.usable.count, 1);
}

Test(offers, are_matched_by_network_then_by_name_then_by_what_has_not_failed)
{
    offer(mixed, (struct ud_ofi_wish){0});
    cr_assert_str_eq(taken((struct ud_ofi_choice){"tcp", "10.0.0.0/24", "docker0"}, 0), "eth0");
    cr_assert_str_eq(taken((struct ud_ofi_choice){"tcp", "10.0.9.0/24", "eth0"}, 0), "eth0");
    cr_assert_str_eq(taken((struct ud_ofi_choice){"tcp", "10.0.9.0/24", "ens3"}, 1), "docker0");
    ud_offers_rule_out(&offers, "docker0");
    cr_assert_str_eq(taken((struct ud_ofi_choice){"tcp", "10.0.9.0/24", "ens3"}, 0), "eth0");
    cr_assert_str_eq(taken((struct ud_ofi_choice){"cxi", "cxi", "cxi0"}, 0), "none");
}

static void expect_spread(uint32_t stride, const int *expected)
{
    int takers[4] = {0};
    for (uint32_t i = 0; i < 16; i++)
        takers[taken((struct ud_ofi_choice){"cxi", "cxi", "cxi0"}, i * stride)[3] - '0']++;
    cr_assert_arr_eq(takers, expected, sizeof takers);
}

Test(offers, of_several_ports_are_shared_out_among_the_near_ones)
{
    static const struct line ports[] = {{"cxi", "cxi", "cxi0"},
                                        {"cxi", "cxi", "cxi1"},
                                        {"cxi", "cxi", "cxi2"},
                                        {"cxi", "cxi", "cxi3"},
                                        {0}};
    offer(ports, (struct ud_ofi_wish){0});
    expect_spread(1, (int[]){4, 4, 4, 4});
    offers.usable.items[2].is_near = offers.usable.items[3].is_near = true;
    expect_spread(1, (int[]){0, 0, 8, 8});
    expect_spread(2, (int[]){0, 0, 8, 8}); /* ranks that alternate between two packages */
}
