package callbound

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/internal/text/casefold"
)

const (
	// ApproveScope is needed in an approver's token. An agent's token lacks it, so an approver's own agent
	// cannot approve.
	ApproveScope = "callbound:approve"
	// OSIssuer is the "iss" claim of the operating system's user. No token can carry it.
	OSIssuer = "os"
)

// MayAnswer returns nil if approver may approve or reject the recorded call, and otherwise says why not.
// local is the request's [admission.ApprovalTerms.Local]. A local request needs no rule,
// so it may be for another gate's tool.
func (g *Gate) MayAnswer(ctx context.Context, approver Caller, record *Record, local bool) error {
	tool := g.catalog.Load().byName[record.Tool]
	switch {
	case approver.isWithdrawn():
		return errWithdrawn
	case local && approver.Issuer() == OSIssuer:
		return nil
	case local:
		return errors.New("only the person at the gateway's machine can answer this request")
	case record.Gate != g.options.Name: // A tool of the same name here may have other approvers.
		return fmt.Errorf("the request was made to another gateway on this journal, whose `name` is %q", record.Gate)
	case tool == nil || tool.approvalBy == nil:
		return fmt.Errorf("the tool %q no longer has a rule for approvers", record.Tool)
	case !approver.HasScope(ApproveScope):
		return errors.New("an approver's token needs the scope " + ApproveScope)
	case approver.SamePerson(record.Caller):
		return errors.New("callers cannot answer their own requests")
	}
	args, err := strictjson.Parse(record.Args)
	if err != nil {
		return fmt.Errorf("the recorded arguments cannot be read: %w", err)
	}
	in := Input{
		Caller: record.Caller, Tool: record.Tool, Now: record.Time, Resources: record.Resources,
		Roles: roleValues(map[string]any{}, tool.roles, record.Resources),
		Extra: map[string]any{"approver": approver.Claims()},
	}
	in.Args, _ = args.(map[string]any)
	ctx, cancel := context.WithTimeout(ctx, g.options.StageTimeout)
	defer cancel()
	if allowed, _ := decide(ctx, tool.approvalBy, &in); !allowed {
		return errors.New("the tool's approval rule does not name you as an approver of this call")
	}
	return nil
}

// personClaims each name a person. One issuer's "sub" may be another's "email".
var personClaims = []string{"sub", "unprefixed_sub", "oid", "email", "upn", "preferred_username"}

// SamePerson errs towards yes. An approver's token and an agent's may come from different issuers, and some
// providers give one person a different "sub" for each client.
func (c Caller) SamePerson(other Caller) bool {
	names := other.PersonNames()
	return slices.ContainsFunc(c.PersonNames(), func(name string) bool { return slices.Contains(names, name) })
}

// PersonNames lists, with letter case folded, the claims that name the caller's person.
// Two callers who share any of them count as one person.
func (c Caller) PersonNames() (names []string) {
	for _, claim := range personClaims {
		if name, _ := c.Claims()[claim].(string); name != "" {
			names = append(names, casefold.Key(name))
		}
	}
	return names
}
