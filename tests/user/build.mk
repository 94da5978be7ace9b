TEST_LIBRARY_SOURCES += tests/user/recordings.c tests/user/speeds.c
test-inputs: $(PROGRAMS)/spinner
