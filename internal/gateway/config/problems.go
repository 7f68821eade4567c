package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/text/textfile"
)

// At is the path of keys and indexes to a value in a file.
type At []string

// In returns the path of something inside the value.
func (a At) In(keys ...string) At { return slices.Concat(a, keys) }

const keySeparator = "\x00"

func (a At) key() string { return strings.Join(a, keySeparator) }

func (a At) within(outer At) bool { return len(a) >= len(outer) && slices.Equal(a[:len(outer)], outer) }

// Problems collects the mistakes in one file, and in those that it includes.
type Problems struct {
	name      string
	positions map[string]position
	found     []problem
	// unread has the values that could not be read. What follows from their absence is not reported.
	unread []At
}

type problem struct {
	at At
	position
	text string
}

type position struct {
	file string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

// Describe words a mistake with the file, and the line of the nearest value that exists.
func (p *Problems) Describe(at At, text string) string {
	return p.format(problem{at, p.position(at), text})
}

func (p *Problems) format(found problem) string {
	text := textfile.PrintableLines(strings.TrimPrefix(strings.Join(found.at, ".")+": "+found.text, ": "))
	return fmt.Sprintf("%s: %s", found.position, strings.ReplaceAll(text, "\n", "\n    "))
}

func (p *Problems) position(at At) position {
	for ; len(at) > 0; at = at[:len(at)-1] {
		if where, ok := p.positions[at.key()]; ok {
			return where
		}
	}
	return position{p.name, 1}
}

// takePositions notes that some entries, such as tools.refund, lie in an included file.
func (p *Problems) takePositions(included *Problems, entries []At) {
	taken := map[string]bool{}
	for _, at := range entries {
		taken[at.key()] = true
	}
	for key, where := range included.positions {
		if at := At(strings.Split(key, keySeparator)); len(at) > 1 && taken[at[:2].key()] {
			p.positions[key] = where
		}
	}
}

func (p *Problems) takeProblems(included *Problems) {
	for _, found := range included.found {
		if len(found.at) > 0 && found.at[0] == "include" { // Its indexes are not those of this file.
			found.text = strings.Join(found.at, ".") + ": " + found.text
			found.at = nil
		}
		p.found = append(p.found, found)
	}
	for _, at := range included.unread {
		if len(at) > 1 && at[0] != "include" {
			p.unread = append(p.unread, at)
		}
	}
}

// Addf adds a mistake.
func (p *Problems) Addf(at At, format string, args ...any) {
	if !slices.ContainsFunc(p.unread, func(unread At) bool { return at.within(unread) || unread.within(at) }) {
		p.found = append(p.found, problem{at, p.position(at), fmt.Sprintf(format, args...)})
	}
}

// Check adds err if there is one, and reports whether there was none.
func (p *Problems) Check(at At, err error) bool {
	if err != nil {
		p.Addf(at, "%v", err)
	}
	return err == nil
}

// unreadable adds a mistake in a value that is then left out.
func (p *Problems) unreadable(at At, format string, args ...any) {
	p.found = append(p.found, problem{at, p.position(at), fmt.Sprintf(format, args...)})
	p.unread = append(p.unread, at)
}

// Forgive drops the mistakes at or under a value that will not be used.
func (p *Problems) Forgive(at At) {
	p.found = slices.DeleteFunc(p.found, func(found problem) bool { return found.at.within(at) })
}

// Sound reports whether no mistake has been found at or under a value.
func (p *Problems) Sound(at At) bool {
	return !slices.ContainsFunc(p.found, func(found problem) bool { return found.at.within(at) })
}

// Err returns the mistakes, a line each, or nil. If sections are given, it looks only under those top-level keys,
// so that a command needs no secret that it does not use.
func (p *Problems) Err(sections ...string) error {
	slices.SortStableFunc(p.found, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line))
	})
	if slices.ContainsFunc(sections, func(key string) bool { return slices.Contains(includedSections, key) }) {
		sections = append(slices.Clip(sections), "include")
	}
	if slices.Contains(sections, "tools") {
		sections = append(sections, "budgets")
	}
	var lines []string
	for _, found := range p.found {
		// A misspelt top-level key might be the very section that is wanted.
		wanted := len(sections) == 0 || len(found.at) == 0 || slices.Contains(sections, found.at[0])
		if wanted || !isSection(found.at[0]) {
			lines = append(lines, p.format(found))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(slices.Compact(lines), "\n"))
}
