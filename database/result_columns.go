package database

import (
	"strings"
)

// ReturnsRows reports whether the statement may return rows.
func (s *Statement) ReturnsRows() bool { return s.returnsRows || s.at(0).is("CALL") }

// ColumnNames lists every name that a column of the statement's rows may have, going by its words, and perhaps more.
// It is nil if the words do not tell, as with SELECT *.
func (s *Statement) ColumnNames() (names []string) {
	for _, column := range s.resultColumns() {
		last := len(column) - 1
		hasAlias := last > 0 && column[last-1].is("AS")
		switch {
		case last < 0 || column[last].is("*") || hasAlias && !column[last].isName():
			return nil
		case hasAlias:
			names = append(names, column[last].name())
		default:
			names = append(names, namesOfExpression(column)...)
		}
	}
	return names
}

// namesOfExpression has each word of a column, and a function call's text: databases differ in which they take.
func namesOfExpression(tokens []token) (names []string) {
	var text strings.Builder
	for _, t := range tokens {
		text.WriteString(t.before + t.text)
		if t.isName() {
			names = append(names, t.name())
		}
	}
	if tokens[len(tokens)-1].is(")") {
		names = append(names, strings.TrimSpace(text.String()))
	}
	return names
}

// resultColumns returns the tokens of each column after RETURNING, or else after the statement's own first SELECT.
func (s *Statement) resultColumns() [][]token {
	start := s.indexAtTop("RETURNING")
	if start == len(s.tokens) {
		start = s.indexAtTop("SELECT", "UNION", "INTERSECT", "EXCEPT")
	}
	if !s.at(start).is("RETURNING", "SELECT") {
		return nil
	}
	columns := [][]token{nil}
	for _, t := range s.tokens[start+1:] {
		switch onTop := t.bracket == topLevel; {
		case onTop && (t.clause == "FROM" || t.is("UNION", "INTERSECT", "EXCEPT")):
			return columns
		case onTop && t.is(","):
			columns = append(columns, nil)
		default:
			columns[len(columns)-1] = append(columns[len(columns)-1], t)
		}
	}
	return columns
}
