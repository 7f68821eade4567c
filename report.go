package callbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
)

const maxDetail = 2000

// report records how the call ended, and only then tells the caller.
func (c *callState) report(ctx context.Context, end *ending) Outcome {
	if !c.admitted && end.Status == Denied && end.reason != audit.ReasonRejected && c.input.Args != nil && c.mayRepeat() {
		end = cmp.Or(c.ownRepeat(ctx), end)
	}
	end = c.disclose(ctx, end)
	if c.admitted {
		c.recordOutcome(ctx, end)
	} else {
		c.recordRefusal(ctx, end)
	}
	c.endNotifications(end)
	c.observe(ctx)
	end.CallID = cmp.Or(end.CallID, c.record.CallID)
	return end.Outcome
}

// recordOutcome records what became of a call that was admitted.
func (c *callState) recordOutcome(ctx context.Context, end *ending) {
	// No read has an effect, so one that reached the executor counts against the limits however it ended.
	if c.record.Effect == Read && len(c.terms.Charges) > 0 && end.reason != audit.ReasonNotSent {
		end.noEffect = false
	}
	c.recordEnding(end)
	// Only a write's result is stored for its repeats, and not if it could quote what is redacted.
	var stored Result
	if c.record.Effect == Write && len(c.redact) == 0 {
		stored = end.Result
	}
	err := c.writeJournal(ctx, func(ctx context.Context) error {
		return c.options.Journal.Finish(ctx, &c.record, stored)
	})
	c.reportedElsewhere = errors.Is(err, admission.ErrNoGrant)
	if err != nil && !c.reportedElsewhere {
		slog.Error("an outcome could not be recorded", "call_id", c.record.CallID, "status", end.Status, "error", err)
	}
	end.Recorded = err == nil
}

// recordRefusal records a call that was not admitted.
func (c *callState) recordRefusal(ctx context.Context, end *ending) {
	c.recordNamed(ctx)
	c.recordInput()
	c.recordEnding(end)
	if !end.Recorded {
		err := c.writeJournal(ctx, func(ctx context.Context) error { return c.options.Journal.Refuse(ctx, &c.record) })
		end.Recorded = err == nil
	}
}

// ownRepeat finds the caller's own earlier call, whose effect may be the very reason that this one is denied.
func (c *callState) ownRepeat(ctx context.Context) *ending {
	var keys []admission.Digest
	if c.call.IdempotencyKey != "" {
		keys = append(keys, c.callerKey())
	}
	ctx, cancel := c.stageContext(ctx)
	defer cancel()
	earlier, err := callAdapter(ctx, func(ctx context.Context, keys []admission.Digest) (*Earlier, error) {
		return c.options.Journal.Keyed(ctx, c.fingerprint(ctx), keys, c.tool.once != nil)
	}, keys)
	switch {
	case err != nil: // "Denied" would say that nothing was done, and that is not known.
		return ended(Unavailable, audit.ReasonJournalError, err)
	case earlier == nil:
		return nil
	}
	return repeated(earlier)
}

// writeJournal gives the journal its time even if the caller has left.
func (c *callState) writeJournal(ctx context.Context, to func(context.Context) error) error {
	ctx, cancel := c.stageContext(context.WithoutCancel(ctx))
	defer cancel()
	return runAdapter(ctx, to)
}

// observe shows the finished record to [Options.Observe].
func (c *callState) observe(ctx context.Context) {
	if c.options.Observe == nil || c.reportedElsewhere {
		return
	}
	// The time since the call ended goes to the report stage, and the record keeps the stage that gave the status.
	stage := c.record.Stage
	c.record.Stage = audit.StageReport
	c.enter(stage)
	err := runAdapter(ctx, func(ctx context.Context) error {
		c.options.Observe(ctx, &c.record)
		return nil
	})
	if err != nil {
		slog.Error("the gate's observer failed", "error", err)
	}
}

