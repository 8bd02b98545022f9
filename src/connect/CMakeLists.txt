# headrace-connect. The server links none of these libraries.

pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0)
pkg_check_modules(targets REQUIRED IMPORTED_TARGET libpq libcurl)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/connect/(main\\.c$|kafka_sync/)")
headrace_room_include_dir(connect dir)
if(sources)
    add_library(connect STATIC ${sources})
    target_include_directories(connect PUBLIC ${dir})
    target_link_libraries(connect PUBLIC record json command
                          PRIVATE PkgConfig::rdkafka PkgConfig::targets PkgConfig::yaml
                                  PkgConfig::microhttpd PkgConfig::batches)
endif()
