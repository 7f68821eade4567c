package mcp_test

import (
	"sync"
	"testing"

	"github.com/callbound/callbound"
	executemcp "github.com/callbound/callbound/execute/mcp"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/testing/gatetest"
	"github.com/callbound/callbound/internal/testing/mcptest"
)

func TestAServerThatAsksForRootsOnlyAsItStartsGetsThem(t *testing.T) {
	t.Parallel()
	pairings(t, func(t *testing.T, r *rig) {
		if r.upstreamWay.Modern {
			return // It has no start at which to ask.
		}
		var roots sync.Map // by process or session
		r.server.On(mcpwire.ListTools, func(list *mcptest.Request) {
			if _, asked := roots.Load(list.Peer); !asked {
				answer, _ := list.Ask(mcpwire.ListRoots, "{}")
				roots.Store(list.Peer, answer)
			}
			list.Reply(`{"tools":[]}`)
		})
		r.server.On("t", func(call *mcptest.Request) {
			answer, _ := roots.Load(call.Peer)
			call.Say(call.Peer + " has " + answer.(string))
		})
		spec := tool(r.upstream(r.server, executemcp.Config{Roots: true}), "t", gatetest.AllowAll)
		if r.clientWay.Stdio && r.clientWay.Modern { // A tool with a mask asks its client nothing.
			spec.Masks = []callbound.Mask{{Fields: []string{"result.ssn"}, Unless: gatetest.AllowAll}}
		}
		r.open(spec)
		r.front.AskForRoots(func(string) bool { return r.clientWay.Stdio }) // as the gateway does

		var calls sync.WaitGroup
		for range 3 {
			alice, _ := person(t, "alice")
			r.connect(alice)
			calls.Go(func() {
				mcptest.Expect(t, alice.Call("t", `{}`), "succeeded", "file:///alice")
			})
		}
		calls.Wait()
		seen := r.server.Seen(mcpwire.CallTool)
		for _, call := range seen {
			if call.Peer != seen[0].Peer {
				t.Error("the server was started again between calls")
			}
		}
	})
}
