/* Turns mangled names into those that perf prints. Any thread may call these functions. */
#ifndef SYMBOLS_TABLE_DEMANGLE_H
#define SYMBOLS_TABLE_DEMANGLE_H

enum demangling {
	DEMANGLE_NOTHING,
	DEMANGLE_NAMES,
	DEMANGLE_SIGNATURES,
	DEMANGLE_ALL_RUST, /* and signatures */
};

/* C++, Rust, OCaml or Java. Returns a string to be freed, or NULL if @name stays as it is. */
char *demangle_symbol(const char *name, enum demangling style);
/* Rust in either scheme, also where perf leaves it mangled. The result is as above. */
char *demangle_rust(const char *name);

#endif
