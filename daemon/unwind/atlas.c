/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/atlas.h"

#include <xxhash.h>

#include "common/macro.h"

#define BUCKET_BYTES 512
#define BUCKETS_AROUND 2

struct listed_span {
	struct span span;
	uint32_t next; /* in its bucket */
};

static const struct rule no_rule = { .kind = RULE_NONE };

struct atlas *atlas_new(const struct profile_file *file)
{
	struct atlas *atlas = calloc(1, sizeof(*atlas));

	if (!atlas)
		return NULL;
	atlas->dso = atlas_dso(atlas, file);
	atlas->unknown.rule = &no_rule;
	atlas->unknown.function = atlas_function(atlas, atlas->dso, PROFILE_UNKNOWN);
	if (atlas->unknown.function)
		return atlas;
	atlas_free(atlas);
	return NULL;
}

static void free_all(struct registry *registry)
{
	ARRAY_FOREACH(entry, registry)
		free(entry->object);
	registry_deinit(registry);
}

void atlas_free(struct atlas *atlas)
{
	if (!atlas)
		return;
	ARRAY_FOREACH(chunk, &atlas->chunks)
		free(*chunk);
	array_deinit(&atlas->chunks);
	array_deinit(&atlas->spans);
	idmap_deinit(&atlas->site_ids);
	idmap_deinit(&atlas->span_ids);
	free_all(&atlas->functions);
	free_all(&atlas->dsos);
	interner_deinit(&atlas->rules);
	free(atlas);
}

/* Returns zeroed memory that the registry has under the key. */
static void *add_object(struct atlas *atlas, struct registry *registry, uint64_t key, size_t size)
{
	CLEANUP_FREE void *object = calloc(1, size);

	if (!object || registry_add(registry, key, object) < 0)
		return NULL;
	atlas->name_bytes += size;
	return TAKE_PTR(object);
}

const struct dso *atlas_dso(struct atlas *atlas, const struct profile_file *file)
{
	size_t path_bytes = strlen(file->path) + 1, id_bytes = strlen(file->build_id) + 1;
	uint64_t key =
		XXH3_64bits_withSeed(file->build_id, id_bytes, file->kind * 2U + file->is_gone);

	key = XXH3_64bits_withSeed(file->path, path_bytes, key);
	struct dso *dso = registry_get(&atlas->dsos, key);
	if (dso)
		return dso;
	dso = add_object(atlas, &atlas->dsos, key, sizeof(*dso) + path_bytes + id_bytes);
	if (!dso)
		return NULL;

	char *text = (char *)(dso + 1);
	*dso = (struct dso){ .file = *file, .key = key };
	dso->file.path = memcpy(text, file->path, path_bytes);
	dso->file.build_id = memcpy(text + path_bytes, file->build_id, id_bytes);
	return dso;
}

struct function *atlas_function(struct atlas *atlas, const struct dso *dso, const char *name)
{
	if (!dso)
		return NULL;

	size_t length = strnlen(name, PROFILE_MAX_STRING_BYTES);
	uint64_t key = XXH3_64bits_withSeed(name, length, dso->key);
	struct function *function = registry_get(&atlas->functions, key);
	if (function)
		return function;

	function = add_object(atlas, &atlas->functions, key, sizeof(*function) + length + 1);
	if (function) {
		function->dso = dso;
		function->key = key;
		memcpy(function->name, name, length);
	}
	return function;
}

const struct rule *atlas_rule(struct atlas *atlas, const struct rule *rule)
{
	uint32_t id = interner_add(&atlas->rules, rule, rule_size(rule));

	return id ? interner_get(&atlas->rules, id).bytes : NULL;
}

int atlas_add_span(struct atlas *atlas, uint64_t offset, const struct span *span)
{
	uint64_t bucket = offset / BUCKET_BYTES;
	uint64_t first = MAX(span->start / BUCKET_BYTES, bucket - MIN(bucket, BUCKETS_AROUND));
	uint64_t last = MIN((span->end - 1) / BUCKET_BYTES, bucket + BUCKETS_AROUND);

	for (bucket = first; bucket <= last; bucket++) {
		struct listed_span listed = { *span, idmap_get(&atlas->span_ids, bucket) };

		if (array_push(&atlas->spans, listed) < 0 ||
		    idmap_put(&atlas->span_ids, bucket, (uint32_t)atlas->spans.n) < 0)
			return -ENOMEM;
	}
	return 0;
}

struct site *atlas_add_site(struct atlas *atlas, uint64_t offset, const struct span *span)
{
	uint32_t index = atlas->n_sites;

	if (index / ATLAS_CHUNK_SITES == atlas->chunks.n) {
		struct site *chunk = malloc(ATLAS_CHUNK_SITES * sizeof(*chunk));

		if (!chunk || array_push(&atlas->chunks, chunk) < 0) {
			free(chunk);
			return NULL;
		}
	}
	if (idmap_put(&atlas->site_ids, offset, index + 1) < 0)
		return NULL;
	atlas->n_sites++;

	struct site *site =
		&atlas->chunks.items[index / ATLAS_CHUNK_SITES][index % ATLAS_CHUNK_SITES];
	*site = (struct site){
		.rule = span->rule,
		.function = span->function,
		.address = span->has_addresses ? offset + span->to_address : 0,
	};
	return site;
}

struct site *atlas_derive_site(struct atlas *atlas, uint64_t offset)
{
	for (uint32_t id = idmap_get(&atlas->span_ids, offset / BUCKET_BYTES); id != 0;) {
		const struct listed_span *listed = &atlas->spans.items[id - 1];

		if (listed->span.start <= offset && offset < listed->span.end)
			return atlas_add_site(atlas, offset, &listed->span);
		id = listed->next;
	}
	return NULL;
}

size_t atlas_size_bytes(const struct atlas *atlas)
{
	size_t n_slots =
		atlas->site_ids.mask + atlas->span_ids.mask + atlas->functions.positions.mask;

	return sizeof(*atlas) + n_slots * sizeof(struct idmap_slot) +
	       atlas->chunks.n * ATLAS_CHUNK_SITES * sizeof(struct site) +
	       atlas->spans.n * sizeof(struct listed_span) +
	       atlas->functions.n * sizeof(struct registry_entry) + atlas->name_bytes +
	       atlas->rules.size_bytes;
}
