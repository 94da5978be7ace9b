#include "script/cache/store.h"

#include <stdlib.h>

enum {
	ALIGNMENT = 8,
	BUCKETS = 1 << 16
};

_Static_assert(STORE_OVERREAD <= PAGES_OVERREAD, "what follows the last entry must be readable");

struct keyed_entry {
	struct keyed_entry *next;
	struct store_key key;
	_Alignas(ALIGNMENT) char data[];
};

/* A table of sites. It is kept out of the huge pages, so only the part in use takes memory. */
struct block {
	struct block *previous;
	_Alignas(ALIGNMENT) char bytes[];
};

struct store {
	uint64_t generation;
	_Atomic(struct keyed_entry *) buckets[BUCKETS];

	atomic_uint references;
	struct auxflow_pages pages;
	size_t limit;
	_Atomic size_t block_bytes;
	pthread_mutex_t lock; /* guards the blocks */
	struct block *blocks;
};

static void put_store(struct store *store)
{
	if (!store || --store->references)
		return;
	while (store->blocks) {
		struct block *block = store->blocks;

		store->blocks = block->previous;
		free(block);
	}
	auxflow_pages_free(&store->pages);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

static struct store *create_store(uint64_t generation, size_t limit)
{
	struct store *store = calloc(1, sizeof(*store));

	if (!store)
		return NULL;
	store->generation = generation;
	store->limit = limit;
	store->references = 1;
	pthread_mutex_init(&store->pages.lock, NULL);
	pthread_mutex_init(&store->lock, NULL);
	return store;
}

static bool has_room(const struct store *store)
{
	return store->pages.size + store->block_bytes < store->limit;
}

static bool is_usable(const struct store *store, uint64_t generation)
{
	return store && store->generation == generation && has_room(store);
}

bool store_is_usable(const struct store_user *user, uint64_t generation)
{
	return is_usable(user->store, generation);
}

bool store_acquire(struct store_user *user, struct store_owner *owner, uint64_t generation)
{
	store_release(user);
	pthread_mutex_lock(&owner->lock);
	if (!is_usable(owner->current, generation)) {
		put_store(owner->current);
		owner->current = create_store(generation, owner->limit);
	}
	user->store = owner->current;
	if (user->store) {
		user->store->references++;
		user->share.pages = &user->store->pages;
	}
	pthread_mutex_unlock(&owner->lock);
	return user->store;
}

void store_release(struct store_user *user)
{
	put_store(user->store);
	*user = (struct store_user){ 0 };
}

void store_owner_free(struct store_owner *owner)
{
	put_store(owner->current);
	owner->current = NULL;
}

/* The caller holds the lock. */
static void *add_block(struct store *store, size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		return NULL;
	block->previous = store->blocks;
	store->blocks = block;
	store->block_bytes += size;
	return block->bytes;
}

/* Returns what *@slot points to, after making that of @size zeroes if need be. */
static void *make_once(struct store *store, _Atomic(void *) *slot, size_t size)
{
	if (*slot)
		return *slot;
	pthread_mutex_lock(&store->lock);
	if (!*slot && has_room(store))
		*slot = add_block(store, size);
	pthread_mutex_unlock(&store->lock);
	return *slot;
}

static void *take(struct store_user *user, size_t size)
{
#ifdef __SANITIZE_THREAD__
	/* What is read beyond an entry is never used, yet would count as a race with the next. */
	size += STORE_OVERREAD;
#endif
	return has_room(user->store) ? auxflow_share_take(&user->share, size) : NULL;
}

static _Atomic(struct keyed_entry *) *bucket_of(struct store *store, const struct store_key *key)
{
	return &store->buckets[auxflow_hash_bytes(0, key, sizeof(*key)) % BUCKETS];
}

static void *find_in_chain(struct keyed_entry *entry, const struct store_key *key)
{
	while (entry && memcmp(&entry->key, key, sizeof(*key)))
		entry = entry->next;
	return entry ? entry->data : NULL;
}

const void *store_find(const struct store_user *user, const struct store_key *key)
{
	return find_in_chain(*bucket_of(user->store, key), key);
}

/* Returns the data of @entry, or that of an equal one which another thread has added first. */
static void *publish(struct store *store, struct keyed_entry *entry, const struct store_key *key)
{
	_Atomic(struct keyed_entry *) *bucket = bucket_of(store, key);
	void *earlier;

	entry->key = *key;
	entry->next = *bucket;
	while (!(earlier = find_in_chain(entry->next, key)))
		if (atomic_compare_exchange_weak(bucket, &entry->next, entry))
			return entry->data;
	return earlier;
}

const void *store_add(struct store_user *user, const struct store_key *key, const void *data,
		      size_t size)
{
	struct keyed_entry *entry = take(user, sizeof(*entry) + size);

	if (!entry)
		return NULL;
	memcpy(entry->data, data, size);
	return publish(user->store, entry, key);
}

struct site_table *store_site_table(struct store_user *user, const struct store_key *key)
{
	void *none = NULL, *slot = (void *)store_add(user, key, &none, sizeof(none));

	return slot ? make_once(user->store, slot, sizeof(struct site_table)) : NULL;
}

const void *site_table_add(struct store_user *user, struct site_table *table, uint32_t site,
			   const void *data, size_t size)
{
	struct site_page *page =
		site < SITES_PER_PAGE ? &table->first
				      : make_once(user->store, &table->pages[site / SITES_PER_PAGE],
						  sizeof(*page));
	void *entry = page ? take(user, size) : NULL;

	if (entry)
		atomic_store_explicit(&page->entries[site % SITES_PER_PAGE],
				      memcpy(entry, data, size), memory_order_release);
	return entry;
}
