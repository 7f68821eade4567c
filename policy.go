package callbound

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Errors by which a policy tells how it failed to decide. Any other error is a [audit.ReasonPolicyError].
var (
	// ErrBadDecision is a result that is not exactly one boolean.
	ErrBadDecision = errors.New("the policy's result is not one boolean")
	// ErrNoDecision is an undefined result.
	ErrNoDecision = errors.New("the policy decided nothing")
)

// A Rule is a policy that has not yet been checked against a tool.
type Rule interface {
	// Compile refuses a rule that uses a role or an argument that scope lacks, wherever the engine can tell.
	Compile(scope Scope) (Policy, error)
}

// A Policy decides calls to one tool. It is safe for concurrent use.
type Policy interface {
	// Decide returns true only for permission that was reached without any error. It returns once ctx is done.
	Decide(ctx context.Context, in *Input) (bool, error)
	// Text is all that the decision depends on besides the input. The journal keeps it, and names it by digest.
	Text() string
}

// A ClaimsChecker is a [Policy] that can tell from the claims alone that a caller will never be allowed.
type ClaimsChecker interface {
	// RulesOut returns true only if no arguments, resources or time could make Decide allow this caller.
	RulesOut(ctx context.Context, caller Caller) bool
}

// A PartialPolicy is a [Policy] that can be asked while some roles are not in [Input.Roles]. Its true then holds
// whatever they would have been. Only under such a policy can a caller be told of an outage further down a chain.
type PartialPolicy interface {
	// DecidesPartially does nothing.
	DecidesPartially()
}

// An Explainer is a [Policy] that can show an operator how it decided.
type Explainer interface {
	// Explain lists the conditions that decided the input, in the policy's order.
	Explain(ctx context.Context, in *Input) []Condition
}

// A Condition is one part of a policy, as it came out for one input.
type Condition struct {
	// Text is the condition's source, with its file and line where it has them.
	Text string `json:"text"`
	// Result is "true", "false" or an error's text.
	Result string `json:"result"`
	// Values has the JSON of each value that the condition read, by its name in the policy.
	Values map[string]string `json:"values,omitempty"`
}

// An Expr computes a value from a call, once it has been checked against the tool.
type Expr interface {
	Compile(scope Scope) (Evaluator, error)
}

// An Evaluator returns a JSON value. It is safe for concurrent use, and returns once ctx is done.
type Evaluator func(ctx context.Context, in *Input) (any, error)

// A Scope is what a rule or an expression may refer to, besides caller, tool and now.
type Scope struct {
	Tool string
	// Schema is the JSON Schema of Args as the policy sees them: closed where the closing rules close it,
	// and with the arguments that Callbound fills. It is nil while the schema is not known.
	Schema json.RawMessage
	// Args lists the top-level arguments if there can be no others, and is nil otherwise.
	Args  []string
	Roles []RoleScope
	// Marks means that [Input.Marks] is set.
	Marks bool
	// Extra names the variables of [Input.Extra].
	Extra []string
	// Let is [Tool.Let].
	Let map[string]Expr
}

// A RoleScope describes one role to a policy.
type RoleScope struct {
	Name, Type string
	// List is set for a role with [Role.Each].
	List      bool
	MissingOK bool
	Optional  bool
	// Facts lists the facts if there can be no others, and is nil otherwise.
	Facts []string
}

// Input is all that a decision may depend on. Nothing in it may be changed.
type Input struct {
	Caller Caller
	Tool   string
	Args   map[string]any
	Now    time.Time
	// Roles has each role's facts as an object, a list of objects, or nil for a missing or omitted resource.
	Roles map[string]any
	// Resources has the same resources one by one, in the order of the tool's roles.
	Resources []Resource
	// Marks gives the marks that earlier calls have left on the caller.
	Marks MarkReader
	// Extra has the variables of rules other than Allow: "item", "result", "answer" or "approver".
	Extra map[string]any
}
