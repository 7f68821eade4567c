package callbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound/internal/policy/mask"
	"github.com/callbound/callbound/internal/schema"
	"github.com/callbound/callbound/internal/strictjson"
)

// A Mask takes fields out of every copy of a result. It has either Fields or Except.
type Mask struct {
	// Fields has the paths to hide, such as "result.ssn" or "result.orders[*].card". "*" stands for every member.
	Fields []string
	// Except has the only paths that stay.
	Except []string
	// Unless lifts the mask by giving true. It sees the call's input.
	Unless Rule
}

type compiledMask struct {
	spec           Mask
	fields, except []mask.Path
	unless         Policy
}

func (c *compiler) compileMasks() {
	if len(c.spec.Masks) == 0 {
		return
	}
	output := schema.ParseView(c.spec.OutputSchema)
	for i, spec := range c.spec.Masks {
		index := strconv.Itoa(i)
		if (len(spec.Fields) == 0) == (len(spec.Except) == 0) {
			c.check(errors.New("give either the `fields` to hide, or `except` with those that stay"), "mask", index)
		}
		m := compiledMask{
			spec:   spec,
			fields: c.maskPaths(spec.Fields, output, index, "fields"),
			except: c.maskPaths(spec.Except, output, index, "except"),
		}
		if spec.Unless != nil {
			m.unless = c.rule(spec.Unless, c.scope, "mask", index, "unless")
		}
		c.masks = append(c.masks, m)
	}
}

func (c *compiler) maskPaths(texts []string, output schema.View, index, key string) (paths []mask.Path) {
	for i, text := range texts {
		path, err := mask.Parse(text)
		if err == nil {
			err = path.Check(output, "the output schema")
		}
		if c.check(err, "mask", index, key, strconv.Itoa(i)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// masksInForce leaves out the masks whose Unless gives true. An error lifts none.
func (c *callState) masksInForce(ctx context.Context) (masks []compiledMask) {
	for _, m := range c.tool.masks {
		if m.unless != nil {
			if lifted, _ := decide(ctx, m.unless, &c.input); lifted {
				continue
			}
		}
		masks = append(masks, m)
	}
	return masks
}

// applyMasks returns what the masks leave of a result's JSON text.
func (c *callState) applyMasks(text []byte, masks []compiledMask) (_ []byte, err error) {
	var fields []mask.Path
	for _, m := range masks {
		fields = append(fields, m.fields...)
	}
	used := make([]bool, len(fields))
	if len(fields) > 0 {
		text, err = mask.Hide(text, fields, func(field int, _ []byte) { used[field] = true })
	}
	for _, m := range masks {
		if err == nil && m.except != nil {
			text, err = mask.KeepOnly(text, m.except)
		}
	}
	var unused []mask.Path
	for i, path := range fields {
		if !used[i] {
			unused = append(unused, path)
		}
	}
	if err != nil || unused == nil || c.tool.output != nil {
		return text, err
	}
	// With no schema to check a path against, this is the sign that it has a level too many or too few.
	if path := mask.FirstNamedIn(text, unused); path != nil {
		return nil, fmt.Errorf("there is no %s, and a field of that name is elsewhere in the result; "+
			"correct the path, or give the tool an `output_schema`", path)
	}
	return text, nil
}

// markMasked says the same whether or not the result had such fields.
func (e *ending) markMasked() {
	e.Masked = true
	e.Message = strings.TrimSpace(e.Message + " This result is masked: fields that you may not see are left out. " +
		"Do not take them to be empty.")
}

// Masks returns those of the tool's masks that would apply to the result of an allowed call.
func (e Explanation) Masks(ctx context.Context) (masks []Mask) {
	if !e.Allowed {
		return nil
	}
	ctx, cancel := e.call.stageContext(ctx)
	defer cancel()
	for _, m := range e.call.masksInForce(ctx) {
		masks = append(masks, m.spec)
	}
	return masks
}

// publishedOutput returns the output schema that a filtered and masked result still fits, since clients check it.
func (t *Tool) publishedOutput() json.RawMessage {
	if len(t.Filters)+len(t.Masks) == 0 || t.OutputSchema == nil {
		return t.OutputSchema
	}
	document, err := strictjson.Parse(t.OutputSchema)
	if err != nil {
		return t.OutputSchema // Compile reports it.
	}
	for _, f := range t.Filters {
		for _, text := range append([]string{f.Items}, f.Keep...) {
			mask.Loosen(document, strings.Split(text, ".")[1:])
		}
	}
	for _, m := range t.Masks {
		for _, text := range slices.Concat(m.Fields, m.Except) {
			if path, err := mask.Parse(text); err == nil {
				mask.Loosen(document, path[:len(path)-1])
			}
		}
	}
	published, _ := strictjson.AppendLike(nil, document, t.OutputSchema)
	return published
}
