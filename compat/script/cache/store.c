#include "script/cache/store.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	ALIGNMENT = 8,
	BUCKETS = 1 << 16,
	SHARE_SIZE = 32 << 10, /* what a thread takes for itself at a time */
	BLOCK_SIZE = 2 << 20,  /* that of a huge page */
};

struct keyed_entry {
	struct keyed_entry *next;
	struct store_key key;
	_Alignas(ALIGNMENT) char data[];
};

struct block {
	struct block *previous;
	_Alignas(ALIGNMENT) char bytes[];
};

struct store {
	uint64_t generation;
	atomic_bool full;
	_Atomic(struct keyed_entry *) buckets[BUCKETS];

	atomic_uint references;
	pthread_mutex_t lock; /* guards the members below */
	struct block *blocks;
	char *next, *end;
	size_t size, limit;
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
	pthread_mutex_init(&store->lock, NULL);
	return store;
}

static bool is_usable(const struct store *store, uint64_t generation)
{
	return store && store->generation == generation &&
	       !atomic_load_explicit(&store->full, memory_order_relaxed);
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
	if (user->store)
		user->store->references++;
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
static bool may_grow(struct store *store)
{
	store->full = store->size >= store->limit;
	return !store->full;
}

static void *keep_block(struct store *store, struct block *block, size_t size)
{
	if (!block)
		return NULL;
	block->previous = store->blocks;
	store->blocks = block;
	store->size += size;
	return block->bytes;
}

/* Huge pages save most page faults and TLB misses. A short run needs only part of one block. */
static bool add_block(struct store *store)
{
	struct block *block = may_grow(store) ? aligned_alloc(BLOCK_SIZE, BLOCK_SIZE) : NULL;

	if (!block)
		return false;
	if (store->next)
		madvise(block, BLOCK_SIZE, MADV_HUGEPAGE);
	store->next = keep_block(store, block, BLOCK_SIZE);
	store->end = (char *)block + BLOCK_SIZE - STORE_OVERREAD;
	return true;
}

/* Returns what *@slot points to, after making that of @size zeroes if need be. Only the part that
 * is used takes memory. */
static void *make_once(struct store *store, _Atomic(void *) *slot, size_t size)
{
	if (*slot)
		return *slot;
	pthread_mutex_lock(&store->lock);
	if (!*slot && may_grow(store))
		*slot = keep_block(store, calloc(1, sizeof(struct block) + size), size);
	pthread_mutex_unlock(&store->lock);
	return *slot;
}

static void *take_shared(struct store *store, size_t size)
{
	void *memory = NULL;

	assert(size <= BLOCK_SIZE / 2);
	pthread_mutex_lock(&store->lock);
	if ((size_t)(store->end - store->next) >= size || add_block(store)) {
		memory = store->next;
		store->next += size;
	}
	pthread_mutex_unlock(&store->lock);
	return memory;
}

static void *take(struct store_user *user, size_t size)
{
#ifdef __SANITIZE_THREAD__
	/* What is read beyond an entry is never used, yet it would count as a race with the next.
	 */
	size += STORE_OVERREAD;
#endif
	size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (size > SHARE_SIZE / 8)
		return take_shared(user->store, size);
	if ((size_t)(user->end - user->next) < size) {
		char *share = take_shared(user->store, SHARE_SIZE);

		if (!share)
			return NULL;
		user->next = share;
		user->end = share + SHARE_SIZE;
	}
	user->next += size;
	return user->next - size;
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
