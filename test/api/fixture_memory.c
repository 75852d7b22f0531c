/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Buffers with recognisable contents, and regions that a test can use alike in both modes. */
#include "fixture.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

const size_t all_sizes[] = {
	0,     1,     8,     31,     32,     33,     40,   41,		 44,	45,    48,
	49,    52,    53,    56,     57,     64,     65,   184,		 200,	201,   256,
	1000,  4095,  4096,  4097,   8100,   8191,   8192, 8193,	 16384, 16385, 32768,
	32769, 65536, 65537, 131073, 262144, 262145, MIB,  LARGEST_SIZE,
};
const size_t all_size_count = COUNT_OF(all_sizes);
const size_t few_sizes[] = {8, 150, 3000, 12000, 70000, LARGEST_SIZE};
const size_t few_size_count = COUNT_OF(few_sizes);

struct buffer {
	void *memory;
	size_t size;
	struct buffer *next;
};

static struct buffer *buffers;

void *buffer_new(size_t size)
{
	struct buffer *buffer = malloc(sizeof(*buffer));

	check(buffer);
	buffer->size = size ? size : 1;
	buffer->memory = mmap(NULL, buffer->size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	check(buffer->memory != MAP_FAILED);
	buffer->next = buffers;
	buffers = buffer;
	return buffer->memory;
}

void *buffer_patterned(size_t size, uint64_t seed)
{
	void *buffer = buffer_new(size);

	pattern_fill(buffer, size, seed);
	return buffer;
}

void *buffer_sheltered(size_t size)
{
	/* New mappings go into the highest gap that fits, so leave a large one above. */
	char *memory = buffer_new(size + GIB);

	check_ok(munmap(memory + size, GIB));
	buffers->size = size;
	return memory;
}

void map_anew(void *address, size_t size)
{
	check(mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1, 0) == address);
}

int map_file(void *address, size_t size)
{
	int file = memfd_create("pages", MFD_CLOEXEC);

	check_ok(ftruncate(file, (off_t)size));
	check(mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
	      address);
	return file;
}

void buffers_free(void)
{
	while (buffers) {
		struct buffer *buffer = buffers;

		buffers = buffer->next;
		check_ok(munmap(buffer->memory, buffer->size));
		free(buffer);
	}
}

/* A pattern is a sequence of words with this odd stride. Its first byte is never zero. */
#define PATTERN_STRIDE 0x9e3779b97f4a7c15ULL

static uint64_t pattern_start(uint64_t seed)
{
	return (seed * 2 + 1) * 0xd1342543de82ef95ULL;
}

void pattern_fill(void *buffer, size_t size, uint64_t seed)
{
	uint64_t word = pattern_start(seed);
	uint8_t *bytes = buffer;
	size_t at = 0;

	for (; at + sizeof(word) <= size; at += sizeof(word), word += PATTERN_STRIDE)
		memcpy(bytes + at, &word, sizeof(word));
	memcpy(bytes + at, &word, size - at);
}

void check_pattern_at(const char *file, int line, const void *buffer, size_t size, uint64_t seed)
{
	uint64_t word = pattern_start(seed);
	const uint8_t *bytes = buffer;
	size_t at = 0;

	for (; at + sizeof(word) <= size; at += sizeof(word), word += PATTERN_STRIDE) {
		uint64_t found;

		memcpy(&found, bytes + at, sizeof(found));
		if (found != word)
			break;
	}
	if (size - at >= sizeof(word) || memcmp(bytes + at, &word, size - at) != 0)
		fail_at(file, line, "%zu bytes leave pattern %llu in the word at %zu", size,
			(unsigned long long)seed, at);
}

void check_filled_at(const char *file, int line, const void *buffer, size_t size, uint8_t byte)
{
	const uint8_t *bytes = buffer;
	size_t at = 0;

	if (!size || (bytes[0] == byte && !memcmp(bytes, bytes + 1, size - 1)))
		return;
	while (at < size - 1 && bytes[at] == byte)
		at++;
	fail_at(file, line, "byte %zu of %zu is %#x, not %#x", at, size, bytes[at], byte);
}

struct region *region_open_keyed(struct node *node, void *memory, size_t size, uint64_t access,
				 uint64_t key)
{
	struct region *region = calloc(1, sizeof(*region));

	check(region);
	check_ok(fi_mr_reg(node->domain, memory, size, access, 0, key, 0, &region->mr, NULL));
	region->memory = memory;
	region->size = size;
	region->remote.address = node->options.mode == BASIC ? (uintptr_t)memory : 0;
	region->remote.key = fi_mr_key(region->mr);
	if (node->options.mode == SCALABLE)
		check_equal(region->remote.key, key);
	region->next = node->regions;
	node->regions = region;
	return region;
}

struct region *region_open(struct node *node, void *memory, size_t size, uint64_t access)
{
	static _Atomic uint64_t next_key = 0xabcd00000000;

	return region_open_keyed(node, memory, size, access, next_key++);
}

struct region *region_new(struct node *node, size_t size)
{
	return region_open(node, buffer_new(size), size, REMOTE_ACCESS);
}

void region_close(struct region *region)
{
	check_ok(fi_close(&region->mr->fid));
	region->mr = NULL;
}
