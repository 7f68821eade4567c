// Package textfile reads the files that people type, and makes untrusted text safe to show.
package textfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as UTF-8 with LF line ends, whatever its byte order mark.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Decode is [Read] for the bytes of the file at path, such as one from an archive.
func Decode(path string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(textunicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		line := bytes.Count(text, []byte("\n")) + 1
		return nil, fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, line)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// PathFrom returns the clean path that a typed one means: from the home folder if it starts with "~", and from
// folder if it is relative.
func PathFrom(folder, path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}
