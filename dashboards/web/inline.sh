#!/bin/sh
# Prints PAGE with its style, script and icon inside it, under a policy that allows only those.
# Usage: inline.sh PAGE STYLE SCRIPT ICON
set -eu
page=$1 style=$2 script=$3 icon=$4

digest() {
    for byte in $(sha256sum <"$1" | cut -c1-64 | sed 's/../& /g'); do
        printf '%b' "\\0$(printf %o "0x$byte")"
    done | base64
}

while IFS= read -r line; do
    case $line in
    '<meta charset'*)
        printf '%s\n<meta http-equiv="Content-Security-Policy" content="%s; %s; %s; %s">\n' "$line" \
            "default-src 'none'" "script-src 'sha256-$(digest "$script")'" \
            "style-src 'sha256-$(digest "$style")'" "img-src data:; base-uri 'none'; form-action 'none'"
        ;;
    *'"app.css"'*) printf '<style>' && cat "$style" && echo '</style>' ;;
    *'"app.js"'*) printf '<script type="module">' && cat "$script" && echo '</script>' ;;
    *'"icon.svg"'*) echo "<link rel=\"icon\" href=\"data:image/svg+xml;base64,$(base64 <"$icon" | tr -d '\n')\">" ;;
    *) printf '%s\n' "$line" ;;
    esac
done <"$page"
