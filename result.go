package callbound

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/callbound/callbound/internal/strictjson"
)

// A Result is one JSON value from an executor.
type Result struct {
	// JSON is empty if there is no result.
	JSON json.RawMessage
	// MCP means that JSON is an MCP result, with its content blocks, which the executor has found to be valid JSON.
	// Otherwise it is the tool's own value.
	MCP bool
}

type mcpResult struct {
	Content    []mcpBlock     `json:"content"`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
}

type mcpBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Data returns the result's structured value: the tool's own value, an MCP result's structuredContent,
// or else the JSON in its only block of content.
func (r Result) Data() (any, error) {
	text, _, err := r.limitedText()
	if err != nil {
		return nil, err
	}
	return strictjson.Parse(text)
}

var errLargeResult = fmt.Errorf("the result has more than %d values and keys", MaxResultValues)

// limitedText returns the text of the structured value, and whether that was an MCP result's structuredContent.
func (r Result) limitedText() (text []byte, structured bool, err error) {
	if strictjson.CheckCount(r.JSON, MaxResultValues) != nil {
		return nil, false, errLargeResult
	}
	if text, structured, err = r.dataText(); err != nil {
		return nil, false, err
	}
	if r.MCP && !structured && strictjson.CheckCount(text, MaxResultValues) != nil {
		return nil, false, errLargeResult
	}
	return text, structured, nil
}

func (r Result) dataText() (_ []byte, structured bool, _ error) {
	if !r.MCP {
		return r.JSON, false, nil
	}
	var result mcpResult
	if err := jsonv2.Unmarshal(r.JSON, &result); err != nil {
		return nil, false, errors.New("the result is not an MCP tool result")
	}
	switch {
	case len(result.Structured) > 0 && result.Structured.Kind() != 'n':
		return result.Structured, true, nil
	case len(result.Content) == 1 && result.Content[0].Type == "text":
		return []byte(result.Content[0].Text), false, nil
	}
	return nil, false, errors.New("the result has neither structuredContent nor a single block of text")
}

// Text returns the result as text: an MCP result's text blocks, a line each, or the tool's own string or JSON.
func (r Result) Text() string {
	if !r.MCP {
		if text, err := jsontext.AppendUnquote(nil, r.JSON); err == nil {
			return string(text)
		}
		return string(r.JSON)
	}
	var result mcpResult
	_ = jsonv2.Unmarshal(r.JSON, &result) // What is not an MCP result has no text.
	var lines []string
	for _, block := range result.Content {
		if block.Type == "text" {
			lines = append(lines, block.Text)
		}
	}
	return strings.Join(lines, "\n")
}
