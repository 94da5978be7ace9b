#include "listing.h"

#include "lines.h"
#include <auxflow/x86.h>
#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_INSTRUCTION 16
/* A symbol without a size can reach very far. No more than this is listed after what ran. */
#define LONGEST_TAIL (1 << 16)

struct search {
	struct listings *listings;
	struct report *report;
	const struct auxflow_counted_image *image;
	size_t first_listing; /* of this image */
	struct auxflow_text name;
};

void name_address(struct auxflow_text *text, const struct auxflow_counted_image *image,
		  uint64_t address)
{
	struct auxflow_counted_function function = auxflow_counted_function(image, address);

	auxflow_counted_name(text, image, &function);
	if (address > function.start)
		auxflow_text_printf(text, "+%#" PRIx64, address - function.start);
	auxflow_text_append(text, "", 1);
}

/* Sets the instruction's kind, and returns its length, or 0 if it is none. */
static unsigned classify(const struct auxflow_counted_image *image, struct listed_instruction *item)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	uint64_t address = item->counts.address;
	int size = auxflow_counted_code(image, address, bytes, sizeof(bytes));
	struct auxflow_x86_instruction kind;

	if (size <= 0 ||
	    !auxflow_x86_decode(bytes, (size_t)size, auxflow_image_is_64_bit(image->image), &kind))
		return 0;
	item->is_conditional = kind.branch == AUXFLOW_X86_CONDITIONAL;
	item->is_indirect = kind.branch == AUXFLOW_X86_INDIRECT &&
			    !(kind.flags & (AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_SYSCALL |
					    AUXFLOW_FLAG_INTERRUPT));
	if (kind.branch == AUXFLOW_X86_DIRECT || item->is_conditional)
		item->target = address + kind.length + (uint64_t)(int64_t)kind.displacement;
	return kind.length;
}

/* Returns the address after it, or 0 if out of memory. */
static uint64_t add_instruction(struct search *search, struct listing *listing,
				const struct auxflow_counted_instruction *counts, bool with_lines)
{
	const struct auxflow_counted_image *image = search->image;
	struct listed_instruction item = { *counts,
					   .source = with_lines ? line_at(image, counts->address)
								: NULL };
	size_t branch = auxflow_counted_first_branch(image, counts->address);
	struct auxflow_text text = { 0 };
	unsigned length = classify(image, &item);

	auxflow_counted_disassemble(&text, image, counts->address);
	item.branches = &image->branches[branch];
	item.branch_count = auxflow_counted_first_branch(image, counts->address + 1) - branch;
	if (!(item.text = report_keep(search->report, &text)) ||
	    auxflow_grow(&listing->items, &listing->capacity, listing->count + 1, sizeof(item)))
		return 0;
	listing->items[listing->count++] = item;
	cost_add(&listing->cost,
		 &(struct auxflow_cost){ counts->ran, counts->cycles, counts->time });
	return counts->address + (length ? length : 1);
}

/* Lists a part of a function, in which the image's instructions from @next to @end have run. */
static int add_part(struct search *search, struct listing *listing, uint64_t start, size_t next,
		    size_t end)
{
	const struct auxflow_counted_image *image = search->image;
	const struct auxflow_counted_instruction *ran = image->instructions;
	uint64_t address = start, limit = ran[end - 1].address + LONGEST_TAIL;
	bool with_lines = has_lines(image);

	while (next < end || (start && address < limit &&
			      auxflow_counted_function(image, address).start == start)) {
		/* A jump may lead into the middle of an instruction, as past a lock prefix. */
		bool has_run = next < end && (!start || ran[next].address <= address);
		struct auxflow_counted_instruction idle = { .address = address };

		if (!(address = add_instruction(search, listing, has_run ? &ran[next++] : &idle,
						with_lines)))
			return -1;
	}
	return 0;
}

/* GCC names a cold part "f.cold" or "f.cold.1". Returns whether it has cut that off. */
static bool cut_cold_suffix(char *name)
{
	char *cold = strstr(name, ".cold");

	if (!cold || (cold[5] && cold[5] != '.'))
		return false;
	*cold = 0;
	return true;
}

/* A label such as "step (prog, a.c)" stands for all the functions of its name. */
static bool is_chosen(const char *chosen, const char *name, const struct auxflow_symbol *symbol)
{
	size_t length = strlen(name);

	return name_matches(name, chosen) ||
	       (symbol && !strcmp(auxflow_symbol_name(symbol), chosen)) ||
	       (!strncmp(chosen, name, length) && !strncmp(chosen + length, " (", 2));
}

/* A cold part joins the image's function of its name. Returns NULL if out of memory. */
static struct listing *listing_for(struct search *search, bool is_cold)
{
	struct listings *listings = search->listings;
	const char *name = search->name.data;

	for (size_t i = search->first_listing; i < listings->count; i++) {
		struct listing *listing = &listings->items[i];

		if (!strcmp(listing->name, name) && (is_cold || !listing->has_entry)) {
			listing->has_entry |= !is_cold;
			return listing;
		}
	}
	if (auxflow_grow(&listings->items, &listings->capacity, listings->count + 1,
			 sizeof(*listings->items)) ||
	    !(name = auxflow_arena_string(&search->report->arena, name)))
		return NULL;
	listings->items[listings->count] =
		(struct listing){ search->image, name, .has_entry = !is_cold };
	return &listings->items[listings->count++];
}

static int consider(struct search *search, const struct auxflow_counted_function *function,
		    size_t first, size_t end)
{
	search->name.length = 0;
	auxflow_counted_name(&search->name, search->image, function);
	auxflow_text_append(&search->name, "", 1);
	if (search->name.failed)
		return -1;

	bool is_cold = cut_cold_suffix(search->name.data);

	if (!is_chosen(search->report->chosen, search->name.data, function->symbol))
		return 0;

	struct listing *listing = listing_for(search, is_cold);

	return listing ? add_part(search, listing, function->start, first, end) : -1;
}

static int search_image(struct search *search)
{
	const struct auxflow_counted_image *image = search->image;
	struct auxflow_counted_function function = { 0 };
	size_t first = 0;

	for (size_t i = 0; i < image->instruction_count; i++) {
		struct auxflow_counted_function here =
			auxflow_counted_function(image, image->instructions[i].address);

		if (i && here.start == function.start)
			continue;
		if (i && consider(search, &function, first, i))
			return -1;
		function = here;
		first = i;
	}
	return image->instruction_count
		       ? consider(search, &function, first, image->instruction_count)
		       : 0;
}

int listings_find(struct listings *listings, struct report *report,
		  const struct auxflow_counts_totals *totals)
{
	struct search search = { listings, .report = report };
	int result = 0;

	for (size_t i = 0; !result && i < totals->image_count; i++) {
		search.image = &totals->images[i];
		search.first_listing = listings->count;
		result = search_image(&search);
	}
	auxflow_text_free(&search.name);
	return result;
}

void listings_free(struct listings *listings)
{
	for (size_t i = 0; i < listings->count; i++)
		free(listings->items[i].items);
	free(listings->items);
}

static int by_address(const void *address, const void *item)
{
	return COMPARE(*(const uint64_t *)address,
		       ((const struct listed_instruction *)item)->counts.address);
}

size_t listing_index(const struct listing *listing, uint64_t address)
{
	const struct listed_instruction *found = bsearch(&address, listing->items, listing->count,
							 sizeof(*listing->items), by_address);

	return found ? (size_t)(found - listing->items) : listing->count;
}
