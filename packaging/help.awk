# Reads `undying options` and then each command's --help, and prints one `part` of undying(1): the
# "settings" or the "commands". An option that is a setting is described only among the settings.

function emit(text) {
    if ((part == "commands") == in_commands)
        print text
}

function end_command() {
    if (settings_taken)
        emit(".PP\nSettings: " roff(substr(settings_taken, 3)) ".")
    settings_taken = ""
    skipping = 0
}

BEGIN { in_commands = 0 }

/^UNDYING_/ && !in_commands {
    split($1, pair, "=")
    option = "--" tolower(substr(pair[1], length("UNDYING_") + 1))
    gsub(/_/, "-", option)
    is_setting[option] = 1
    emit(".TP\n\\fB" pair[1] "\\fR" roff(substr($0, length(pair[1]) + 1)))
    next
}

/^usage: / {
    end_command()
    in_commands = 1
    emit(".SS undying " $3 "\n" roff(substr($0, length("usage: ") + 1)) "\n.PP")
    next
}

/^  -/ {
    gap = index(substr($0, 3), "  ")
    names = substr($0, 3, gap - 1)
    skipping = ($1 ~ /^--/ ? $1 : $2) in is_setting
    if (skipping)
        settings_taken = settings_taken ", `" ($1 ~ /^--/ ? $1 : $2 "` or `" substr($1, 1, 2)) "`"
    else
        emit(".TP\n" roff("`" names "`" substr($0, gap + 3)))
    next
}

NF && !skipping { emit(roff(unindented($0))) }

END { end_command() }
