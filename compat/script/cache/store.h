/*
 * The memory that holds cached text for all threads. Entries are only added and never change, so
 * any thread finds them without a lock. An entry lives as long as the finder holds the store.
 */
#ifndef COMPAT_SCRIPT_CACHE_STORE_H
#define COMPAT_SCRIPT_CACHE_STORE_H

#include <auxflow/util.h>
#include <private/pages.h>
#include <stdatomic.h>

/* So many bytes after the end of an entry may be read, which lets text move in whole blocks. */
#define STORE_OVERREAD 288

#define SITES_PER_PAGE (1U << 18)

/* Hands out the store that is in use, and replaces it once it is full or out of date. */
struct store_owner {
	pthread_mutex_t lock;
	struct store *current;
	size_t limit; /* of one store, in bytes */
};

#define STORE_OWNER_INITIALIZER                                                                    \
	((struct store_owner){ .lock = PTHREAD_MUTEX_INITIALIZER, .limit = 128 << 20 })

/* One thread's hold on a store, and the share of it that only this thread fills. */
struct store_user {
	struct store *store; /* NULL if it holds none */
	struct auxflow_share share;
};

/* What an entry without a site is found by. The caller gives the words their meaning. */
struct store_key {
	uint64_t words[8];
};

struct site_page {
	_Atomic(const void *) entries[SITES_PER_PAGE];
};

/* Few recordings have more sites than the first page holds, so that one is nearest at hand. */
struct site_table {
	struct site_page first;
	_Atomic(void *) pages[UINT32_MAX / SITES_PER_PAGE + 1]; /* each a struct site_page */
};

/* Whether @user holds a store that has room and was made for this @generation of layouts. */
bool store_is_usable(const struct store_user *user, uint64_t generation);
/* Trades what @user holds for such a store. Returns false if out of memory. */
bool store_acquire(struct store_user *user, struct store_owner *owner, uint64_t generation);
void store_release(struct store_user *user);
void store_owner_free(struct store_owner *owner);

/* These return NULL if there is no such entry. */
const void *store_find(const struct store_user *user, const struct store_key *key);

static inline const void *site_table_find(const struct site_table *table, uint32_t site)
{
	if (__builtin_expect(site < SITES_PER_PAGE, true))
		return atomic_load_explicit(&table->first.entries[site], memory_order_acquire);

	const struct site_page *page = table->pages[site / SITES_PER_PAGE];

	return page ? page->entries[site % SITES_PER_PAGE] : NULL;
}

/*
 * These return a copy of @data, aligned to 8 bytes, or NULL if there is no room for it. Threads
 * that race to add one entry must bring data that can stand for each other.
 */
const void *store_add(struct store_user *user, const struct store_key *key, const void *data,
		      size_t size);
const void *site_table_add(struct store_user *user, struct site_table *table, uint32_t site,
			   const void *data, size_t size);

/* The table under @key, which starts empty. NULL if there is no room for it. */
struct site_table *store_site_table(struct store_user *user, const struct store_key *key);

#endif
