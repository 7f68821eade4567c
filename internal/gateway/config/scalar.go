package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/callbound/callbound/internal/secret"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/duration"
	"github.com/callbound/callbound/internal/text/suggest"
	"github.com/callbound/callbound/internal/text/textfile"
)

func isScalar(t reflect.Type) bool {
	isComposite := t.Kind() == reflect.Struct || t.Kind() == reflect.Map || t.Kind() == reflect.Slice
	return !isComposite || t == reflect.TypeFor[decimal.Decimal]()
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// decodeScalar quotes only what was typed in its errors, never what a variable held.
func (d *decoder) decodeScalar(n node, v reflect.Value, enum string) error {
	if !n.scalar() {
		return errors.New("this must be a single value; " +
			`if it is text with brackets or ": " in it, put it in single quotes`)
	}
	text, err := d.expand(n.text)
	if err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" && v.Type() != reflect.TypeFor[Text]() {
		return errors.New("the value is empty; give one, or remove the key")
	}
	switch into := v.Addr().Interface().(type) {
	case *Path:
		*into = d.path(text)
	case *Location:
		secret.Note("", text)
		*into = Location(text)
		if !into.IsURL() {
			*into = Location(d.path(text))
		}
	case *time.Duration:
		if *into, err = duration.Parse(text); err != nil {
			return fmt.Errorf("%q is not a length of time such as 30s, 5m, 24h or 30d", n.text)
		}
	case *decimal.Decimal:
		if _, err = strictjson.Parse([]byte(text)); err == nil {
			*into, err = decimal.NewFromString(text)
		}
		if err != nil {
			return fmt.Errorf("%q is not a plain number such as 2000 or 19.99", n.text)
		}
	case *int:
		if *into, err = strconv.Atoi(text); err != nil || *into <= 0 {
			return fmt.Errorf("%q is not a whole number above zero", n.text)
		}
	case *bool:
		var ok bool
		if *into, ok = booleans[strings.ToLower(text)]; !ok {
			return fmt.Errorf("%q is neither true nor false", n.text)
		}
	default:
		if choices := strings.Fields(enum); len(choices) > 0 {
			text = strings.ToLower(text)
			if !slices.Contains(choices, text) {
				return fmt.Errorf("%q is not known; %s", n.text, suggest.Fix(n.text, choices))
			}
		}
		v.SetString(text)
	}
	return nil
}

// IsURL tells a URL from a path.
func (l Location) IsURL() bool { return strings.Contains(string(l), "://") }

func (d *decoder) path(text string) Path { return Path(textfile.PathFrom(d.dir, text)) }

var placeholder = regexp.MustCompile(`\$?\$\{[^}]*\}`)

// Escape keeps the configuration's reader from expanding anything in text.
func Escape(text string) string { return placeholder.ReplaceAllString(text, "$$$0") }

// expand replaces ${NAME}, ${NAME:-default} and ${file:PATH}. $${…} stands for itself with one dollar sign.
func (d *decoder) expand(text string) (_ string, err error) {
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name, ok := strings.CutPrefix(strings.TrimSuffix(match, "}"), "${")
		if !ok {
			return match[1:]
		}
		if file, ok := strings.CutPrefix(name, "file:"); ok {
			d.secretFiles = append(d.secretFiles, d.path(file))
			content, readErr := textfile.Read(string(d.path(file)))
			err = errors.Join(err, readErr)
			secret.NoteFile(file, string(content))
			return strings.TrimRight(string(content), "\n")
		}
		name, fallback, hasFallback := strings.Cut(name, ":-")
		if strings.Contains(fallback, "${") { // It would be taken as text, even for a secret.
			err = errors.Join(err, fmt.Errorf("the default of %s cannot hold another ${…}", name))
		}
		value, set := os.LookupEnv(name)
		if hasFallback && value == "" {
			value = fallback
		} else if !set {
			const format = "the environment variable %s is not set; set it, or write $%s for the text itself"
			err = errors.Join(err, fmt.Errorf(format, name, match))
		}
		secret.Note(name, value)
		return value
	})
	return text, err
}
