TEST_LIBRARY_SOURCES += $(wildcard tests/recorder/datafile*.c) tests/recorder/tracer.c
