/* `headrace bench`: measures a running server through the public client. */
#pragma once

/* `argv[0]` is "bench". Returns the exit status: 0, 1 if the run failed, or 2 for bad usage. */
int bench_main(int argc, char **argv);
