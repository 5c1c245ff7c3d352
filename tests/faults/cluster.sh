#!/usr/bin/env bash
# Runs `undying run ARGUMENT...` on three hosts of two ranks: network namespaces on a bridge, all
# inside a namespace of their own. `$0 cut HOST` drops all of a host's traffic but the launcher's,
# and `$0 cut HOST N` only that with host N. `$0 unplug HOST` drops the launcher's too, and
# `$0 crash HOST` kills all of a host's processes at once.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
net=10.99.0

case $1 in
cut)
    others=${3:+$net.$3}
    exec ip netns exec "$2" nft -f - <<END
table ip cut {
    chain in { type filter hook input priority 0; iifname eth0 ip saddr ${others:-!= $net.254} drop; }
    chain out { type filter hook output priority 0; oifname eth0 ip daddr ${others:-!= $net.254} drop; }
}
END
    ;;
unplug) exec ip -n "$2" link set eth0 down ;;
crash)
    mapfile -t victims < <(ip netns pids "$2" | grep -vx $$)
    kill -STOP "${victims[@]}" 2>/dev/null || true # some were only there to make the list
    kill -KILL "${victims[@]}" 2>/dev/null || true
    exit
    ;;
-x) exec ip netns exec "$2" sh -c "${*:3}" ;; # as the launcher calls ssh
inside) shift ;;
*) exec unshare --map-root-user --net --mount "$0" inside "$@" ;;
esac

mount -t tmpfs tmpfs /run
ip link set lo up
ip link add bridge0 up type bridge
ip address add $net.254/24 dev bridge0
for i in 1 2 3; do
    ip netns add host$i
    ip link add port$i up master bridge0 type veth peer name eth0 netns host$i
    ip -n host$i address add $net.$i/24 dev eth0
    ip -n host$i link set eth0 up
    ip -n host$i link set lo up
done
FI_TCP_IFACE=eth0 UCX_NET_DEVICES=eth0 exec prefix/bin/undying run -n 6 -ppn 2 -hosts host1,host2,host3 \
    -launcher ssh -launcher-exec "$(realpath -s "$0")" -localhost $net.254 "$@"
