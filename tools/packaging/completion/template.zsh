#compdef loopscope

_loopscope() {
    local row action command=loopscope
    local -a fields described specs rows=(
        # @TABLE@
    )

    if (( CURRENT > 2 )); then
        shift words
        (( CURRENT-- ))
        command=$words[1]
    fi
    local dashes=${words[(i)--]}
    if (( dashes < CURRENT )); then
        shift $dashes words
        (( CURRENT -= dashes ))
        _normal
        return
    fi

    for row in ${(M)rows:#$command\|*}; do
        fields=("${(@s:|:)row}")
        case $fields[3] in
        ANY) action=' ' ;;
        FILE) action=_files ;;
        DIR) action='_files -/' ;;
        *) action="($fields[3])" ;;
        esac
        case $fields[2]:$fields[3] in
        operand:CMD) specs+=('(-)1:command: _command_names -e' '*::argument: _normal') ;;
        operand:*) specs+=("*:operand:$action") ;;
        -*:) specs+=("${fields[2]}[$fields[4]]") ;;
        --*) specs+=("*$fields[2]=[$fields[4]]:value:$action") ;;
        -*) specs+=("*$fields[2]+[$fields[4]]:value:$action") ;;
        *) described+=("$fields[2]:$fields[4]") ;;
        esac
    done

    if [[ $command != loopscope ]]; then
        _arguments $specs
    elif [[ $PREFIX == -* ]]; then
        compadd -- --help --version
    else
        _describe command described
    fi
}

_loopscope "$@"
