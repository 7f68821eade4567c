package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound/internal/gateway/config"
	"github.com/callbound/callbound/internal/text/textfile"
)

// Text is a configuration being written. Whatever comes from outside goes in through Quote or Literal,
// or in a comment through [textfile.Printable].
type Text struct{ strings.Builder }

// Line adds a line.
func (t *Text) Line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

var (
	bare     = regexp.MustCompile(`^[A-Za-z_/]([A-Za-z0-9_./-]*[A-Za-z0-9_])?$`)
	keywords = strings.Fields("true false null yes no on off y n")
	sentence = regexp.MustCompile(`(?s)^.*?(\.\s|\n|$)`)
)

// Quote writes a YAML string on one line. The configuration's reader expands a ${NAME} in it.
func Quote(text string) string {
	if bare.MatchString(text) && !slices.Contains(keywords, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

// Literal is Quote for text that must be read back as it is.
func Literal(text string) string { return Quote(config.Escape(text)) }

// List writes a YAML list on one line.
func List(items []string, write func(string) string) string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = write(item)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

// summary returns the first sentence of the description, fit for one line.
func (t Tool) summary() string {
	const longest = 90
	summary := []rune(strings.TrimSpace(sentence.FindString(strings.TrimSpace(t.Description))))
	if len(summary) > longest {
		summary = append(summary[:longest], '…')
	}
	return textfile.Printable(string(summary))
}

// Begin adds the first lines of a tool's entry.
func (t *Text) Begin(tool Tool, upstream string) {
	t.Line("%s", strings.TrimSuffix(fmt.Sprintf("  %s: # %s", Quote(tool.Name), tool.summary()), " # "))
	t.Line("    upstream: %s", Quote(upstream))
	if tool.Name != tool.Remote {
		t.Line("    tool: %s", Literal(tool.Remote))
	}
	if tool.Reads {
		t.Line("    effect: read")
	}
}

// LeftOut adds a comment in place of a tool that cannot be listed, and reports whether this is one.
func (t *Text) LeftOut(tool Tool) bool {
	if tool.problem != "" {
		t.Line("  # %s is left out: %s", strconv.Quote(tool.Remote), textfile.Printable(tool.problem))
	}
	return tool.problem != ""
}

// FileResources returns the entries of `resources` for the files under a root, which is written as YAML.
// Only the tools that search contents are kept away from a folder that holds Callbound's own files.
func FileResources(root string, anySearches bool) []string {
	entries := []string{fmt.Sprintf("%s: {file: {root: %s, names_only: true}} # Not for tools that search contents.",
		fileType, root)}
	if anySearches {
		entries = append(entries, fmt.Sprintf("%s: {file: {root: %s}}", searchedType, root))
	}
	return entries
}

// ActsOn writes some of a tool's roles as the value of `acts_on`. A file need not exist, so that the server can
// make it or say that it is missing.
func (t Tool) ActsOn(roles []Role) string {
	var entries []string
	for _, role := range roles {
		var settings, fields []string
		isFile := role.Type == fileType
		if isFile && t.Searches {
			role.Type = searchedType
		}
		if role.Name != role.Type {
			settings = append(settings, "type: "+Quote(role.Type))
		}
		if role.Each != "" {
			settings = append(settings, "each: "+role.Each)
		}
		for _, field := range role.Key {
			fields = append(fields, Quote(field.Name)+": "+field.From)
		}
		if len(fields) == 1 {
			settings = append(settings, "key: "+role.Key[0].From)
		} else if len(fields) > 1 {
			settings = append(settings, "key: {"+strings.Join(fields, ", ")+"}")
		}
		if isFile {
			settings = append(settings, "missing: ok")
		}
		value := "{" + strings.Join(settings, ", ") + "}"
		if len(settings) == 1 && len(fields) == 1 {
			value = role.Key[0].From
		}
		entries = append(entries, Quote(role.Name)+": "+value)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}
