# A room is one folder of src/ and one static library.
#
# src/ itself is on no include path. Each room exports a folder that holds only a link to itself,
# so including a header of a room that the target does not use fails to compile.

function(headrace_room_include_dir name out)
    set(dir ${PROJECT_BINARY_DIR}/rooms/${name})
    file(MAKE_DIRECTORY ${dir})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${dir}/${name} SYMBOLIC)
    set(${out} ${dir} PARENT_SCOPE)
endfunction()

# headrace_room(NAME [USES targets seen by its users too] [PRIVATE targets seen by it alone])
function(headrace_room name)
    cmake_parse_arguments(ROOM "" "" "USES;PRIVATE" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
    add_library(${name} STATIC ${sources})
    headrace_room_include_dir(${name} dir)
    target_include_directories(${name} PUBLIC ${dir} ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${name} PUBLIC ${ROOM_USES} PRIVATE ${ROOM_PRIVATE})
endfunction()
