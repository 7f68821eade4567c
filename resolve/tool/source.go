// Package tool reads resources from the results of a tool that callers never see.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/resolve/jsonfacts"
	"github.com/callbound/callbound/internal/strictjson"
)

// An Upstream has the tool. The Upstream of package execute/mcp is one.
type Upstream interface {
	// Lookup calls a tool that only reads, and returns once ctx is done.
	Lookup(ctx context.Context, caller callbound.Caller, name string, args map[string]any) (callbound.Answer, error)
}

// A Config says which tool returns a resource, and where in its result.
type Config struct {
	// Name is the upstream's name for the tool, which must look up exactly the key and change nothing.
	Name string
	// Args are the tool's arguments. "{id}" in a string stands for the key's field id. The default is the key itself.
	Args map[string]any
	// At is the path to the facts, such as "result.entities". The default is "result".
	At string
	// ExactNumbers declares that the tool does not round numbers beyond ±(2⁵³−1).
	ExactNumbers bool
	// NotFound is a regular expression for the errors and plain text by which the tool says that nothing is there.
	// Any others are [callbound.ErrRefused], since an outage must not pass for an empty place.
	NotFound string
}

// A Source reads one type of resource from one tool.
type Source struct {
	upstream Upstream
	config   Config
	args     *template
	path     []string
	notFound *regexp.Regexp
}

// New checks the configuration. It calls nothing.
func New(upstream Upstream, config Config) (*Source, error) {
	if config.Name == "" {
		return nil, errors.New("name the tool that returns the resource")
	}
	s := &Source{upstream: upstream, config: config}
	if config.At != "" {
		path := strings.Split(config.At, ".")
		if path[0] != "result" || slices.Contains(path, "") || strings.ContainsAny(config.At, " []") {
			return nil, fmt.Errorf("at: %q is not a dotted path that starts with result, such as result.items",
				config.At)
		}
		s.path = path[1:]
	}
	var err error
	if config.NotFound != "" {
		if s.notFound, err = regexp.Compile(config.NotFound); err != nil {
			return nil, fmt.Errorf("not_found: %w", err)
		}
		if s.notFound.MatchString("") {
			return nil, errors.New("not_found: the pattern matches empty text; " +
				"write the words by which the tool says that nothing is there")
		}
	}
	if config.Args != nil {
		s.args, err = newTemplate(config.Args)
	}
	return s, err
}

// Fields lists the fields that a key must have. It is empty if any key will do.
func (s *Source) Fields() []string {
	if s.args == nil {
		return nil
	}
	return slices.Clone(s.args.fields)
}

// Resolve implements [callbound.Source].
func (s *Source) Resolve(ctx context.Context, lookup callbound.Lookup) (callbound.Found, error) {
	facts, err := s.read(ctx, lookup)
	if err != nil {
		return callbound.Found{}, err
	}
	// A tool that ignores letter case shows its own spelling in the fact of the field's name.
	key := maps.Clone(lookup.Key)
	for field, value := range key {
		asked, _ := value.(string)
		if given, _ := facts[field].(string); asked != "" && strings.EqualFold(given, asked) {
			key[field] = given
		}
	}
	if maps.Equal(key, lookup.Key) {
		return callbound.Found{Facts: facts}, nil
	}
	// The executor will get that spelling, so the facts must be the ones that it names.
	lookup.Key = key
	if facts, err = s.read(ctx, lookup); err != nil {
		return callbound.Found{}, fmt.Errorf("the tool does not answer to its own spelling of the key: %s", err.Error())
	}
	return callbound.Found{Key: key, Facts: facts}, nil
}

func (s *Source) read(ctx context.Context, lookup callbound.Lookup) (map[string]any, error) {
	args, err := s.arguments(lookup.Key)
	if errors.Is(err, errUnfit) {
		return nil, fmt.Errorf("%w: %w", callbound.ErrRefused, err)
	} else if err != nil {
		return nil, callbound.Permanent(err)
	}
	answer, err := s.upstream.Lookup(ctx, lookup.Caller, s.config.Name, args)
	if err != nil {
		return nil, err
	}
	if answer.Status != callbound.Succeeded {
		return nil, s.failure(answer)
	}
	facts, err := s.factsOf(answer, lookup.Many)
	return facts, callbound.Permanent(err) // The tool works, and will answer in the same shape again.
}

