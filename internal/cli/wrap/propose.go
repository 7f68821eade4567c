package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/callbound/callbound/internal/cli/draft"
	"github.com/callbound/callbound/internal/cli/layout"
	"github.com/callbound/callbound/internal/gateway/pins"
)

// Writes says what to propose for the tools that change something.
type Writes string

// The choices. By default, the writes that are confined to the server's folders or destroy nothing are allowed,
// and the others ask.
const (
	AskRisky  Writes = "risky"
	AskAll    Writes = "ask"
	AllowAll  Writes = "allow"
	RefuseAll Writes = "deny"
)

// A proposal is the rules for one server.
type proposal struct {
	upstream string
	launch   *launch
	reach    draft.Reach
	folders  []string
	writes   Writes

	// pack is nil for a server that Callbound does not know. except are the tools that it leaves to other rules.
	pack             *pack
	governed, except []string

	tools draft.Text
	// groups has the names of the other tools, by what happens to their calls.
	groups map[string][]string
	files  fileTypes
	// These say what the rules use.
	hasFiles, absoluteOnly, testsSecrets bool
	unchecked                            []string
	// unserved says which tools are not served, and why.
	unserved []string
}

const (
	readsAllowed  = "reads, allowed"
	writesAllowed = "writes, allowed"
	asksFirst     = "you approve"
	refused       = "refused"
)

func propose(name string, l *launch, offered pins.Tools, known *pack, writes Writes) *proposal {
	p := &proposal{
		upstream: draft.PlainName(name),
		launch:   l,
		reach:    draft.ReachOf(l.command),
		writes:   writes,
		pack:     known,
		groups:   map[string][]string{},
	}
	if p.reach == draft.Here {
		p.folders = draft.Folders(l.command, l.dir)
		p.files.followsRoots = followsRoots(offered)
	}
	if known != nil {
		p.governed, p.except = known.split(offered, writes)
		p.hasFiles = p.files.followsRoots
	}
	for _, tool := range draft.MCPTools(offered) {
		switch {
		case slices.Contains(p.governed, tool.Remote):
		case p.tools.LeftOut(tool):
			p.unserved = append(p.unserved, fmt.Sprintf("the tool %q, because of its name", tool.Remote))
		default:
			p.add(tool, exposureOf(offered[tool.Remote]))
		}
	}
	return p
}

// places returns where files may lie: in the folders that the server is given, or else in the user's own.
func (p *proposal) places() []string {
	if len(p.folders) > 0 {
		return p.folders
	}
	folder, _ := os.UserHomeDir() // The home was found through it.
	return []string{filepath.Clean(folder)}
}

func (p *proposal) summarize(s *layout.Screen) {
	row := func(label string, names ...string) {
		if names != nil {
			s.Hang(fmt.Sprintf("  %-16s", label), strings.Join(names, ", "))
		}
	}
	switch {
	case p.files.followsRoots && len(p.folders) == 0:
		row("files only in", "the client's roots")
	case p.hasFiles:
		row("files only in", p.places()...)
	}
	if p.pack != nil {
		row("pack:"+p.pack.name, fmt.Sprintf("for %d of its tools: %s", len(p.governed), p.pack.summary))
	}
	for _, group := range []string{readsAllowed, writesAllowed, asksFirst, refused} {
		row(group, p.groups[group]...)
	}
	row("paths unchecked", p.unchecked...)
	losses := p.losses()
	if losses == nil {
		row("loses", "nothing but what these rules stop")
	}
	for _, loss := range losses {
		row("loses", loss)
	}
}

// losses says what this server could do before, and cannot behind these rules.
func (p *proposal) losses() (losses []string) {
	switch {
	case p.files.followsRoots && len(p.folders) > 0:
		losses = append(losses, "the project that is open in your client, if that lies outside these folders; "+
			"to follow the open project, take the folders off the server's command")
	case p.hasFiles && len(p.folders) == 0 && !p.files.followsRoots:
		losses = append(losses, "files outside your home folder")
	}
	if p.absoluteOnly {
		losses = append(losses, "relative paths, since Callbound cannot tell where it starts them")
	}
	if p.hasFiles && !p.files.followsRoots {
		losses = append(losses, "its file: resources, if it has any, which would be a way around these rules")
	}
	if p.launch.signsIn {
		losses = append(losses, "the client's sign-in; it uses Callbound's, "+
			"which `callbound connect "+p.upstream+"` renews")
	}
	return append(losses, p.unserved...)
}
