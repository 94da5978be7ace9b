TEST_LIBRARY_SOURCES += tests/commands/small_recordings.c
