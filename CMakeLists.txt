cmake_minimum_required(VERSION 3.22)
project(headrace VERSION 0.1.0 LANGUAGES C)

option(HEADRACE_SERVER "Build the `headrace` command, and not the client library alone" ON)
option(HEADRACE_CONNECT "Build `headrace-connect` and libheadrace-kafka-sync beside it" ON)
option(HEADRACE_PYTHON "Build the Python package's extension module" OFF)
option(HEADRACE_TESTS "Build the tests" OFF)
option(HEADRACE_FUZZ "Build the tests' fuzz targets for libFuzzer, which takes Clang" OFF)
option(HEADRACE_WERROR "Treat warnings as errors" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(HEADRACE_TESTS AND NOT HEADRACE_SERVER)
    message(FATAL_ERROR "HEADRACE_TESTS needs HEADRACE_SERVER")
endif()
if(HEADRACE_FUZZ AND NOT (HEADRACE_TESTS AND CMAKE_C_COMPILER_ID STREQUAL "Clang"))
    message(FATAL_ERROR "HEADRACE_FUZZ needs HEADRACE_TESTS and Clang")
endif()

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Console.cmake)
include(cmake/Rooms.cmake)

# The client, and the rooms under it.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl>=3.0)

headrace_room(base USES PkgConfig::xxhash Threads::Threads PRIVATE PkgConfig::openssl)
headrace_room(model USES base PRIVATE PkgConfig::openssl)
headrace_room(net USES base PRIVATE PkgConfig::uv PkgConfig::openssl)
headrace_room(wire USES model)
headrace_room(client PRIVATE wire net)

target_include_directories(base PUBLIC include)
target_compile_definitions(base PUBLIC HEADRACE_VERSION="${PROJECT_VERSION}")

include(CheckLibraryExists)
check_library_exists(xxhash XXH3_64bits_withSeed_dispatch "${xxhash_LIBDIR}" HAVE_XXH_DISPATCH)
if(HAVE_XXH_DISPATCH)
    target_compile_definitions(base PRIVATE HAVE_XXH_DISPATCH)
endif()

include(cmake/Library.cmake)

# The server and the command.

if(HEADRACE_SERVER)
    pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
    pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
    pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
    pkg_check_modules(json REQUIRED IMPORTED_TARGET json-c)
    pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75 gnutls)
    pkg_check_modules(batches REQUIRED IMPORTED_TARGET libisal liblz4 libzstd snappy zlib)

    headrace_room(support USES base PRIVATE PkgConfig::yaml)
    headrace_room(disk USES base)
    headrace_room(record USES model PRIVATE PkgConfig::openssl PkgConfig::batches)
    headrace_room(log USES record disk support)
    headrace_room(catalog USES model disk support PRIVATE PkgConfig::sqlite)
    headrace_room(broker USES log catalog PRIVATE PkgConfig::sodium PkgConfig::openssl)
    headrace_room(maintenance USES log catalog)
    headrace_room(json USES model PkgConfig::json)
    headrace_room(server USES broker json wire net PRIVATE PkgConfig::microhttpd)
    headrace_room(command USES headrace::static support PkgConfig::json)
    headrace_embed_console(server)

    add_subdirectory(src/cli)
    if(HEADRACE_CONNECT)
        add_subdirectory(src/connect)
    endif()
    if(NOT SKBUILD) # a Python source package has neither folder
        add_subdirectory(bench)
        add_subdirectory(examples/c)
    endif()
    include(cmake/Command.cmake)
endif()

if(HEADRACE_PYTHON)
    add_subdirectory(python)
endif()

if(HEADRACE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
