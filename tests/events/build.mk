TEST_LIBRARY_SOURCES += tests/events/rig.c
