package callbound

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/callbound/callbound/internal/schema"
)

type limit struct {
	Limit
	sum, per, max Evaluator
}

type outcomeRule struct {
	status Status
	when   Policy
}

func (c *compiler) compileTerms() {
	c.once = c.expr(c.spec.Once, c.scope, "once")
	if c.spec.Approval != nil {
		approval := *c.spec.Approval
		approval.TTL = cmp.Or(approval.TTL, DefaultApprovalTTL)
		c.spec.Approval = &approval
		if approval.Count < 0 || approval.Count > 1 && approval.By == nil {
			c.check(errors.New("several people can approve only under a rule over `approver`"), "approval", "count")
		}
		if approval.When != nil {
			c.approvalWhen = c.rule(approval.When, c.scope, "approval", "when")
		}
		if approval.Local && approval.Caller || (approval.Local || approval.Caller) == (approval.By != nil) {
			c.check(errors.New("say who may approve: a rule over `approver`, `local` or `caller`"),
				"approval", "by")
		} else if approval.By != nil {
			scope := c.scope.with("approver")
			scope.Marks = false // This rule runs later, on the record.
			c.approvalBy = c.rule(unredacted{approval.By, c.redact}, scope, "approval", "by")
		}
		c.compileStanding(&approval)
	}
	for i, spec := range c.spec.Limits {
		index := strconv.Itoa(i)
		if spec.Budget != nil {
			c.limits = append(c.limits, c.compileBudget(spec, index))
			continue
		}
		spec.Name = cmp.Or(spec.Name, index+" "+spec.Window.String())
		if spec.Window <= 0 || !spec.Max.IsPositive() {
			c.check(errors.New("a limit needs `max` and `window`, both above zero"), "limits", index)
		}
		if slices.ContainsFunc(c.limits, func(l limit) bool { return l.Name == spec.Name }) {
			c.check(errors.New("another limit counts the same thing over the same window; keep the lower one"),
				"limits", index)
		}
		c.limits = append(c.limits, limit{
			Limit: spec,
			sum:   c.expr(spec.Sum, c.scope, "limits", index, "sum"),
			per:   c.expr(spec.Per, c.scope, "limits", index, "per"),
		})
	}
}

func (c *compiler) compileOutcomes() {
	for _, rule := range c.spec.Outcomes {
		if !slices.Contains([]Status{Failed, Stale, Unknown, Accepted}, rule.Status) {
			c.check(errors.New("a rule can give failed, stale, unknown or accepted"), "outcome", string(rule.Status))
		}
		when := c.rule(rule.When, c.scope.with("result", "answer"), "outcome", string(rule.Status))
		c.outcomes = append(c.outcomes, outcomeRule{rule.Status, when})
	}
}

func (c *compiler) compileRedact() {
	roots := []string{"args"}
	for _, r := range c.scope.Roles {
		roots = append(roots, r.Name)
	}
	for i, text := range c.spec.Redact {
		ref, err := c.keyReference(text, roots)
		if name, isArg := strings.CutPrefix(text, "args."); isArg && c.spec.Set[name] != nil {
			ref, err = reference{"args", []string{name}}, nil // Its name may have dots or brackets.
		}
		if err == nil && len(ref.path) == 0 {
			err = fmt.Errorf("name a member of %s, such as %[1]s.id", ref.root)
		}
		if err == nil && c.namesResource(ref) {
			err = fmt.Errorf("%s is part of a resource's key or version, which the journal must keep", text)
		}
		if err == nil && !c.mayExist(ref) {
			err = fmt.Errorf("there is no %s, so nothing would be kept out; check its spelling", text)
		}
		if c.check(err, "redact", strconv.Itoa(i)) {
			c.redact = append(c.redact, ref)
		}
	}
	for _, r := range c.roles {
		c.redactFacts(r, c.roles, "acts_on", r.Name)
	}
}

// redactFacts adds what a role's type keeps out of the journal for every tool. The role is one of roles.
func (c *compiler) redactFacts(r *role, roles []*role, field ...string) {
	for _, fact := range r.Type.Redact {
		ref, err := parseReference(r.Name+"."+fact, r.Name)
		switch {
		case err != nil:
			err = fmt.Errorf("%q is not a fact's name, or a dotted path into a fact", fact)
		case slices.Contains(r.Type.Version, ref.path[0]) || ref.path[0] == "id" || r.Key[ref.path[0]] != "":
			err = fmt.Errorf("%s is part of the key or the version, which the journal must keep", fact)
		case makesKey(ref, roles):
			err = fmt.Errorf("%s is part of another role's key, which the journal must keep", fact)
		case r.Type.topFacts() != nil && !slices.Contains(r.Type.topFacts(), ref.path[0]):
			err = fmt.Errorf("there is no fact %s, so nothing would be kept out; check its spelling", fact)
		}
		if err != nil {
			c.check(fmt.Errorf("`redact` of the resource %s: %w", r.Type.Name, err), field...)
		} else if !slices.ContainsFunc(c.redact, func(other reference) bool { return other.contains(ref) }) {
			c.redact = append(c.redact, ref)
		}
	}
}

func (c *compiler) namesResource(ref reference) bool {
	versions := func(r *role) bool { return r.Name == ref.root && slices.Contains(r.Type.Version, ref.path[0]) }
	return makesKey(ref, c.roles) || slices.ContainsFunc(c.roles, versions)
}

// mayExist is false where a list of facts or of a schema's properties lacks a name on the path.
func (c *compiler) mayExist(ref reference) bool {
	if i := slices.IndexFunc(c.scope.Roles, func(r RoleScope) bool { return r.Name == ref.root }); i >= 0 {
		return c.scope.Roles[i].Facts == nil || slices.Contains(c.scope.Roles[i].Facts, ref.path[0])
	}
	at := schema.ParseView(c.scope.Schema)
	for _, name := range ref.path {
		if items := at.Items(); len(items.Schemas()) > 0 {
			at = items
		}
		if !at.Mentions(name) {
			return false
		}
		at = at.Member(name)
	}
	return true
}

// unredacted is a rule that runs on a record. It must not name what the record lacks,
// or `!has(args.iban) || …` would let anybody approve.
type unredacted struct {
	Rule
	redact []reference
}

func (u unredacted) Compile(scope Scope) (Policy, error) {
	policy, err := u.Rule.Compile(scope)
	if err != nil || len(u.redact) == 0 {
		return policy, err
	}
	for _, ref := range u.redact {
		scope.Roles = slices.DeleteFunc(slices.Clone(scope.Roles), func(r RoleScope) bool { return r.Name == ref.root })
		if ref.root == "args" && (scope.Schema != nil || scope.Args != nil) {
			scope.Schema = nil
			scope.Args = slices.DeleteFunc(append([]string{}, scope.Args...),
				func(name string) bool { return name == ref.path[0] })
		}
	}
	if _, err := u.Rule.Compile(scope); err != nil {
		return nil, fmt.Errorf("this rule runs on the journal's record, "+
			"so it cannot use an argument or a role of which `redact` names a part: %w", err)
	}
	return policy, nil
}
