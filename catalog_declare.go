package callbound

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/callbound/callbound/admission"
)

// owner is the name under which the journal keeps the tool's keys and budgets.
func (t *CompiledTool) owner() string { return cmp.Or(t.spec.Was, t.spec.Name) }

// Check returns the error that [Gate.Replace] would, and changes nothing.
func (g *Gate) Check(ctx context.Context, tools []*CompiledTool, awaited ...string) error {
	d, err := g.declarationOf(tools, awaited)
	if err == nil {
		d.DryRun = true
		_, err = g.options.Journal.Declare(ctx, d)
	}
	return err
}

// Prepare does the part of [Gate.Replace] that can fail, which is telling the journal. It serves none of the tools.
func (g *Gate) Prepare(tools []*CompiledTool, awaited ...string) error {
	g.replacing.Lock()
	defer g.replacing.Unlock()
	_, err := g.declare(tools, awaited)
	return err
}

func (g *Gate) declarationOf(tools []*CompiledTool, awaited []string) (admission.Declaration, error) {
	d := admission.Declaration{Gate: g.options.Name, Awaited: awaited}
	d.WouldRefill = wouldRefill(tools)
	d.WouldFree = wouldFree(tools)
	names, owners := map[string]bool{}, map[string]string{}
	for _, tool := range tools {
		name := tool.spec.Name
		if names[name] {
			return d, fmt.Errorf("two tools are named %q", name)
		}
		if other, taken := owners[tool.owner()]; taken {
			return d, fmt.Errorf("the tools %q and %q cannot both have the keys and budgets of %q; see `was`",
				other, name, tool.owner())
		}
		names[name] = true
		owners[tool.owner()] = name
		if g.options.Marks != nil || tool.mark != nil || tool.marksLate() {
			d.MarksPer = g.options.Marks.perText()
		}
		declared := admission.Tool{Name: tool.owner(), Once: groupText(tool.spec.Once, tool.spec.Let)}
		for _, l := range tool.limits {
			declared.Limits = append(declared.Limits, l.declaration(tool.spec.Let))
		}
		d.Tools = append(d.Tools, declared)
	}
	err := declareBudgets(&d, tools)
	return d, err
}

func (l *limit) declaration(let map[string]Expr) admission.Limit {
	if l.Budget != nil {
		// The tool declares its share too, so that trading a budget for a limit or another budget is seen as a refill.
		return admission.Limit{Name: l.Name, Per: l.Name}
	}
	return admission.Limit{Name: l.Name, Sum: exprText(l.Sum), Per: groupText(l.Per, let), Window: l.Window}
}

// perText is [admission.Declaration.MarksPer]. m may be nil.
func (m *Marking) perText() string {
	if m == nil || m.Per == nil {
		return admission.DefaultMarksPer
	}
	return exprText(m.Per)
}

// nameOrMember matches a member with its dot, so that it is not taken for a name.
var nameOrMember = regexp.MustCompile(`\.?[A-Za-z_]\w*`)

// groupText is [exprText] followed by the named expressions that it uses, since an edit of those regroups calls too.
func groupText(per Expr, let map[string]Expr) string {
	texts := []string{exprText(per)}
	seen := map[string]bool{}
	for queue := []Expr{per}; len(queue) > 0; queue = queue[1:] {
		for _, name := range nameOrMember.FindAllString(exprSource(queue[0]), -1) {
			if let[name] != nil && !seen[name] {
				seen[name] = true
				texts = append(texts, name+"="+exprText(let[name]))
				queue = append(queue, let[name])
			}
		}
	}
	return strings.Join(texts, ";")
}

// quotedOrSpace matches a string or a comment whole, as its first group, or else white space.
var quotedOrSpace = regexp.MustCompile(`("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//.*)|\s+`)

// exprText is an expression's source without the white space that only lays it out.
func exprText(expr Expr) string { return quotedOrSpace.ReplaceAllString(exprSource(expr), "$1") }

// exprSource is the source of an expression that is text, as one in CEL is. Of any other, only the type is known.
func exprSource(expr Expr) string {
	if expr == nil {
		return ""
	}
	if value := reflect.ValueOf(expr); value.Kind() == reflect.String {
		return value.String()
	}
	return fmt.Sprintf("%T", expr)
}

// declared is what the journal has accepted of a gate's tools.
type declared struct {
	tools    map[string]admission.Tool
	names    admission.LimitNames
	marksPer string
}

// covers reports whether a declaration would tell the journal nothing new. An upstream's change of a tool then takes
// effect even while the journal is out of reach.
func (last declared) covers(d admission.Declaration) bool {
	kept := 0
	for _, tool := range d.Tools {
		before, known := last.tools[tool.Name]
		if (tool.Once != "" || len(tool.Limits) > 0) && !reflect.DeepEqual(before, tool) {
			return false
		}
		if known {
			kept++
		}
	}
	return last.tools != nil && kept == len(last.tools) && (d.MarksPer == "" || d.MarksPer == last.marksPer)
}

// declare tells the journal of the tools, and returns them with their limits under the journal's names.
func (g *Gate) declare(tools []*CompiledTool, awaited []string) ([]*CompiledTool, error) {
	d, err := g.declarationOf(tools, awaited)
	if err != nil || len(tools) == 0 { // With no tools, nothing can be paid twice.
		return nil, err
	}
	if !g.declared.covers(d) {
		ctx, cancel := context.WithTimeout(context.Background(), max(g.options.StageTimeout, DefaultStageTimeout))
		defer cancel()
		names, err := g.options.Journal.Declare(ctx, d)
		if err != nil {
			return nil, err
		}
		g.declared = declared{tools: map[string]admission.Tool{}, names: names, marksPer: d.MarksPer}
		for _, tool := range d.Tools {
			g.declared.tools[tool.Name] = tool
		}
	}
	tools = slices.Clone(tools)
	for i, tool := range tools {
		if len(tool.limits) > 0 && len(g.declared.names[tool.owner()]) > 0 {
			tools[i] = tool.withLimitNames(g.declared.names)
		}
	}
	return tools, nil
}

// withLimitNames returns a copy, since other gates may serve the tool.
func (t *CompiledTool) withLimitNames(names admission.LimitNames) *CompiledTool {
	named := *t
	named.limits = slices.Clone(t.limits)
	for i, l := range named.limits {
		if l.Budget != nil {
			named.limits[i].Name = names[l.Budget.Owner()][0]
		} else {
			named.limits[i].Name = names[t.owner()][i]
		}
	}
	return &named
}
