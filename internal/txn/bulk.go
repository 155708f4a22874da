package txn

import (
	"slices"

	"github.com/heddledb/heddle/internal/table"
)

// A transaction that has locked many keys takes further ones in bulk: it only adds them to a set, which is one of its
// holds. When somebody else wants such a key, it is spelled out as an ordinary lock of the bulk's owner. So waits, deadlocks and
// their errors are the same for both, and a key that nobody else wants costs a few bytes.
//
// A bulk is not handed over, but kept until its commit has been applied.

const (
	// bulkAfter is how many locks are taken one by one after a savepoint, or the start, before a bulk pays.
	bulkAfter = 1024
	// maxBulks bounds the sets that a key is looked for in. Beyond it, locks are taken one by one.
	maxBulks = 16
)

// bulk is exclusive locks on keys of one index. No key is in two bulks, or has another writer.
type bulk struct {
	index   resource // with no key
	owner   *owner
	place   int // among its holds
	keys    table.KeySet
	spelled []*lock

	// These are set once its commit has a place in the log. The rows do not change any more.
	commit *ticket
	rows   writtenAt
}

func (r resource) wholeIndex() resource { return resource{table: r.table, index: r.index} }

// bulkWith returns the bulk that has a key, or nil.
func (t *lockTable) bulkWith(r resource) *bulk {
	for _, b := range t.bulks {
		if b.index == r.wholeIndex() && b.keys.Has(r.key) {
			return b
		}
	}
	return nil
}

// takeInBulk reports whether o now has a key in a bulk. If somebody else has, it spells the key out.
func (t *lockTable) takeInBulk(o *owner, r resource, m mode) bool {
	pays := len(o.holds)-o.saved >= bulkAfter && m == exclusive && r.table != 0 && r.index != 0
	if !pays && len(t.bulks) == 0 || t.locks[r] != nil {
		return false
	}
	if b := t.bulkWith(r); b != nil {
		if b.owner != o {
			l := t.lockOn(r)
			l.writer, b.spelled = b.owner, append(b.spelled, l)
		}
		return b.owner == o
	} else if !pays {
		return false
	}
	// One from before a savepoint must not grow, or a rollback to that would keep its later keys.
	i := slices.IndexFunc(t.bulks, func(b *bulk) bool { return b.owner == o && b.index == r.wholeIndex() && b.place >= o.saved })
	if i < 0 {
		if i = len(t.bulks); i == maxBulks {
			return false
		}
		t.bulks = append(t.bulks, &bulk{index: r.wholeIndex(), owner: o, place: len(o.holds)})
		o.holds = append(o.holds, hold{bulk: t.bulks[i]})
	}
	t.bulks[i].keys.Add(r.key)
	return true
}

func (t *lockTable) releaseBulk(b *bulk) {
	t.bulks = slices.DeleteFunc(t.bulks, func(other *bulk) bool { return other == b })
	for _, l := range b.spelled {
		l.writer = nil
		t.settle(l)
	}
}

// ahead returns the version of one of its keys.
func (b *bulk) ahead(r resource) version {
	if b.commit != nil {
		if row, ok := b.rows(r); ok {
			return version{row, b.commit}
		}
	}
	return version{}
}
