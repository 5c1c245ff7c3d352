# From raw figures to a row for each cell: Undying's median, the median of the peer that is fastest
# in that cell, and the median of their ratios round by round.

function median(values, count,    i, j, value) {
    for (i = 2; i <= count; i++) {
        value = values[i]
        for (j = i - 1; j >= 1 && values[j] > value; j--)
            values[j + 1] = values[j]
        values[j + 1] = value
    }
    return (values[int((count + 1) / 2)] + values[int(count / 2) + 1]) / 2
}

# Of `top`, or of `top` over `bottom`, in the rounds that have both. Negative if there are none.
function over_rounds(top, bottom,    round, count, values) {
    for (round = 1; round <= rounds; round++)
        if ((top, round) in figure && (bottom == "" || figure[bottom, round] > 0))
            values[++count] = figure[top, round] / (bottom == "" ? 1 : figure[bottom, round])
    return count ? median(values, count) : -1
}

function is_subject(contender) {
    return contender == "undying" || contender == "undying-run"
}

NR > 1 {
    cell = $1 SUBSEP $4 SUBSEP $5 SUBSEP $6 SUBSEP $7 SUBSEP $3
    figure[cell, $2] = $8 + 0
    rounds = $2 > rounds ? $2 : rounds
    if (!is_subject($3))
        peers[$3]
    else if (!(cell in listed))
        cells[listed[cell] = ++cell_count] = cell
}

END {
    print "suite,contender,case,form,pattern,bytes,undying,best_peer,peer,ratio" > csv
    row = "%-26s %-11s %-9s %-14s %-14s %9s %11s %11s  %-18s %7s\n"
    printf row, "suite", "", "case", "form", "pattern", "bytes", "Undying us", "peer us", "fastest peer", "ratio"
    for (i = 1; i <= cell_count; i++) {
        split(cells[i], part, SUBSEP)
        form = part[3]
        sub(/^api-/, "", form)
        best = ""
        for (peer in peers) {
            theirs = part[1] SUBSEP part[2] SUBSEP form SUBSEP part[4] SUBSEP part[5] SUBSEP peer
            time = over_rounds(theirs, "")
            if (time >= 0 && (best == "" || time < best_time)) {
                best = theirs; best_time = time; best_name = peer
            }
        }
        ratio = best == "" ? -1 : over_rounds(best, cells[i])
        if (ratio < 0)
            continue
        own = over_rounds(cells[i], "")
        printf "%s,%s,%s,%s,%s,%s,%.4g,%.4g,%s,%.3f\n", part[1], part[6], part[2], part[3], part[4], part[5], own, best_time, best_name, ratio > csv
        printf row, part[1], part[6], part[2], part[3], part[4], part[5], sprintf("%.3f", own), sprintf("%.3f", best_time), best_name, sprintf("%.2f", ratio)
        if (part[4] != "chain" && part[4] != "stream")
            continue
        group = sprintf("%-26s %-11s %-9s %-14s", part[1], part[6], part[2], part[3])
        if (!(group in logs))
            groups[++group_count] = group
        logs[group] += log(ratio)
        if (!members[group]++ || ratio < worst[group]) {
            worst[group] = ratio
            worst_cell[group] = part[4] " " part[5]
        }
    }
    if (group_count)
        printf "\n%-63s %14s  %s\n", "", "geometric mean", "worst cell"
    for (i = 1; i <= group_count; i++) {
        group = groups[i]
        printf "%s %14.2f  %.2f (%s)\n", group, exp(logs[group] / members[group]), worst[group], worst_cell[group]
    }
}
