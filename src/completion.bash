# shellcheck shell=bash
# Bash ends a word at a colon, which a session's id has, and at the sign in `--flag=value`.
_keepwell() {
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* }
    if [[ $word != *[:=]* ]]; then
        _clap_complete_keepwell "$@"
        return
    fi
    read -ra COMP_WORDS <<<"$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _clap_complete_keepwell "$1" "$word"
    local breaks=${COMP_WORDBREAKS//[^:=]/}
    [[ -z $breaks ]] || COMPREPLY=("${COMPREPLY[@]#"${word%"${word##*["$breaks"]}"}"}")
}
complete -o nospace -o bashdefault -F _keepwell keepwell
