/* Where tests/interface/build.mk puts what these suites run. */
#ifndef TESTS_INTERFACE_PLACES_H
#define TESTS_INTERFACE_PLACES_H

#include "support/support.h"

#define EXAMPLES BUILD_ROOT "/examples"
#define FIXTURES BUILD_ROOT "/tests/interface/fixtures"
#define PROBE FIXTURES "/probe.so"
#define FAR_CALLS EXAMPLES "/far-calls.so"
/* Starts a command line. */
#define WITH_PLUGINS "export AUXFLOW_PLUGIN_PATH=" EXAMPLES ":" FIXTURES "; "

#endif
