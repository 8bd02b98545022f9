#include "cli/shells.h"

#include "command/completion.h"

/* COMP_WORDS is of no use, as it is split at the colons of a URL. */
static const char bash[] =
    "# bash completion for headrace\n"
    "_headrace() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT} words candidate\n"
    "    read -ra words <<<\"$line\"\n"
    "    [[ $line != *[[:space:]] ]] || words+=('')\n"
    "    COMPREPLY=()\n"
    "    while IFS=$'\\t' read -r candidate _; do\n"
    "        if [[ $candidate == " COMPLETION_FILES " ]]; then\n"
    "            compopt -o default\n"
    "        else\n"
    "            COMPREPLY+=(\"${candidate#*=}\")\n"
    "        fi\n"
    "    done < <(\"${1/#\\~/$HOME}\" completion words \"${words[@]:1}\" 2>/dev/null)\n"
    "}\n"
    "complete -F _headrace headrace\n";

static const char zsh[] = "#compdef headrace\n"
                          "_headrace() {\n"
                          "    local -a lines candidates\n"
                          "    local result=1\n"
                          "    lines=(${(f)\"$(${~words[1]} completion words "
                          "\"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
                          "    candidates=(${${lines:#" COMPLETION_FILES "}/$'\\t'/:})\n"
                          "    _describe headrace candidates && result=0\n"
                          "    if (($#lines > $#candidates)); then\n"
                          "        compset -P '--*='\n"
                          "        _files && result=0\n"
                          "    fi\n"
                          "    return result\n"
                          "}\n"
                          "if [[ $funcstack[1] == _headrace ]]; then\n"
                          "    _headrace\n"
                          "else\n"
                          "    compdef _headrace headrace\n"
                          "fi\n";

static const char fish[] =
    "# fish completion for headrace\n"
    "function __headrace_words\n"
    "    set -l words (commandline -opc)\n"
    "    set -l typed (commandline -ct)\n"
    "    set -l program (string replace -r '^~' $HOME -- $words[1])\n"
    "    $program completion words $words[2..] \"$typed\" 2>/dev/null\n"
    "end\n"
    "complete -c headrace -f -a '(__headrace_words | string match -v -- " COMPLETION_FILES ")'\n"
    "complete -c headrace -F -n 'contains -- " COMPLETION_FILES " (__headrace_words)'\n";

const char *const shell_names[] = {"bash", "zsh", "fish", NULL};

bool shell_print_script(const char *name)
{
    static const char *const scripts[] = {bash, zsh, fish};
    for (size_t i = 0; i < ARRAY_LENGTH(scripts); i++) {
        if (strcmp(name, shell_names[i]) == 0) {
            (void)fputs(scripts[i], stdout);
            return true;
        }
    }
    return false;
}
