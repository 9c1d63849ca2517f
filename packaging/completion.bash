# shellcheck shell=bash
# Completion of shakedown for bash. The program itself says what may come next: see src/cli/complete.h.

_shakedown() {
    local words answer kind
    # Bash also splits words at = and :, and replaces only the last piece.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
    [[ ${COMP_LINE:COMP_POINT-1:1} != [[:blank:]] ]] || words+=("")
    local piece=$2 whole=${words[-1]}
    mapfile -t answer < <("${1/#\~/$HOME}" complete "${words[@]:1}" 2>/dev/null)
    COMPREPLY=()
    for kind in "${answer[@]}"; do
        case $kind in
        :files) compopt -o default ;;
        :folders) compopt -o dirnames ;;
        :hosts) mapfile -t COMPREPLY < <(compgen -A hostname -- "$piece") ;;
        *)
            kind=${kind%%$'\t'*}
            COMPREPLY+=("${kind:${#whole}-${#piece}}")
            ;;
        esac
    done
}

complete -F _shakedown shakedown
