# bash reads this before each script.
umask "$GSV_UMASK"
ulimit -c 0 -u "$GSV_PROCESSES" 2>/dev/null
__gsv_cwd_fd=$GSV_CWD_FD
unset BASH_ENV GSV_UMASK GSV_PROCESSES GSV_CWD_FD

# `jobs` is gsv's, but with an option of the shell's own it is the shell's.
jobs() {
    if [[ ${1-} == -[lprs]* ]]; then builtin jobs "$@"; else /opt/gsv/bin/jobs "$@"; fi
}

# A name such as laptop:notes.md is a file on a device.
cp() {
    local word
    for word; do
        if [[ $word =~ ^[A-Za-z0-9][A-Za-z0-9_.~-]*: && ! -e $word && ! $word =~ ^[0-9]+:[0-9] ]]; then
            /opt/gsv/bin/gsv cp "$@"
            return
        fi
    done
    command cp "$@"
}
export -f cp

__gsv_end() {
    { set +efux; } 2>/dev/null
    printf %s "$PWD" 2>/dev/null >&"$__gsv_cwd_fd"
    unset GLOBIGNORE
    # What still runs ends with the sandbox. A process substitution needs a moment to finish its file.
    for _ in {1..20}; do
        set -- /proc/[0-9]*
        (($# > 2)) || return 0
        /usr/bin/sleep 0.05
    done
    echo "gsv: $(($# - 2)) background process(es) were still running, and were ended. Use \`wait\`." >&2
}
trap __gsv_end EXIT
