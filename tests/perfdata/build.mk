TEST_LIBRARY_SOURCES += tests/perfdata/fixture.c
