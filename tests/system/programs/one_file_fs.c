/* SPDX-License-Identifier: Apache-2.0 */
/* one_file_fs FILE FOLDER: a FUSE server that shows FILE as FOLDER/file, and lets nothing be
 * cached. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse3/fuse.h>

#include "workload.h"

static int file_fd;

static int get_attributes(const char *path, struct stat *ret, struct fuse_file_info *info)
{
	if (strcmp(path, "/") == 0) {
		*ret = (struct stat){ .st_mode = S_IFDIR | 0755, .st_nlink = 2 };
		return 0;
	}
	return strcmp(path, "/file") == 0 ? fstat(file_fd, ret) : -ENOENT;
}

static int read_file(const char *path, char *ret, size_t size, off_t offset,
                     struct fuse_file_info *info)
{
	return pread(file_fd, ret, size, offset);
}

int main(int argc, char **argv)
{
	const struct fuse_operations operations = { .getattr = get_attributes, .read = read_file };
	char *words[] = { argv[0], "-f", "-s", "-oattr_timeout=0,entry_timeout=0", argv[2], NULL };

	CHECK((file_fd = open(argv[1], O_RDONLY)) >= 0);
	return fuse_main(5, words, &operations, NULL);
}
