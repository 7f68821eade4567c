//go:build !linux

package store

import "os"

// hasSameInode leaves the question to [os.SameFile].
func hasSameInode(string, os.FileInfo) bool { return false }
