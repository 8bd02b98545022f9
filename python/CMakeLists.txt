# The extension module, for the stable ABI of Python 3.11 and later. pyproject.toml makes the wheel.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(python_native MODULE ${sources})
target_compile_definitions(python_native PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(python_native PRIVATE client Python::Module Threads::Threads)
# Keeps hr_* apart from those of a libheadrace that the process may have loaded too.
target_link_options(python_native PRIVATE LINKER:--exclude-libs,ALL)

set(package ${CMAKE_CURRENT_BINARY_DIR}/headrace)
set_target_properties(python_native PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                               LIBRARY_OUTPUT_DIRECTORY ${package})
install(TARGETS python_native LIBRARY DESTINATION headrace COMPONENT python EXCLUDE_FROM_ALL)

if(SKBUILD AND HEADRACE_SERVER)
    add_dependencies(python_native headrace)
    install(TARGETS headrace RUNTIME DESTINATION headrace/bin COMPONENT python EXCLUDE_FROM_ALL)
    install(PROGRAMS ${PROJECT_SOURCE_DIR}/packaging/wheel/launcher.py RENAME headrace
            DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()

# With these links the build directory can go on PYTHONPATH, as it does under sanitizers.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS headrace/*.py)
foreach(module ${modules})
    get_filename_component(name ${module} NAME)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
