# Language level, warnings, hardening and sanitizers, for every target.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions stay on in every build: a broken invariant must not reach the disk.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla)
add_link_options(LINKER:--as-needed)
if(HEADRACE_WERROR)
    add_compile_options(-Werror)
endif()

# Hardening, which tests/hardening/inspect.sh looks for in what is built.

include(CheckCCompilerFlag)
include(CheckPIESupported)
check_pie_supported() # without it, CMake leaves -pie to the compiler's default
add_compile_options(-fstack-protector-strong)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
foreach(flag -fstack-clash-protection -fcf-protection=full -mbranch-protection=standard)
    string(MAKE_C_IDENTIFIER "HAVE${flag}" has_flag)
    check_c_compiler_flag("-Werror ${flag}" ${has_flag})
    if(${has_flag})
        add_compile_options(${flag})
        list(APPEND HEADRACE_HARDENING_FLAGS ${flag})
    endif()
endforeach()

if(HEADRACE_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

if(HEADRACE_SANITIZE)
    add_compile_options(-fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -O1)
    add_link_options(-fsanitize=${HEADRACE_SANITIZE})
else()
    add_compile_options($<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE>
                        $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()
