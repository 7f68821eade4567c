package mask

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

// A copier writes JSON text out again, compactly and without some members. It reads the text once and builds no
// values, so a result takes no more memory than its copy.
//
// It follows all paths together. Its methods get the indexes of the paths that lead into the value which comes next,
// and how many steps of theirs lie behind. A value that no path leads into is copied whole.
//
// Errors name only the paths that were given, since even a member's name can be a part of the result.
type copier struct {
	paths []Path
	// keeps means that the paths lead to what stays. Otherwise they lead to what goes, and found is told of that.
	keeps bool
	found func(path int, value []byte)

	text    []byte
	decoder *jsontext.Decoder
	out     []byte
	// stack has the indexes of paths, for each of the members that are being copied.
	stack []int
}

func (c *copier) copy(text []byte) ([]byte, error) {
	c.text = text
	c.out = make([]byte, 0, len(text))
	for i := range c.paths {
		c.stack = append(c.stack, i)
	}
	err := strictjson.Scan(text, func(d *jsontext.Decoder) error {
		c.decoder = d
		return c.copyValue(c.stack, 0)
	})
	if err != nil {
		return nil, err
	}
	return c.out, nil
}

var kindNames = map[jsontext.Kind]string{
	't': "a boolean", 'f': "a boolean", '"': "a string", '0': "a number", '[': "an array", '{': "an object",
}

func (c *copier) copyValue(inside []int, depth int) error {
	kind := c.decoder.PeekKind()
	if len(inside) == 0 || kind == jsontext.KindNull || kind == jsontext.KindInvalid {
		value, err := c.decoder.ReadValue()
		if err == nil {
			c.write(value)
		}
		return err
	}
	for _, i := range inside {
		path := c.paths[i]
		if wantsArray := path[depth] == EveryItem; wantsArray && kind != '[' || !wantsArray && kind != '{' {
			return fmt.Errorf("%s cannot be followed, because %s is %s", path, path[:depth], kindNames[kind])
		}
	}
	if kind == '[' {
		return c.copyArray(inside, depth)
	}
	return c.copyObject(inside, depth)
}

// write appends a value or a name that the decoder has accepted.
func (c *copier) write(value jsontext.Value) {
	if hasParts := value[0] == '{' || value[0] == '['; hasParts || bytes.IndexByte(value, '\\') >= 0 {
		c.out, _ = jsontext.AppendFormat(c.out, value, checkedAlready...)
	} else {
		c.out = append(c.out, value...)
	}
}

var checkedAlready = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

func (c *copier) copyBracket() error {
	bracket, err := c.decoder.ReadToken()
	c.out = append(c.out, byte(bracket.Kind()))
	return err
}

func (c *copier) copyArray(inside []int, depth int) error {
	err := c.copyBracket()
	for err == nil && c.decoder.PeekKind() != ']' {
		c.out = strictjson.Separate(c.out)
		err = c.copyValue(inside, depth+1)
	}
	if err != nil {
		return err
	}
	return c.copyBracket()
}

func (c *copier) copyObject(inside []int, depth int) error {
	err := c.copyBracket()
	for err == nil && c.decoder.PeekKind() != '}' {
		err = c.copyMember(inside, depth)
	}
	if err != nil {
		return err
	}
	return c.copyBracket()
}

func (c *copier) copyMember(inObject []int, depth int) error {
	quoted, err := c.decoder.ReadValue()
	if err != nil {
		return err
	}
	height := len(c.stack)
	ending, inside := c.pathsAt(strictjson.Unquote(quoted), inObject, depth)
	stays := len(ending) == 0
	if c.keeps {
		stays = len(ending)+len(inside) > 0
	}
	if c.keeps && len(ending) > 0 {
		inside = nil
	}

	start := c.decoder.InputOffset()
	before := len(c.out)
	if stays || len(inside) > 0 { // A path into a hidden member must fit it all the same.
		c.out = strictjson.Separate(c.out)
		c.write(quoted)
		c.out = append(c.out, ':')
		err = c.copyValue(inside, depth+1)
	} else {
		_, err = c.decoder.ReadValue()
	}
	if !stays && err == nil {
		c.out = c.out[:before]
		for _, i := range ending {
			c.found(i, bytes.TrimLeft(c.text[start:c.decoder.InputOffset()], ": \t\r\n"))
		}
	}
	c.stack = c.stack[:height]
	return err
}

// pathsAt pushes, and returns, the paths that end at a member and those that go on into it.
func (c *copier) pathsAt(name []byte, inObject []int, depth int) (ending, inside []int) {
	push := func(ends bool) []int {
		start := len(c.stack)
		for _, i := range inObject {
			if path := c.paths[i]; (len(path) == depth+1) == ends && c.matches(path[depth], name) {
				c.stack = append(c.stack, i)
			}
		}
		return c.stack[start:]
	}
	return push(true), push(false)
}

func (c *copier) matches(step string, name []byte) bool {
	return step == EveryMember || step == string(name) || !c.keeps && casefold.EqualBytes(name, []byte(step))
}
