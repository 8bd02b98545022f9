# The installation of `headrace`, with the manual pages and completions that it prints: the
# component `command`.

install(TARGETS headrace COMPONENT command)

# A sanitizer's runtime may not start without help, and another machine's program not at all.
if(HEADRACE_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

# headrace_install_output(FILE DESTINATION ARGUMENT...)
function(headrace_install_output name destination)
    set(file ${PROJECT_BINARY_DIR}/share/${name})
    add_custom_command(OUTPUT ${file} COMMAND headrace ${ARGN} > ${file}
                       DEPENDS headrace $<TARGET_NAME_IF_EXISTS:headrace-connect> VERBATIM)
    target_sources(headrace_pages PRIVATE ${file})
    install(FILES ${file} DESTINATION ${destination} COMPONENT command)
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
add_custom_target(headrace_pages ALL)
set(share ${CMAKE_INSTALL_DATADIR})
set(HEADRACE_ZSH_DIR ${share}/zsh/site-functions CACHE STRING "Where zsh's completion is installed")

headrace_install_output(headrace.1 ${CMAKE_INSTALL_MANDIR}/man1 help man)
if(HEADRACE_CONNECT)
    headrace_install_output(headrace-connect.1 ${CMAKE_INSTALL_MANDIR}/man1 help man connect)
endif()
headrace_install_output(headrace ${share}/bash-completion/completions completion bash)
headrace_install_output(_headrace ${HEADRACE_ZSH_DIR} completion zsh)
headrace_install_output(headrace.fish ${share}/fish/vendor_completions.d completion fish)
