# headrace-connect. The server links none of these libraries.

pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0)
pkg_check_modules(targets REQUIRED IMPORTED_TARGET libpq libcurl)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/connect/(main\\.c$|kafka_sync/)")
headrace_room_include_dir(connect dir)
add_library(connect STATIC ${sources})
target_include_directories(connect PUBLIC ${dir})
target_link_libraries(connect PUBLIC command record json
                      PRIVATE net PkgConfig::rdkafka PkgConfig::targets PkgConfig::pcre2
                              PkgConfig::microhttpd PkgConfig::batches)

add_executable(headrace-connect main.c)
target_link_libraries(headrace-connect PRIVATE connect)
set_target_properties(headrace-connect PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS headrace-connect COMPONENT command)
