TEST_LIBRARY_SOURCES += tests/trust/specimens.c
