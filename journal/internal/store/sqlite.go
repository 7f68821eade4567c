package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/callbound/callbound/internal/dbopen/sqlitefile"
)

var creating sync.Mutex

func openSQLite(path string, readOnly bool) (*Store, error) {
	if !readOnly {
		if err := createFile(path); err != nil {
			return nil, err
		}
	}
	path, err := realPath(path)
	if err != nil {
		return nil, err
	}
	file, err := identify(path)
	if err != nil {
		return nil, err
	}
	// As durable as fsync, and it does not wait for the file's times. SQLite's own builds use it, where there is one.
	creating.Lock()
	_, _ = sqlite.Fdatasync(true)
	creating.Unlock()
	pragmas := []string{
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		"synchronous(FULL)", "fullfsync(ON)", "secure_delete(ON)", "journal_size_limit(8388608)",
		// The driver's connections share one pool of pages. Once it is full, one that is below its own limit keeps
		// none.
		"cache_size(16)",
		// Every call waits while the log is copied into the database, so that is done in small steps.
		"wal_autocheckpoint(250)",
	}
	if readOnly {
		// With mode=ro, SQLite would leave its -wal and -shm files behind.
		pragmas = append(pragmas, "query_only(ON)")
	}
	db, err := sql.Open("sqlite", sqlitefile.URI(path, pragmas...))
	return &Store{DB: db, Path: path, file: file}, err
}

// createFile makes a missing file for its owner alone. SQLite gives its -wal and -shm files the same mode.
// Closing any descriptor of a file drops this process's POSIX locks on it, so an existing file is never opened here.
func createFile(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), OwnLike(path, filepath.Dir(path)))
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// identify returns what [os.SameFile] needs to know the file again.
func identify(path string) (os.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil {
		os.SameFile(info, info) // Windows reads a file's id at the first comparison.
	}
	return info, err
}

// InPlace returns [ErrLost] if the SQLite file is no longer at its path.
func (s *Store) InPlace() error {
	if s.Postgres() {
		return nil
	}
	return stillAt(s.Path, s.file)
}

func stillAt(path string, opened os.FileInfo) error {
	if hasSameInode(path, opened) {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return Lost("the file %s was removed", path)
	case err == nil && !os.SameFile(info, opened):
		return Lost("the file %s was replaced", path)
	}
	return err
}

// LockDir is the folder beside a SQLite journal that has its locks and other small files.
func LockDir(path string) string {
	if resolved, err := realPath(path); err == nil {
		path = resolved
	}
	return path + "-locks"
}

// LockDir is [LockDir] of the store's file.
func (s *Store) LockDir() string { return s.Path + "-locks" }

const (
	inUseFile = "in-use"
	// closedFile is there while the last process to write the journal has closed it properly.
	closedFile = "closed"
)

// beginUse takes a share of the lock that keeps a restore away. The first process after a crash also checks the file:
// if a backup was copied over it, SQLite has just laid the crashed process's log over pages that do not fit.
func (s *Store) beginUse(ctx context.Context) error {
	if err := os.MkdirAll(s.LockDir(), 0o700); err != nil {
		return err
	}
	s.inUse = flock.New(filepath.Join(s.LockDir(), inUseFile))
	alone, err := s.inUse.TryLock()
	if err == nil {
		err = errors.Join(OwnLike(s.LockDir(), s.Path), OwnLike(s.inUse.Path(), s.Path))
	}
	if err != nil {
		return err
	}
	closedProperly := os.Remove(filepath.Join(s.LockDir(), closedFile)) == nil
	if alone && !closedProperly {
		if err := s.checkPages(ctx); err != nil {
			return err
		}
	}
	if err := s.inUse.Unlock(); err != nil {
		return err
	}
	_, err = s.inUse.TryRLockContext(ctx, 5*time.Millisecond)
	return err
}

func (s *Store) checkPages(ctx context.Context) error {
	var finding string
	// SQLite refuses to copy in a log that was written for a much larger file. Other failures prove nothing.
	_, err := s.ExecContext(ctx, `PRAGMA wal_checkpoint`)
	if !failedWith(err, sqlite3.SQLITE_CORRUPT) {
		err = s.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&finding)
	}
	if failedWith(err, sqlite3.SQLITE_CORRUPT) {
		finding = err.Error()
	} else if err != nil || finding == "ok" {
		return err
	}
	return fmt.Errorf("the file is damaged, as it is when a backup is copied over a journal whose -wal file is still "+
		"there: use `callbound log restore FILE` (SQLite says %q)", finding)
}

func (s *Store) endUse(sound bool) {
	defer s.inUse.Close()
	_ = s.inUse.Unlock()
	if last, _ := s.inUse.TryLock(); last && sound {
		// Without it, the next start only takes longer.
		_ = os.WriteFile(filepath.Join(s.LockDir(), closedFile), nil, 0o600)
	}
}

func failedWith(err error, code int) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == code
}

// Is reports whether the store is this file.
func (s *Store) Is(file os.FileInfo) bool { return !s.Postgres() && os.SameFile(s.file, file) }
