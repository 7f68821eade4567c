package roundtrips

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callbound/callbound"
	executehttp "github.com/callbound/callbound/execute/http"
	executemcp "github.com/callbound/callbound/execute/mcp"
	"github.com/callbound/callbound/internal/mcpwire"
	"github.com/callbound/callbound/internal/testing/gatetest"
	"github.com/callbound/callbound/internal/testing/mcptest"
	"github.com/callbound/callbound/internal/testing/wait"
	"github.com/callbound/callbound/policy/cel"
	resolvehttp "github.com/callbound/callbound/resolve/http"
	"github.com/callbound/callbound/upstream"
)

func TestAWriteAfterAPauseConnectsDuringItsLookup(t *testing.T) {
	var paused atomic.Bool
	connected := make(chan struct{}, 10)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if paused.Swap(false) {
			select {
			case <-connected:
			case <-time.After(8 * time.Second):
				t.Error("no connection was opened while the look-up waited")
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{}`)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connected <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()

	client := must(upstream.New(upstream.Config{URL: server.URL}))
	cases := callbound.ResourceType{Name: "case", Source: must(resolvehttp.New(client, "/cases/{id}"))}
	gate, _ := gatetest.New(t, callbound.Tool{
		Name: "close", Schema: []byte(schema), Allow: cel.Rule("true"), Bind: callbound.BindRecheck,
		ActsOn:   []callbound.Role{{Name: "case", Type: cases, Key: map[string]string{"id": "args.id"}}},
		Executor: must(executehttp.New(client, must(executehttp.ParseRequest("POST /cases/{id}/close")))),
	})
	write := func() {
		if outcome := gatetest.Call(t, gate, "alice", "close", `{"id":"c"}`); outcome.Status != callbound.Succeeded {
			t.Fatalf("%+v", outcome)
		}
	}
	write()
	time.Sleep(600 * time.Millisecond)
	for len(connected) > 0 {
		<-connected
	}
	paused.Store(true)
	write()
}

func TestAWriteAfterAPauseConnectsDuringItsSessionsPing(t *testing.T) {
	scripted := new(mcptest.Server)
	scripted.On("close", func(r *mcptest.Request) { r.Say("closed") })
	var opened, wanted atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if want := wanted.Swap(0); want > 0 { // This request is the ping.
			wait.Until(t, 4*time.Second, "the write's connection", func() bool { return opened.Load() >= want })
		}
		scripted.ServeHTTP(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer mcptest.Stop(server)

	u := must(executemcp.New(executemcp.Config{Name: "cases", HTTP: must(upstream.New(upstream.Config{URL: server.URL}))}))
	u.Start(nil, nil)
	defer u.Close()
	gate, _ := gatetest.New(t, callbound.Tool{
		Name: "close", Schema: []byte(schema), Allow: cel.Rule("true"), Executor: u.Executor("close", nil),
	})
	write := func() {
		if outcome := gatetest.Call(t, gate, "alice", "close", `{"id":"c"}`); outcome.Status != callbound.Succeeded {
			t.Fatalf("%+v", outcome)
		}
	}
	write()
	time.Sleep(pause)
	pings := len(scripted.Seen(mcpwire.Ping)) // On a busy machine, the first write may have had one.
	if pings == 0 {
		wanted.Store(opened.Load() + 2) // The first ping opens a connection for reads.
	} else {
		wanted.Store(opened.Load() + 1)
	}
	write()
	if len(scripted.Seen(mcpwire.Ping)) != pings+1 {
		t.Error("the ping did not get through")
	}
}
