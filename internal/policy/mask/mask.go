package mask

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

// Hide returns JSON text without the fields, whatever the letter case of their names. It calls found with the text
// of each value that it leaves out, and the index of the path that led there.
//
// It fails if the text has more than one reading, or if something other than null stands in place of an object or
// an array that a path goes through.
func Hide(text []byte, fields []Path, found func(field int, value []byte)) ([]byte, error) {
	return (&copier{paths: fields, found: found}).copy(text)
}

// KeepOnly returns JSON text with nothing but the fields, whose names must match exactly. It fails as [Hide] does.
func KeepOnly(text []byte, fields []Path) ([]byte, error) {
	return (&copier{paths: fields, keeps: true}).copy(text)
}

// FirstNamedIn returns a path whose last name is that of a member of the JSON text, at any depth, or else nil.
func FirstNamedIn(text []byte, paths []Path) (named Path) {
	_ = strictjson.Scan(text, func(d *jsontext.Decoder) (err error) { // It ends with io.EOF.
		for err == nil && named == nil {
			start := d.InputOffset()
			_, err = d.ReadToken()
			if kind, tokens := d.StackIndex(d.StackDepth()); err != nil || kind != '{' || tokens%2 == 0 {
				continue
			}
			name := strictjson.Unquote(bytes.TrimLeft(text[start:d.InputOffset()], ", \t\r\n"))
			endsInName := func(p Path) bool { return casefold.EqualBytes(name, []byte(p[len(p)-1])) }
			if i := slices.IndexFunc(paths, endsInName); i >= 0 {
				named = paths[i]
			}
		}
		return err
	})
	return named
}
