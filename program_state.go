package callbound

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/strictjson"
)

// A savedCall is what the stages after the execution need to know of a granted call. It is stored as a line of
// JSON and then the arguments, which can be large and so are not encoded again.
type savedCall struct {
	Tool      string
	Effect    Effect
	Time      time.Time
	Claims    json.RawMessage
	TokenSum  []byte
	Args      []byte `json:"-"`
	Resources []savedResource
	// Charges is how many limits the call counts against.
	Charges int
	// Marked has the marks that the call left as it was admitted.
	Marked  []string
	Timings [audit.NumStages]time.Duration
}

// A savedResource has what a recheck compares. Facts and Key are text, so that their numbers keep their digits.
type savedResource struct {
	Resource
	Facts json.RawMessage `json:"facts"`
	Key   json.RawMessage
	Stamp []byte
}

var newline = []byte("\n")

// cipherOf returns the cipher for one call's state. No other call or program has the same key.
func cipherOf(program Program, callID string) (cipher.AEAD, error) {
	return secret.Cipher([]byte(program.Secret), nil, "callbound grant "+callID)
}

func tokenSum(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// save returns the call's state, encrypted.
func (c *callState) save() ([]byte, error) {
	saved := savedCall{
		Tool:     c.record.Tool,
		Effect:   c.record.Effect,
		Time:     c.record.Time,
		Claims:   c.call.Caller.ClaimsJSON(),
		TokenSum: tokenSum(c.call.Caller.TokenForExchange()),
		Args:     c.args,
		Charges:  len(c.terms.Charges),
		Timings:  c.record.Timings,
	}
	if !c.tool.marksLate() {
		saved.Marked = c.leaves
	}
	for _, r := range c.input.Resources {
		resource := savedResource{Resource: r, Stamp: []byte(r.stamp)}
		// Both were parsed or copied by strictjson, so they can be written.
		if r.Facts != nil {
			resource.Facts, _ = strictjson.Append(nil, r.Facts)
		}
		resource.Key, _ = strictjson.Append(nil, map[string]any(r.key))
		saved.Resources = append(saved.Resources, resource)
	}
	plain, err := json.Marshal(saved)
	if err != nil {
		return nil, err
	}
	aead, err := cipherOf(c.tool.program(), c.record.CallID)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, slices.Concat(plain, newline, saved.Args), nil), nil
}

// loadCall reads a call's state from the journal. Only the program that was granted the call can decrypt it.
func (g *Gate) loadCall(ctx context.Context, program Program, callID string) (saved savedCall, _ error) {
	ctx, cancel := context.WithTimeout(ctx, g.options.StageTimeout)
	defer cancel()
	state, err := callAdapter(ctx, g.options.Journal.Granted, callID)
	if err != nil {
		return saved, err
	}
	aead, err := cipherOf(program, callID)
	if err != nil {
		return saved, err
	}
	plain, err := aead.Open(nil, nil, state, nil)
	if err != nil {
		return saved, admission.ErrNoGrant
	}
	line, args, _ := bytes.Cut(plain, newline)
	saved.Args = args
	err = json.Unmarshal(line, &saved)
	return saved, err
}

// restoreCall returns the call as it was when it was granted, under the tool's present rules for results.
func (g *Gate) restoreCall(ctx context.Context, program Program, report Report) (*callState, error) {
	saved, err := g.loadCall(ctx, program, report.CallID)
	if err != nil {
		return nil, err
	}
	tool := g.toolOf(program, saved.Tool)
	if tool == nil || tool.spec.Held != "" || tool.spec.Effect != saved.Effect {
		return nil, errToolChanged
	}
	caller, err := ParseCaller(saved.Claims)
	if err != nil {
		return nil, err
	}
	if slices.Equal(tokenSum(report.Token), saved.TokenSum) {
		caller = caller.WithToken(report.Token)
	}

	c := newCallState(&g.options, tool, Call{Caller: caller, Tool: saved.Tool, Args: saved.Args})
	c.args = saved.Args
	c.parsed, _ = strictjson.ParseDocument(saved.Args) // save wrote them.
	c.input.Args, _ = c.parsed.Value.(map[string]any)
	c.input.Now = saved.Time
	for _, resource := range saved.Resources {
		r := resource.Resource
		i := slices.IndexFunc(tool.roles, func(role *role) bool {
			return role.Name == r.Role && role.Type.Name == r.Type
		})
		if i < 0 {
			return nil, errToolChanged
		}
		r.role = tool.roles[i]
		r.Facts = objectOf(resource.Facts)
		r.key = objectOf(resource.Key)
		r.stamp = string(resource.Stamp)
		c.input.Resources = append(c.input.Resources, r)
	}
	c.input.Roles = roleValues(map[string]any{}, tool.roles, c.input.Resources)
	c.terms.Charges = make([]admission.Charge, saved.Charges)
	c.admitted = true

	c.record.CallID = report.CallID
	c.record.Time = saved.Time
	c.record.Stage = audit.StageExecute
	c.record.Timings = saved.Timings
	c.record.Marked = saved.Marked
	c.arrived = saved.Time
	for _, spent := range saved.Timings {
		c.elapsed += spent
	}
	c.recordInput()
	return c, nil
}

var errToolChanged = fmt.Errorf("%w: its tool has changed since the grant", admission.ErrNoGrant)

// objectOf reads an object that save wrote. It returns nil for null.
func objectOf(text []byte) map[string]any {
	value, _ := strictjson.Parse(text)
	object, _ := value.(map[string]any)
	return object
}
