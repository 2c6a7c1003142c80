// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/nic/journal.h"

#include "libnpf/abi.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The space is taken now, since a full disk would otherwise be a SIGBUS later. */
static int lock_and_map(int fd, struct npf_journal **journal)
{
	void *mapping;
	int err;

	if (flock(fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK ? -EBUSY : -errno;
	err = posix_fallocate(fd, 0, sizeof(**journal));
	if (err)
		return -err;
	mapping = mmap(NULL, sizeof(**journal), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return -errno;
	*journal = mapping;
	return 0;
}

int npf_journal_open(const char *folder, const struct npf_ethtool *ethtool,
		     struct npf_journal **journal, struct npf_diag *diag)
{
	struct stat namespace = { 0 };
	char path[PATH_MAX];
	int fd, err;

	/* An index names an interface only within its namespace. */
	stat("/proc/thread-self/ns/net", &namespace);
	snprintf(path, sizeof(path), "%s/fdir-%llu-%u", folder,
		 (unsigned long long)namespace.st_ino, ethtool->index);
	mkdir(folder, 0755);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	err = fd < 0 ? -errno : lock_and_map(fd, journal);
	if (!err)
		return fd;
	if (fd >= 0)
		close(fd);
	if (err == -EBUSY)
		return npf_fail(diag, err, 0,
				"%s: its rules belong to an NPF that is still running",
				ethtool->name);
	return npf_fail(diag, err, 0, "cannot keep a note of the NIC's rules in %.100s: %s", folder,
			strerror(-err));
}

/* The file stays: another process may be about to lock it. A fork must not keep it locked. */
void npf_journal_close(struct npf_journal *journal, int fd)
{
	munmap(journal, sizeof(*journal));
	flock(fd, LOCK_UN);
	close(fd);
}
