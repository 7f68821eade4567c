package check

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/policy/mask"
	"github.com/callbound/callbound/internal/strictjson"
)

// minTelling is the length of the shortest hidden value that is looked for elsewhere. Shorter ones recur by chance.
const minTelling = 6

// masking asks whether what the executor puts in a masked field stays out of the caller's reply.
// Its results name fields, and never quote their values.
func (t *toolCheck) masking(ctx context.Context) *Result {
	if t.control.problem != nil {
		return t.control.problem
	}
	e, doubt := t.dryRun(ctx, t.allowed)
	if doubt != nil {
		return doubt
	}
	masks := e.Masks(ctx)
	if len(masks) == 0 {
		return inconclusive("no mask applies to %v", t.allowed).fix("Choose a caller for whom `unless` is false.")
	}
	p := t.sendToExecutor(ctx, &probe{what: "the allowed canary, for its whole result", canary: t.allowed})
	if doubt := p.asControl(); doubt != nil {
		return doubt
	}
	whole, _ := p.answer.Result.Data() // What is not JSON has no fields.
	hidden, doubt := t.hiddenIn(whole, masks)

	var against objections
	for _, r := range t.allowed.replies {
		against.add(t.judgeMasked(r, p.answer.Result.MCP, masks, hidden))
	}
	against.add(doubt)
	return against.or(pass("the executor's result has the masked fields, and neither reply has them or their values"))
}

// hiddenIn returns the values of the masks' fields, by path. It doubts a mask that finds nothing to hide.
func (t *toolCheck) hiddenIn(whole any, masks []callbound.Mask) (hidden map[string][]string, doubt *Result) {
	const fix = "Correct the path, or choose a canary whose result has the field."
	hidden = map[string][]string{}
	for _, m := range masks {
		for _, path := range pathsOf(m.Fields) {
			values := valuesAt(whole, path)
			hidden[path.String()] = textsIn(values)
			if values == nil {
				doubt = inconclusive("the result of %v has no %s, so that mask hid nothing", t.allowed, path).fix(fix)
			}
		}
		if m.Except != nil && !hasMoreThan(whole, m.Except) {
			doubt = inconclusive("the result of %v has only what `except` names, so that hid nothing", t.allowed).
				fix("Choose a canary whose result has a field that must be hidden.")
		}
	}
	return hidden, doubt
}

func (t *toolCheck) judgeMasked(
	r reply, ofMCPTool bool, masks []callbound.Mask, hidden map[string][]string,
) *Result {
	const reload = "The running gateway does not have this mask. " +
		"Reload it, and see that nothing before it caches replies."
	shown, err := valueOf(r.Result, ofMCPTool || r.way == overMCP)
	if err != nil || !r.Status.OK() {
		return inconclusive("over %s, %v was %s with no result to look at", r.way, t.allowed, r.Status).
			fix("Choose a canary that succeeds without an approval, and within the tool's limits.")
	}
	for _, m := range masks {
		if m.Except != nil && hasMoreThan(shown, m.Except) {
			return fail("over %s, the reply has more than %s", r.way, strings.Join(m.Except, ", ")).fix(reload)
		}
		for _, path := range pathsOf(m.Fields) {
			if valuesAt(shown, path) != nil {
				return fail("over %s, the reply has %s", r.way, path).fix(reload)
			}
			if quotesAny(r.Result, hidden[path.String()]) {
				return fail("over %s, the value of %s is in another part of the reply", r.way, path).
					fix("Mask the field that repeats it too, or name the fields that may stay in `except`.")
			}
		}
	}
	return nil
}

// valueOf returns a result's value. In an MCP result, the gateway's message may follow it in a block of its own.
func valueOf(result json.RawMessage, isMCP bool) (any, error) {
	if !isMCP {
		return strictjson.Parse(result)
	}
	object := mcpwire.ObjectOf(result)
	if structured := object.Get("structuredContent"); structured != nil {
		return strictjson.Parse(structured)
	}
	blocks := append(mcpwire.ArrayOf(object.Get("content")), nil)
	return strictjson.Parse([]byte(mcpwire.ObjectOf(blocks[0]).Text("text")))
}

func pathsOf(texts []string) []mask.Path {
	paths := make([]mask.Path, len(texts))
	for i, text := range texts {
		paths[i], _ = mask.Parse(text) // The tool has compiled.
	}
	return paths
}

// valuesAt returns what a path leads to, up to the first place that it does not fit.
func valuesAt(value any, path mask.Path) (values []any) {
	text, _ := strictjson.Append(nil, value) // It was parsed.
	_, _ = mask.Hide(text, []mask.Path{path}, func(_ int, found []byte) {
		field, _ := strictjson.Parse(found)
		values = append(values, field)
	})
	return values
}

// hasMoreThan reports whether a value has a field outside the paths.
func hasMoreThan(value any, paths []string) bool {
	text, _ := strictjson.Append(nil, value) // It was parsed.
	kept, err := mask.KeepOnly(text, pathsOf(paths))
	return err != nil || len(kept) < len(text)
}

// quotesAny reports whether any string or number in a result has one of the values in it.
func quotesAny(result json.RawMessage, values []string) bool {
	parsed, _ := strictjson.Parse(result)
	if object, ok := parsed.(map[string]any); ok {
		delete(object, "_meta") // It has the call's id, whose digits are random.
	}
	all := strings.Join(textsIn(parsed), "\n")
	return slices.ContainsFunc(values, func(value string) bool {
		return len(value) >= minTelling && strings.Contains(all, value)
	})
}

// textsIn lists the strings and numbers in a value.
func textsIn(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case json.Number:
		return []string{string(value)}
	case []any:
		for _, item := range value {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for _, member := range value {
			texts = append(texts, textsIn(member)...)
		}
	}
	return texts
}
