// Package schema checks values against JSON Schema, and applies the closing rules to a tool's arguments.
// It is also the one place that knows how to walk a schema: see [Walk], [View] and [Flatten].
//
// The jsonschema library reads a schema: its dialect, metaschema, references and formats. Values are checked here,
// because a caller chooses them and the library's own check has no bound: it takes exponential time on recursive
// alternatives, gathers every error, and cannot tell a pattern that timed out from one that did not match.
package schema

import (
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/textfile"
)

// Limits on the time and memory that loading an upstream's schema can take.
const (
	maxSchemaBytes = 2 << 20
	// maxSubschemas is needed because the library's time grows with the square of their number.
	maxSubschemas = 20_000
	// maxLinks bounds the pairs of subschemas that apply to one value, which a long chain of references multiplies.
	maxLinks = 1_000_000
)

// base is the address of a schema that names none. It is hierarchical, so that relative references resolve.
const base = "callbound://tool/schema"

// A Problem is one way in which a value does not fit.
type Problem struct {
	// Path is a JSON Pointer into the value.
	Path    string
	Message string
}

// A Schema is safe for concurrent use.
type Schema struct {
	root  *node
	draft int
}

// Compile reads a schema in its declared dialect, or 2020-12. It reads no file and no URL.
func Compile(doc []byte) (*Schema, error) { return compile(doc, jsonschema.Draft2020, nil) }

// Check returns nothing if value, which is as strictjson.Parse gives it, fits.
func (s *Schema) Check(value any) []Problem {
	var c checker
	c.check(s.root, value)
	return c.result()
}

// documents holds, by URL, all that references can reach besides the standard metaschemas.
type documents map[string]any

func (d documents) Load(url string) (any, error) {
	if doc, ok := d[url]; ok {
		return doc, nil
	}
	return nil, errors.ErrUnsupported
}

func compile(doc []byte, dialect *jsonschema.Draft, others documents) (*Schema, error) {
	if len(doc) > maxSchemaBytes {
		return nil, fmt.Errorf("the schema is larger than %d MiB", maxSchemaBytes>>20)
	}
	value, err := strictjson.Parse(doc)
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	if countSchemas(value) > maxSubschemas {
		return nil, fmt.Errorf("the schema has more than %d objects and booleans", maxSubschemas)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(dialect)
	compiler.UseLoader(others)
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(base, value); err != nil {
		return nil, reword(err)
	}
	compiled, err := compiler.Compile(base)
	if err != nil {
		return nil, reword(err)
	}
	b := builder{nodes: map[*jsonschema.Schema]*node{}}
	root := b.build(compiled)
	b.resolveDynamic(compiler, func(url string) any {
		if url == base {
			return value
		}
		return others[url]
	})
	if err := b.finish(); err != nil {
		return nil, err
	}
	return &Schema{root: root, draft: compiled.DraftVersion}, nil
}

// countSchemas counts the values that could be schemas.
func countSchemas(value any) (count int) {
	switch v := value.(type) {
	case bool:
		count++
	case []any:
		for _, item := range v {
			count += countSchemas(item)
		}
	case map[string]any:
		count++
		for _, part := range v {
			count += countSchemas(part)
		}
	}
	return count
}

// reword puts the library's error on one line, without the made-up address.
func reword(err error) error {
	text := err.Error()
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		text = fmt.Sprintf("it refers to %q, and nothing is fetched: put that schema under $defs, "+
			"or for $schema name 2020-12, 2019-09 or draft-07", strings.TrimPrefix(load.URL, "callbound://tool/"))
	} else if meta, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](meta.Err); ok {
			for len(cause.Causes) > 0 {
				cause = cause.Causes[0]
			}
			text = cause.Error()
		}
	}
	return errors.New("the schema is not valid: " +
		textfile.Clip(strings.Join(strings.Fields(strings.ReplaceAll(text, base, "")), " "), maxMessage))
}
