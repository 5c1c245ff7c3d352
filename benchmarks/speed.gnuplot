# Reads curves.csv in the working directory, and writes speed.png beside it.
set terminal pngcairo noenhanced size 1200,440 font "sans,11"
set output "speed.png"
set datafile separator ","
set multiplot layout 1,3 title "Undying's speed over the fastest MPI's in each cell: 2 ranks, one node"
set logscale x 2
set logscale y 2
set xtics ("8 B" 8, "4 KiB" 4096, "1 MiB" 2**20, "64 MiB" 2**26)
set ytics ("0.5x" 0.5, "1x" 1, "2x" 2, "4x" 4, "8x" 8, "16x" 16)
set xrange [2:2**27]
set yrange [0.5:16]
set grid
set key top left maxrows 4 samplen 1
set arrow from graph 0, first 1 to graph 1, first 1 nohead linewidth 1.5
operations = "allreduce reduce bcast allgather gather scatter barrier"
rows(operation, form) = sprintf("< grep '^%s,%s,' curves.csv | sort -t, -k3n", operation, form)

# A barrier has no size, and stands at the left edge.
do for [form in "blocking nonblocking persistent"] {
    set title form
    plot for [i = 1:words(operations)] rows(word(operations, i), form) using ($3 > 0 ? $3 : 4):4 \
        with linespoints linewidth 2 pointtype 7 title word(operations, i)
    unset key
}
