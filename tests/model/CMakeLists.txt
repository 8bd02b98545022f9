# The real server, with the linker putting the simulated disk and the faults of sabotage.c under it.

add_executable(simulated_server simulated_server.c sabotage.c)
target_link_libraries(simulated_server PRIVATE rig server PkgConfig::sqlite)
foreach(symbol disk_posix_open disk_posix_close malloc calloc realloc reallocarray strdup
               state_apply crypto_pwhash_str_alg producers_judge access_check)
    target_link_options(simulated_server PRIVATE LINKER:--wrap=${symbol})
endforeach()
