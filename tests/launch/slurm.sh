#!/usr/bin/env bash
# A real Slurm cluster of the nodes n1 to n4, on loopback.
#
#     slurm.sh COMMAND...    runs the command on a new cluster, which ends with it
#     slurm.sh crash NODE    from inside: kills the node's daemons and tasks at once
#
# The cluster has namespaces of its own, so its ports are free and none of its processes is left.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
work=/run/cluster

descendants() {
    local child
    echo "$1"
    for child in $(pgrep --parent "$1"); do descendants "$child"; done
}

# A step's daemon leaves its parent, but like it holds the node's log open. The caller may be one
# of the node's tasks.
crash() {
    local victims=() daemon
    for daemon in $(find /proc/[0-9]*/fd -lname "$work/$1.log" 2>/dev/null | cut -d/ -f3); do
        mapfile -t -O "${#victims[@]}" victims < <(descendants "$daemon" | grep -vx $$)
    done
    kill -STOP "${victims[@]}" 2>/dev/null || true
    kill -KILL "${victims[@]}" 2>/dev/null || true
}

configure() {
    local node
    cat <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/%n
SlurmctldPidFile=$work/controller.pid
SlurmdPidFile=$work/%n.pid
SlurmctldLogFile=$work/controller.log
SlurmdLogFile=$work/%n.log
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
PartitionName=all Nodes=ALL Default=YES
END
    for node in 1 2 3 4; do
        echo "NodeName=n$node NodeHostname=localhost NodeAddr=127.0.0.1 Port=1700$node CPUs=2"
    done
}

await() {
    local tries=600
    until "$@"; do
        ((tries--)) || { tail "$work"/*.log && exit 1; }
        sleep 0.1
    done
}

is_ready() {
    [[ $(sinfo --noheader --states idle --format '%t %D' 2>/dev/null) == 'idle 4' ]]
}

case $1 in
crash) crash "$2" && exit ;;
inside) shift ;;
*) exec unshare --net --uts --pid --mount-proc --kill-child "$0" inside "$@" ;;
esac

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, getaddrinfo's AI_ADDRCONFIG finds none
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p $work/{state,n1,n2,n3,n4}
export SLURM_CONF=$work/slurm.conf
configure >$SLURM_CONF

mungekey --create --keyfile $work/munge.key
munged --force --key-file $work/munge.key --socket $work/munge.socket --log-file $work/munge.log \
    --pid-file $work/munge.pid --seed-file $work/munge.seed
slurmctld
await eval 'ss --no-header --listening --tcp "sport = 6817" | grep -q .'
for node in n1 n2 n3 n4; do slurmd -N $node; done
await is_ready
"$@"
