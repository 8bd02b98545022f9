/* `headrace connect` and `headrace kafka-sync`, which another executable carries out, so that the
 * server needs none of their libraries. */
#pragma once

/* Returns only if that cannot be started. */
int connect_exec(int argc, char **argv);
