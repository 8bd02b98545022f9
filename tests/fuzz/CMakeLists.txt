# Each NAME_fuzz.c is the program fuzz_NAME: a fuzzer under HEADRACE_FUZZ, and otherwise a test
# that replays a corpus. fuzz.h says what such a file provides.

add_library(fuzz_kit STATIC fuzz.c samples.c)
target_link_libraries(fuzz_kit PUBLIC dice record PRIVATE PkgConfig::batches)

add_library(fuzz_stage STATIC files.c stage.c)
target_link_libraries(fuzz_stage PUBLIC fuzz_kit rig server)

add_custom_target(fuzzers)

function(headrace_fuzzer name)
    set(target fuzz_${name})
    add_executable(${target} ${name}_fuzz.c $<IF:$<BOOL:${HEADRACE_FUZZ}>,libfuzzer.c,replay.c>)
    target_link_libraries(${target} PRIVATE ${ARGN} fuzz_kit)
    target_compile_definitions(${target} PRIVATE HEADRACE_CHECKOUT="${PROJECT_SOURCE_DIR}"
                                                 FUZZ_NAME="${name}")
    add_dependencies(fuzzers ${target})
    if(HEADRACE_FUZZ)
        target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    else()
        add_test(NAME ${target} COMMAND ${target})
        set_tests_properties(${target} PROPERTIES TIMEOUT 1800)
    endif()
endfunction()

if(NOT HEADRACE_FUZZ) # so that it is compiled, and linted, without Clang too
    add_library(fuzz_entry OBJECT libfuzzer.c)
    target_link_libraries(fuzz_entry PRIVATE fuzz_kit)
endif()

headrace_fuzzer(backups fuzz_stage maintenance)
headrace_fuzzer(batches)
headrace_fuzzer(changes fuzz_stage client)
headrace_fuzzer(client_replies fuzz_stage client)
headrace_fuzzer(cuts client)
headrace_fuzzer(http_requests fuzz_stage)
headrace_fuzzer(iggy_requests fuzz_stage client)
headrace_fuzzer(kafka_requests fuzz_stage)
headrace_fuzzer(log_recovery fuzz_stage)
headrace_fuzzer(texts client json wire)
if(HEADRACE_CONNECT)
    headrace_fuzzer(fluss connect PkgConfig::batches)
    headrace_fuzzer(yaml connect)
endif()
