/* "auxflow calls": a row of CSV for each call, in the order in which the calls ended. */
#include "../common/listing.h"

#include <stdlib.h>

enum {
	OPTION_OUTPUT,
	OPTION_MIN_DURATION
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", "-",
			    "write here; - is standard output" },
	[OPTION_MIN_DURATION] = { "min-duration", AUXFLOW_OPTION_DURATION, 0, "TIME", NULL,
				  "leave out shorter calls, as in 10us" },
};

static const char heading[] = "thread,start_ns,duration_ns,self_ns,instructions,depth,function,"
			      "caller,image,pid,comm,partial\n";

enum {
	NUMBERS_ROOM = 8 * 21
};

struct table {
	struct listing listing;
	uint64_t shortest, rows;
	bool timeless;
};

struct row {
	struct listed_function *function, *caller; /* the latter may be NULL */
	const char *comm;
	uint64_t start, duration, self, instructions;
	int32_t pid, tid;
	uint16_t depth;
	bool is_partial;
};

struct frame {
	uint64_t instructions; /* the thread's, at the frame's start */
	uint32_t function;     /* 0 for a marker */
	uint16_t callers;
};

struct stack {
	struct frame *frames; /* by depth */
	size_t capacity;
};

static void free_stack(void *data)
{
	free(((struct stack *)data)->frames);
	free(data);
}

static bool push(const struct auxflow_move *move)
{
	struct stack *stack = move->thread->data;

	if (!stack && !(stack = move->thread->data = calloc(1, sizeof(*stack))))
		return false;
	if (move->depth >= stack->capacity &&
	    auxflow_grow(&stack->frames, &stack->capacity, move->depth + 1U, sizeof(struct frame)))
		return false;

	struct frame *frame = &stack->frames[move->depth];

	*frame = (struct frame){ .instructions = auxflow_move_detail(move)->instructions };
	if (move->kind != AUXFLOW_MOVE_OPEN) {
		frame->function = move->function;
		frame->callers = frame[-1].function ? (uint16_t)(frame[-1].callers + 1) : 0;
	}
	return true;
}

static bool add_row(struct table *table, const struct auxflow_move *move)
{
	const struct auxflow_thread *thread = move->thread;
	const struct frame *frame = &((const struct stack *)thread->data)->frames[move->depth];
	uint32_t caller = frame[-1].function;
	struct row row = {
		.function = listing_function(&table->listing, move->function),
		.caller = caller ? listing_function(&table->listing, caller) : NULL,
		.comm = thread->comm,
		.start = move->start,
		.duration = move->time - move->start,
		.self = move->self,
		.instructions = auxflow_move_detail(move)->instructions - frame->instructions,
		.pid = thread->pid,
		.tid = thread->tid,
		.depth = frame->callers,
		.is_partial = move->flags & AUXFLOW_MOVE_PARTIAL,
	};

	table->rows++;
	auxflow_text_append(&table->listing.records, &row, sizeof(row));
	return row.function && (row.caller || !caller);
}

static bool gets_row(const struct table *table, const struct auxflow_move *move)
{
	uint8_t needed = AUXFLOW_MOVE_CALLED | AUXFLOW_MOVE_WANTED;

	return (move->flags & needed) == needed && move->time - move->start >= table->shortest;
}

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct table *table = self;
	bool taken = true;

	for (const struct auxflow_move *move = moves; move < moves + count && taken; move++) {
		if (move->kind == AUXFLOW_MOVE_LEAVE)
			taken = !gets_row(table, move) || add_row(table, move);
		else if (move->kind <= AUXFLOW_MOVE_INFER)
			taken = push(move);
	}
	return taken ? listing_end_records(&table->listing, error) : auxflow_out_of_memory(error);
}

/* The function's field, and that of its image. */
static size_t describe(const struct listing *listing, const struct listed_function *listed,
		       struct auxflow_text *out)
{
	struct auxflow_image *image =
		auxflow_calls_function(listing->calls, listed->function)->image;

	auxflow_text_csv(out, auxflow_calls_name(listing->calls, listed->function));

	size_t first_size = out->length;

	auxflow_text_csv(out, image ? auxflow_image_short_name(image) : "");
	return first_size;
}

