/* `headrace serve`. */
#pragma once

/* argv[0] is "serve". Takes over the process's signals, and returns an enum command_exit. */
int serve_main(int argc, char **argv);
