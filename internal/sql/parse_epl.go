package sql

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// eplForm is a part of Esper's language that Heddle lacks. Forms are looked for only in a statement that has failed
// to parse, so they take no word away from SQL.
type eplForm struct {
	words         *regexp.Regexp // over tokens that each have a space after them; its first group is what is pointed at
	feature, hint string
}

const (
	selectorFeature = "ISTREAM, RSTREAM or IRSTREAM"
	selectorHint    = "SUBSCRIBE gives the rows that enter and leave, marked in _op. " +
		"For only one kind, use CREATE STREAM name WITH (on = 'enter') or (on = 'leave') AS SELECT ..."
	consumeHint   = "Every partial match sees every event. For matches that share none, use MATCH_RECOGNIZE."
	aggregateHint = "Use CREATE MATERIALIZED VIEW name AS SELECT key, sum(...) FROM stream GROUP BY key."
)

var eplForms = sync.OnceValue(func() []eplForm {
	form := func(words, feature, hint string) eplForm { return eplForm{regexp.MustCompile(words), feature, hint} }
	return []eplForm{
		form(`^(@) `, "an annotation", "Leave it out. A query is named by CREATE STREAM, RULE or MATERIALIZED VIEW."),
		form(`^(create) window `, "a named window",
			"Use CREATE MATERIALIZED VIEW name AS SELECT * FROM stream#window(...), or a table and a rule into it."),
		form(`^(create) (\w+ )?schema \S+ (\(|as|copyfrom|inherits) `, "CREATE SCHEMA for a type of event",
			"Use CREATE STREAM name (column type, ...)."),
		form(`^(create context|context) `, "a context", "For each key use GROUP BY, #groupwin or PARTITION BY. "+
			"For spans of time use TUMBLE, HOP, SESSION or a pattern."),
		form(`^create table .*?[(,] \w+ (count|sum|avg|min|max|window|sorted|first|last|stddev|median) \( `,
			"an aggregate as a column of a table", aggregateHint),
		form(`^(into) table `, "INTO TABLE", aggregateHint),
		form(`^(create expression|expression) `, "a declared expression", "Write it out, or compute it in a view."),
		form(`^(create) (dataflow|inlined_class) `, "a data flow or a class", "Send events with INSERT or COPY."),
		form(`^(module|uses) `, "a module", "Run the statements in one transaction, and group names with CREATE SCHEMA."),
		form(`^(on) .*? (merge|update) `, "ON ... MERGE or UPDATE",
			"Use CREATE RULE name AS INSERT INTO table SELECT ... FROM stream ON CONFLICT (key) DO UPDATE SET ..."),
		form(`^(on) .*? delete `, "ON ... DELETE",
			"Have a rule mark the row with ON CONFLICT (key) DO UPDATE, and leave marked rows out of a view."),
		form(`^(on) .*? set `, "ON ... SET", "Have a rule write a table of one row, or join with stream#lastevent."),
		form(`^(on) .*? insert `, "ON ... INSERT",
			"Use CREATE RULE name AS INSERT INTO target SELECT ... FROM stream WHERE ..., once for each target."),
		form(`^(on) .*? select `, "ON ... SELECT", "Join the stream with the table or the window: each event looks it up."),
		form(`(?:^| )(?:select|insert) (istream|rstream|irstream) [\w*]`, selectorFeature, selectorHint),
		form(` from .*? (unidirectional) `, "UNIDIRECTIONAL",
			"Leave it out. In a join, only the events of a stream that has no window give results."),
		form(` (sql|method) : \S+ [.(\[] `, "an sql: or method: source", "Keep the data in a table, and join with that."),
		form(` (retain) - (union|intersection) `, "RETAIN-UNION or RETAIN-INTERSECTION",
			"Use UNION or INTERSECT of a query over each window."),
		form(` (for) (grouped|discrete)_delivery `, "a FOR clause for delivery",
			"A subscription delivers each commit's changes together."),
		form(` ((?:not )?regexp) ' `, "REGEXP", "Use the operator ~ or !~, with ^ and $ to match the whole text."),
		form(`^create (constant) variable `, "a constant variable", "Leave out CONSTANT."),
		form(` pattern (@) `, "an annotation on a pattern", consumeHint),
		form(`(?:select|,) (window) \( `, "the aggregate window()", "Use array_agg(x ORDER BY time)."),
		form(` (maxby|minby) \( `, "maxby or minby", "Use ORDER BY with LIMIT 1, or (array_agg(x ORDER BY key))[1]."),
		form(` , (group_by) : `, "group_by: in an aggregate", "Use OVER (PARTITION BY ...), or a subquery."),
		form(` (current_timestamp) \( \) `, "current_timestamp()", "Use now(). It is a timestamp, not milliseconds."),
		form(` (cast) \( \w+ , `, "cast(x, type)", "Use CAST(x AS type)."),
		form(` [-+<>=] (\d+) (?:msec|millisecond|sec|second|min|minute|hour|day)s? `, "a period in an expression",
			"Write an interval, as in interval '5 minutes'."),
		form(` (\{) `, "an array or an object in braces", "Use ARRAY[...], ROW(...) or jsonb_build_object(...)."),
		form(` (\?) (?:: |$)`, "? as a parameter", "Use $1, $2 and so on."),
		form(`(?:^| )(//)`, "a comment that starts with //", "Start it with --."),
	}
})

// maxEPLTokens bounds the work of explaining an error. Rules that people write are far shorter.
const maxEPLTokens = 2000

// explainEPL returns a better error than a syntax error, if its statement has one of the eplForms at or before it.
func explainEPL(text string, err *sqlerr.Error) *sqlerr.Error {
	if err.Code != sqlerr.SyntaxError {
		return err
	}
	words, starts := statementWords(text, err.Position)
	for _, form := range eplForms() {
		if match := form.words.FindStringSubmatchIndex(words); match != nil {
			if at := starts[strings.Count(words[:match[2]], " ")]; at <= err.Position {
				return sqlerr.Unsupported("%s", form.feature).At(at).WithHint("%s", form.hint)
			}
		}
	}
	return err
}

// statementWords returns the tokens of the statement around a position, and where each is. A quote stands for
// whatever is quoted.
func statementWords(text string, position int) (string, []int) {
	var words []byte
	var starts []int
	l := lexer{input: text}
	for t := new(token); ; {
		switch l.scan(t); {
		case t.key() == ";" && t.end < position:
			words, starts = words[:0], starts[:0]
		case t.key() == ";", t.kind == endToken, t.kind == invalidToken:
			return string(words), starts
		case len(starts) == maxEPLTokens:
		case t.kind == stringToken, t.kind == quotedToken:
			words, starts = append(words, "' "...), append(starts, t.start+1)
		default:
			words, starts = append(append(words, t.text...), ' '), append(starts, t.start+1)
		}
	}
}

// ExplainSelector returns the error for a column that is not found if its name is one of Esper's words for what a
// query is to give, and otherwise nil. To SQL, SELECT ISTREAM a is a column with an alias.
func ExplainSelector(name string) *sqlerr.Error {
	if !slices.Contains([]string{"istream", "rstream", "irstream"}, name) {
		return nil
	}
	return sqlerr.Unsupported(selectorFeature).WithHint(selectorHint)
}
