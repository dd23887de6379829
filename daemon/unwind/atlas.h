/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * What is known of one file's code: for each offset that was asked about, its function and its
 * unwind rule. An atlas only grows, and what it hands out never moves. To forget, the owner
 * replaces it whole.
 */

#include "common/interner.h"
#include "common/profile/model.h"
#include "common/registry.h"
#include "common/resolver/rule.h"

#define SITE_N_MEMOS 2

struct dso {
	struct profile_file file;
	uint64_t key; /* of all of `file` */
};

struct function {
	const struct dso *dso;
	uint64_t key;    /* of the DSO and the name */
	uint32_t traits; /* enum kernel_trait */
	char name[];
};

/* Where a session notes the id that its profile has for a site. */
struct site_memo {
	uint32_t token;
	uint32_t frame;
};

/* One code address. */
struct site {
	const struct rule *rule;
	const struct function *function;
	uint64_t address; /* within its file, or within its function for generated code */
	struct site_memo memos[SITE_N_MEMOS];
};

/* What holds for the offsets from `start` up to `end`. */
struct span {
	uint64_t start;
	uint64_t end;
	uint64_t to_address;
	bool has_addresses; /* or else they would tell where the process keeps its code */
	const struct rule *rule;
	const struct function *function;
};

#define ATLAS_CHUNK_SITES 64

struct atlas {
	struct idmap site_ids; /* by offset */
	ARRAY(struct site *) chunks;
	uint32_t n_sites;
	struct idmap span_ids; /* the latest span of each bucket of offsets */
	ARRAY(struct listed_span) spans;
	struct registry functions;
	struct registry dsos;
	struct interner rules;
	size_t name_bytes;

	const struct dso *dso;
	struct site unknown; /* stands for any offset that has no answer */

	struct atlas *next_retired;
	uint64_t retired_at;
};

/* Everything here that allocates returns NULL, or -ENOMEM, if it cannot. */
struct atlas *atlas_new(const struct profile_file *file);
void atlas_free(struct atlas *atlas);

const struct dso *atlas_dso(struct atlas *atlas, const struct profile_file *file);
struct function *atlas_function(struct atlas *atlas, const struct dso *dso, const char *name);
const struct rule *atlas_rule(struct atlas *atlas, const struct rule *rule);

/* Keeps a span for the offsets near `offset`, which lies in it. */
int atlas_add_span(struct atlas *atlas, uint64_t offset, const struct span *span);
struct site *atlas_add_site(struct atlas *atlas, uint64_t offset, const struct span *span);

/* Makes the site if a span covers the offset. */
struct site *atlas_derive_site(struct atlas *atlas, uint64_t offset);

static inline struct site *atlas_site(struct atlas *atlas, uint64_t offset)
{
	uint32_t id = idmap_get(&atlas->site_ids, offset);

	if (id-- == 0)
		return atlas_derive_site(atlas, offset);
	return &atlas->chunks.items[id / ATLAS_CHUNK_SITES][id % ATLAS_CHUNK_SITES];
}

size_t atlas_size_bytes(const struct atlas *atlas);
