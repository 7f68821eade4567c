package operator

import (
	"context"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/journal"
	"github.com/callbound/callbound/marks"
)

// MarksOf returns what reads a caller's present marks from the gateway's journal, for
// [callbound.CompiledTool.ExplainMarked]. A rule may read those that another configuration left.
// It is nil for a tool whose decision service the gateway would send none.
func MarksOf(
	ctx context.Context, c *config.Config, tool deploy.Tool, caller callbound.Caller,
) func() (*marks.Set, error) {
	if tool.IsRemote() && !c.UsesMarks() {
		return nil
	}
	return func() (*marks.Set, error) {
		group, err := deploy.MarkGroup(ctx, c, caller)
		if err != nil {
			return nil, err
		}
		return readJournal(ctx, c, &marks.Set{}, func(j *journal.Journal) (*marks.Set, error) {
			return j.Marks(ctx, group)
		})
	}
}
