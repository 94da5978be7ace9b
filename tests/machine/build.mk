TEST_LIBRARY_SOURCES += tests/machine/fixture.c tests/machine/small_kernel.c
