# Reads summary.csv in the working directory, and writes speed.png beside it.
set terminal pngcairo noenhanced size 1000,420 font "sans,11"
set output "speed.png"
set datafile separator ","
set multiplot layout 1,2 title "Undying's speed over the fastest MPI's in each cell: 2 ranks, one node"
set logscale x 2
set logscale y 2
set xtics ("8 B" 8, "256 B" 256, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 2**20, "64 MiB" 2**26)
set ytics ("0.5x" 0.5, "1x" 1, "2x" 2, "4x" 4, "8x" 8, "16x" 16)
set xrange [4:2**27]
set yrange [0.5:16]
set grid
set arrow from graph 0, first 1 to graph 1, first 1 nohead linewidth 1.5
forms = "bcast ibcast persistent api-persistent"
titles = "MPI_Bcast MPI_Ibcast MPI_Start undying_start"
rows(form, pattern) = sprintf("< grep '^node,undying,dense,%s,%s,' summary.csv", form, pattern)
do for [pattern in "chain stream"] {
    set title pattern eq "chain" ? "chain: the root rotates" : "stream: one root, back to back"
    plot for [i = 1:4] rows(word(forms, i), pattern) using 6:10 with linespoints linewidth 2 pointtype 7 title word(titles, i)
}
