# The ceiling is what this very processor can do, so it is built for it and never installed.

include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native HAVE_MARCH_NATIVE)

add_executable(ceiling ceiling.c)
target_include_directories(ceiling PRIVATE ${xxhash_INCLUDE_DIRS})
target_compile_options(ceiling PRIVATE -O2 $<$<BOOL:${HAVE_MARCH_NATIVE}>:-march=native>)
set_target_properties(ceiling PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(rebuild rebuild.c)
target_link_libraries(rebuild PRIVATE headrace::static)
set_target_properties(rebuild PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(cuts cuts.c)
target_link_libraries(cuts PRIVATE headrace::static Threads::Threads)
set_target_properties(cuts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
