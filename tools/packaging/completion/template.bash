# shellcheck shell=bash
# bash completion for loopscope.

# Sets `names` to a command's options, and `value` to what follows one of them or to its operand.
_loopscope_look_up() {
    local row rows=(
        # @TABLE@
    )
    names='' value=''
    for row in "${rows[@]}"; do
        [[ $row == "$1|"* ]] || continue
        row=${row#*|}
        [[ $row == operand\|* ]] || names+=" ${row%%|*}"
        [[ $row == "$2|"* ]] && row=${row#*|} && value=${row%%|*}
    done
    return 0
}

_loopscope_offer() {
    case $1 in
    ANY) ;;
    FILE) compopt -o default ;;
    DIR) compopt -o dirnames ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2") ;;
    esac
}

# Completes the command line that starts at word $1.
_loopscope_offer_program() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[$1]}")
    else
        compopt -o default
    fi
}

_loopscope() {
    local command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]} names value operand i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _loopscope_look_up loopscope ''
        [[ $current != -* ]] || names='--help --version'
        _loopscope_offer "$names" "$current"
        return
    fi
    _loopscope_look_up "$command" operand
    operand=$value

    # Bash makes words of their own of = and :, as in --db=x.db and --since 10:00.
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) _loopscope_offer_program $((i + 1)) ; return ;;
        -*)
            _loopscope_look_up "$command" "${COMP_WORDS[i]}"
            [[ $value ]] || continue
            [[ ${COMP_WORDS[i + 1]} != = ]] || ((i++))
            ((++i < COMP_CWORD)) || { _loopscope_offer "$value" "${current#=}"; return; }
            ;;
        :) ((++i < COMP_CWORD)) || return ;;
        *) [[ $operand != CMD ]] || { _loopscope_offer_program "$i"; return; } ;;
        esac
    done

    if [[ $current == -* ]]; then
        _loopscope_offer "$names" "$current"
    elif [[ $operand == CMD ]]; then
        _loopscope_offer_program "$COMP_CWORD"
    else
        _loopscope_offer "$operand" "$current"
    fi
}

complete -F _loopscope loopscope
