#!/usr/bin/env bash
# inspect.sh FLAGS UNHARDENED FILE...
#
# Each FILE, an executable or a shared library, must have every protection, and UNHARDENED none:
# that shows that the checks can fail. FLAGS are the optional ones that the compiler has.
# shellcheck disable=SC2329 # `expect` calls the predicates
set -euo pipefail
export LC_ALL=C

read -ra flags <<<"$1"
failed=0

# expect WANTED FILE NAME COMMAND...
expect() {
    local found=no
    "${@:4}" && found=yes
    [[ $found == "$1" ]] && return
    printf '%s: %s: %s\n' "$2" "$3" "$found" >&2
    failed=1
}

has() { grep -Eq -- "$2" <<<"$1"; }
lacks() { ! has "$@"; }
all_have() { ! grep -Fvq -- " $2" <<<"$1"; }

# inspect WANTED FILE
inspect() {
    local elf switches flag
    elf=$(readelf --wide --file-header --program-headers --dynamic --dyn-syms "$2")
    expect "$@" "position-independent" has "$elf" 'Type: +DYN'
    expect "$@" "read-only relocations" has "$elf" 'GNU_RELRO'
    expect "$@" "bound at the start" has "$elf" '\(FLAGS(_1)?\).*NOW'
    expect "$@" "stack not executable" has "$elf" 'GNU_STACK.* RW +0'
    expect "$@" "stack protector" has "$elf" ' __stack_chk_fail'
    expect "$@" "FORTIFY" has "$elf" ' __[a-z]+_chk@'
    expect yes "$2" "no segment both writable and executable" lacks "$elf" 'LOAD.* RWE '

    # The rest leaves no mark on a linked file, but GCC notes its flags with the debug information.
    switches=$(readelf --string-dump=.debug_str "$2" 2>/dev/null | grep -F 'GNU C11' || true)
    if [[ -z $switches ]]; then
        printf '%s does not record its flags, so these are not checked: %s\n' "$2" "${flags[*]}"
        return
    fi
    for flag in "${flags[@]}"; do
        expect "$@" "$flag" all_have "$switches" "$flag"
    done
}

inspect no "$2"
for file in "${@:3}"; do
    inspect yes "$file"
done
exit "$failed"
