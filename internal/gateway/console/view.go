package console

import (
	"cmp"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/approval"
	"github.com/callbound/callbound/audit"
	"github.com/callbound/callbound/internal/strictjson"
	"github.com/callbound/callbound/journal"
)

// How much of a call's arguments and facts is shown without asking.
const (
	maxOnPage  = 256 << 10
	maxInInbox = 4 << 10
)

const maxSearchTime = 50 * time.Millisecond

// A callView is a call as its page and the inbox show it.
type callView struct {
	row
	jsonBudget
	Agent string
	// Searchable means that the person may follow a link to a search.
	Searchable       bool
	Why, Detail      string
	Filled, Redacted string
	Args             []token
	Resources        []resourceView
	// Request is nil unless the call asked for approval.
	Request *requestView
	// Settling is nil unless there is something that the person's role may settle or correct.
	Settling *settlingView
}

type resourceView struct {
	Role, Name, Version string
	Missing, OfCaller   bool
	// Facts is nil if the person may not see them.
	Facts []token
}

// A requestView puts a request for approval into words.
type requestView struct {
	*journal.Request
	// These are from today's configuration.
	Description, Sends, Upstream, When string
	// Needed is how many more people must approve, where one is not enough.
	Needed         int
	Answers        []eventView
	Earlier        []earlierRequest
	EarlierLeftOut bool
	// Open means that it can still be rejected. WhyBarred then says why this person may not answer.
	Open, MayApprove bool
	WhyBarred        string
}

type earlierRequest struct {
	row
	Answers []eventView
}

type eventView struct {
	journal.Event
	// Who is the name of By, as far as it is known.
	Who       string
	Overrules bool
}

type settlingView struct {
	// Open means that the outcome is, and MayBeHarmless that a person might know that a failure had no effect.
	Open, MayBeHarmless, Correctable, OwnCall bool
}

func (c *Console) viewOf(v *visit, call *journal.Call, size int) *callView {
	view := &callView{
		row:        rowOf(call),
		jsonBudget: jsonBudget{left: size},
		Searchable: v.role >= auditor,
		Agent:      call.Caller.Agent(),
		Why:        why(call),
		Filled:     strings.Join(call.Filled, ", "),
		Redacted:   strings.Join(call.Redacted, ", "),
	}
	view.Args = view.layOut(call.Args)
	// Facts are read with the gateway's rights, so confirming one's own call does not show them.
	showFacts := v.role >= auditor || call.Caller.ID() != v.session.person.ID()
	for _, r := range call.Resources {
		if view.Cut {
			break
		}
		view.left -= len(r.ID) + len(r.Version) + 64
		shown := resourceView{Role: r.Role, Name: r.Name(), Missing: r.Missing, OfCaller: r.OfCaller}
		if showFacts {
			shown.Version = r.Version
			facts, _ := strictjson.Append(nil, r.Facts) // The journal parsed them.
			shown.Facts = view.layOut(facts)
		}
		view.Resources = append(view.Resources, shown)
	}
	if v.role >= auditor {
		view.Detail = call.Detail
	}
	if call.Request != nil {
		view.Request = c.viewRequest(v, call)
	}
	if v.role >= operator && call.Effect == callbound.Write && !call.InFlight {
		view.Settling = viewSettling(v.session.person, call)
	}
	return view
}

func viewSettling(person callbound.Caller, call *journal.Call) *settlingView {
	s := settlingView{Correctable: call.Settlements() > 0}
	s.Open = call.Status == callbound.Unknown || call.Status == callbound.Accepted
	s.MayBeHarmless = call.Status == callbound.Failed && !call.NoEffect && !s.Correctable
	if s == (settlingView{}) {
		return nil
	}
	s.OwnCall = journal.MaySettle(person, call) != nil
	return &s
}

func (c *Console) viewRequest(v *visit, call *journal.Call) *requestView {
	r := &requestView{Request: call.Request, Answers: c.eventsOf(call)}
	if tool, found := v.tool(call.Tool); found && tool.Config != nil {
		r.Description = tool.Tool().Description
		r.Sends = cmp.Or(tool.Config.Request, strings.Join(tool.Config.SQL, "; "), tool.Remote, tool.Name)
		r.Upstream = tool.Upstream
		if tool.Config.Approval != nil {
			r.When = cmp.Or(tool.Config.Approval.When, "true")
		}
	}
	r.Open = r.State == audit.RequestWaiting || r.State == audit.RequestApproved
	if !r.Open {
		return r
	}
	r.Needed = approval.StillNeeded(call)
	if _, err := c.approverOf(v, call); err != nil {
		r.WhyBarred = err.Error()
		return r
	}
	r.MayApprove = r.State == audit.RequestWaiting && !v.hasAnswered(call)
	// Each card needs a search, so on a large journal the later cards leave it to the call's page.
	if r.EarlierLeftOut = v.searched > maxSearchTime; !r.EarlierLeftOut {
		start := time.Now()
		r.Earlier = c.earlierRequests(v, call)
		v.searched += time.Since(start)
	}
	return r
}

// earlierRequests returns the tool's latest requests on the same resource, or by the same caller if it has none.
// They are a help in deciding, so an error only shortens the list.
func (c *Console) earlierRequests(v *visit, call *journal.Call) (earlier []earlierRequest) {
	const lookedAt, shown = 100, 4
	q := journal.Query{Tool: call.Tool, Until: call.Time, NewestFirst: true, Limit: lookedAt}
	q.Resource = rowOf(call).Resource
	if q.Resource == "" {
		q.Caller = call.Caller.Subject()
	}
	for other, err := range c.Journal.Search(v.Context(), q) {
		if err != nil || len(earlier) == shown {
			break
		}
		if other.Request != nil && len(other.Events) > 0 && c.mayRead(v, other) {
			earlier = append(earlier, earlierRequest{rowOf(other), c.eventsOf(other)})
		}
	}
	return earlier
}

func (c *Console) eventsOf(call *journal.Call) (events []eventView) {
	settled := false
	for _, e := range call.Events {
		view := eventView{Event: e, Who: e.By.Subject, Overrules: settled && e.Kind == journal.KindSettlement}
		if name, known := c.names.Get(e.By); known {
			view.Who = name
		}
		settled = settled || e.Kind == journal.KindSettlement
		events = append(events, view)
	}
	return events
}
