#include "optimizers.h"

#include <auxflow/x86.h>
#include <stdlib.h>

/* The message has room for about so many bytes of names. */
#define LONGEST_LIST 700
#define SMALL_FUNCTION 64

struct export
{
	const struct auxflow_counted_image *image;
	struct auxflow_counted_layout layout;
	uint64_t *returned; /* for each range: how often it began with a return */
};

/* The optimizers know nothing of the kernel, and take a system call for any other instruction. */
static bool is_exported(const struct auxflow_counted_branch *branch)
{
	return !(branch->flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT));
}

static bool stays_in_image(const struct export *export, const struct auxflow_counted_branch *branch)
{
	return branch->to_image == export->image->image;
}

static void format_bolt_branches(const void *argument, size_t first, size_t end,
				 struct auxflow_text *text)
{
	const struct export *export = argument;

	for (size_t i = first; i < end; i++) {
		const struct auxflow_counted_branch *branch = &export->image->branches[i];

		if (!is_exported(branch))
			continue;
		auxflow_text_string(text, "B ");
		text_hexadecimal(text, branch->from, ' ');
		text_hexadecimal(text, stays_in_image(export, branch) ? branch->to : 0, ' ');
		text_decimal(text, branch->count, ' ');
		/* The trace does not say which branches were mispredicted. */
		auxflow_text_string(text, "0\n");
	}
}

static void add_bolt_range(struct auxflow_text *text, const char *kind,
			   const struct auxflow_counted_range *range, uint64_t count)
{
	if (!count)
		return;
	auxflow_text_string(text, kind);
	text_hexadecimal(text, range->start, ' ');
	text_hexadecimal(text, range->end, ' ');
	text_decimal(text, count, '\n');
}

static bool is_stub(const struct export *export, uint64_t address)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(export->layout.stubs); i++)
		if (address >= export->layout.stubs[i].start &&
		    address < export->layout.stubs[i].end)
			return true;
	return false;
}

/*
 * A range within one basic block tells BOLT nothing. Without relocations it cannot follow a
 * function that ends in an indirect jump, as small ones often do, and would report such a range as
 * a mismatch.
 */
static bool is_in_one_small_block(const struct auxflow_counted_image *image, size_t index)
{
	const struct auxflow_counted_range *range = &image->ranges[index];
	struct auxflow_counted_function function = auxflow_counted_function(image, range->start);
	uint64_t size =
		function.symbol ? function.symbol->end - function.symbol->start : UINT64_MAX;
	uint8_t code[SMALL_FUNCTION];
	struct auxflow_x86_instruction instruction = { 0 };

	if (size > sizeof(code) || range->end >= function.start + size ||
	    (index + 1 < image->range_count && range[1].start <= range->end) ||
	    auxflow_counted_code(image, function.start, code, (int)size) != (int)size)
		return false;
	for (uint64_t at = 0; at < size; at += instruction.length) {
		if (!auxflow_x86_decode(code + at, size - at, auxflow_image_is_64_bit(image->image),
					&instruction))
			return false;

		uint64_t next = function.start + at + instruction.length;
		uint64_t target = next + (uint64_t)(int64_t)instruction.displacement;

		if (instruction.branch != AUXFLOW_X86_NO_BRANCH &&
		    ((next > range->start && next <= range->end) ||
		     (target > range->start && target <= range->end)))
			return false;
	}
	return true;
}

/* From "f", BOLT learns that the block of the call before the range has led into it. */
static void format_bolt_ranges(const void *argument, size_t first, size_t end,
			       struct auxflow_text *text)
{
	const struct export *export = argument;

	for (size_t i = first; i < end; i++) {
		const struct auxflow_counted_range *range = &export->image->ranges[i];

		/* perf2bolt does not look into stubs, and would report their ranges as mismatches.
		 */
		if (is_stub(export, range->start))
			continue;
		if (!is_in_one_small_block(export->image, i))
			add_bolt_range(text, "F ", range, range->count - export->returned[i]);
		add_bolt_range(text, "f ", range, export->returned[i]);
	}
}

static int by_start(const void *address, const void *range)
{
	return COMPARE(*(const uint64_t *)address,
		       ((const struct auxflow_counted_range *)range)->start);
}

/* It does not matter which of the ranges that begin at its target get a return. */
static void share_return(struct export *export, const struct auxflow_counted_branch *branch)
{
	const struct auxflow_counted_range *all = export->image->ranges;
	size_t count = export->image->range_count;
	const struct auxflow_counted_range *found =
		bsearch(&branch->to, all, count, sizeof(*all), by_start);
	uint64_t left = branch->count;

	if (!found)
		return;
	while (found > all && found[-1].start == branch->to)
		found--;
	for (size_t i = (size_t)(found - all); left && i < count && all[i].start == branch->to;
	     i++) {
		uint64_t room = all[i].count - export->returned[i];

		export->returned[i] += left < room ? left : room;
		left -= left < room ? left : room;
	}
}

