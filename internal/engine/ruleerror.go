package engine

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxRuleErrors is how many of the latest errors are remembered. They are this node's, and not in checkpoints.
const maxRuleErrors = 1000

// ruleError is a row of heddle.rule_errors.
type ruleError struct {
	number int
	at     int64
	of     ruleName
	cause  error
	source *catalog.Relation // a stream or a rule into a table, which has the event's columns; nil if there is no event
	event  value.Row
}

// noteError records an error of the present step.
func (e *Engine) noteError(of ruleName, cause error) {
	failure := ruleError{of: of, cause: cause}
	stream, event := e.graph.Sending()
	if e.blamed != nil {
		stream, event = e.blamed.Stream, e.blamed.Row
	}
	if s := e.streams[stream]; s != nil {
		failure.source, failure.event = s.relation, event
	}
	e.recordError(failure)
}

func (e *Engine) recordError(failure ruleError) {
	failure.number, failure.at = int(e.errorCount.Add(1)), e.graph.Clock.Now()
	e.errors = append(e.errors[max(0, len(e.errors)+1-maxRuleErrors):], failure)
}

func (e *Engine) errorRows() (rows []value.Row) {
	e.mu.RLock()
	failures := slices.Clone(e.errors)
	e.mu.RUnlock()
	toJSON := map[*catalog.Relation]func(value.Row) value.Value{}
	for _, f := range failures {
		err, stream, event := sqlerr.From(f.cause), value.Null, value.Null
		audience := f.of.audience(e.Catalog())
		if f.source != nil {
			audience = f.of.audience(e.Catalog(), e.Catalog().Relation(f.source.ID))
			if toJSON[f.source] == nil {
				toJSON[f.source] = jsonOf(fieldsOf(f.source))
			}
			if event = toJSON[f.source](f.event); f.source.Kind == catalog.Stream {
				stream = value.String(f.source.Name)
			}
		}
		rows = append(rows,
			f.of.row(f.number, timestamp(f.at), value.String(string(err.Code)), value.String(err.Message), stream, event, audience))
	}
	return rows
}

func fieldsOf(r *catalog.Relation) []value.Field {
	fields := make([]value.Field, len(r.Columns))
	for slot, c := range r.Columns {
		fields[slot] = value.Field{Name: c.Name, Type: c.Type}
	}
	return fields
}
