#!/usr/bin/env bash
# Runs `$0 KIND COMMAND...` where the ranks that `$0 enter` starts have two network namespaces to live
# in, all inside a namespace of their own. Each has a docker0, which has the same address in both and
# leads nowhere. With KIND "linked" they are also joined by an eth0, which libfabric offers second.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

case $1 in
enter) exec nsenter --net="/run/netns/host${PMI_RANK:-$PMIX_RANK}" "${@:2}" ;;
inside) shift ;;
*) exec unshare --map-root-user --net --mount "$0" inside "$@" ;;
esac

mount -t tmpfs tmpfs /run
ip link set lo up
ip netns add host0
ip netns add host1
# The ends get different indices, since the kernel otherwise takes a second to see the link come up.
[[ $1 != linked ]] || ip link add eth0 index 10 netns host0 type veth peer name eth0 index 11 netns host1
for i in 0 1; do
    ip -n host$i link set lo up
    if [[ $1 == linked ]]; then
        ip -n host$i address add 10.99.0.$((i + 1))/24 dev eth0
        ip -n host$i link set eth0 up
    fi
    ip -n host$i link add docker0 index 20 up type veth peer name container0 index 21
    ip -n host$i link set container0 up
    ip -n host$i address add 172.17.0.1/16 dev docker0
done
exec env "${@:2}"