static int write_bolt(struct report *report, struct export *export, struct auxflow_error *error)
{
	const struct auxflow_counted_image *image = export->image;

	export->returned =
		auxflow_arena_alloc(&report->arena, (image->range_count + 1) * sizeof(uint64_t));
	if (!export->returned)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < image->branch_count; i++) {
		const struct auxflow_counted_branch *branch = &image->branches[i];

		if (branch->flags & AUXFLOW_FLAG_RETURN && is_exported(branch) &&
		    stays_in_image(export, branch))
			share_return(export, branch);
	}
	if (report_write_items(report, image->branch_count, format_bolt_branches, export, error))
		return -1;
	return report_write_items(report, image->range_count, format_bolt_ranges, export, error);
}

static void format_llvm_ranges(const void *argument, size_t first, size_t end,
			       struct auxflow_text *text)
{
	const struct export *export = argument;

	for (size_t i = first; i < end; i++) {
		const struct auxflow_counted_range *range = &export->image->ranges[i];

		text_hexadecimal(text, range->start - export->layout.code_start, '-');
		text_hexadecimal(text, range->last - export->layout.code_start, ':');
		text_decimal(text, range->count, '\n');
	}
}

/* Of the branches from other images, only those that enter a function are of use. */
static bool is_for_llvm(const struct export *export, const struct auxflow_counted_branch *branch)
{
	return is_exported(branch) && stays_in_image(export, branch) &&
	       (branch->from || !(branch->flags & AUXFLOW_FLAG_RETURN));
}

static void format_llvm_branches(const void *argument, size_t first, size_t end,
				 struct auxflow_text *text)
{
	/* llvm-profgen's address for code outside the binary. It adds the base, which wraps. */
	static const uint64_t outside = 1;
	const struct export *export = argument;

	for (size_t i = first; i < end; i++) {
		const struct auxflow_counted_branch *branch = &export->image->branches[i];

		if (!is_for_llvm(export, branch))
			continue;
		text_hexadecimal(
			text, (branch->from ? branch->from : outside) - export->layout.code_start,
			'-');
		auxflow_text_string(text, ">");
		text_hexadecimal(text, branch->to - export->layout.code_start, ':');
		text_decimal(text, branch->count, '\n');
	}
}

static int write_llvm(struct report *report, struct export *export, struct auxflow_error *error)
{
	const struct auxflow_counted_image *image = export->image;
	size_t branches = 0;

	for (size_t i = 0; i < image->branch_count; i++)
		branches += is_for_llvm(export, &image->branches[i]);
	text_decimal(&report->out.text, image->range_count, '\n');
	if (report_write_items(report, image->range_count, format_llvm_ranges, export, error))
		return -1;
	text_decimal(&report->out.text, branches, '\n');
	return report_write_items(report, image->branch_count, format_llvm_branches, export, error);
}

/* The short name is what users would type, unless another candidate has it too. */
static const char *name_for_dsos(const struct auxflow_counts_totals *totals, size_t index)
{
	struct auxflow_image *image = totals->images[index].image;

	for (size_t i = 0; i < totals->image_count; i++)
		if (i != index && !strcmp(auxflow_image_short_name(totals->images[i].image),
					  auxflow_image_short_name(image)))
			return auxflow_image_name(image);
	return auxflow_image_short_name(image);
}

static int list_candidates(struct report *report, const struct auxflow_counts_totals *totals,
			   size_t wanted, struct auxflow_error *error)
{
	struct auxflow_text list = { 0 };
	size_t left_out = 0;

	for (size_t i = 0; i < totals->image_count; i++) {
		if (wanted && !totals->images[i].is_wanted)
			continue;
		if (list.length > LONGEST_LIST) {
			left_out++;
			continue;
		}
		auxflow_text_string(&list, list.length ? ", " : "");
		auxflow_text_plain(&list, name_for_dsos(totals, i), "");
	}
	if (left_out)
		auxflow_text_printf(&list, " and %zu more, which \"profile --sort image\" lists",
				    left_out);

	const char *names = report_keep(report, &list);

	if (!names)
		return auxflow_out_of_memory(error);
	if (!*names)
		return auxflow_fail(error, "%s: none of its traced code passes the filters",
				    report->recording);
	return auxflow_fail(
		error, "%s: this format is for one image, and %s; give --dsos one of: %s",
		report->recording, wanted ? "several ran" : "none passes the filters", names);
}

int write_for_optimizer(struct report *report, struct auxflow_counts *counts,
			const struct auxflow_counts_totals *totals, struct auxflow_error *error)
{
	struct export export = { 0 };
	size_t wanted = 0;

	for (size_t i = 0; i < totals->image_count; i++) {
		if (totals->images[i].is_wanted && !wanted++)
			export.image = &totals->images[i];
	}
	if (wanted != 1)
		return list_candidates(report, totals, wanted, error);
	if (!auxflow_counted_layout(export.image, &export.layout))
		return auxflow_fail(error, "%s: the optimizer needs an ELF file, and %s has none",
				    report->recording, auxflow_image_name(export.image->image));
	if (auxflow_counts_read(counts, error))
		return -1;
	return report->format == FORMAT_BOLT ? write_bolt(report, &export, error)
					     : write_llvm(report, &export, error);
}
