TEST_LIBRARY_SOURCES += tests/machine/bench.c tests/machine/small_kernel.c
