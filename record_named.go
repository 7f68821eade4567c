package callbound

import (
	"context"
	"slices"

	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/text/textfile"
)

// Bounds on what a refusal costs for the resources that it only named.
const (
	maxUnparsedBytes = 64 << 10
	maxNamedLength   = 1024
)

// recordNamed notes the resources that a call named and ended without reading, so that a search finds the attempt.
func (c *callState) recordNamed(ctx context.Context) {
	if c.tool == nil || len(c.tool.roles) == 0 || c.record.Stage > audit.StageResolve {
		return
	}
	if c.input.Args == nil {
		// They are parsed only for their keys, and stay out of the record.
		stage := c.record.Stage
		defer func() {
			c.input.Args = nil
			c.record.Stage = stage
		}()
		if stage != audit.StageAuthenticate || len(c.call.Args) > maxUnparsedBytes || c.parse(ctx) != nil {
			return
		}
	}
	for _, r := range c.tool.roles {
		wasRead := slices.ContainsFunc(c.input.Resources, func(read Resource) bool { return read.Role == r.Name })
		if r.ofCaller || wasRead {
			continue
		}
		// A role whose key is absent or broken names nothing.
		requests, _ := c.requestsOf(nil, []*role{r}, keySources{roles: c.input.Roles})
		for _, request := range requests {
			c.record.Named = append(c.record.Named, r.Type.Name+":"+textfile.Clip(secret.Hide(request.key.ID()), maxNamedLength))
		}
	}
}
