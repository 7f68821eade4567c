package config

import (
	"testing"
	"testing/fstest"
)

// UsePack makes a text the only pack, pack:test, for one test.
func UsePack(t *testing.T, text string) {
	embedded := packFiles
	packFiles = fstest.MapFS{"test.yaml": {Data: []byte(text)}}
	t.Cleanup(func() { packFiles = embedded })
}

// Expand replaces the placeholders in a value.
func Expand(text string) (string, error) { return newDecoder("test", "").expand(text) }

// AsJSON reads YAML as a key such as `schema` does.
func AsJSON(text string) ([]byte, error) {
	root, err := parseYAML([]byte(text))
	if err != nil {
		return nil, err
	}
	d := newDecoder("test", "")
	data := d.appendJSON(nil, root, nil)
	return data, d.Err()
}
