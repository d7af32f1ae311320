# Fills a template's @TABLE@ line: awk -f this values.txt cli.md TEMPLATE
# Each row is 'COMMAND|NAME|VALUE|TEXT'. NAME is an option or `operand`; the commands themselves are
# the NAMEs of the COMMAND `loopscope`. VALUE is empty for a flag, FILE, DIR, CMD for a command
# line, ANY for free text, or else the words to choose from.

function row(command, name, value, text) {
    if ((command, name) in words)
        value = words[command, name]
    gsub(/[`\\]/, "", text)
    sub(/ \(default.*/, "", text)
    gsub(/'/, "'\\''", text)
    table = table "        '" command "|" name "|" value "|" text "'\n"
}

FNR == 1 { file++ }

file == 1 && !/^#/ { words[$1, $2] = substr($0, length($1 $2) + 3) }

file == 2 && /^## loopscope / { command = $3 }
file == 2 && /^loopscope [a-z-]* \[OPTION/ { row(command, "operand", /\] \[?-- CMD/ ? "CMD" : "ANY", "") }
file == 2 && /^\| / { split(substr($0, 3, length($0) - 4), cells, " [|] ") }
file == 2 && /^\| \[`/ {
    split(cells[1], parts, "`")
    row("loopscope", parts[2], "", cells[2])
}
file == 2 && /^\| `-/ {
    gsub(/[`,]/, "", cells[1])
    count = split(cells[1], parts, " ")
    value = parts[count] ~ /^-/ ? "" : parts[count] ~ /^(FILE|DIR)$/ ? parts[count] : "ANY"
    long = parts[value == "" ? count : count - 1]
    if ((command, long) in words)
        value = words[command, long]
    for (i = 1; i <= count && parts[i] ~ /^-/; i++)
        row(command, parts[i], value, cells[2])
}

file == 3 { printf "%s", /@TABLE@/ ? table : $0 "\n" }
