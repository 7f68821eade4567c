package callbound

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

// A request is one resource to look up.
type request struct {
	role *role
	key  Key
	// sent has, in the order of role.key, the place from which the executor will read each field.
	// It is zero for a claim.
	sent []place
}

// keySources are what a key can come from, besides the arguments and the claims.
type keySources struct {
	// item is the item of an `each`, or the one that a filter looks at.
	item place
	// roles has the variables of the roles that have been resolved.
	roles map[string]any
}

// requestsOf adds to list the resources that some roles name.
func (c *callState) requestsOf(list []request, roles []*role, from keySources) (_ []request, end *ending) {
	for _, r := range roles {
		if c.isOmitted(r, from) {
			continue
		}
		if list, end = c.requests(list, r, from); end != nil {
			return nil, end
		}
	}
	return list, nil
}

func (c *callState) requests(list []request, r *role, from keySources) ([]request, *ending) {
	items := []place{from.item}
	if r.each != nil {
		at, end := c.find(*r.each, from)
		if end != nil {
			return nil, end
		}
		array, isArray := at.get().([]any)
		if len(array) > MaxResources {
			return nil, malformed(fmt.Errorf("%s names %d resources, and the limit is %d",
				r.each, len(array), MaxResources))
		}
		if !isArray || len(array) == 0 && !r.Optional {
			return nil, ended(Denied, audit.ReasonNotFound, fmt.Errorf("%s is absent or empty", r.each))
		}
		items = make([]place, len(array))
		for i := range array {
			items[i] = place{array: array, index: i}
		}
	}
	first := len(list)
	for range items {
		list = append(list, request{role: r, key: make(Key, len(r.key)), sent: make([]place, len(r.key))})
	}
	for f, field := range r.key {
		var at place
		var end *ending
		for i, item := range items {
			if i == 0 || field.root == "item" {
				if at, end = c.find(field.reference, keySources{item, from.roles}); end != nil {
					return nil, end
				}
			}
			if list[first+i].key[field.name], end = c.keyValue(field, at.get()); end != nil {
				return nil, end
			}
			if field.sent {
				list[first+i].sent[f] = at
			}
		}
	}
	return list, nil
}

func (c *callState) find(ref reference, from keySources) (place, *ending) {
	root := from.item
	switch ref.root {
	case "item":
	case "args":
		root = placeOf(c.input.Args)
		if len(ref.path) > 0 {
			c.parsed.Edit(ref.path[0]) // Whoever gets the place can set it.
		}
	case "caller":
		at, _ := ref.from(placeOf(c.input.Caller.Claims()))
		return at, nil
	default:
		at, _ := ref.from(placeOf(from.roles[ref.root]))
		return at, nil
	}
	at, twin := ref.from(root)
	if twin != "" {
		message := fmt.Sprintf("the key %q differs only by case from one in %s; remove it", twin, ref)
		return at, invalid([]Problem{{Message: message}})
	}
	return at, nil
}

func (c *callState) keyValue(field keyField, value any) (any, *ending) {
	switch v := value.(type) {
	case string, bool:
		return value, nil
	case json.Number:
		number := strictjson.CanonicalNumber(v)
		if field.sent && !c.tool.spec.ExactNumbers && !survivesRounding(number) {
			return nil, invalid([]Problem{{Path: field.pointer, Message: fmt.Sprintf(
				"the tool could round %s to another record's id; "+
					"a number that is an id must lie within ±9007199254740991", v)}})
		}
		return number, nil
	default:
		return nil, ended(Denied, audit.ReasonNotFound,
			fmt.Errorf("the key %s is absent, or not a string, number or boolean", field.reference))
	}
}

// survivesRounding reports whether a reader that holds numbers as float64 reads this plain number and no other.
func survivesRounding(number json.Number) bool {
	f, err := number.Float64()
	return err == nil && math.Abs(f) <= 1<<53-1 && strconv.FormatFloat(f, 'f', -1, 64) == string(number)
}

// scalarText returns a string as it is, and the JSON of a number or a boolean.
func scalarText(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case json.Number:
		return string(v), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}

// inSourceSpelling returns the key in the source's spelling and the caller's JSON types,
// which are what the schema allows.
func (k Key) inSourceSpelling(source Key) (Key, error) {
	if len(source) == 0 {
		return k, nil
	}
	key := make(Key, len(k))
	for name, value := range k {
		key[name] = value
		spelling, ok := source[name]
		if !ok {
			continue
		}
		spelling, err := strictjson.From(spelling)
		text, ok := scalarText(spelling)
		key[name] = text
		if ok && strictjson.Kind(value) != "a string" {
			key[name], err = strictjson.Parse([]byte(text))
		}
		if err != nil || !ok || strictjson.Kind(key[name]) != strictjson.Kind(value) {
			return nil, errors.New("the source's spelling of the key is not " + strictjson.Kind(value))
		}
	}
	return key, nil
}

// ID spells the key as [Resource.ID] does.
func (k Key) ID() string {
	fields := url.Values{}
	for name, value := range k {
		text, _ := scalarText(value)
		if len(k) == 1 {
			return text
		}
		fields.Set(name, text)
	}
	return fields.Encode()
}

// A reference is a dotted path into a JSON value, such as args.record_id.
type reference struct {
	root string
	path []string
}

func parseReference(text string, roots ...string) (reference, error) {
	parts := strings.Split(text, ".")
	if !slices.Contains(roots, parts[0]) || slices.Contains(parts, "") || strings.ContainsAny(text, " []()+\"'") {
		return reference{}, fmt.Errorf("%q is not a dotted path that starts with %s", text, strings.Join(roots, " or "))
	}
	return reference{parts[0], parts[1:]}, nil
}

func (r reference) String() string { return strings.Join(append([]string{r.root}, r.path...), ".") }

// A place is a member of an object or of an array. The zero place is nowhere, and holds nil.
type place struct {
	object map[string]any
	name   string
	array  []any
	index  int
}

func (p place) get() any {
	if p.array != nil {
		return p.array[p.index]
	}
	return p.object[p.name]
}

func (p place) set(value any) {
	if p.array != nil {
		p.array[p.index] = value
	} else {
		p.object[p.name] = value
	}
}

// from follows the path from the place of its root. It also returns any key on the way that differs only by case
// from the one that it took: an executor might read that one instead, and a schema need not declare either.
func (r reference) from(at place) (_ place, twin string) {
	for _, name := range r.path {
		object, _ := at.get().(map[string]any)
		for other := range object {
			if other != name && casefold.Equal(other, name) {
				twin = other
			}
		}
		at = place{object: object, name: name}
	}
	return at, twin
}

// placeOf returns a place outside any value.
func placeOf(value any) place { return place{array: []any{value}} }