// recordInput puts the arguments and resources, as far as the call has come, into its record.
func (c *callState) recordInput() {
	c.record.Args, c.record.Resources = c.args, c.input.Resources
	if c.input.Args == nil {
		return
	}
	if c.args == nil {
		c.record.Args, _ = c.writeArgs(c.input.Args)
	}
	if c.record.Stage > audit.StageValidate {
		c.record.Filled = c.tool.filled
	}
	c.redactRecord()
	c.hideSecretsInRecord()
}

// recordEnding puts the ending into the record.
func (c *callState) recordEnding(end *ending) {
	record := &c.record
	c.enter(record.Stage)
	record.Status, record.Reason, record.NoEffect = end.Status, end.reason, end.noEffect
	record.Detail = cmp.Or(c.detailOf(end), record.Detail)
	if end.Repeat { // Nothing was sent, so the journal must not count the earlier call's outcome twice.
		record.Status, record.Reason = Limited, audit.ReasonRepeat
		record.Detail = fmt.Sprintf("repeats %s, and was told %s", end.CallID, end.Status)
	}
}

// detailOf returns an ending's cause, as the journal may keep it.
func (c *callState) detailOf(end *ending) string {
	switch {
	case end.cause == nil:
		return ""
	case len(c.redact) > 0 && end.reason != audit.ReasonRequirement: // askRequirements has left out computed words.
		return "not kept, since an error can quote what this tool redacts"
	}
	return textfile.Clip(secret.Hide(end.cause.Error()), maxDetail)
}

// redactRecord takes the tool's named arguments and facts out of the record, and leaves the input as it is.
func (c *callState) redactRecord() {
	if len(c.redact) == 0 {
		return
	}
	record := &c.record
	record.Resources = slices.Clone(record.Resources)
	record.Redacted = nil
	args := c.input.Args
	for _, ref := range c.redact {
		record.Redacted = append(record.Redacted, ref.String())
		if ref.root == "args" {
			args = without(args, ref.path).(map[string]any)
		}
		for i, r := range record.Resources {
			record.Resources[i].sent = nil // It leads to the whole arguments.
			if r.Role == ref.root && r.Facts != nil {
				record.Resources[i].redact(ref.path)
			}
		}
	}
	record.Args, _ = c.writeArgs(args)
	if record.Stage <= audit.StageValidate { // In arguments that do not fit the schema, the secret could be anywhere.
		record.Args = nil
	}
}

// redact takes a fact out of a copy of a resource, together with what would give it away.
func (r *Resource) redact(path []string) {
	r.Facts = without(r.Facts, path).(map[string]any)
	r.padded = nil
	if slices.Contains(r.role.Type.identifyingFacts(), path[0]) {
		r.Identity = ""
	}
	if isDigest := len(r.role.Type.Version) == 0 && r.etag == "" && r.stamp == ""; isDigest {
		r.Version = "" // Whoever has the other facts could try values until the digest fits.
	}
}

// hideSecretsInRecord covers a configured secret that `set` wrote into the arguments, or that a source echoed.
func (c *callState) hideSecretsInRecord() {
	record := &c.record
	record.Args = secret.HideJSON(record.Args)
	hasSecret := func(r Resource) bool { return secret.InValue(r.Facts) }
	if !slices.ContainsFunc(record.Resources, hasSecret) {
		return
	}
	record.Resources = slices.Clone(record.Resources)
	for i, r := range record.Resources {
		if hasSecret(r) {
			record.Resources[i].Identity = secret.Hide(r.Identity)
			text, _ := strictjson.Append(nil, r.Facts)
			facts, _ := strictjson.Parse(secret.HideJSON(text))
			record.Resources[i].Facts, _ = facts.(map[string]any) // Facts that cannot be read back are left out.
		}
	}
}

// without returns a copy of value that lacks path. The path goes through every item of an array.
func without(value any, path []string) any {
	switch v := value.(type) {
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			array[i] = without(item, path)
		}
		return array
	case map[string]any:
		object := maps.Clone(v)
		if member, ok := object[path[0]]; ok && len(path) > 1 {
			object[path[0]] = without(member, path[1:])
		} else {
			delete(object, path[0])
		}
		return object
	}
	return value
}
