/* auxflow doctor: how a recording was made, what it lacks, and how to make a better one. */
#ifndef COMPAT_CLI_DOCTOR_DOCTOR_H
#define COMPAT_CLI_DOCTOR_DOCTOR_H

/* Returns the exit status. */
int doctor_main(int argc, char **argv);

#endif
