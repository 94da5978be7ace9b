TEST_LIBRARY_SOURCES += tests/machine/bench.c
