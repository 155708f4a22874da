package sql

import "strings"

// RenameColumns returns an expression with new names in place of some old ones, except where a name is that of a
// function, a type or a qualifier.
func RenameColumns(text string, renamed map[string]string) string {
	if len(renamed) == 0 {
		return text
	}
	var out strings.Builder
	var before, current, after token
	l, copied := lexer{input: text}, 0
	for l.scan(&current); current.kind != endToken; before, current = current, after {
		l.scan(&after)
		name, found := renamed[current.text]
		if found && current.isName() && before.key() != "::" && before.key() != "as" &&
			after.key() != "(" && after.key() != "." && after.kind != stringToken {
			out.WriteString(text[copied:current.start] + QuoteIdentifier(name))
			copied = current.end
		}
	}
	return out.String() + text[copied:]
}
