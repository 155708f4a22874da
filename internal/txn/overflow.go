package txn

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
)

// A commit cannot be refused once it is in the log. So one that would bring more rows back from disk than memory holds
// is refused here.

// displace counts bytes of rows that the transaction replaces or deletes in a table that overflows. Kept queries are
// given all of those in one step.
func (t *Txn) displace(id catalog.ID, bytes int) error {
	t.displaced += bytes
	if err := t.manager.memory.Step(t.inAll(t.displaced)); err != nil && t.manager.engine.Watches(id) {
		return sqlerr.From(err).
			WithHint("Views or subscriptions must be given the rows that it changes. Change fewer at once, or drop those first.")
	}
	return nil
}

// checkRecall fails if a relation is ceasing to overflow, and its rows would not fit.
func (t *Txn) checkRecall(was, is *catalog.Relation, rows *table.Table) error {
	if !was.Overflow || is.Overflow {
		return nil
	}
	if err := t.manager.memory.Recall(t.inAll(rows.Bytes() + t.manager.engine.BytesFrom(is.ID))); err != nil {
		return sqlerr.From(err).WithHint("The rows of %q must fit in memory if it is not to overflow.", is.Name)
	}
	return nil
}

// inAll scales what one partition needs to the whole node, since all the others may be asked for as much at once.
func (t *Txn) inAll(bytes int) int {
	if t.Engine().Partition() == 0 {
		return bytes
	}
	return bytes * t.Catalog().Partitions()
}
