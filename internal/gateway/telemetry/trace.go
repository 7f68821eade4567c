package telemetry

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/audit"
)

// A Tracer makes a span for each call, with one under it for each stage.
// Most are made when the call has ended, from its record. Only an admitted call has two that begin
// earlier, its own and that of the execution, because the upstream must be told its parent.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	// admitted has the spans of the calls that are being executed, by call id.
	admitted sync.Map
}

type spans struct{ call, execute trace.Span }

var errorStatuses = []callbound.Status{callbound.Unavailable, callbound.Failed, callbound.Unknown}

// NewTracer follows the standard OTEL_ variables. It returns nil if they do not ask for traces.
func NewTracer(ctx context.Context) (*Tracer, error) {
	client, err := otlpFromEnvironment()
	if client == nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("tracing has a problem", "error", err) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "callbound")),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, err
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/callbound/callbound")}, nil
}

// Close sends the spans that are left, until ctx is done.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// Journal returns the journal that the gate must use, through which the tracer learns that a call is about to be sent.
func (t *Tracer) Journal(journal callbound.Journal) callbound.Journal {
	return tracedJournal{journal, t}
}

type tracedJournal struct {
	callbound.Journal
	*Tracer
}

func (j tracedJournal) Admit(
	ctx context.Context, record *callbound.Record, terms admission.Terms,
) (callbound.Admission, error) {
	answer, err := j.Journal.Admit(ctx, record, terms)
	if err == nil && answer.Verdict == admission.Admitted {
		call := j.startCall(ctx, record)
		execute := j.startStage(call, audit.StageExecute, time.Now())
		j.admitted.Store(record.CallID, spans{call, execute})
		setParent(ctx, execute.SpanContext())
		if id := record.CallID; record.InProcess { // Its report may go to another replica, or never come.
			time.AfterFunc(time.Until(terms.Deadline), func() { j.admitted.Delete(id) })
		}
	}
	return answer, err
}

// startCall begins the call's span, and makes that of the token's check if this is the request's first call.
func (t *Tracer) startCall(ctx context.Context, record *callbound.Record) trace.Span {
	from, to := record.Time, record.Time.Add(record.Timings[audit.StageAuthenticate])
	if r := requestOf(ctx); r != nil {
		if check := r.tokenCheck.Swap(nil); check != nil {
			from, to = check.from, check.to
		}
	}
	parent := trace.ContextWithSpanContext(context.Background(), parentOf(ctx))
	name := strings.TrimSpace("tools/call " + configuredTool(record))
	_, call := t.tracer.Start(parent, name, trace.WithTimestamp(from), trace.WithSpanKind(trace.SpanKindServer))
	t.startStage(call, audit.StageAuthenticate, from).End(trace.WithTimestamp(to))
	return call
}

func (t *Tracer) startStage(call trace.Span, stage audit.Stage, at time.Time) trace.Span {
	kind := trace.SpanKindInternal
	if stage == audit.StageExecute {
		kind = trace.SpanKindClient
	}
	parent := trace.ContextWithSpan(context.Background(), call)
	_, span := t.tracer.Start(parent, stage.String(), trace.WithTimestamp(at), trace.WithSpanKind(kind))
	return span
}

// Observe is for [callbound.Options].Observe.
func (t *Tracer) Observe(ctx context.Context, record *callbound.Record) {
	begun, _ := t.admitted.LoadAndDelete(record.CallID)
	s, wasAdmitted := begun.(spans)
	if !wasAdmitted {
		s.call = t.startCall(ctx, record)
	}
	if !s.call.IsRecording() {
		return
	}
	at := record.Time.Add(record.Timings[audit.StageAuthenticate])
	for stage := audit.StageParse; stage < audit.NumStages; stage++ {
		from := at
		at = at.Add(record.Timings[stage])
		if stage == audit.StageExecute && wasAdmitted {
			s.execute.End(trace.WithTimestamp(at))
		} else if reached(record, stage) {
			t.startStage(s.call, stage, from).End(trace.WithTimestamp(at))
		}
	}
	s.call.SetAttributes(
		attribute.String("gen_ai.operation.name", "execute_tool"),
		attribute.String("gen_ai.tool.name", configuredTool(record)),
		attribute.String("callbound.call_id", record.CallID),
		attribute.String("callbound.status", string(record.Status)),
		attribute.String("callbound.stage", record.Stage.String()),
		attribute.String("callbound.reason", string(record.Reason)),
	)
	// A refusal is the gate at work, and no error.
	if slices.Contains(errorStatuses, record.Status) {
		s.call.SetAttributes(attribute.String("error.type", string(record.Status)))
		s.call.SetStatus(codes.Error, string(record.Status))
	}
	s.call.End(trace.WithTimestamp(at))
}
