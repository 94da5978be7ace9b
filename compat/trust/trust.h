/* The commands that tell what a recording needs, and gather it. Each returns its exit status. */
#ifndef COMPAT_TRUST_TRUST_H
#define COMPAT_TRUST_TRUST_H

int doctor_main(int argc, char **argv);
int pack_main(int argc, char **argv);

#endif
