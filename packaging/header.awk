# Turns undying.h into the body of undying(3). A comment describes the calls that follow it; one
# that stands alone opens a section, and its first sentence is the title.

# Plain text as roff.
function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return (text ~ /^[.']/ ? "\\&" : "") text
}

function unindented(text) {
    sub(/^ +/, "", text)
    return text
}

function flush(    stop) {
    if (calls) {
        printf ".PP\n.nf\n%s.fi\n", calls
        if (comment)
            printf ".RS 4\n%s.RE\n", comment
    } else if (comment && paragraphs++) {
        stop = match(comment, /\.[ \n]/)
        printf ".SS %s\n%s", substr(comment, 1, stop - 1), substr(comment, stop + 2)
    } else if (comment) {
        printf "%s.SS Collectives\n", substr(comment, index(comment, ".PP\n") + 4)
    }
    calls = comment = ""
}

/^\/\*/, /\*\/$/ {
    line = substr($0, 4)
    sub(/ *\*\/$/, "", line)
    if (line ~ /^  /) # a row of the table of errors
        line = ".TP\n.B " $2 "\n" roff(unindented(substr(unindented(line), length($2) + 1)))
    else
        line = line == "" ? ".PP" : roff(line)
    comment = comment line "\n"
    next
}

/^[a-z].*undying_[a-z_]*\(/, /;$/ {
    line = $0
    sub(/undying_[a-z_]*\(/, "`&", line)
    sub(/\(/, "`(", line)
    calls = calls roff(line) "\n"
    next
}

!NF { flush() }
