TEST_LIBRARY_SOURCES += tests/events/builder.c
