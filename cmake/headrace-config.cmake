# find_package(headrace) gives headrace::headrace, the shared library, and headrace::static.
#
# Only the second needs the development files of libuv, OpenSSL and xxHash. To be told at once if
# they are missing, ask for it: find_package(headrace REQUIRED COMPONENTS static).

include(CMakeFindDependencyMacro)
find_dependency(Threads)

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(headrace_needs QUIET IMPORTED_TARGET libxxhash libuv openssl>=3.0)
endif()
set(headrace_static_FOUND ${headrace_needs_FOUND})

foreach(headrace_component ${headrace_FIND_COMPONENTS})
    if(headrace_FIND_REQUIRED_${headrace_component} AND NOT headrace_${headrace_component}_FOUND)
        set(headrace_FOUND FALSE)
        set(headrace_NOT_FOUND_MESSAGE
            "the only component is `static`, which needs pkg-config, libxxhash, libuv and openssl")
        return()
    endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/headrace-targets.cmake)
