# libheadrace as its users get it: headrace::headrace (shared), headrace::static, and their
# installation, which is the component `library`.

# Rises only when a release breaks programs that were linked with an earlier one.
set(HEADRACE_ABI 0)

# Both libraries are made of one object, in which every name but the public ones is local. An
# archive of the rooms' own objects would make names such as buffer_put collide with a user's.
set(library_object ${PROJECT_BINARY_DIR}/libheadrace.o)
add_custom_command(
    OUTPUT ${library_object}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${library_object} -Wl,--force-group-allocation
            -Wl,--undefined=hr_status_name
            -Wl,--whole-archive $<TARGET_FILE:client> -Wl,--no-whole-archive
            $<TARGET_FILE:wire> $<TARGET_FILE:net> $<TARGET_FILE:model> $<TARGET_FILE:base>
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=hr_* ${library_object}
    DEPENDS client wire net model base
    VERBATIM)
# Or else each library would make the object, perhaps both at once.
add_custom_target(headrace_object DEPENDS ${library_object})

add_library(headrace_shared SHARED ${library_object})
add_library(headrace_static STATIC ${library_object})
add_library(headrace::headrace ALIAS headrace_shared)
add_library(headrace::static ALIAS headrace_static)
set_target_properties(headrace_shared PROPERTIES EXPORT_NAME headrace
                      VERSION ${PROJECT_VERSION} SOVERSION ${HEADRACE_ABI})
set_target_properties(headrace_static PROPERTIES EXPORT_NAME static)

foreach(library headrace_shared headrace_static)
    add_dependencies(${library} headrace_object)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME headrace LINKER_LANGUAGE C)
    target_include_directories(${library} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    foreach(dependency xxhash uv openssl)
        # The installed package finds them anew, under names that cannot be its user's.
        target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:PkgConfig::${dependency}>)
    endforeach()
    target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()
target_link_libraries(headrace_static INTERFACE $<INSTALL_INTERFACE:PkgConfig::headrace_needs>)

# A runtime's thread can outlive the last call, so dlclose() must leave its code in place.
target_link_options(headrace_shared PRIVATE LINKER:-z,nodelete)
if(NOT HEADRACE_SANITIZE) # Clang leaves a sanitizer's own symbols to the program
    target_link_options(headrace_shared PRIVATE LINKER:-z,defs)
endif()

# Installation.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# headrace.pc finds the rest from where it lies, so `cmake --install --prefix` may put it anywhere.
file(RELATIVE_PATH includedir_from_libdir
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/headrace.pc.in headrace.pc @ONLY)
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS headrace_shared headrace_static EXPORT headrace COMPONENT library)
install(DIRECTORY include/headrace TYPE INCLUDE COMPONENT library PATTERN kafka_sync.h EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/headrace.pc DESTINATION ${pkgconfig_dir} COMPONENT library)
install(EXPORT headrace NAMESPACE headrace:: FILE headrace-targets.cmake
        DESTINATION ${package_dir} COMPONENT library)
install(FILES cmake/headrace-config.cmake ${PROJECT_BINARY_DIR}/headrace-config-version.cmake
        DESTINATION ${package_dir} COMPONENT library)
