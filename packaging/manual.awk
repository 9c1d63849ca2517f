# Converts the output of --help to roff. `command` names the command, and is empty for the overview.

function escaped(text,    out, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c in glyph ? glyph[c] : c)
    }
    return (out ~ /^\./ ? "\\&" : "") out
}

function item(name, value, help) {
    printf ".TP\n\\fB%s\\fR%s\n%s\n", escaped(name), (value == "" ? "" : " \\fI" escaped(value) "\\fR"), escaped(help)
}

function end_part() {
    if (part == "Examples:")
        print ".EE\n.RE"
    part = ""
    starts_paragraph = 1
}

BEGIN {
    glyph["\\"] = "\\e"; glyph["-"] = "\\-"; glyph["'"] = "\\(aq"; glyph["`"] = "\\(ga"
    if (command == "")
        print ".SH NAME\nshakedown \\- acceptance test for GPU clusters\n.SH SYNOPSIS"
    else
        print ".SH " toupper(command)
}

/^Usage: / {
    print ".B " escaped(substr($0, length("Usage: ") + 1))
    if (command == "") {
        print ".SH DESCRIPTION"
        getline
    }
    next
}

/^$/ { end_part(); next }

# manual-end.roff has a section for the exit codes.
/^Exit codes:/ { next }

/^(Commands|Flags):$/ { part = $0; next }

/^[A-Z][A-Za-z ]* flags:$/ { part = "Flags:"; print ".SS " $0; next }

/^Examples:$/ { part = $0; print ".PP\nExamples:\n.PP\n.RS\n.EX"; next }

part == "Commands:" { name = $1; sub(/^ *[^ ]+ +/, ""); item(name, "", $0); next }

# "  -b, --minbytes SIZE   first size". A value follows its flag after a single space.
part == "Flags:" && match($0, /^ *(-., )?--[^ ]+/) {
    name = substr($0, 1, RLENGTH)
    help = substr($0, RLENGTH + 1)
    value = match(help, /^ [^ ]+/) ? substr(help, 2, RLENGTH - 1) : ""
    help = substr(help, length(value) + 2)
    sub(/^ +/, "", name)
    sub(/^ +/, "", help)
    item(name, value, help)
    next
}

{
    if (starts_paragraph && part == "")
        print ".PP"
    starts_paragraph = 0
    sub(/^ +/, "")
    print escaped($0)
}

END { end_part() }