func (s *Source) factsOf(answer callbound.Answer, many bool) (map[string]any, error) {
	value, err := s.value(answer)
	if err != nil {
		return nil, err
	}
	if value, err = s.followPath(value); err != nil {
		return nil, err
	}
	read := jsonfacts.OfOne
	if many {
		read = jsonfacts.OfMany
	}
	found, err := read(value)
	if err != nil && !errors.Is(err, callbound.ErrNotFound) {
		return nil, fmt.Errorf("the tool %s: %w; `at` says where in its result to look", s.config.Name, err)
	}
	return found, err
}

func (s *Source) arguments(key callbound.Key) (map[string]any, error) {
	for _, value := range key {
		if number, ok := value.(json.Number); ok && !s.config.ExactNumbers {
			if rounded, _ := number.Float64(); rounded >= 1<<53 || rounded <= -1<<53 {
				return nil, fmt.Errorf("%w: the tool might round it to another", errUnfit)
			}
		}
	}
	if s.args == nil {
		return key, nil
	}
	return s.args.fill(key)
}

// failure tells a refused key from an unusable tool. Whatever the tool itself refuses
// is denied as a missing resource is, or replies would reveal what exists.
func (s *Source) failure(answer callbound.Answer) error {
	toolsCodes := []int{0, mcpwire.CodeInvalidParams, mcpwire.CodeResourceNotFound, mcpwire.CodeInternal}
	byTool := answer.Status == callbound.Failed && !answer.NoEffect && slices.Contains(toolsCodes, answer.Code)
	switch {
	case answer.Code == mcpwire.CodeMethodNotFound:
		return callbound.Permanent(fmt.Errorf("the server has no tool %s", s.config.Name))
	case !byTool:
		return fmt.Errorf("the tool %s answered %s, with the code %d", s.config.Name, answer.Status, answer.Code)
	case answer.Code == mcpwire.CodeResourceNotFound:
		return callbound.ErrNotFound
	}
	meta := mcpwire.ObjectOf(answer.Result.JSON).Object("_meta")
	if fault := mcpwire.ParseError(meta.Get(mcpwire.MetaError)); fault != nil {
		return s.refusal(fault.Message)
	}
	return s.refusal(answer.Result.Text())
}

// unreadable is failure for a result that is no JSON. Many tools report a missing record in plain words.
func (s *Source) unreadable(answer callbound.Answer, cause error) error {
	result := mcpwire.ObjectOf(answer.Result.JSON)
	text := strings.TrimSpace(answer.Result.Text())
	switch content := result.Get("content"); {
	case result.Get("structuredContent") != nil, strings.HasPrefix(text, "{"), strings.HasPrefix(text, "["):
		return fmt.Errorf("the result of %s cannot be read: %w", s.config.Name, cause)
	case mcpwire.Kind(content) == '[' && len(mcpwire.ArrayOf(content)) == 0:
		return callbound.ErrNotFound
	default:
		return s.refusal(text)
	}
}

// refusal takes the tool's words for absence only if the configuration names them.
func (s *Source) refusal(text string) error {
	if s.notFound != nil && s.notFound.MatchString(text) {
		return callbound.ErrNotFound
	}
	return fmt.Errorf("%w: the tool %s gave no facts, and not_found does not match what it said",
		callbound.ErrRefused, s.config.Name)
}

// followPath returns the part of a result that [Config.At] names.
func (s *Source) followPath(value any) (any, error) {
	for _, name := range s.path {
		switch at := value.(type) {
		case nil:
		case map[string]any:
			var present bool
			value, present = at[name]
			if !present {
				return nil, fmt.Errorf("%w: the result of %s has no %q", callbound.ErrRefused, s.config.Name, name)
			}
		case []any:
			index, err := strconv.ParseUint(name, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("the result of %s has an array where %q needs an object", s.config.Name, name)
			}
			value = nil
			if int(index) < len(at) {
				value = at[index]
			}
		default:
			return nil, fmt.Errorf("the result of %s has %s where %q needs an object",
				s.config.Name, strictjson.Kind(at), name)
		}
	}
	return value, nil
}