static char *put_field(char *to, uint64_t value, bool is_known)
{
	to = is_known ? put_decimal(to, value) : to;
	*to = ',';
	return to + 1;
}

static void add_numbers(const struct table *table, const struct row *row, struct auxflow_text *out)
{
	if (!auxflow_text_reserve(out, NUMBERS_ROOM))
		return;

	char *to = put_field(out->data + out->length, (uint32_t)row->tid, row->tid >= 0);

	to = put_field(to, row->start, !table->timeless);
	to = put_field(to, row->duration, !table->timeless);
	to = put_field(to, row->self, !table->timeless);
	to = put_field(to, row->instructions, true);
	out->length = (size_t)(put_field(to, row->depth, true) - out->data);
}

static void add_names(const struct listing *listing, const struct row *row,
		      struct auxflow_text *out)
{
	const struct listed_text *own = listing_text(listing, row->function);
	const struct listed_text *caller = row->caller ? listing_text(listing, row->caller) : NULL;

	out->failed |= !own || (row->caller && !caller);
	if (!own)
		return;
	auxflow_text_append(out, own->bytes, own->first_size);
	auxflow_text_append(out, ",", 1);
	if (caller)
		auxflow_text_append(out, caller->bytes, caller->first_size);
	auxflow_text_append(out, ",", 1);
	auxflow_text_append(out, own->bytes + own->first_size, own->size - own->first_size);
}

static void make_process_fields(const struct row *row, struct auxflow_text *fields)
{
	fields->length = 0;
	if (row->pid >= 0)
		auxflow_text_printf(fields, ",%d,", row->pid);
	else
		auxflow_text_string(fields, ",,");
	auxflow_text_csv(fields, row->comm);
}

static void format(const struct listing *listing, const struct auxflow_text *records, size_t size,
		   struct auxflow_text *out)
{
	struct auxflow_text process = { 0 };
	struct row row, last = { 0 };

	for (size_t at = 0; at < size; at += sizeof(row)) {
		memcpy(&row, records->data + at, sizeof(row));
		if (row.comm != last.comm || row.pid != last.pid) {
			make_process_fields(&row, &process);
			last = row;
		}
		add_numbers((const struct table *)listing, &row, out);
		add_names(listing, &row, out);
		auxflow_text_append(out, process.data, process.length);
		auxflow_text_append(out, row.is_partial ? ",1\n" : ",0\n", 3);
	}
	out->failed |= process.failed;
	auxflow_text_free(&process);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct table *table = *self;
	struct listing *listing = &table->listing;
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.weight = AUXFLOW_WEIGHT_ELAPSED_TIME,
		.self = table,
		.take = take,
		.free_data = free_stack,
		.shortest = setup->settings[OPTION_MIN_DURATION].number,
		.details = true,
		.in_shards = true,
	};

	setup->rough_order = true;
	table->shortest = calls_options.shortest;
	table->timeless = setup->trace->timeless;
	if (table->timeless && table->shortest)
		return auxflow_fail(error, "%s: its trace has no times; leave out --min-duration",
				    auxflow_session_source(setup->session)->recording->path);
	listing->format = format;
	listing->describe = describe;
	auxflow_text_string(&listing->out.text, heading);
	if (!(listing->calls = auxflow_calls_create(setup, &calls_options, error)))
		return -1;
	return auxflow_report_open(&listing->out, setup, setup->settings[OPTION_OUTPUT].text, error)
		       ? -1
		       : 1;
}

static int flush(void *self, struct auxflow_error *error)
{
	struct table *table = self;

	if (listing_finish(&table->listing, error) ||
	    auxflow_report_publish(&table->listing.out, error))
		return -1;
	auxflow_calls_warn(table->listing.calls);
	if (table->timeless)
		auxflow_warn("the trace has no clock, so the times are left empty");
	if (!table->rows)
		auxflow_warn("the table is empty: no call passes the filters");
	return 0;
}

static void destroy(void *self)
{
	listing_free(self);
}

AUXFLOW_DEFINE_PLUGIN(.name = "calls", .summary = "write a row of CSV for each call",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct table), .create = create,
		      LISTING_OPS, .write = listing_write, .flush = flush, .destroy = destroy)
