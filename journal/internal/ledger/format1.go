package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
)

// Format 1 stored only digests. Format 2 also needs the tool of each once key and tally, and the claims of each
// request for approval. Those are in the calls' records, where a migration in SQL cannot reach them.

// Incomplete returns the ids of the calls whose rows still lack what format 2 added.
func Incomplete(ctx context.Context, q store.Querier, now time.Time) ([]string, error) {
	return readTexts(ctx, q, `SELECT call_id FROM callbound_holds WHERE once_key IS NOT NULL AND owner IS NULL
		UNION SELECT call_id FROM callbound_approvals WHERE caller IS NULL AND expires > $1
		UNION SELECT (SELECT call_id FROM callbound_charges c WHERE c.tally = t.tally ORDER BY charged DESC LIMIT 1)
			FROM callbound_tallies t WHERE owner IS NULL AND total <> '0'
		ORDER BY 1`, store.Nanos(now))
}

// An Origin is what a call's record says about its rows. It has only the id if the call was pruned: such keys and
// budgets still apply, under the tool's name, but nothing notices if that name goes.
type Origin struct {
	CallID, Tool string
	Requester    admission.Requester
	// Requested means that the call asked for approval.
	Requested bool
}

// Complete fills in the rows of one call. It does nothing to rows that another process has completed.
func (o Origin) Complete(tx *store.Tx) error {
	id := []byte(o.CallID)
	if o.Requested {
		var subject []byte
		found, err := tx.One(`SELECT subject FROM callbound_approvals WHERE call_id = $1 AND caller IS NULL`,
			[]any{id}, &subject)
		if !found {
			return err
		}
		// A replica of the older release may have asked again for what is already here.
		return tx.Exec(`UPDATE callbound_approvals SET subject = $2, caller = $3
			WHERE call_id = $1 AND NOT EXISTS (SELECT 1 FROM callbound_approvals WHERE subject = $2)`,
			id, requestKey(subject, o.Requester), o.Requester.Caller[:])
	}
	err := tx.Exec(`UPDATE callbound_holds SET owner = $2 WHERE call_id = $1 AND owner IS NULL`, id, o.Tool)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE callbound_tallies SET owner = $2
		WHERE owner IS NULL AND tally IN (SELECT tally FROM callbound_charges WHERE call_id = $1)`, id, o.Tool)
}

// LatestCharged returns, by their ids, the latest charged call of each tool that has live tallies of format 1, and whose
// limits the gate has not declared yet. Only Tool and Tallies are set.
func LatestCharged(
	ctx context.Context, q store.Querier, now time.Time, gate string,
) (map[string]admission.ChargedCall, error) {
	const live = `limit_name IS NULL AND expires > $1 AND total <> '0'`
	const charges = ` FROM callbound_tallies t JOIN callbound_charges c ON c.tally = t.tally WHERE ` + live
	tools, err := readTexts(ctx, q, `SELECT DISTINCT owner FROM callbound_tallies WHERE `+live+` AND owner > ''
		AND owner NOT IN (SELECT owner FROM callbound_limits WHERE gate = $2)`, store.Nanos(now), gate)
	if err != nil {
		return nil, err
	}
	calls := map[string]admission.ChargedCall{}
	for _, tool := range tools {
		var callID string
		var tally []byte
		call := admission.ChargedCall{Tool: tool}
		err := store.Each(ctx, q, `SELECT call_id, t.tally`+charges+` AND call_id =
			(SELECT call_id`+charges+` AND owner = $2 ORDER BY charged DESC LIMIT 1)`,
			[]any{store.Nanos(now), tool}, []any{&callID, &tally}, func() error {
				call.Tallies = append(call.Tallies, admission.Digest(tally))
				calls[callID] = call
				return nil
			})
		if err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// LatestKeyed returns, by their ids, the latest call that took a once key of each of these tools whose `once` no gate
// has declared yet. Only Tool and OnceKey are set.
func LatestKeyed(
	ctx context.Context, q store.Querier, tools []admission.Tool,
) (map[string]admission.ChargedCall, error) {
	declared, err := readTexts(ctx, q, `SELECT owner FROM callbound_once`)
	if err != nil {
		return nil, err
	}
	calls := map[string]admission.ChargedCall{}
	for _, tool := range tools {
		if tool.Once == "" || slices.Contains(declared, tool.Name) {
			continue
		}
		var callID string
		var key []byte
		found, err := store.One(ctx, q, `SELECT call_id, once_key FROM callbound_holds
			WHERE owner = $1 AND once_key IS NOT NULL ORDER BY admitted DESC LIMIT 1`, []any{tool.Name}, &callID, &key)
		if err != nil {
			return nil, err
		}
		if found {
			calls[callID] = admission.ChargedCall{Tool: tool.Name, OnceKey: admission.Digest(key)}
		}
	}
	return calls, nil
}
