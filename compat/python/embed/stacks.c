/* The lists callchain, brstack and brstacksym. */
#include "script.h"

#include "sample/callchain.h"

#include <private/image.h>

/* perf cuts "symbol+offset" to this length. */
#define LONGEST_BRANCH_END 511

struct frame_list {
	struct script *script;
	const struct auxflow_context *context;
	PyObject *list;
};

static PyObject *image_name(struct script *script, const struct auxflow_map *map)
{
	if (!map)
		return lasting_string(script, "[unknown]");
	return lasting_string(script, script->host->options->long_image_names
					      ? auxflow_image_long_name(map->image)
					      : auxflow_image_name(map->image));
}

/* A quirk: perf cuts a line of kallsyms at its tab, but here still goes by the old length. */
static PyObject *frame_name(struct script *script, const struct auxflow_symbol *symbol)
{
	const char *name = auxflow_symbol_name(symbol), *module = auxflow_symbol_module(symbol);

	if (!module)
		return lasting_string(script, name);
	auxflow_text_append(&script->scratch, name, strlen(name) + 1);
	auxflow_text_string(&script->scratch, module);
	return scratch_object(script);
}

static PyObject *symbol_dictionary(struct script *script, const struct auxflow_symbol *symbol,
				   const char *inlined)
{
	struct builder builder = { script, PyDict_New() };

	put_number(&builder, NAME_start, symbol->start);
	put_number(&builder, NAME_end, symbol->end);
	put_number(&builder, NAME_binding, symbol->binding);
	put(&builder, NAME_name,
	    inlined ? lasting_string(script, inlined) : frame_name(script, symbol));
	return builder.dict;
}

static PyObject *file_and_line(struct script *script, const struct auxflow_source_frame *frame)
{
	auxflow_text_printf(&script->scratch, "%s:%u",
			    script->host->options->full_source_paths ? frame->file
								     : basename(frame->file),
			    frame->line);
	return scratch_object(script);
}

static PyObject *frame_dictionary(struct script *script, uint64_t address,
				  const struct auxflow_location *place, struct inlined_frame frame)
{
	struct builder builder = { script, PyDict_New() };

	put_number(&builder, NAME_ip, address);
	if (place->symbol) {
		put(&builder, NAME_sym, symbol_dictionary(script, place->symbol, frame.name));
		put_number(&builder, NAME_sym_off, offset_in_symbol(place));
	}
	if (frame.source)
		put(&builder, NAME_sym_srcline, file_and_line(script, frame.source));
	if (place->map)
		put(&builder, NAME_dso, image_name(script, place->map));
	return builder.dict;
}

static void add_frame(void *argument, uint8_t cpumode, uint64_t address)
{
	struct frame_list *frames = argument;
	const struct python_host *host = frames->script->host;
	struct auxflow_location place = auxflow_locate(frames->context, cpumode, address);
	struct inlined_frames inlined = host->inlined_frames(host->self, &place);
	bool callers_first = host->options->common->config.callers_first;

	for (size_t step = 0; !step || step < inlined.count; step++)
		append(&frames->list,
		       frame_dictionary(frames->script, address, &place,
					inlined_frame_at(inlined, &place, step, callers_first)));
}

PyObject *callchain_list(struct script *script, const struct auxflow_sample *sample)
{
	const struct scripting_options *options = script->host->options;
	struct chain chain =
		chain_of(script->dialect, sample->event, sample_values(sample), options->max_stack);
	struct frame_list frames = { script, sample->context, PyList_New(0) };

	if (!*script->host->callchains ||
	    chain_walk(&chain, options->common->config.callers_first, add_frame, &frames) ||
	    !frames.list)
		return frames.list;
	Py_DECREF(frames.list);
	return PyList_New(0);
}

static struct auxflow_location locate_end(const struct auxflow_sample *sample, uint64_t address)
{
	return auxflow_locate_target(sample->context, sample->edge->cpumode, address);
}

static PyObject *branch_by_address(struct script *script, const struct auxflow_sample *sample,
				   const struct auxflow_branch *branch)
{
	struct branch_flags flags = branch_flags(branch);
	struct builder builder = { script, PyDict_New() };

	put_number(&builder, NAME_from, branch->from);
	put_number(&builder, NAME_to, branch->to);
	put(&builder, NAME_mispred, PyBool_FromLong(flags.mispredicted));
	put(&builder, NAME_predicted, PyBool_FromLong(flags.predicted));
	put(&builder, NAME_in_tx, PyBool_FromLong(flags.in_transaction));
	put(&builder, NAME_abort, PyBool_FromLong(flags.aborted));
	put_number(&builder, NAME_cycles, flags.cycles);
	put(&builder, NAME_from_dsoname, image_name(script, locate_end(sample, branch->from).map));
	put(&builder, NAME_to_dsoname, image_name(script, locate_end(sample, branch->to).map));
	return builder.dict;
}

static PyObject *symbol_and_offset(struct script *script, struct auxflow_location place)
{
	const char *name = place.symbol ? auxflow_symbol_name(place.symbol) : "";

	if (!*name)
		return lasting_string(script, "[unknown]");
	auxflow_text_string(&script->scratch, name);
	auxflow_text_printf(&script->scratch, "+0x%x", (unsigned)offset_in_symbol(&place));
	if (script->scratch.length > LONGEST_BRANCH_END)
		script->scratch.length = LONGEST_BRANCH_END;
	return scratch_object(script);
}

static PyObject *letter_if(bool condition, char letter)
{
	return PyUnicode_FromOrdinal(condition ? letter : '-');
}

static PyObject *branch_by_symbol(struct script *script, const struct auxflow_sample *sample,
				  const struct auxflow_branch *branch)
{
	struct branch_flags flags = branch_flags(branch);
	struct builder builder = { script, PyDict_New() };

	put(&builder, NAME_from, symbol_and_offset(script, locate_end(sample, branch->from)));
	put(&builder, NAME_to, symbol_and_offset(script, locate_end(sample, branch->to)));
	put(&builder, NAME_pred,
	    letter_if(flags.mispredicted || flags.predicted, flags.mispredicted ? 'M' : 'P'));
	put(&builder, NAME_in_tx, letter_if(flags.in_transaction, 'X'));
	put(&builder, NAME_abort, letter_if(flags.aborted, 'A'));
	return builder.dict;
}

PyObject *branch_list(struct script *script, const struct auxflow_sample *sample, bool by_symbol)
{
	const struct auxflow_values *values = sample_values(sample);
	PyObject *list = PyList_New(0);

	for (size_t i = 0; list && i < values->branch_count; i++)
		append(&list, by_symbol ? branch_by_symbol(script, sample, &values->branches[i])
					: branch_by_address(script, sample, &values->branches[i]));
	return list;
}
