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
