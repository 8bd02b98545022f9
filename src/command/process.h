/* Readies a process that runs for long, or has many files and sockets. */
#pragma once

/* A closed pipe and the limit on a file's size then come as errors of the write that met them. */
void process_ignore_write_signals(void);

/* As far as it may. A refusal leaves the limit as it was. */
void process_raise_file_limit(void);
