/* A search for a symbol by its name, which only tests need. */
#ifndef TESTS_MACHINE_SYMBOL_NAMED_H
#define TESTS_MACHINE_SYMBOL_NAMED_H

#include <private/image.h>
#include <string.h>

static inline const struct auxflow_symbol *symbol_named(struct auxflow_image *image,
							const char *name)
{
	const struct auxflow_symbol *symbol = auxflow_image_next_symbol(image, NULL);

	while (symbol && strcmp(auxflow_symbol_name(symbol), name))
		symbol = auxflow_image_next_symbol(image, symbol);
	return symbol;
}

#endif
