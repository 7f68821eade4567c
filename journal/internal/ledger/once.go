package ledger

import (
	"context"
	"fmt"

	"github.com/callbound/callbound/admission"
	"github.com/callbound/callbound/journal/internal/store"
)

// A once key is a digest, so nothing tells whether an edited expression would make the same keys again. The journal
// therefore remembers each tool's expression, and refuses another while the tool has keys, until an operator accepts
// the edit. The text outlasts the removal of `once`, which can come back. Keys belong to the tool's name, whichever gate
// made them, so a gate that is new to the tool, as after a change of its own name, goes by the other gates' texts.

// planOnce notes the text of a tool's `once`, if that is new.
func (p *Plan) planOnce(ctx context.Context, q store.Querier, tool admission.Tool) error {
	var gate, before string
	found, err := store.One(ctx, q, `SELECT gate, once_text FROM callbound_once WHERE owner = $2
		ORDER BY gate <> $1, once_text <> $3, once_text = '' LIMIT 1`,
		[]any{p.gate, tool.Name, tool.Once}, &gate, &before)
	if err != nil || found && gate == p.gate && before == tool.Once {
		return err
	}
	p.once[tool.Name] = tool.Once
	if before == "" || before == tool.Once {
		return nil
	}
	keyed, err := store.One(ctx, q, `SELECT 1 FROM callbound_holds WHERE owner = $1 AND once_key IS NOT NULL LIMIT 1`,
		[]any{tool.Name}, new(int))
	if keyed {
		return OnceEditError(tool.Name, before)
	}
	return err
}

// OnceEditError refuses an edit of a tool's `once`. before says what made its keys.
func OnceEditError(tool, before string) error {
	return fmt.Errorf("%w: the once keys of the tool %q were made by %s, and an action for which its `once` now gives "+
		"another value could run again; undo the edit, or accept that with `callbound log forget --tool %[2]s --once`",
		admission.ErrOrphaned, tool, before)
}

func (p *Plan) applyOnce(tx *store.Tx) error {
	for tool, text := range p.once {
		err := tx.Exec(`INSERT INTO callbound_once VALUES ($1, $2, $3)
			ON CONFLICT (gate, owner) DO UPDATE SET once_text = $3`, p.gate, tool, text)
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetOnce lets the next declaration give a tool any `once`, and keeps its keys. It reports whether it has any.
func ForgetOnce(tx *store.Tx, tool string) (found bool, err error) {
	found, err = tx.One(`SELECT 1 FROM callbound_holds WHERE owner = $1 AND once_key IS NOT NULL LIMIT 1`,
		[]any{tool}, new(int))
	if !found || err != nil {
		return false, err
	}
	if err := tx.Exec(`UPDATE callbound_once SET once_text = '' WHERE owner = $1`, tool); err != nil {
		return false, err
	}
	// Without any row, the keys would be taken for those of format 1.
	return true, tx.Exec(`INSERT INTO callbound_once VALUES ('', $1, '') ON CONFLICT DO NOTHING`, tool)
}
