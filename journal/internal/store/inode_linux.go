package store

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasSameInode reports whether a path surely still leads to a file. Unlike [os.Stat] it does not ask for the file's
// times. Once they have been asked for, Linux 6.13 and later give the next write an exact time, and on some file
// systems the flush then has the inode to write as well. That made a commit take half as long again.
func hasSameInode(path string, opened os.FileInfo) bool {
	var now unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &now)
	was, known := opened.Sys().(*syscall.Stat_t)
	if err != nil || !known || now.Mask&unix.STATX_INO == 0 {
		return false
	}
	return now.Ino == was.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == was.Dev
}
