package operator

import (
	"context"
	"errors"
	"os"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/journal"
)

// Suspended reports whether the caller is suspended.
func Suspended(ctx context.Context, c *config.Config, caller callbound.Caller) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callbound.DefaultStageTimeout)
	defer cancel()
	return readJournal(ctx, c, false, func(j *journal.Journal) (bool, error) {
		return j.Suspended(ctx, caller.Subject())
	})
}

// readJournal asks the gateway's journal one question. It gives ifAbsent before the gateway has made one.
func readJournal[T any](
	ctx context.Context, c *config.Config, ifAbsent T, ask func(*journal.Journal) (T, error),
) (answer T, _ error) {
	j, err := journal.Open(ctx, string(c.Journal), journal.ReadOnly())
	if errors.Is(err, os.ErrNotExist) {
		return ifAbsent, nil
	}
	if err != nil {
		return answer, err
	}
	defer j.Close()
	return ask(j)
}
