package txn

import (
	"context"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
)

// leases is the numbers that a node has drawn ahead for the identity columns and row ids of partitioned relations, so that
// a write to one partition seldom needs partition 0. Any change of the catalog discards them.
type leases struct {
	mu      sync.Mutex
	version uint64
	drawn   map[catalog.ID]lease
}

type lease struct {
	numbers []int64
	size    int
}

// Each lease is twice the last, so a restart skips about as many numbers as were used.
const (
	firstLease = 16
	maxLease   = 8192
)

// take returns the next number, or else how many to draw.
func (l *leases) take(version uint64, sequence catalog.ID) (number int64, wanted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if version != l.version {
		return 0, firstLease
	}
	have := l.drawn[sequence]
	if len(have.numbers) == 0 {
		return 0, min(max(2*have.size, firstLease), maxLease)
	}
	l.drawn[sequence] = lease{have.numbers[1:], have.size}
	return have.numbers[0], 0
}

func (l *leases) add(version uint64, sequence catalog.ID, numbers []int64, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if version > l.version {
		l.version, l.drawn = version, map[catalog.ID]lease{}
	}
	if version == l.version {
		l.drawn[sequence] = lease{slices.Concat(l.drawn[sequence].numbers, numbers), size}
	}
}

// leased is NextValue from the node's lease.
func (t *Txn) leased(ctx context.Context, sequence *catalog.Relation) (int64, error) {
	leases, version := &t.manager.leases, t.Catalog().Version()
	number, wanted := leases.take(version, sequence.ID)
	if wanted > 0 {
		answer := t.Router.Ask(ctx, []Call{{Op: OpDraw, Table: sequence.ID, Version: version, Limit: wanted}})[0]
		if err := answer.Err(); err != nil {
			return 0, err
		}
		number = answer.Numbers[0]
		leases.add(version, sequence.ID, answer.Numbers[1:], wanted)
	}
	t.noteDrawn(sequence, number)
	return number, nil
}

// draw takes at least one number of a sequence, and so many if it can.
func (t *Txn) draw(id catalog.ID, version uint64, count int) (numbers []int64, err error) {
	c := t.Catalog()
	if c.Version() != version {
		return nil, ErrOutdated
	}
	for len(numbers) < count && err == nil {
		var number int64
		if number, err = t.NextValue(c.Relation(id)); err == nil {
			numbers = append(numbers, number)
		}
	}
	if numbers == nil {
		return nil, err
	}
	return numbers, nil
}

// recallLeases has all nodes discard what they have drawn ahead from a sequence, once the transaction commits.
func (t *Txn) recallLeases(ctx context.Context, sequence *catalog.Relation) error {
	leases := func(r *catalog.Relation) bool {
		return t.spreads(r) && slices.ContainsFunc(r.Columns, func(c catalog.Column) bool { return c.Sequence == sequence.ID })
	}
	if c := t.Catalog(); c.Partitions() == 0 || !slices.ContainsFunc(c.Relations(), leases) {
		return nil
	}
	if err := t.LockCatalog(ctx); err != nil {
		return err
	}
	return t.Define(ctx, new(catalog.Change))
}
