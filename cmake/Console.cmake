# Embeds the web console: the files of console/ become the table that src/server/http/console.h
# declares. Included, this defines the step. Run as a script, it is the step.

if(NOT CMAKE_SCRIPT_MODE_FILE)
    function(headrace_embed_console target)
        set(dir ${PROJECT_SOURCE_DIR}/console)
        set(output ${PROJECT_BINARY_DIR}/console_files.c)
        file(GLOB_RECURSE files CONFIGURE_DEPENDS ${dir}/*.html ${dir}/*.css ${dir}/*.js ${dir}/*.svg)
        add_custom_command(
            OUTPUT ${output}
            COMMAND ${CMAKE_COMMAND} -DDIR=${dir} "-DFILES=${files}" -DOUTPUT=${output}
                    -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            COMMENT "Embedding the web console"
            VERBATIM)
        target_sources(${target} PRIVATE ${output})
    endfunction()
    return()
endif()

set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

string(REPEAT "." 64 line)
foreach(file IN LISTS FILES)
    file(RELATIVE_PATH name ${DIR} ${file})
    cmake_path(GET file EXTENSION LAST_ONLY extension)
    string(MAKE_C_IDENTIFIER "file_${name}" array)
    set(path /console/${name})
    if(name STREQUAL "index.html")
        set(path /)
    endif()

    file(READ ${file} hex HEX)
    string(SHA256 hash "${hex}")
    string(SUBSTRING ${hash} 0 32 hash)
    string(REGEX REPLACE "(${line})" "\\1\n" hex "${hex}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
    string(APPEND arrays "static const uint8_t ${array}[] = {\n${bytes}};\n")
    string(APPEND rows "    {\"${path}\", \"${type${extension}}\", \"\\\"${hash}\\\"\", "
                       "{${array}, sizeof ${array}}},\n")
endforeach()

file(WRITE ${OUTPUT} "/* Generated from console/ by cmake/Console.cmake. */
#include \"server/http/console.h\"

${arrays}
const struct console_file console_files[] = {\n${rows}    {0}};
")
