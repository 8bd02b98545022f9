# Each unit/ROOM_*.c is one cmocka program, linked with the room that its name starts with.
# Each faults/*_test.c is one too, over the broker and the simulated disk.

pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB rig_sources CONFIGURE_DEPENDS rig/*.c)
add_library(rig STATIC ${rig_sources})
target_include_directories(rig PUBLIC .)
target_link_libraries(rig PUBLIC broker PkgConfig::cmocka)

function(headrace_test source)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE .)
    target_link_libraries(${name} PRIVATE ${ARGN} PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX MATCH "^[a-z]+" room ${name})
    if(room MATCHES "^(log|catalog|broker)$")
        headrace_test(${source} rig)
    elseif(room MATCHES "^(net|client)$")
        headrace_test(${source} client net wire PkgConfig::openssl)
    else()
        headrace_test(${source} ${room})
    endif()
endforeach()

file(GLOB fault_sources CONFIGURE_DEPENDS faults/*_test.c)
foreach(source ${fault_sources})
    headrace_test(${source} rig)
endforeach()
