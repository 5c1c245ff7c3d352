#!/usr/bin/env bash
# Draws the pictures of docs/simulator.md into docs/img. Takes a minute or two.
set -euo pipefail
cd "$(dirname "$0")/.."

bazel build //src/cli:undying
undying=$PWD/bazel-bin/src/cli/undying
images=$PWD/docs/img
mkdir -p "$images"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$undying" sim --ranks 16 --dying-list 1 --format timeline | gnuplot >"$images/timeline.svg"
"$undying" plan --ranks 16 --correction none --format dot | dot -Tsvg >"$images/plan.svg"

declare -A schedules=(
    [default]=""
    [checked]="--correction checked"
    [binomial]="--dissemination tree_binomial"
    [lame]="--dissemination tree_lame"
    [gossip]="--dissemination gossip --correction checked"
)

# sweep NAME X Y OPTIONS: for each schedule, the median of column Y at each value of column X.
sweep() {
    local name=$1 x=$2 y=$3 schedule options
    shift 3
    for schedule in "${!schedules[@]}"; do
        read -ra options <<<"${schedules[$schedule]}"
        "$undying" sim "${options[@]}" "$@" --format csv |
            awk -F, -v x="$x" -v y="$y" 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
                                         { print $at[x], $at[y] }' |
            sort -k1,1g -k2,2g |
            awk 'function flush() { if (n) print x, y[int((n + 1) / 2)]; n = 0 }
                 NR == 1 || $1 != x { flush(); x = $1 } { y[++n] = $2 } END { flush() }' >"$name.$schedule"
    done
}

ranks=16,64,256,1024,4096,16384
dead=0%,0.5%,1%,2%,4%,6%,8%,10%
sweep ranks.time ranks colouring_time --ranks $ranks,65536,262144
sweep ranks.messages ranks messages_per_rank --ranks $ranks --broadcasts 64
sweep dead.time dead colouring_time --ranks 16384 --dead $dead --runs 21
sweep dead.messages dead messages_per_rank --ranks 1024 --dead $dead --runs 5 --broadcasts 64

# draw NAME SETTINGS X_OF_TIME X_OF_MESSAGES
draw() {
    gnuplot >"$images/$1.svg" <<EOF
set terminal svg size 900,400 font 'sans,13' background 'white'
files = 'default checked lame binomial gossip'
titles = "default 'default tree, checked' 'Lamé, k = 2' binomial 'gossip, checked'"
lefts = '0.11 0.24 0.48 0.65 0.8'
colours = '#0072b2 #56b4e9 #009e73 #e69f00 #cc79a7'
curve = "with linespoints lw 2 pt 2 * i + 3 ps 0.6 lc rgb word(colours, i)"
set multiplot layout 1,2 margins 0.08,0.97,0.15,0.88 spacing 0.09
set grid lc '#dddddd' lt 1
set yrange [0:*]
$2
set key samplen 2 reverse Left
set ylabel 'colouring time (µs)'
plot for [i = 1:5] '$1.time.'.word(files, i) using ($3):2 @curve \\
    title word(titles, i) at screen word(lefts, i),0.95
set ylabel 'messages a rank'
plot for [i = 1:5] '$1.messages.'.word(files, i) using ($4):2 @curve notitle
EOF
}
draw ranks "set xlabel 'ranks'; set logscale x 16; set xtics 16; set mxtics 1; set autoscale xfix; set format x '%.0f'" \
    'column(1)' 'column(1)'
draw dead "set xlabel 'dead ranks (%)'; set xrange [0:10.1]" 'column(1) / 163.84' 'column(1) / 10.24'
