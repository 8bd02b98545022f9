file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(headrace ${sources})
headrace_room_include_dir(cli dir)
target_include_directories(headrace PRIVATE ${dir})
set_source_files_properties(connect.c PROPERTIES COMPILE_DEFINITIONS
                            HEADRACE_HAS_CONNECT=$<BOOL:${HEADRACE_CONNECT}>)
target_link_libraries(headrace PRIVATE command server maintenance PkgConfig::openssl)
set_target_properties(headrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
