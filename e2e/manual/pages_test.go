// Package manual_test keeps the README, the docs and each command's help true.
package manual_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/callbound/callbound/internal/testing/suites"
)

// A piece is a line of prose or a block of code, with its file and line.
type piece struct{ at, language, text string }

type page struct {
	path        string
	prose, code []piece
}

var (
	fence      = regexp.MustCompile("^( *)```(\\w*)")
	listItem   = regexp.MustCompile(`^ *([-*]|\d+\.) `)
	inlineCode = regexp.MustCompile("`[^`]+`")
)

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	name, _ := filepath.Rel(suites.Root(), path)
	p, lines := page{path: path}, strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		next := piece{at: fmt.Sprint(name, ":", i+1)}
		switch opening := fence.FindStringSubmatch(lines[i]); {
		case opening != nil:
			for i++; i < len(lines) && !fence.MatchString(lines[i]); i++ {
				next.text += strings.TrimPrefix(lines[i], opening[1]) + "\n"
			}
			next.language = opening[2]
			p.code = append(p.code, next)
		case i > 0 && lines[i-1] == "" && strings.HasPrefix(lines[i], "    ") && !listItem.MatchString(lines[i]):
			for ; i < len(lines) && strings.HasPrefix(lines[i], "    "); i++ {
				next.text += lines[i][4:] + "\n"
			}
			p.code, i = append(p.code, next), i-1
		default:
			// Code in backticks may run on into the next line.
			for next.text = lines[i]; i+1 < len(lines) && lines[i+1] != "" && strings.Count(next.text, "`")%2 == 1; i++ {
				next.text += " " + strings.TrimSpace(lines[i+1])
			}
			p.prose = append(p.prose, next)
		}
	}
	return p
}

func manual(t *testing.T) (pages []page) {
	docs, _ := filepath.Glob(filepath.Join(suites.Root(), "docs", "*.md"))
	examples, _ := filepath.Glob(filepath.Join(suites.Root(), "examples", "*", "README.md"))
	for _, path := range slices.Concat([]string{filepath.Join(suites.Root(), "README.md")}, docs, examples) {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// atLeast fails a test that has found too little to check.
func atLeast(t *testing.T, want, got int, what string) {
	t.Helper()
	if t.Logf("%d %s", got, what); got < want {
		t.Errorf("only %d %s were found", got, what)
	}
}

// anchors names a page's headings as GitHub does.
func (p page) anchors() (anchors []string) {
	heading, dropped := regexp.MustCompile(`^#+ (.*)`), regexp.MustCompile(`\]\(.*?\)|[^\pL\pN _-]`)
	seen := map[string]int{}
	for _, line := range p.prose {
		if title := heading.FindStringSubmatch(line.text); title != nil {
			anchor := strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			if seen[anchor]++; seen[anchor] > 1 {
				anchor += fmt.Sprint("-", seen[anchor]-1)
			}
			anchors = append(anchors, anchor)
		}
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	link, checked := regexp.MustCompile(`(?:\]\(|^\[[^\]^]+\]: +|\b(?:src|srcset|href)=")([^\s)"]+)`), 0
	changelog := readPage(t, filepath.Join(suites.Root(), "CHANGELOG.md"))
	for _, p := range append(manual(t), changelog) {
		for _, line := range p.prose {
			for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(line.text, ""), -1) {
				if err := p.follow(t, match[1]); err != nil {
					t.Errorf("%s: the link to %s: %v", line.at, match[1], err)
				}
				checked++
			}
		}
	}
	atLeast(t, 50, checked, "links")
}

func (p page) follow(t *testing.T, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	path := p.path
	if target.Path != "" {
		path = filepath.Join(filepath.Dir(p.path), target.Path)
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if target.Fragment != "" && strings.HasSuffix(path, ".md") {
		if anchors := readPage(t, path).anchors(); !slices.Contains(anchors, target.Fragment) {
			return fmt.Errorf("that page has only the anchors %v", anchors)
		}
	}
	return nil
}
