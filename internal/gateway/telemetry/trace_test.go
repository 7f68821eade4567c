package telemetry

import (
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/internal/testing/gatetest"
	"github.com/callbound/callbound/internal/testing/wait"
)

func TestSpansOfAGrantThatIsNotReportedHereAreDropped(t *testing.T) {
	tracer := &Tracer{tracer: sdk.NewTracerProvider().Tracer("test")}
	program := callbound.Program{Secret: "the-secret-of-the-app"}
	gate, err := callbound.New(callbound.Options{Journal: tracer.Journal(&gatetest.Journal{}), Observe: tracer.Observe},
		callbound.Tool{Name: "f", Schema: gatetest.AnyArgs, Allow: gatetest.AllowAll, Executor: program, Timeout: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	grant, refusal := gate.Begin(t.Context(), program, callbound.Call{Caller: gatetest.Caller("alice"), Tool: "f"})
	if !grant.Valid() {
		t.Fatal(refusal)
	}
	wait.Until(t, 20*time.Second, "the spans to be dropped", func() bool {
		_, kept := tracer.admitted.Load(grant.CallID())
		return !kept
	})
}
