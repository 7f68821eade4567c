// Package sql reads resources, and the values that are offered to a caller, from a database.
package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/callbound/callbound"
	"github.com/callbound/callbound/database"
)

// A Source takes a resource's facts from the columns of the one row that a query returns.
type Source struct {
	db        *database.DB
	params    []string
	statement *database.Statement
	// keyed has columns that were added to the query. Policies never see them.
	keyed database.KeyedQuery
}

// New returns a source whose query has a :name parameter for each field of the key. It does not connect.
func New(db *database.DB, query string) (*Source, error) {
	statement, err := prepareQuery(db, query)
	if err != nil {
		return nil, err
	}
	s := &Source{db: db, params: statement.Params(), statement: statement}
	if len(s.params) == 0 {
		return nil, errors.New("the query has no parameter, so every key would name the same row: " +
			"add one, as in WHERE id = :id")
	}
	if s.keyed, err = statement.WithKeyColumns(); err != nil {
		return nil, err
	}
	return s, nil
}

func prepareQuery(db *database.DB, query string) (*database.Statement, error) {
	statement, err := db.Prepare(query)
	if err == nil && !statement.Reads() {
		return nil, errors.New("the query must be a SELECT that neither writes nor locks")
	}
	return statement, err
}

// Params lists the query's parameters. A key must have exactly these fields.
func (s *Source) Params() []string { return slices.Clone(s.params) }

// Resolve implements [callbound.Source].
func (s *Source) Resolve(ctx context.Context, lookup callbound.Lookup) (callbound.Found, error) {
	key := lookup.Key
	if len(key) != len(s.params) || slices.ContainsFunc(s.params, func(name string) bool { return key[name] == nil }) {
		err := fmt.Errorf("the key has the fields %q, but the query's parameters are %q",
			slices.Sorted(maps.Keys(key)), s.params)
		return callbound.Found{}, callbound.Permanent(err)
	}
	if lookup.Many {
		return s.readMany(ctx, lookup)
	}
	row, padded, err := s.read(ctx, lookup.Caller, key)
	if err != nil {
		return callbound.Found{}, err
	}
	spelling, err := s.spellingOf(key, row)
	if spelling != nil {
		spelling, err = s.confirm(ctx, lookup, spelling, row)
	}
	if err != nil {
		return callbound.Found{}, err
	}
	found := callbound.Found{Key: spelling, Padded: s.paddedOf(key, row, padded)}
	found.Facts = s.dropKeyColumns(row)
	return found, nil
}

// paddedOf takes the padded values by column.
func (s *Source) paddedOf(key callbound.Key, row map[string]any, padded map[string]string) *callbound.Padded {
	if len(padded) == 0 {
		return nil
	}
	found := &callbound.Padded{Key: map[string]string{}, Facts: padded}
	for field, value := range key {
		column, _ := s.keyColumn(field, row)
		if sent, isText := value.(string); isText && padded[column] != "" && sameText(sent, padded[column]) {
			found.Key[field] = padded[column]
		}
	}
	return found
}

// confirm returns the spelling if it names the same row. The likeness may be chance, as with "007" in
// WHERE lower(code) = :id and an id of 7, and only the query can tell.
func (s *Source) confirm(
	ctx context.Context, lookup callbound.Lookup, spelling callbound.Key, row map[string]any,
) (callbound.Key, error) {
	respelt := maps.Clone(lookup.Key)
	maps.Copy(respelt, spelling)
	again, _, err := s.read(ctx, lookup.Caller, respelt)
	if err != nil && !errors.Is(err, callbound.ErrNotFound) {
		return nil, err
	}
	if again == nil {
		return nil, nil
	}
	// A certain key column's word holds even if the row has changed between the two queries.
	for field := range spelling {
		column, certain := s.keyColumn(field, row)
		stored, shown := again[column]
		if shown && stored != row[column] || !certain && !s.sameFacts(again, row) {
			return nil, nil
		}
	}
	return spelling, nil
}

func (s *Source) sameFacts(a, b map[string]any) bool {
	return reflect.DeepEqual(s.dropKeyColumns(maps.Clone(a)), s.dropKeyColumns(maps.Clone(b)))
}

// dropKeyColumns leaves only the facts in a row.
func (s *Source) dropKeyColumns(row map[string]any) map[string]any {
	for _, column := range s.keyed.Columns {
		delete(row, column.Name)
	}
	return row
}

// read also returns the row's [database.Rows.Padded].
func (s *Source) read(
	ctx context.Context, caller callbound.Caller, key callbound.Key,
) (_ map[string]any, padded map[string]string, _ error) {
	rows, err := s.keyed.Query.Query(ctx, caller, key, 2)
	switch err = checkRows(rows, err); {
	case err != nil:
		return nil, nil, err
	case len(rows.Values) > 1:
		return nil, nil, fmt.Errorf("%w: the query returned several rows, and a key must name exactly one",
			callbound.ErrRefused)
	case rows.Truncated:
		return nil, nil, fmt.Errorf("%w: the row is larger than %d MiB; select only the columns that policies need",
			callbound.ErrRefused, database.MaxBytes>>20)
	case len(rows.Values) == 0:
		return nil, nil, callbound.ErrNotFound
	}
	row := make(map[string]any, len(rows.Columns))
	addFirstRow(row, rows)
	padded = rows.Padded
	// Inside a transaction, the key is in the source's spelling already.
	if s.keyed.Apart != nil && lacksKey(row, key) && !s.db.InTransaction(ctx) {
		if rows, err = s.keyed.Apart.Query(ctx, caller, key, 1); err != nil {
			return nil, nil, err
		}
		addFirstRow(row, rows)
	}
	return row, padded, nil
}

// checkRows returns the error, if any, that a query's answer means for a look-up.
func checkRows(rows database.Rows, err error) error {
	switch {
	case errors.Is(err, database.ErrArgument), errors.Is(err, database.ErrClaims):
		return fmt.Errorf("%w: %w", callbound.ErrRefused, err)
	case err == nil && rows.NotBoolean != "": // To some engines, the text "false" is true.
		return fmt.Errorf("%w: the column %q is declared boolean, and is neither 0 nor 1; convert it",
			callbound.ErrRefused, rows.NotBoolean)
	}
	return err
}

func addFirstRow(row map[string]any, rows database.Rows) {
	if len(rows.Values) == 0 {
		return
	}
	for i, name := range rows.Columns {
		row[name] = rows.Values[0][i]
	}
}

// lacksKey reports whether the key has text that the row does not show, and that could be spelt in another way.
func lacksKey(row map[string]any, key callbound.Key) bool {
	for field, value := range key {
		stored, _ := scalarText(row[field])
		if sent, isText := value.(string); isText && sent != stored {
			return true
		}
	}
	return false
}
