# Turns one part of docs/cli.md into scdoc: awk -v page=loopscope[-COMMAND] -f this cli.md
# A part is a usage block, a summary, paragraphs, two-column tables and an `sh` block of examples.

# Code becomes bold, a link keeps its text, and what scdoc would take for markup is escaped.
function inline(text,    out, i, c, in_code) {
    if (match(text, /\]\([^)]*\)$/))
        text = substr(text, 2, RSTART - 2)
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        if (c == "`") {
            in_code = !in_code
            out = out "*"
            continue
        }
        if (c == "\\" && !in_code)
            c = substr(text, ++i, 1)
        out = out (c ~ /[*_+\\]/ || (i == 1 && c ~ /[^A-Za-z0-9]/) ? "\\" : "") c
    }
    return out
}

function end_paragraph() {
    if (paragraph == "")
        return
    if (summary == "")
        summary = tolower(substr(paragraph, 1, 1)) substr(paragraph, 2, length(paragraph) - 2)
    else
        body = body (body == "" ? "# DESCRIPTION\n\n" : "") inline(paragraph) "\n\n"
    paragraph = ""
}

BEGIN { part = "loopscope" }

/^## loopscope / {
    part = "loopscope-" $3
    next
}
part != page || /^# / || /^<!--/ || /^\|---/ || (!fence && /^\|/ && !/^\| \[?`/ && !/^\| Option/) { next }

/^```/ {
    fence = fence ? "" : $0
    next
}
fence == "```" { usage = $0; next }
fence { examples = examples $0 "\n"; next }

/^## / { body = body "# " toupper(substr($0, 4)) "\n\n"; next }
/^\| Option/ { body = body "# OPTIONS\n\n"; next }
/^\| / {
    split(substr($0, 3, length($0) - 4), cells, " [|] ")
    if (match(cells[1], /#loopscope-[a-z-]*/))
        term = "*" substr(cells[1], RSTART + 1, RLENGTH - 1) "*(1)"
    else
        term = inline(cells[1])
    body = body term "\n\t" inline(cells[2]) "\n\n"
    next
}
/^$/ { end_paragraph(); next }
{ paragraph = paragraph (paragraph == "" ? "" : " ") $0 }

END {
    printf "%s(1)\n\n# NAME\n\n%s - %s\n\n# SYNOPSIS\n\n%s\n\n", page, page, inline(summary), inline("`" usage "`")
    printf "%s# EXAMPLES\n\n```\n%s```\n\n", body, examples
    printf "# SEE ALSO\n\n%s\n", page == "loopscope" ? "*libloopscope*(3)" : "*loopscope*(1)"
}
