package chain

import (
	"bytes"
	"errors"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/audit"
)

// A Kind says what an event records.
type Kind string

// The kinds of event that belong to a call.
const (
	KindAdmitted   Kind = "admitted"
	KindRefused    Kind = "refused"
	KindOutcome    Kind = "outcome"
	KindApproval   Kind = "approval"
	KindRejection  Kind = "rejection"
	KindSettlement Kind = "settlement"
)

// The kinds of event that belong to no call.
const (
	KindShed     Kind = "shed"
	KindPrune    Kind = "prune"
	KindLoss     Kind = "loss"
	KindRecovery Kind = "recovery"
)

// First reports whether the event holds the call itself.
func (k Kind) First() bool { return k == KindAdmitted || k == KindRefused }

// An Event is stored as one line: its head in JSON, a tab, and its body in JSON.
type Event struct {
	Head
	Body
}

// A Head has all that is searched by. Every event of a call repeats the call's id, time, caller, tool and resources.
type Head struct {
	Kind    Kind             `json:"kind"`
	ID      string           `json:"id,omitzero"`
	Time    int64            `json:"time,omitzero"`
	Subject string           `json:"sub,omitzero"`
	Tool    string           `json:"tool,omitzero"`
	On      []string         `json:"on,omitempty"`
	Status  callbound.Status `json:"status,omitzero"`
	Reason  audit.Reason     `json:"reason,omitzero"`
	// Probe marks each event of a call that `callbound check` made.
	Probe bool `json:"probe,omitzero"`
	// Correction counts, in a settlement, the call's earlier settlements.
	Correction uint8 `json:"correction,omitzero"`
}

// A Body has the members of every kind of event.
type Body struct {
	Stage    string  `json:"stage,omitzero"`
	Detail   string  `json:"detail,omitzero"`
	Timings  []int64 `json:"timings,omitempty"`
	NoEffect bool    `json:"no_effect,omitzero"`
	// Effect comes before all JSON that a caller wrote: see [IsRead].
	Effect     string          `json:"effect,omitzero"`
	Claims     jsontext.Value  `json:"claims,omitzero"`
	Resources  []Resource      `json:"resources,omitempty"`
	Shown      []Resource      `json:"shown,omitempty"`
	Named      []string        `json:"named,omitempty"`
	MarksRead  audit.MarksRead `json:"marks_read,omitzero"`
	Marked     []string        `json:"marked,omitempty"`
	Filled     []string        `json:"filled,omitempty"`
	Redacted   []string        `json:"redacted,omitempty"`
	Policy     string          `json:"policy,omitzero"`
	Trial      audit.Trial     `json:"trial,omitzero"`
	Binding    string          `json:"binding,omitzero"`
	InProcess  bool            `json:"in_process,omitzero"`
	Deadline   int64           `json:"deadline,omitzero"`
	Expires    int64           `json:"expires,omitzero"`
	Count      int             `json:"count,omitzero"`
	Local      bool            `json:"local,omitzero"`
	ByCaller   bool            `json:"by_caller,omitzero"`
	Covers     string          `json:"covers,omitzero"`
	Gate       string          `json:"gate,omitzero"`
	Span       string          `json:"span,omitzero"`
	Args       jsontext.Value  `json:"args,omitzero"`
	ApprovedIn string          `json:"approved_in,omitzero"`
	Resumes    string          `json:"resumes,omitzero"`
	By         Person          `json:"by,omitzero"`
	Note       string          `json:"note,omitzero"`
	Shed       []Shed          `json:"shed,omitzero"`
	Statement  string          `json:"statement,omitzero"`
	// Written is when the event was first written. It is stored only in a copy that pruning made.
	Written int64 `json:"written,omitzero"`
	// CopiedBy is the number of the pruning that made such a copy.
	CopiedBy int64 `json:"copied_by,omitzero"`
}

// A Person is whose word an event is.
type Person struct {
	Issuer  string `json:"iss"`
	Subject string `json:"sub"`
}

// A Resource is stored with its facts as they were encoded, so that numbers keep their digits.
type Resource struct {
	callbound.Resource `json:",inline"`
	Facts              jsontext.Value `json:"facts,omitzero"`
}

