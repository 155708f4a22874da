package sql

import "strings"

// wordClass tells where a word may stand as a name without quotes.
type wordClass uint8

const (
	unreserved   wordClass = iota // anywhere
	columnOnly                    // not as a function or a type
	functionOnly                  // only as a function or a type
	reserved                      // only after AS or a dot
)

type keyword struct {
	text    string
	class   wordClass
	needsAs bool // it is no column label without AS
}

// keywords holds PostgreSQL 15's restricted words. The unreserved ones of frequent statements are here too, so that
// folding their case allocates nothing.
var keywords = func() map[string]keyword {
	all := make(map[string]keyword)
	add := func(class wordClass, needsAs bool, words string) {
		for word := range strings.FieldsSeq(words) {
			all[word] = keyword{word, class, needsAs}
		}
	}
	add(reserved, true, `array as create except fetch for from grant group having intersect into limit offset on order
		returning to union where window with`)
	add(reserved, false, `all analyse analyze and any asc asymmetric both case cast check collate column constraint
		current_catalog current_date current_role current_time current_timestamp current_user default deferrable desc
		distinct do else end false foreign in initially lateral leading localtime localtimestamp not null only or
		placing primary references select session_user some symmetric table then trailing true unique user using
		variadic when`)
	add(functionOnly, true, `isnull notnull overlaps`)
	add(functionOnly, false, `authorization binary collation concurrently cross current_schema freeze full ilike inner
		is join left like natural outer right similar tablesample verbose`)
	add(columnOnly, true, `char character precision`)
	add(columnOnly, false, `between bigint bit boolean coalesce dec decimal exists extract float greatest grouping inout
		int integer interval least national nchar none normalize nullif numeric out overlay position real row setof
		smallint substring time timestamp treat trim values varchar xmlattributes xmlconcat xmlelement xmlexists
		xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`)
	add(unreserved, true, `day filter hour minute month over second varying within without year`)
	add(unreserved, false, `begin by commit conflict delete insert nothing rollback set update`)
	return all
}()

// Keywords returns the words that cannot be every kind of name, each with PostgreSQL's letter for its category.
func Keywords() map[string]string {
	letters := [...]string{columnOnly: "C", functionOnly: "T", reserved: "R"}
	categories := map[string]string{}
	for word, k := range keywords {
		if k.class != unreserved {
			categories[word] = letters[k.class]
		}
	}
	return categories
}

// QuoteIdentifier returns the name as it must be written in a statement: in double quotes only if it needs them.
func QuoteIdentifier(name string) string {
	plain := name != "" && !isDigit(name[0]) && keywords[name].class == unreserved &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteName is QuoteIdentifier for a name in a schema, which may be empty.
func QuoteName(schema, name string) string {
	if schema == "" {
		return QuoteIdentifier(name)
	}
	return QuoteIdentifier(schema) + "." + QuoteIdentifier(name)
}

// QuoteLiteral returns the text as a string constant, in the form that PostgreSQL's quote_literal gives.
func QuoteLiteral(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}
