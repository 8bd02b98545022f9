# Each unit/ROOM_*.c is one cmocka program, linked with the room that its name starts with.
# Each faults/*_test.c is one too, over the broker and the simulated disk.
# Each client/*_test.c is one that uses the client against this build's real server. The other
# files there are shared by those tests.
# fuzz/, hardening/ and model/ describe their own.

pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(dice STATIC rig/dice.c)
target_include_directories(dice PUBLIC .)
target_link_libraries(dice PRIVATE base)

file(GLOB rig_sources CONFIGURE_DEPENDS rig/*.c)
list(FILTER rig_sources EXCLUDE REGEX "/(dice|server_rig)\\.c$")
add_library(rig STATIC ${rig_sources})
target_link_libraries(rig PUBLIC dice broker PkgConfig::cmocka)

file(GLOB client_helpers CONFIGURE_DEPENDS client/*.c)
list(FILTER client_helpers EXCLUDE REGEX "_test\\.c$")
add_library(server_rig STATIC rig/server_rig.c ${client_helpers})
target_compile_definitions(server_rig PRIVATE HEADRACE_BINARY="$<TARGET_FILE:headrace>")
target_link_libraries(server_rig PUBLIC dice net wire PkgConfig::cmocka)

function(headrace_test source)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE .)
    target_link_libraries(${name} PRIVATE ${ARGN} dice PkgConfig::cmocka)
    target_compile_definitions(${name} PRIVATE HEADRACE_CHECKOUT="${PROJECT_SOURCE_DIR}")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77)
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX MATCH "^[a-z]+" room ${name})
    if(room MATCHES "^(log|catalog|broker)$")
        headrace_test(${source} rig)
    elseif(room MATCHES "^(net|client)$")
        headrace_test(${source} client net wire PkgConfig::openssl)
    elseif(room STREQUAL "kafka")
        if(HEADRACE_CONNECT)
            headrace_test(${source} kafka_sync)
        endif()
    else()
        headrace_test(${source} ${room})
    endif()
endforeach()
if(HEADRACE_CONNECT) # librdkafka starts C11 threads, which crash TSan
    set_tests_properties(kafka_sync_cluster PROPERTIES LABELS threadless)
endif()
target_link_libraries(client_change_vectors PRIVATE PkgConfig::json)
target_link_libraries(record_cipher PRIVATE PkgConfig::openssl)

file(GLOB fault_sources CONFIGURE_DEPENDS faults/*_test.c)
foreach(source ${fault_sources})
    headrace_test(${source} rig)
endforeach()
# These two take long, so they start first; and they give TSan nothing to look at.
set_tests_properties(log_power_loss_test log_compaction_test PROPERTIES COST 1000 LABELS threadless)
target_link_libraries(catalog_power_loss_test PRIVATE client)

file(GLOB client_sources CONFIGURE_DEPENDS client/*_test.c)
foreach(source ${client_sources})
    get_filename_component(name ${source} NAME_WE)
    if(NOT name MATCHES "^connect_")
        headrace_test(${source} server_rig client)
    elseif(HEADRACE_CONNECT)
        headrace_test(${source} server_rig connect)
    else()
        continue()
    endif()
    add_dependencies(${name} headrace)
endforeach()

add_subdirectory(model)
if(NOT HEADRACE_SANITIZE STREQUAL "thread") # each input runs alone, so TSan would see little
    add_subdirectory(fuzz)
endif()
if(NOT HEADRACE_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug") # those go without FORTIFY
    add_subdirectory(hardening)
endif()