// Shed is a count of refusals that were not recorded one by one.
type Shed struct {
	// Time is when the count was recorded, within seconds of the refusals.
	Time time.Time `json:"-"`
	// Issuer and Subject are empty for strangers, and for callers past the number that one count names.
	Issuer  string           `json:"iss,omitzero"`
	Subject string           `json:"sub,omitzero"`
	Status  callbound.Status `json:"status"`
	Count   int64            `json:"count"`
}

// RankSettlement is the rank of a call's first settlement. Only its corrections rank higher.
const RankSettlement = 6

// MaxCorrections keeps a rank within its byte.
const MaxCorrections = 200

// Rank orders a call's events: the highest gives its status. It is 0 for an event that belongs to no call.
func (h *Head) Rank() uint8 {
	switch h.Kind {
	case KindRefused:
		if h.Reason == audit.ReasonJournalError {
			return 1 // The write that seemed to fail may be there too, and counts for more.
		}
		return 3
	case KindAdmitted:
		return 2
	case KindOutcome:
		return 4
	case KindApproval, KindRejection:
		if h.Reason == audit.ReasonRevoked {
			return RankSettlement // It overrules the approval, as a settlement does an outcome.
		}
		return 5
	case KindSettlement:
		return RankSettlement + h.Correction
	default:
		return 0
	}
}

// Text that is not UTF-8 is recorded with U+FFFD. Arguments keep the escapes that the caller wrote.
var (
	textOptions = jsontext.AllowInvalidUTF8(true)
	bodyOptions = jsonv2.JoinOptions(textOptions, jsontext.PreserveRawStrings(true))
)

// An encoder has room for an event and its line, so that encoding allocates only the finished line.
type encoder struct {
	event Event
	line  bytes.Buffer
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Encode returns the event's line. It can fail only for claims, facts or arguments that are not JSON.
func (e *Event) Encode() ([]byte, error) {
	x := encoders.Get().(*encoder)
	defer encoders.Put(x)
	x.event = *e
	x.line.Reset()
	x.line.Grow(2048 + len(e.Claims) + len(e.Args))
	if err := jsonv2.MarshalWrite(&x.line, &x.event.Head, textOptions); err != nil {
		return nil, err
	}
	x.line.WriteByte('\t')
	if err := jsonv2.MarshalWrite(&x.line, &x.event.Body, bodyOptions); err != nil {
		return nil, err
	}
	x.line.WriteByte('\n')
	x.event = Event{}
	if line := x.line.Bytes(); len(line) > maxBatchBytes { // It is not worth copying, nor its room worth keeping.
		x.line = bytes.Buffer{}
		return line, nil
	}
	return bytes.Clone(x.line.Bytes()), nil
}

var errBadEvent = errors.New("an event cannot be read")

// Split parses the head of the first of some events, and returns its unparsed body and the events after it.
func Split(events []byte, head *Head) (body, rest []byte, err error) {
	line, rest, whole := bytes.Cut(events, []byte("\n"))
	text, body, hasBody := bytes.Cut(line, []byte("\t"))
	*head = Head{On: head.On[:0]}
	if !whole || !hasBody || jsonv2.Unmarshal(text, head) != nil || head.Kind == "" {
		return nil, nil, errBadEvent
	}
	return body, rest, nil
}

// EventAt parses the event that begins at an offset in the block.
func (b *Block) EventAt(offset int) (*Event, error) {
	e := &Event{Body: Body{Written: b.Written}}
	body, _, err := Split(b.Events[min(offset, len(b.Events)):], &e.Head)
	if err == nil {
		err = jsonv2.Unmarshal(body, &e.Body)
	}
	if err != nil {
		return nil, Damaged(b.ID, err)
	}
	return e, nil
}

// IsRead reports whether the body of a call's first event is a read's, without parsing the arguments.
func IsRead(body []byte) bool {
	_, effect, _ := bytes.Cut(body, []byte(`"effect":`))
	return bytes.HasPrefix(effect, []byte(`"read"`))
}
