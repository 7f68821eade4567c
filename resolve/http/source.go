// Package http reads resources with a GET: the facts are the JSON body, and the version is the ETag.
package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/resolve/jsonfacts"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/urltemplate"
	"github.com/callbound/callbound/permit"
	"github.com/callbound/callbound/upstream"
)

// A Source reads one type of resource from one upstream.
type Source struct {
	client   *upstream.Client
	template *urltemplate.Template
}

// New returns a source that gets a path such as "/docs/{id}", whose placeholders are the key's fields.
func New(client *upstream.Client, path string) (*Source, error) {
	template, err := urltemplate.Parse(strings.TrimSpace(path))
	if err != nil {
		return nil, err
	}
	return &Source{client, template}, nil
}

// Slashes says how the slashes in a key's field are sent.
type Slashes = urltemplate.Slashes

// The ways to send the value a/b.
const (
	KeepSlashes   = urltemplate.Keep   // a/b
	EncodeSlashes = urltemplate.Encode // a%2Fb
)

// WithSlashes returns a source in which the named placeholders of the path take values with slashes.
func (s *Source) WithSlashes(slashes map[string]Slashes) (*Source, error) {
	template, err := s.template.WithSlashes(slashes)
	if err != nil {
		return nil, err
	}
	return &Source{s.client, template}, nil
}

// Fields lists the fields that a key must have. A path without placeholders names one resource, whatever the key.
func (s *Source) Fields() []string { return slices.Clone(s.template.Names) }

// Resolve implements [callbound.Source].
func (s *Source) Resolve(ctx context.Context, lookup callbound.Lookup) (callbound.Found, error) {
	fields := s.template.Names
	lacks := func(field string) bool { _, ok := lookup.Key[field]; return !ok }
	if len(fields) > 0 && (len(lookup.Key) != len(fields) || slices.ContainsFunc(fields, lacks)) {
		return callbound.Found{}, callbound.Permanent(fmt.Errorf("the key has the fields %v, but the path needs %v",
			slices.Sorted(maps.Keys(lookup.Key)), fields))
	}
	if lookup.Effect == callbound.Write {
		s.client.ExpectWrite()
	}
	found, err := s.get(ctx, lookup)
	if err != nil {
		return found, err
	}
	spelling := s.spelling(lookup.Key, found.Facts)
	if len(spelling) == 0 {
		return found, nil
	}

	// The executor will get that spelling, so it counts only if the source answers to it, and says the same of it.
	respelt := lookup
	respelt.Key = maps.Clone(lookup.Key)
	maps.Copy(respelt.Key, spelling)
	again, err := s.get(ctx, respelt)
	switch {
	case err == nil && maps.Equal(s.spelling(lookup.Key, again.Facts), spelling):
		again.Key = spelling
		return again, nil
	case err == nil || errors.Is(err, callbound.ErrNotFound):
		return found, nil
	default:
		return callbound.Found{}, err
	}
}

// spelling returns the key's fields that the facts of the same names give in another letter case, or without
// leading zeros. Any other difference makes it another key, such as a number beside a name.
func (s *Source) spelling(key callbound.Key, facts map[string]any) callbound.Key {
	spelling := callbound.Key{}
	for _, field := range s.template.Names {
		asked, isString := key[field].(string)
		given, err := urltemplate.Text(facts[field])
		if !isString || err != nil || given == asked {
			continue
		}
		_, isNumber := facts[field].(json.Number)
		if strings.EqualFold(given, asked) || isNumber && strings.TrimLeft(asked, "0") == strings.TrimLeft(given, "0") {
			spelling[field] = given
		}
	}
	return spelling
}

// keyAtFault lists the statuses, besides 404 and 410, that a key can cause.
// To tell them apart would reveal what exists.
var keyAtFault = []int{
	http.StatusForbidden, http.StatusBadRequest, http.StatusUnprocessableEntity,
	http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge, http.StatusUnavailableForLegalReasons,
	http.StatusMovedPermanently, http.StatusPermanentRedirect,
}

// maxTargetBytes is the longest path and query that is asked for. Servers may drop the connection on a longer one.
const maxTargetBytes = 16 << 10

var headers = []upstream.Header{
	{Name: "Accept", Value: upstream.PreferJSON},
	{Name: "Cache-Control", Value: "no-cache"},
}

func (s *Source) get(ctx context.Context, lookup callbound.Lookup) (callbound.Found, error) {
	path, query, err := s.template.Expand(lookup.Key)
	if err != nil {
		return callbound.Found{}, fmt.Errorf("%w: the key's %w", callbound.ErrRefused, err)
	}
	if len(path)+len(query) > maxTargetBytes {
		return callbound.Found{}, fmt.Errorf("%w: the key is too long for a URL", callbound.ErrRefused)
	}
	response, err := s.client.Do(ctx, &upstream.Request{
		Method: http.MethodGet, Path: path, Query: query, Headers: headers, Caller: lookup.Caller,
		Purpose: permit.ForLookup,
	})
	if err != nil {
		return callbound.Found{}, err
	}
	defer response.Close()
	if response.Status == http.StatusNotFound || response.Status == http.StatusGone {
		return callbound.Found{}, fmt.Errorf("%w: the source answered %d", callbound.ErrNotFound, response.Status)
	}
	if slices.Contains(keyAtFault, response.Status) {
		return callbound.Found{}, fmt.Errorf("%w: the source answered %d", callbound.ErrRefused, response.Status)
	}
	facts, err := s.readFacts(response, lookup.Many)
	if err != nil {
		return callbound.Found{}, err
	}
	return callbound.Found{Facts: facts, ETag: response.Header("ETag")}, nil
}

func (s *Source) readFacts(response *upstream.Response, many bool) (map[string]any, error) {
	switch {
	case response.Status == http.StatusNoContent && many:
		return itemsOf([]any{}, response)
	case response.Status == http.StatusNoContent:
		return map[string]any{}, nil
	case response.Status != http.StatusOK:
		return nil, s.client.StatusError(response)
	}
	body, err := response.ReadAll()
	if errors.Is(err, upstream.ErrTooLarge) {
		return nil, callbound.Permanent(err)
	} else if err != nil {
		return nil, err
	}
	value, err := strictjson.Parse(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil {
		return nil, callbound.Permanent(fmt.Errorf("the source's answer is not one JSON value: %w", err))
	}
	if many {
		return itemsOf(value, response)
	}
	return jsonfacts.OfOne(value)
}

// itemsOf takes an array that is the whole list. A rule would take one page for all there is.
func itemsOf(value any, response *upstream.Response) (map[string]any, error) {
	if _, found := response.NextLink(); found {
		return nil, fmt.Errorf("%w: the list has a further page; ask for larger pages", callbound.ErrRefused)
	}
	return jsonfacts.OfMany(value)
}
