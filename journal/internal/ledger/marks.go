package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
	"github.com/callbound/callbound/marks"
)

// Marks are a list of changes for each group, which only grows until it is pruned. A change leaves a mark or clears
// one, and has the group's next version. So one query both tells whether a copy is current and brings it up to date,
// and a call's record needs only a version to name all the marks that it saw.
//
// A version is at least the time of its change in microseconds, so versions still rise after a group was pruned away.

// A MarkChange is one row of that list.
type MarkChange struct {
	marks.Mark
	Version int64
	// CallID is empty for a change that clears the mark. Such a change expires with the mark that it cleared.
	CallID string
}

// MarksLockKey names a group's marks among [Claim.LockKeys].
func MarksLockKey(group string) int64 {
	sum := sha256.Sum256([]byte("marks " + group))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// markChanges returns the changes that meet a condition, oldest first.
func markChanges(ctx context.Context, q store.Querier, where string, args ...any) (changes []MarkChange, _ error) {
	var text, callID []byte
	var version, expires int64
	err := store.Each(ctx, q, `SELECT version, mark, expires, call_id FROM callbound_marks WHERE `+where,
		args, []any{&version, &text, &expires, &callID}, func() error {
			mark := marks.Mark{Text: string(text), Expires: store.Time(expires)}
			changes = append(changes, MarkChange{mark, version, string(callID)})
			return nil
		})
	slices.SortFunc(changes, func(a, b MarkChange) int { return cmp.Compare(a.Version, b.Version) })
	return changes, err
}

// MarkChangesBetween returns a group's changes after one version, up to and with another.
func MarkChangesBetween(
	ctx context.Context, q store.Querier, group string, after, through int64,
) ([]MarkChange, error) {
	return markChanges(ctx, q, `holder = $1 AND version > $2 AND version <= $3`, []byte(group), after, through)
}

// MarkChangesLiveAt returns a group's changes up to a version that still matter at a time, and the last one.
func MarkChangesLiveAt(
	ctx context.Context, q store.Querier, group string, through int64, at time.Time,
) ([]MarkChange, error) {
	// The "+ 0" keeps the planner from reading the group's whole history by version.
	return markChanges(ctx, q, `holder = $1 AND expires > $2 AND version + 0 <= $3
		UNION SELECT version, mark, expires, call_id FROM callbound_marks WHERE holder = $1
		AND version = (SELECT max(version) FROM callbound_marks WHERE holder = $1 AND version <= $3)`,
		[]byte(group), store.Nanos(at), through)
}

// MarkGroups lists the groups that may have live marks.
func MarkGroups(ctx context.Context, q store.Querier, now time.Time) ([]string, error) {
	return readTexts(ctx, q, `SELECT DISTINCT holder FROM callbound_marks WHERE expires > $1 ORDER BY holder`,
		store.Nanos(now))
}

// ApplyMarkChanges returns the set as it is after the changes.
func ApplyMarkChanges(set *marks.Set, changes []MarkChange) *marks.Set {
	if len(changes) == 0 {
		return set
	}
	clearedAt := map[string]int64{}
	for _, change := range changes {
		if change.CallID == "" {
			clearedAt[change.Text] = change.Version
		}
	}
	if len(clearedAt) > 0 {
		set = set.Without(func(m marks.Mark) bool { return clearedAt[m.Text] != 0 })
	}
	var left []marks.Mark
	for _, change := range changes {
		if change.Version > clearedAt[change.Text] {
			left = append(left, change.Mark)
		}
	}
	set = set.With(left...)
	set.Version = changes[len(changes)-1].Version
	return set
}

// NextMarkVersion returns the version of the call's first change, or zero if the marks have changed too much.
func NextMarkVersion(tx *store.Tx, t *admission.MarkTerms) (int64, error) {
	var since int
	var last int64
	_, err := tx.One(`SELECT count(*), coalesce(max(version), 0) FROM callbound_marks
		WHERE holder = $1 AND version > $2`, []any{[]byte(t.Group), t.Seen}, &since, &last)
	if err != nil || since > t.Tolerance {
		return 0, err
	}
	return max(last+1, t.Seen+1, tx.Now.UnixMicro()), nil
}

// LeaveMarks writes the marks, from the version that [NextMarkVersion] gave.
func LeaveMarks(tx *store.Tx, callID []byte, t *admission.MarkTerms, version int64) error {
	var inserts []store.Statement
	for i, text := range t.Texts {
		mark := marks.Mark{Text: text, Expires: t.Expires}
		inserts = append(inserts, insertMarkChange(t.Group, MarkChange{mark, version + int64(i), string(callID)}))
	}
	return tx.ExecAll(inserts...)
}

func insertMarkChange(group string, c MarkChange) store.Statement {
	var callID any
	if c.CallID != "" {
		callID = []byte(c.CallID)
	}
	return store.Bind(`INSERT INTO callbound_marks VALUES ($1, $2, $3, $4, $5)`,
		[]byte(group), c.Version, []byte(c.Text), store.Nanos(c.Expires), callID)
}

// ClearMarks clears a group's live marks that have a prefix, and counts them.
func ClearMarks(tx *store.Tx, group, prefix string) (cleared int, _ error) {
	changes, err := MarkChangesLiveAt(tx.Ctx, tx.Session, group, math.MaxInt64, tx.Now)
	if err != nil {
		return 0, err
	}
	set := ApplyMarkChanges(&marks.Set{}, changes).LiveAt(tx.Now)
	version := max(set.Version+1, tx.Now.UnixMicro())
	var inserts []store.Statement
	for mark := range set.StartingWith(prefix).All() {
		change := MarkChange{Mark: mark, Version: version + int64(len(inserts))}
		inserts = append(inserts, insertMarkChange(group, change))
	}
	if err := tx.ExecAll(inserts...); err != nil {
		return 0, err
	}
	return len(inserts), nil
}

// ForgetMarks is the step that removes the changes that no call from a time on can have seen.
func ForgetMarks(before, now time.Time) store.Step {
	// The margin keeps versions rising on a replica whose clock is behind.
	limit := min(store.Nanos(before), store.Nanos(now.Add(-time.Hour)))
	return store.UntilUnchanged(`DELETE FROM callbound_marks WHERE (holder, version) IN
		(SELECT holder, version FROM callbound_marks WHERE expires < $1 LIMIT 1024)`, limit)
}
