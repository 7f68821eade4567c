package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/text/moment"
	"github.com/callbound/callbound/journal"
)

// queryOf reads the search from the address.
func queryOf(form url.Values) (q journal.Query, err error) {
	q = journal.Query{
		Caller:       nameIn(form, "caller"),
		Tool:         nameIn(form, "tool"),
		Resource:     nameIn(form, "resource"),
		Status:       callbound.Status(form.Get("status")),
		Probes:       form.Get("probes") != "",
		TrialDiffers: form.Get("trial") != "",
	}
	if q.Status != "" && !slices.Contains(callbound.Statuses(), q.Status) {
		return q, refuse(http.StatusBadRequest, "The address has a status that does not exist.")
	}
	if q.Resource != "" && !strings.Contains(q.Resource, ":") {
		return q, refuse(http.StatusBadRequest, "A resource is a type and an id, such as case:case-123.")
	}
	if q.Since, err = momentIn(form, "since"); err != nil {
		return q, err
	}
	if q.Until, err = momentIn(form, "until"); err != nil {
		return q, err
	}
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return q, refuse(http.StatusBadRequest, "The period ends before it starts.")
	}
	return q, nil
}

// nameIn returns the name in a search box. A box that shows a name with escapes has the name itself beside it,
// and that counts until the box is edited.
func nameIn(form url.Values, box string) string {
	typed := form.Get(box)
	if exact, err := url.QueryUnescape(form.Get(box + "_exact")); err == nil && exact != "" && show(exact) == typed {
		return exact
	}
	return strings.Trim(typed, " \t")
}

// momentIn takes a time that names no zone as UTC.
func momentIn(form url.Values, box string) (time.Time, error) {
	text := strings.TrimSpace(form.Get(box))
	if at, ok := moment.Parse(text, time.UTC); ok || text == "" {
		return at, nil
	}
	return time.Time{}, refuse(http.StatusBadRequest,
		"Write %s as a date such as 2027-01-31, or as 2027-01-31T09:00:00Z.", box)
}

// A box is one text field of the search.
type box struct {
	Label, Name, Placeholder string
	// Exact is set if Value will be shown with escapes.
	Value, Exact string
}

func boxesOf(q journal.Query) []box {
	boxes := []box{
		{Label: "Caller", Name: "caller", Placeholder: "A subject", Value: q.Caller},
		{Label: "Tool", Name: "tool", Placeholder: "Any tool", Value: q.Tool},
		{Label: "Resource", Name: "resource", Placeholder: "type:id", Value: q.Resource},
	}
	for i, b := range boxes {
		if show(b.Value) != b.Value {
			boxes[i].Exact = url.QueryEscape(b.Value)
		}
	}
	return boxes
}
