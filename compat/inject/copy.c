/* Copies a recording record by record, which also turns a pipe into a file and the reverse. */
#include "jobs.h"

enum {
	WRITE_SIZE = 256 << 10
};

static int flush(struct copier *copier, struct auxflow_error *error)
{
	size_t length = copier->waiting.length;

	if (copier->waiting.failed)
		return auxflow_out_of_memory(error);
	copier->waiting.length = 0;
	return writer_write(copier->writer, copier->waiting.data, length, error);
}

int copier_copy(struct copier *copier, const struct auxflow_record *record,
		struct auxflow_error *error)
{
	int result = 0;

	if (record->type == AUXFLOW_RECORD_AUXTRACE)
		result = flush(copier, error) < 0
				 ? -1
				 : writer_write_trace(copier->writer, record, error);
	else if (!record->repeated)
		writer_translate(copier->writer, record, &copier->waiting);
	if (record->aux)
		copier->source->release(copier->source, record->aux->bytes, record->aux->size);
	return result == 0 && copier->waiting.length >= WRITE_SIZE ? flush(copier, error) : result;
}

int copier_finish(struct copier *copier, int result, struct auxflow_error *error)
{
	if (result == 0)
		result = flush(copier, error);
	auxflow_text_free(&copier->waiting);
	return result;
}

int inject_nothing(struct auxflow_source *source, struct writer *writer,
		   struct auxflow_error *error)
{
	struct copier copier = { .source = source, .writer = writer };
	struct auxflow_record record;
	int result;

	do
		result = source->next(source, &record, error);
	while (result > 0 && (result = copier_copy(&copier, &record, error)) == 0);
	return copier_finish(&copier, result, error);
}
