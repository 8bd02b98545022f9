file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(headrace ${sources})
headrace_room_include_dir(cli dir)
target_include_directories(headrace PRIVATE ${dir})
target_link_libraries(headrace PRIVATE server maintenance support headrace::static
                                       PkgConfig::json PkgConfig::openssl)
set_target_properties(headrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
