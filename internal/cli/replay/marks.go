package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/gateway/deploy"
	"github.com/callbound/callbound/marks"
	"github.com/callbound/callbound/policy/cel"
)

// recordedMarks gives one call's rules the marks that its caller had then.
type recordedMarks struct {
	*Decider
	record *callbound.Record
	// uncertainty is set once a rule has asked for marks that cannot be known.
	uncertainty string
}

func (m *recordedMarks) read(ctx context.Context) (set *marks.Set, err error) {
	switch {
	case m.Journal == nil:
		m.uncertainty = "the rules read marks, and the journal is not at hand"
		return &marks.Set{}, nil
	case m.marksChanged:
		m.uncertainty = "the rules read marks, and a `mark` or `marks` has changed, " +
			"so earlier calls would have left others"
		return &marks.Set{}, nil
	}
	read := m.record.MarksRead
	if read.Group == "" { // No rule read them then.
		read.Version = m.record.Time.UnixMicro()
		if read.Group, err = m.groupOf(ctx, m.record.Caller); err != nil {
			return nil, err
		}
	}
	if set, err = m.Journal.MarksAt(ctx, read.Group, read.Version, m.record.Time); err != nil {
		m.uncertainty = "the marks could not be read: " + err.Error()
	}
	return set, err
}

// leaveSameMarks reports whether a call would leave the same marks under both configurations.
func leaveSameMarks(present, next *config.Config) bool {
	return deploy.SameMarking(present, next) && maps.EqualFunc(markTexts(present), markTexts(next), slices.Equal)
}

// markTexts has, by tool, each `mark` and the named expressions that it uses.
func markTexts(c *config.Config) map[string][]string {
	texts := map[string][]string{}
	for name, t := range c.Tools {
		list := t.MarkTexts()
		for i := 0; i < len(list); i++ { // The list grows.
			for _, path := range cel.Expr(list[i]).Usage().Paths {
				if let := letOf(c, t, path[0]); let != "" && !slices.Contains(list, let) {
					list = append(list, let)
				}
			}
		}
		if len(list) > 0 {
			texts[name] = list
		}
	}
	return texts
}
