/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes and reads the file with the user's secret. */
#include "weft/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "weft/output.h"

#define RANDOM_BYTES 32

static bool write_random_line(int fd)
{
	uint8_t bytes[RANDOM_BYTES];
	char line[2 * RANDOM_BYTES + 1];

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return false;
	for (size_t i = 0; i < sizeof(bytes); i++)
		(void)snprintf(line + 2 * i, 3, "%02x", bytes[i]);
	line[sizeof(line) - 1] = '\n';
	errno = ENOSPC; /* a short write sets none */
	return write(fd, line, sizeof(line)) == sizeof(line) && !fsync(fd);
}

/* The file appears whole, and only once, so runs that race agree. Returns 0 or an errno. */
static int make_file(char *path)
{
	char *draft = format_text("%s.XXXXXX", path);
	mode_t mask = umask(077);

	path_make_parents(path);

	int fd = mkostemp(draft, O_CLOEXEC);
	int error = fd >= 0 && write_random_line(fd) && !link(draft, path) ? 0 : errno;

	umask(mask);
	if (fd >= 0) {
		close(fd);
		unlink(draft);
	}
	free(draft);
	return error == EEXIST ? 0 : error;
}

char *secret_locate(void)
{
	static const char consequence[] = "the job runs without one; set FI_WEFT_AUTH_KEY instead";
	const char *configuration = getenv("XDG_CONFIG_HOME");
	const char *home = getenv("HOME");
	char *path;

	if (configuration && *configuration == '/') {
		path = format_text("%s/weft/secret", configuration);
	} else if (home && *home == '/') {
		path = format_text("%s/.config/weft/secret", home);
	} else {
		notice("HOME names no directory to keep a secret in: %s", consequence);
		return NULL;
	}

	int error = access(path, F_OK) ? make_file(path) : 0;

	if (!error)
		return path;
	notice("cannot make the secret '%s' (%s): %s", path, strerror(error), consequence);
	free(path);
	return NULL;
}

static bool read_line(int fd, const char *path, char secret[SECRET_SIZE])
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
		return refuse("the secret '%s' is not a file of your own; remove it", path);
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return refuse("the secret '%s' is open to other users; run: chmod 600 '%s'", path,
			      path);

	ssize_t length = read(fd, secret, SECRET_SIZE);

	if (length < 0)
		return refuse("cannot read the secret '%s': %s", path, strerror(errno));

	const char *newline = memchr(secret, '\n', length);

	length = newline ? newline - secret : length;
	if (!length || length == SECRET_SIZE || memchr(secret, 0, length))
		return refuse("the secret '%s' must begin with a line of 1 to %d characters; "
			      "remove it to get a new one",
			      path, SECRET_SIZE - 1);
	secret[length] = 0;
	return true;
}

bool secret_read(const char *path, char secret[SECRET_SIZE])
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return refuse("cannot read the secret '%s': %s", path, strerror(errno));

	bool good = read_line(fd, path, secret);

	close(fd);
	return good;
}
