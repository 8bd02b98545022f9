# inspect.sh must find every protection in what users get, and none in a program built without.

add_executable(unhardened unhardened.c)
set_target_properties(unhardened PROPERTIES POSITION_INDEPENDENT_CODE OFF COMPILE_OPTIONS -g
                      LINK_OPTIONS "LINKER:-z,norelro,-z,lazy,-z,execstack")
target_compile_options(unhardened PRIVATE -fno-pie -fno-stack-protector -U_FORTIFY_SOURCE
                       # Some distributions' compilers have these on by default.
                       $<$<BOOL:${HAVE_fstack_clash_protection}>:-fno-stack-clash-protection>
                       $<$<BOOL:${HAVE_fcf_protection_full}>:-fcf-protection=none>
                       $<$<BOOL:${HAVE_mbranch_protection_standard}>:-mbranch-protection=none>)

set(products headrace headrace_shared)
if(HEADRACE_CONNECT)
    list(APPEND products headrace-connect kafka_sync_shared)
endif()
if(HEADRACE_PYTHON)
    list(APPEND products python_native)
endif()
list(TRANSFORM products REPLACE ".+" "$<TARGET_FILE:\\0>")

list(JOIN HEADRACE_HARDENING_FLAGS " " flags)
add_test(NAME hardening
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/inspect.sh "${flags}" $<TARGET_FILE:unhardened>
                 ${products})
