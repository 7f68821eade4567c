package mcpwire

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/callbound/callbound"
)

// A Summary is what a caller is told of a call beside its result: in MCP's _meta under [MetaOutcome], and in the HTTP
// API's reply.
type Summary struct {
	Status callbound.Status `json:"status"`
	CallID string           `json:"call_id,omitzero"`
	// Recorded is present only if it is false.
	Recorded  *bool                 `json:"recorded,omitzero"`
	Repeat    bool                  `json:"repeat,omitzero"`
	Filtered  bool                  `json:"filtered,omitzero"`
	Masked    bool                  `json:"masked,omitzero"`
	Permanent bool                  `json:"permanent,omitzero"`
	HTTP      *callbound.HTTPAnswer `json:"http,omitzero"`
	// Message and Errors are left to the HTTP API. MCP has them in the result's text.
	Message string              `json:"message,omitzero"`
	Errors  []callbound.Problem `json:"errors,omitempty"`
	// URL is where the caller signs in to the upstream.
	URL string `json:"url,omitzero"`
}

// SummaryOf returns the summary of an outcome.
func SummaryOf(outcome callbound.Outcome) Summary {
	summary := Summary{
		Status:    outcome.Status,
		CallID:    outcome.CallID,
		Repeat:    outcome.Repeat,
		Filtered:  outcome.Filtered,
		Masked:    outcome.Masked,
		Permanent: outcome.Permanent,
		HTTP:      outcome.HTTP,
	}
	if outcome.SignIn != nil {
		summary.URL = outcome.SignIn.URL
	}
	if outcome.CallID != "" && !outcome.Recorded {
		summary.Recorded = new(false)
	}
	return summary
}

// JSON writes the summary.
func (s Summary) JSON() json.RawMessage {
	data, _ := jsonv2.Marshal(&s, jsontext.AllowInvalidUTF8(true)) // Its types cannot fail.
	return data
}
