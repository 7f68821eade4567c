// Package operator gives the commands that run beside a gateway its journal, and says who runs them.
// It makes no journal, key or first checkpoint: new ones would not be the gateway's.
package operator

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/approval"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/internal/gateway/keys"
	"github.com/callbound/callbound/journal"
	_ "github.com/callbound/callbound/journal/postgres" // A configuration may name either kind.
)

// ReadJournal opens a journal that exists, for reading.
func ReadJournal(ctx context.Context, location string) (*journal.Journal, error) {
	j, err := journal.Open(ctx, location, journal.ReadOnly())
	if missing, ok := errors.AsType[*os.PathError](err); ok && errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no journal at %s; `callbound serve` makes it", missing.Path)
	}
	return j, err
}

// JoinJournal opens the gateway's journal for writing. Unless it [CanSign], the gateway's next checkpoint signs what
// it writes.
func JoinJournal(ctx context.Context, c *config.Config) (*journal.Journal, error) {
	j, err := ReadJournal(ctx, string(c.Journal))
	if err != nil {
		return nil, err
	}
	j.Close()
	if !CanSign(c) {
		return journal.Open(ctx, string(c.Journal))
	}
	signing, err := signing(c)
	if err != nil {
		return nil, err
	}
	return journal.Open(ctx, string(c.Journal), signing)
}

func signing(c *config.Config) (journal.Option, error) {
	folder := keys.Folder(c.Keys)
	key, err := folder.Checkpoint()
	if err != nil {
		return nil, err
	}
	public, err := folder.CheckpointKeys()
	return journal.WithCheckpoints(string(c.Checkpoints), key, public...), err
}

// AcceptLoss is [journal.AcceptLoss] for the gateway's journal. It makes a new journal in place of a missing one.
func AcceptLoss(ctx context.Context, c *config.Config, by callbound.CallerID) (journal.Loss, error) {
	if !journal.HasCheckpoints(string(c.Checkpoints)) {
		return journal.Loss{}, fmt.Errorf("accepting a loss needs the gateway's keys, and its checkpoints in %s",
			c.Checkpoints)
	}
	signing, err := signing(c)
	if err != nil {
		return journal.Loss{}, err
	}
	return journal.AcceptLoss(ctx, string(c.Journal), by, signing)
}

// MakeRoom frees the journal's reserve if the journal cannot even be opened, as on a full disk.
func MakeRoom(ctx context.Context, c *config.Config) error {
	j, err := JoinJournal(ctx, c)
	if err != nil {
		return journal.FreeReserve(string(c.Journal))
	}
	return j.Close()
}

// CanSign reports whether the gateway's keys and checkpoints are at hand.
func CanSign(c *config.Config) bool {
	_, err := os.Stat(string(c.Keys))
	return err == nil && journal.HasCheckpoints(string(c.Checkpoints))
}

// Desk returns a desk whose gate only knows who may answer: it reaches no upstream, and needs none of their settings.
func Desk(c *config.Config, j *journal.Journal) (*approval.Desk, error) {
	// No source is asked, since an approver's rule sees the recorded facts.
	d, err := deploy.Offline(c, func(string) callbound.Source { return callbound.SourceFunc(nil) })
	if err != nil {
		return nil, err
	}
	defer d.Close()
	gate, err := callbound.New(callbound.Options{Journal: undeclared{j}, Name: deploy.GateName(c)})
	if err != nil {
		return nil, err
	}
	return approval.NewDesk(gate, j), gate.Replace(deploy.Compiled(d.Tools()))
}

// undeclared is the journal of a gate that serves no calls, and so has no say in whose the keys and budgets are.
type undeclared struct{ callbound.Journal }

func (undeclared) Declare(context.Context, admission.Declaration) (admission.LimitNames, error) {
	return nil, nil
}
