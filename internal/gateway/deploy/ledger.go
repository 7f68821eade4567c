package deploy

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
)

// GateName is [callbound.Options.Name]. The configurations that `callbound wrap` writes share one journal, and lie
// in clients/ beside it, so their places tell them apart.
func GateName(c *config.Config) string {
	place, err := filepath.Rel(filepath.Dir(string(c.Journal)), c.File)
	place = filepath.ToSlash(place)
	if c.Name == "" && err == nil && strings.HasPrefix(place, "clients/") {
		return place
	}
	return c.Name
}

// Awaited lists the patterns whose upstreams have no pins yet, under the names that their keys and budgets have.
// It also lists the shared budgets in use, since all of their tools may be held.
func (d *Deployment) Awaited() (patterns []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		for _, limit := range e.spec.Limits {
			if limit.Budget != nil {
				patterns = append(patterns, limit.Budget.Owner())
			}
		}
		if config.IsPattern(e.spec.Name) && d.pins[e.settings.Upstream] == nil {
			patterns = append(patterns, cmp.Or(e.settings.Was, e.spec.Name))
		}
	}
	return patterns
}

// KeepsLedger returns an error if serving the deployment would lose live once keys, budgets or marks in the journal.
func (d *Deployment) KeepsLedger(ctx context.Context, journal callbound.Journal) error {
	gate, err := callbound.New(callbound.Options{Journal: journal, Name: GateName(d.Config), Marks: Marking(d.Config)})
	if err != nil {
		return err
	}
	return gate.Check(ctx, Compiled(d.Tools()), d.Awaited()...)
}

// was is the tool's first name, if it was renamed. In a pattern's, * stands for the upstream's name.
func (t Tool) was() string {
	if t.Config == nil {
		return ""
	}
	return strings.Replace(t.Config.Was, "*", t.Remote, 1)
}
