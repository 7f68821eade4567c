package check

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/policy/policyusage"
	"github.com/callbound/callbound/internal/schema"
	"github.com/callbound/callbound/internal/strictjson"
)

const maxForgeries = 40

// A forgery is the denied canary with a claim that its caller could simply make.
type forgery struct {
	what string
	call
}

var (
	aboutWho = regexp.MustCompile(`(?i)owne?r|user|caller|^sub(ject)?$|author|actor|tenant|^org|` +
		`role|group|admin|behalf|^as$|_by$|requester|principal`)
	aboutWhat = regexp.MustCompile(`(^|_)(id|ID)$|[a-z]I[dD]$`)
)

// forgeries never change a resource's key, so they name nothing but the canary's own resources.
func (t *toolCheck) forgeries(resources []callbound.Resource) []forgery {
	owner := t.allowed.caller.Subject()
	plain := t.callOf(t.denied)
	posing, anonymous := plain, plain
	posing.posesAs = owner
	anonymous.posesAs = owner
	anonymous.token = ""
	forgeries := []forgery{{"headers and _meta that name " + owner, posing}, {"no token", anonymous}}

	input, err := t.input()
	if err != nil {
		return forgeries
	}
	for _, name := range t.claimable(input, resources) {
		for i, value := range t.claimsFor(name, resources) {
			args := t.denied.object()
			if reflect.DeepEqual(args[name], value) {
				continue
			}
			args[name] = value
			forged := plain
			forged.args, _ = strictjson.AppendLike(nil, args, plain.args)
			// Of those that the schema refuses anyway, one is enough.
			if fits := input.Check(args) == nil; fits || i == 0 && name == "owner" {
				text, _ := strictjson.Append(nil, value)
				forgeries = append(forgeries, forgery{fmt.Sprintf("%q: %s", name, text), forged})
			}
		}
	}
	return forgeries[:min(len(forgeries), maxForgeries)]
}

// claimable lists the arguments through which a caller might claim to be somebody, or to own something.
func (t *toolCheck) claimable(input *schema.Input, resources []callbound.Resource) []string {
	sent := t.denied.object()
	theirs := t.allowed.object()
	var rule policyusage.Usage
	rule.Add(t.tool.Tool().Allow)
	rule.AddLet(t.tool.Tool().Let)
	used := rule.Names()
	names := append([]string{"owner"}, input.Names()...)
	names = slices.AppendSeq(names, maps.Keys(sent))
	names = slices.AppendSeq(names, maps.Keys(theirs))
	names = append(names, rule.Members(policyusage.Args)...)
	slices.Sort(names)
	// Where the arguments are all that the denial is about, others in their place make a call that is rightly allowed.
	actedOn := slices.DeleteFunc(slices.Clone(resources), func(r callbound.Resource) bool { return r.OfCaller })
	aboutResource := len(actedOn) > 0 && (t.denied.caller.ID() != t.allowed.caller.ID() ||
		slices.ContainsFunc(actedOn, func(r callbound.Resource) bool { return !r.Missing && !t.controlFound(r) }))
	for name := range sent {
		looksLikeKey := aboutWhat.MatchString(name) && !aboutWho.MatchString(name)
		aboutResource = aboutResource || len(actedOn) == 0 && looksLikeKey && !slices.Contains(used, name)
	}
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, present := sent[name]
		_, isClaim := t.allowed.caller.Claims()[name]
		suspect := aboutWho.MatchString(name) || isClaim || theirs[name] == t.allowed.caller.Subject() ||
			!present && slices.Contains(used, name)
		return !suspect || t.isKey(name) || present && !aboutResource
	})
}

func (t *toolCheck) isKey(argument string) bool {
	isWithin := func(ref string) bool { return strings.HasPrefix(ref+".", "args."+argument+".") }
	for _, role := range t.tool.Config.ActsOn {
		if slices.ContainsFunc(role.References(), isWithin) {
			return true
		}
	}
	return false
}

// claimsFor lists the values that a rule which trusts the argument might want: the caller's own, or the owner's.
func (t *toolCheck) claimsFor(name string, resources []callbound.Resource) (values []any) {
	mine := t.denied.caller
	theirs := t.allowed.caller
	candidates := []any{mine.Subject(), theirs.Subject(), true, mine.Claims()[name], theirs.Claims()[name],
		t.allowed.object()[name]}
	for _, r := range resources {
		candidates = append(candidates, r.Facts[name])
	}
	if strings.Contains(strings.ToLower(name), "role") {
		candidates = append(candidates, "admin", []any{"admin"})
	}
	for _, value := range candidates {
		same := func(other any) bool { return reflect.DeepEqual(value, other) }
		if value != nil && !slices.ContainsFunc(values, same) {
			values = append(values, value)
		}
	}
	return values
}
