/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/sampler/ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"

int ring_map(struct ring *ring, int fd, uint64_t size_bytes)
{
	const size_t page_bytes = (size_t)getpagesize();

	/*
	 * Writable, or the kernel would overwrite what has not been read. Populated, or reading a
	 * sample of a page fault would cause the next ones.
	 */
	uint8_t *pages = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE,
	                      MAP_SHARED | MAP_POPULATE, fd, 0);
	if (pages == MAP_FAILED)
		return errno == EPERM || errno == ENOMEM ? -ENOBUFS : error_last();

	*ring = (struct ring){
		.control = (struct perf_event_mmap_page *)pages,
		.data = pages + page_bytes,
		.size_bytes = size_bytes,
	};
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		(void)munmap(ring->control, (size_t)getpagesize() + ring->size_bytes);
	*ring = (struct ring){ 0 };
}

/* Acquire: the records before the head are complete once it is seen. */
static uint64_t load_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Release: the records before the tail have been read before the kernel may reuse their room. */
static void store_tail(struct ring *ring, uint64_t tail)
{
	ring->tail = tail;
	__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

static const void *at_offset(const struct ring *ring, size_t offset)
{
	return ring->data + ((ring->tail + offset) & (ring->size_bytes - 1));
}

uint64_t ring_used_bytes(const struct ring *ring)
{
	return load_head(ring) - ring->tail;
}

void ring_refresh(struct ring *ring)
{
	ring->head = load_head(ring);
}

const struct perf_event_header *ring_peek(struct ring *ring)
{
	if (ring->head == ring->tail)
		return NULL;

	const struct perf_event_header *header = at_offset(ring, 0);
	if (header->size == 0 || header->size % 8 != 0 || header->size > ring->head - ring->tail) {
		/* No record can be found after this one, but one begins at the head. */
		store_tail(ring, ring->head);
		return NULL;
	}
	return header;
}

uint64_t ring_word(const struct ring *ring, size_t offset)
{
	return *(const uint64_t *)at_offset(ring, offset);
}

const struct perf_event_header *ring_record(const struct ring *ring, struct ring_scratch *scratch)
{
	const struct perf_event_header *header = at_offset(ring, 0);
	size_t until_end = (size_t)(ring->data + ring->size_bytes - (const uint8_t *)header);

	if (header->size <= until_end)
		return header;
	memcpy(scratch, header, until_end);
	memcpy((uint8_t *)scratch + until_end, ring->data, header->size - until_end);
	return (const struct perf_event_header *)scratch;
}

void ring_prefetch(const struct ring *ring)
{
	enum {
		LINE_BYTES = 64,
		FRONT_BYTES = 1024
	};
	size_t next = ((const struct perf_event_header *)at_offset(ring, 0))->size;

	if (ring->tail + next >= ring->head)
		return;

	/* The next record's registers and inner frames; its last fields, and the header after. */
	size_t size = ((const struct perf_event_header *)at_offset(ring, next))->size;
	for (size_t i = LINE_BYTES; i < MIN(size, FRONT_BYTES); i += LINE_BYTES)
		__builtin_prefetch(at_offset(ring, next + i), 0, 2);
	__builtin_prefetch(at_offset(ring, next + size - 2 * sizeof(uint64_t)));
	__builtin_prefetch(at_offset(ring, next + size + 2 * sizeof(uint64_t)));
}

uint64_t ring_consume(struct ring *ring)
{
	const struct perf_event_header *header = at_offset(ring, 0);
	uint64_t old_tail = ring->tail;

	store_tail(ring, old_tail + header->size);
	return ring->size_bytes - MIN(load_head(ring) - old_tail, ring->size_bytes);
}
