# headrace-connect. The server links none of these libraries.

pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0)
pkg_check_modules(targets REQUIRED IMPORTED_TARGET libpq libcurl)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/connect/(main\\.c$|kafka_sync/)")
headrace_room_include_dir(connect dir)
add_subdirectory(kafka_sync)
add_library(connect STATIC ${sources})
target_include_directories(connect PUBLIC ${dir})
target_link_libraries(connect PUBLIC command record json kafka_sync
                      PRIVATE net PkgConfig::rdkafka PkgConfig::targets PkgConfig::pcre2
                              PkgConfig::microhttpd PkgConfig::batches)

pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
set(fluss_dir ${CMAKE_CURRENT_SOURCE_DIR}/sources/fluss)
add_custom_command(OUTPUT fluss.pb-c.c fluss.pb-c.h
                   COMMAND ${PROTOC_C} --proto_path=${fluss_dir} --c_out=. fluss.proto
                   DEPENDS ${fluss_dir}/fluss.proto VERBATIM)
add_library(fluss_messages STATIC fluss.pb-c.c)
target_include_directories(fluss_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fluss_messages PUBLIC PkgConfig::protobuf)
target_link_libraries(connect PUBLIC fluss_messages)

add_executable(headrace-connect main.c)
target_link_libraries(headrace-connect PRIVATE connect)
set_target_properties(headrace-connect PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS headrace-connect COMPONENT command)
