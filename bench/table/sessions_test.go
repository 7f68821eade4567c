package main

import (
	"fmt"
	"testing"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/testing/mcptest"
	servemcp "github.com/callbound/callbound/serve/mcp"
)

// BenchmarkSessions calls in each of many open sessions in turn, each of another caller. The front remembers 20,000.
func BenchmarkSessions(b *testing.B) {
	for _, count := range []int{1, 10_000, 30_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			e := export{callers: count}
			auth, tokens := e.authority(b)
			gate := must(callbound.New(callbound.Options{Journal: e.journal(b), Auth: auth}, e.toolSet(b)...))
			url := serve(b, must(servemcp.New(gate, servemcp.Options{})))
			var clients []*mcptest.Client
			for _, token := range tokens {
				clients = append(clients, (&mcptest.Client{URL: url, Token: token, Revision: mcpwire.LatestOlder}).Connect(b))
			}
			args := e.arguments()
			for turn := 0; b.Loop(); turn++ {
				reply := clients[turn%count].Call("export_case_0", string(args[turn%count]))
				if status := mcptest.Outcome(reply).Text("status"); status != string(callbound.Succeeded) {
					b.Fatalf("the call is %q", status)
				}
			}
		})
	}
}
