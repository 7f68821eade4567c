package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
	"github.com/callbound/callbound/journal/internal/chain"
)

// Shed is a count of refusals that were not recorded one by one.
type Shed = chain.Shed

// Refuse implements [callbound.Journal]. Past the budget for large refusals, it records a call without its long values.
// Past the budget for all, it returns [ErrShed].
func (j *Journal) Refuse(ctx context.Context, record *callbound.Record) error {
	if err := checkStatus(record.Status); err != nil {
		return err
	}
	own := j.refusals.shareOf(record.Caller.ID())
	defer own.waiting.Add(-1)
	err := ErrBusy
	if own.waiting.Add(1) <= maxWaiting {
		err = j.recordRefusal(ctx, record)
	}
	if !errors.Is(err, ErrBusy) {
		return err
	}
	caller := record.Caller.ID()
	j.refusals.count(Shed{Issuer: caller.Issuer, Subject: caller.Subject, Status: record.Status, Count: 1})
	return ErrShed
}

// recordRefusal returns ErrBusy if there is no room, in the budget or in the queue.
func (j *Journal) recordRefusal(ctx context.Context, record *callbound.Record) error {
	line, err := encodeRefusal(ctx, record)
	if err != nil {
		return err
	}
	caller := record.Caller.ID()
	paid := j.refusals.spend(caller, len(line), j.now())
	if !paid && len(line) > largeRefusal {
		if line, err = encodeRefusal(ctx, trimmed(record, len(line))); err != nil {
			return err
		}
		paid = j.refusals.spendTrimmed(caller, len(line), j.now())
	}
	if !paid {
		return ErrBusy
	}
	return j.commitWithPolicy(ctx, &chain.Write{Kind: chain.KindRefused, Event: line}, record.Policy)
}

func encodeRefusal(ctx context.Context, r *callbound.Record) ([]byte, error) {
	head := headOf(chain.KindRefused, r, r.Status, r.Reason)
	head.Probe = isProbe(ctx)
	return encodeCall(head, r, &admission.Terms{})
}

// What a trimmed record keeps.
const (
	longText       = 256
	trimmedMembers = 16
)

// trimmed returns the record without what a caller can make long. Redacted names the arguments and facts that it lacks.
func trimmed(whole *callbound.Record, size int) *callbound.Record {
	r := *whole
	r.Tool = shortened(r.Tool)
	r.Detail = strings.TrimSpace(fmt.Sprintf("%s (trimmed from %d bytes)", shortened(r.Detail), size))
	r.Shown = nil // The call that this one repeats has them.
	r.Marked = nil
	r.Redacted = slices.Clone(r.Redacted)
	r.Resources = slices.Clone(r.Resources[:min(len(r.Resources), trimmedMembers)])
	r.Named = slices.Clone(r.Named[:min(len(r.Named), trimmedMembers)])
	for i := range r.Named {
		r.Named[i] = shortened(r.Named[i])
	}
	for i := range r.Resources {
		resource := &r.Resources[i]
		resource.ID = shortened(resource.ID)
		resource.Version = shortened(resource.Version)
		if facts, _ := strictjson.Append(nil, resource.Facts); len(facts) > 4*longText {
			resource.Facts = nil
			r.Redacted = append(r.Redacted, resource.Role)
		}
	}
	if len(r.Args) > 4*longText {
		var dropped []string
		r.Args, dropped = shortArguments(r.Args)
		r.Redacted = append(r.Redacted, dropped...)
	}
	return &r
}

func shortened(text string) string { return textfile.Clip(text, longText) }

// shortArguments keeps the short members of an object, unless it has very many.
func shortArguments(args json.RawMessage) (kept json.RawMessage, dropped []string) {
	var members map[string]jsontext.Value
	if jsonv2.Unmarshal(args, &members) != nil || len(members) > trimmedMembers {
		return json.RawMessage(`{}`), []string{"args"}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if len(name)+len(members[name]) > longText {
			delete(members, name)
			dropped = append(dropped, "args."+shortened(name))
		}
	}
	kept, _ = jsonv2.Marshal(members, jsonv2.Deterministic(true)) // They were parsed just now.
	return kept, dropped
}

// recordShed writes the counts since it last ran.
func (j *Journal) recordShed(ctx context.Context) error {
	counts := j.refusals.drain()
	if len(counts) == 0 {
		return nil
	}
	w := &chain.Write{Event: j.noteWith(chain.KindShed, chain.Body{Shed: counts})}
	err := j.commit(context.WithoutCancel(ctx), w)
	if err != nil {
		for _, shed := range counts {
			j.refusals.count(shed)
		}
	}
	return err
}
