package sql

import "strings"

// RenameColumns returns an expression with new names in place of some old ones, except where a name is that of a
// function, a type or a qualifier.
func RenameColumns(text string, renamed map[string]string) string {
	quoted := make(map[string]string, len(renamed))
	for was, is := range renamed {
		quoted[was] = QuoteIdentifier(is)
	}
	return ReplaceNames(text, quoted)
}

// HasQuery reports whether an expression has a subquery.
func HasQuery(text string) bool {
	var t token
	l := lexer{input: text}
	for l.scan(&t); t.kind != endToken; l.scan(&t) {
		if key := t.key(); key == "select" || key == "table" {
			return true
		}
	}
	return false
}

// ReplaceNames is RenameColumns with any SQL in place of a name.
func ReplaceNames(text string, renamed map[string]string) string {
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
			out.WriteString(text[copied:current.start] + name)
			copied = current.end
		}
	}
	return out.String() + text[copied:]
}
