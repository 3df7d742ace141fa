# shellcheck shell=bash
# Bash ends a word at a colon, and a session's id has one.
_keepwell() {
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* }
    if [[ $word != *:* ]]; then
        _clap_complete_keepwell "$@"
        return
    fi
    read -ra COMP_WORDS <<<"$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _clap_complete_keepwell "$1" "$word"
    [[ $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${word%:*}":}")
}
complete -o nospace -o bashdefault -F _keepwell keepwell
