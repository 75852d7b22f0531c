/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shares an address table through a file whose locks, which end with their process, tell its users.
 */
#include "api/av_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"

/* The table cannot grow, and pages that are never touched cost nothing. */
#define LEAST_CAPACITY ((size_t)1 << 16)

/* The bytes that are locked. */
enum {
	CHANGING,
	IN_USE
};

static int lock_byte(struct av_file *file, int command, short type, off_t byte)
{
	struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};

	while (fcntl(file->fd, command, &lock))
		if (errno != EINTR)
			return log_errno("lock a named address vector");
	return lock.l_type;
}

static bool is_in_use(struct av_file *file)
{
	return lock_byte(file, F_OFD_GETLK, F_WRLCK, IN_USE) != F_UNLCK;
}

static size_t file_size(size_t capacity)
{
	return capacity * sizeof(fi_addr_t) + address_table_size(capacity);
}

static int make_path(struct av_file *file, const char *name, int family)
{
	size_t length = snprintf(file->path, sizeof(file->path), "/weft-av-%u-ipv%d-", geteuid(),
				 family == AF_INET ? 4 : 6);

	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		if (length + sizeof("%00") > sizeof(file->path))
			return log_error(-FI_EINVAL, "the name %.32s... is too long", name);
		length += snprintf(file->path + length, sizeof("%00"),
				   isalnum(*at) || *at == '_' ? "%c" : "%%%02x", *at);
	}
	return 0;
}

/* Opens the file and locks it for changes. Its last user may remove it in between. */
static int open_locked(struct av_file *file, bool create, struct stat *status)
{
	for (;; descriptor_close(file->fd)) {
		file->fd = shm_open(file->path, O_RDWR | (create ? O_CREAT : 0), S_IRUSR | S_IWUSR);
		if (descriptor_mark_private(file->fd) < 0)
			return log_errno("open a named address vector");
		if (fstat(file->fd, status) || status->st_uid != geteuid())
			return log_error(-FI_EACCES, "%s belongs to another user", file->path);
		if (lock_byte(file, F_OFD_SETLKW, F_WRLCK, CHANGING) < 0 || fstat(file->fd, status))
			return -FI_EIO;
		if (status->st_nlink)
			return 0;
	}
}

/* Returns the capacity or an error. A file that nobody uses is new, or was left by a crash. */
static ssize_t prepare(struct av_file *file, const struct stat *status, size_t count, bool create)
{
	bool in_use = is_in_use(file);
	size_t capacity = LEAST_CAPACITY;

	while (capacity < ADDRESS_VECTOR_MAX &&
	       (in_use ? file_size(capacity) < (size_t)status->st_size : capacity < count))
		capacity *= 2;
	file->size = file_size(capacity);
	if (in_use && file->size != (size_t)status->st_size)
		return log_error(-FI_EINVAL, "%s is not an address vector", file->path);
	if (!in_use && !create)
		return log_error(-FI_ENOENT, "nobody has the address vector %s open", file->path);
	if (!in_use && (ftruncate(file->fd, 0) || ftruncate(file->fd, (off_t)file->size)))
		return log_errno("size a named address vector");
	return (ssize_t)capacity;
}

static int map(struct av_file *file, bool writable)
{
	void *mapping = mmap(NULL, file->size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			     file->fd, 0);

	if (mapping == MAP_FAILED)
		return log_errno("map a named address vector");
	/* A mapping holds the file's locks as a descriptor does. */
	madvise(mapping, file->size, MADV_DONTFORK);
	file->fi_addrs = mapping;
	return 0;
}

/* With the file locked for changes. */
static void leave(struct av_file *file)
{
	if (!is_in_use(file))
		shm_unlink(file->path);
	lock_byte(file, F_OFD_SETLK, F_UNLCK, IN_USE);
	lock_byte(file, F_OFD_SETLK, F_UNLCK, CHANGING);
	descriptor_close(file->fd);
}

int av_file_open(struct av_file *file, const struct fi_av_attr *attributes, int family,
		 struct address_vector *vector)
{
	bool writable = !(attributes->flags & FI_READ);
	struct stat status = {0};
	int error = make_path(file, attributes->name, family);

	if (error)
		return error;
	error = open_locked(file, writable, &status);
	if (error) {
		descriptor_close(file->fd);
		return error;
	}

	ssize_t capacity = prepare(file, &status, attributes->count, writable);

	error = capacity < 0 ? (int)capacity : map(file, writable);
	if (error) {
		leave(file);
		return error;
	}
	lock_byte(file, F_OFD_SETLK, F_RDLCK, IN_USE);
	av_file_unlock(file);
	address_vector_borrow(vector, file->fi_addrs + capacity, capacity);
	return 0;
}

void av_file_close(struct av_file *file)
{
	if (!file->fi_addrs)
		return;
	av_file_lock(file);
	munmap(file->fi_addrs, file->size);
	leave(file);
}

void av_file_lock(struct av_file *file)
{
	if (file->fi_addrs)
		lock_byte(file, F_OFD_SETLKW, F_WRLCK, CHANGING);
}

void av_file_unlock(struct av_file *file)
{
	if (file->fi_addrs)
		lock_byte(file, F_OFD_SETLK, F_UNLCK, CHANGING);
}

bool av_file_has_other_users(struct av_file *file)
{
	return file->fi_addrs && is_in_use(file);
}
