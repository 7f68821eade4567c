package main

import (
	"fmt"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/gatetest"
)

// BenchmarkGrant is the gate's part in a guarded function: a grant and a report, on a SQLite journal.
func BenchmarkGrant(b *testing.B) {
	for name, args := range map[string][]byte{
		"100B": notedArgs(0),
		"1MB":  fmt.Appendf(nil, `{"record_id":"case-00000","format":"json","note":"%01000000d"}`, 0),
	} {
		b.Run(name, func(b *testing.B) {
			program := callbound.Program{Secret: "the secret of the program"}
			gate := feature{add: func(t *callbound.Tool) { t.Executor = program }}.gate(b)
			call := callbound.Call{Caller: gatetest.Caller(subject(0)), Tool: "export_case_0", Args: args}
			for b.Loop() {
				grant, refusal := gate.Begin(b.Context(), program, call)
				if !grant.Valid() {
					b.Fatal(refusal.Message)
				}
				report := callbound.Report{CallID: grant.CallID(), Status: callbound.Succeeded}
				if outcome := must(gate.Report(b.Context(), program, report)); outcome.Status != callbound.Succeeded {
					b.Fatal(outcome.Message)
				}
			}
		})
	}
}
