# libheadrace-kafka-sync, made as libheadrace is in cmake/Library.cmake. Its installation is the
# component `kafka-sync`. headrace-connect links the target kafka_sync, which hides nothing.

file(GLOB library_sources CONFIGURE_DEPENDS *.c)
add_library(kafka_sync STATIC ${library_sources})
headrace_room_include_dir(connect dir)
target_include_directories(kafka_sync PUBLIC ${dir})
target_link_libraries(kafka_sync PUBLIC base PkgConfig::rdkafka)

set(object ${PROJECT_BINARY_DIR}/libheadrace-kafka-sync.o)
add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${object} -Wl,--force-group-allocation
            -Wl,--whole-archive $<TARGET_FILE:kafka_sync> -Wl,--no-whole-archive $<TARGET_FILE:base>
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=hr_kafka_sync_* ${object}
    DEPENDS kafka_sync base
    VERBATIM)
add_custom_target(kafka_sync_object DEPENDS ${object})

add_library(kafka_sync_shared SHARED ${object})
add_library(kafka_sync_static STATIC ${object})
set_target_properties(kafka_sync_shared PROPERTIES
                      VERSION ${PROJECT_VERSION} SOVERSION ${HEADRACE_ABI})
foreach(library kafka_sync_shared kafka_sync_static)
    add_dependencies(${library} kafka_sync_object)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME headrace-kafka-sync LINKER_LANGUAGE C
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                          ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${library} INTERFACE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${library} PRIVATE PkgConfig::rdkafka PkgConfig::xxhash
                          PkgConfig::openssl Threads::Threads)
endforeach()
if(NOT HEADRACE_SANITIZE)
    target_link_options(kafka_sync_shared PRIVATE LINKER:-z,defs)
endif()

set(pc ${PROJECT_BINARY_DIR}/headrace-kafka-sync.pc)
configure_file(${PROJECT_SOURCE_DIR}/cmake/headrace-kafka-sync.pc.in ${pc} @ONLY)
install(TARGETS kafka_sync_shared kafka_sync_static COMPONENT kafka-sync)
install(FILES ${PROJECT_SOURCE_DIR}/include/headrace/kafka_sync.h
              ${PROJECT_SOURCE_DIR}/include/headrace/status.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/headrace COMPONENT kafka-sync)
install(FILES ${pc} DESTINATION ${pkgconfig_dir} COMPONENT kafka-sync)
