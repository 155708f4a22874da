package txn

import (
	"cmp"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// spreadTable reads a partitioned relation as if it were one table. After a failure, which its statement keeps, it
// has no rows.
type spreadTable struct {
	*Statement
	relation *catalog.Relation
	only     int // the one partition whose rows it has, or 0
}

// A scan may be stopped after a row or two, so its pages start small.
const (
	firstPageRows = 16
	maxPageRows   = 4096
)

// Len implements table.Reader, with a guess that costs no call.
func (*spreadTable) Len() int { return maxPageRows }

// calls returns one for a partition, or for each if that is 0.
func (t *spreadTable) calls(only int, op Op, index int) (calls []Call) {
	if only = cmp.Or(only, t.only); only != cmp.Or(t.only, only) {
		return nil
	}
	for partition := cmp.Or(only, 1); partition <= cmp.Or(only, t.catalog.Partitions()); partition++ {
		call := t.call(partition, op)
		call.Table, call.Index = t.relation.ID, index
		calls = append(calls, call)
	}
	return calls
}

func (t *spreadTable) read(calls []Call) []Answer {
	if t.spread.failure != nil || calls == nil {
		return nil
	}
	answers := t.ask(calls)
	if t.spread.failure = firstError(answers); t.spread.failure != nil {
		return nil
	}
	return answers
}

// Get implements table.Reader.
func (t *spreadTable) Get(index int, key []byte) (row value.Row) {
	text := string(key)
	only, _ := t.relation.Locate(t.catalog.Partitions(), index, text, true)
	calls := t.calls(only, OpGet, index)
	for i := range calls {
		calls[i].Key, calls[i].Last = text, t.spread.start.Single && !t.spread.start.Writes
	}
	for _, answer := range t.read(calls) {
		row = cmp.Or(row, answer.Rows[0])
	}
	return row
}

// locateSpan returns the partition that has all the rows in a span of an index, or 0.
func locateSpan(r *catalog.Relation, partitions, index int, span table.Span) int {
	only, used := r.Locate(partitions, index, span.From, false)
	if prefix := []byte(span.From[:used]); span.To == "" || span.To > table.Between(prefix, prefix).To {
		return 0
	}
	return only
}

// Scan implements table.Reader. It merges a page at a time from each partition that may have rows in the span.
func (t *spreadTable) Scan(index int, span table.Span, reverse bool, yield func(value.Row) bool) {
	calls := t.calls(locateSpan(t.relation, t.catalog.Partitions(), index, span), OpScan, index)
	for i := range calls {
		calls[i].Span, calls[i].Reverse, calls[i].Limit = span, reverse, firstPageRows
	}
	pages := t.read(calls)
	for {
		next := -1
		for i := range pages {
			if len(pages[i].Keys) > 0 && (next < 0 || pages[i].Keys[0] < pages[next].Keys[0] != reverse) {
				next = i
			}
		}
		if next < 0 || !yield(pages[next].Rows[0]) {
			return
		}
		page := &pages[next]
		last := page.Keys[0]
		if page.Rows, page.Keys = page.Rows[1:], page.Keys[1:]; len(page.Keys) > 0 || !page.More {
			continue
		}
		call := &calls[next]
		call.Start, call.Node, call.Limit = nil, page.Node, min(4*call.Limit, maxPageRows)
		if reverse {
			call.Span.To = last
		} else {
			call.Span.From = last + "\x00"
		}
		more := t.read(calls[next : next+1])
		if more == nil {
			return
		}
		*page = more[0]
	}
}
