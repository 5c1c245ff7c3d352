# From compare.sh's raw figures to a row for each cell, and to geometric means over the cells.
#
# A cell's ratio against a peer is the median, over the rounds, of the peer's figure over Undying's
# in the same round. The peer with the lowest ratio is the cell's fastest. Writes the rows to the
# file `csv`, and the means for the plot to the file `curves`.

function median(values, count,    i, j, value) {
    for (i = 2; i <= count; i++) {
        value = values[i]
        for (j = i - 1; j >= 1 && values[j] > value; j--)
            values[j + 1] = values[j]
        values[j + 1] = value
    }
    return (values[int((count + 1) / 2)] + values[int(count / 2) + 1]) / 2
}

# Sets own, theirs, ratio and excess from the rounds that have both figures, and counts those.
function compare(cell, subject, peer,    round, count, a, b, ratios, excesses) {
    for (round = 1; round <= rounds; round++) {
        if (!((cell, subject, round) in figure && (cell, peer, round) in figure))
            continue
        a[++count] = figure[cell, subject, round]
        b[count] = figure[cell, peer, round]
        ratios[count] = a[count] > 0 ? b[count] / a[count] : 1
        excesses[count] = a[count] - b[count]
    }
    own = median(a, count); theirs = median(b, count)
    ratio = median(ratios, count); excess = median(excesses, count)
    return count
}

function fastest_peer(cell, subject,    peer, best, least) {
    for (peer in peers)
        if (compare(cell, subject, peer) && (best == "" || ratio < least)) {
            best = peer; least = ratio
        }
    return best
}

function is_subject(contender) {
    return contender ~ /^undying/ && contender !~ /-ranks$/
}

function add(group, form, name) {
    if (!(group in members))
        groups[++group_count] = group
    logs[group] += log(ratio); logs[group, form] += log(ratio); in_form[group, form]++
    if (!members[group]++ || ratio < worst[group]) {
        worst[group] = ratio; worst_cell[group] = name
    }
}

function mean(sum, count) {
    return count ? sprintf("%.2f", exp(sum / count)) : "-"
}

function print_cell(cell, subject,    part, peer, kind, point) {
    peer = fastest_peer(cell, subject)
    if (peer == "")
        return
    compare(cell, subject, peer)
    split(cell, part, ",")
    printf "%s,%s,%.4g,%.4g,%s,%.3f\n", cell, subject, own, theirs, peer, ratio > csv
    printf row, part[1], subject, part[2], part[3] "," part[4] "," part[5] "," part[6] "," part[7] "," part[8],
        sprintf("%.3f", own), sprintf("%.3f", theirs), peer, sprintf("%.2f", ratio),
        peer == "flags" ? sprintf("  %+.0f ns", 1000 * excess) : ""
    if (part[2] !~ /^(call|in-flight)$/ || part[1] == "floor" || ratio <= 0)
        return
    kind = (part[2] == "call" ? "" : " " part[2]) (part[5] ~ /^str/ ? " " part[5] : "")
    add(part[1] SUBSEP subject SUBSEP part[3] kind, part[4], part[4] "," part[5] "," part[6] "," part[7] "," part[8])
    if (part[3] ~ /gather|scatter/)
        add(part[1] SUBSEP subject SUBSEP "gathers and scatters" kind, part[4], part[3] "," part[4] "," part[6])
    if (part[1] == "node" && subject == "undying") {
        sub(/v$/, "", part[3])
        point = part[3] "," part[4] "," part[6]
        point_logs[point] += log(ratio); point_count[point]++
    }
}

function print_means(    format, i, group, part) {
    format = "%-14s %-19s %-28s %5s %8s %11s %10s  %s\n"
    printf "\n" format, "suite", "", "geometric mean of", "all", "blocking", "nonblocking", "persistent", "worst cell"
    for (i = 1; i <= group_count; i++) {
        group = groups[i]
        split(group, part, SUBSEP)
        printf format, part[1], part[2], part[3], mean(logs[group], members[group]),
            mean(logs[group, "blocking"], in_form[group, "blocking"]),
            mean(logs[group, "nonblocking"], in_form[group, "nonblocking"]),
            mean(logs[group, "persistent"], in_form[group, "persistent"]),
            sprintf("%.2f (%s)", worst[group], worst_cell[group])
    }
}

NR > 1 {
    cell = $1 "," $4 "," $5 "," $6 "," $7 "," $8 "," $9 "," $10
    rounds = $2 + 0 > rounds ? $2 + 0 : rounds
    if (!(cell in listed))
        cells[listed[cell] = ++cell_count] = cell
    if (!is_subject($3))
        peers[$3]
    else if (!($3 in known))
        subjects[known[$3] = ++subject_count] = $3
    if ($11 ~ /^[0-9]/)
        figure[cell, $3, $2] = $11 + 0
    else if (!(($1 ": " $3 ": " $11) in failures))
        failures[$1 ": " $3 ": " $11] = $5 "," $6 "," $7 "," $8 "," $9 "," $10
    if ($11 !~ /^[0-9]/)
        failure_count[$1 ": " $3 ": " $11]++
}

END {
    print "suite,method,operation,form,type,bytes,roots,place,contender,undying,best_peer,peer,ratio" > csv
    printf "" > curves
    row = "%-14s %-19s %-13s %-55s %10s %10s  %-12s %6s%s\n"
    printf row, "suite", "", "method", "cell", "Undying us", "peer us", "fastest peer", "ratio", ""
    for (s = 1; s <= subject_count; s++)
        for (c = 1; c <= cell_count; c++)
            print_cell(cells[c], subjects[s])
    for (point in point_logs)
        print point "," exp(point_logs[point] / point_count[point]) > curves
    if (group_count)
        print_means()
    for (failure in failures)
        printf "Left out of %s, %d times, first in %s\n", failure, failure_count[failure], failures[failure]
}
