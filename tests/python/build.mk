test-inputs: $(PYTHON_FOLDER)/embed.so
