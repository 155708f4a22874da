package link

import (
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/value"
)

// op is what a change says. The values are part of the protocol.
type op byte

const (
	opPut    op = 0 // a row, or an event
	opPatch  op = 1 // some columns of a row, whose others are as they were in an earlier write
	opDelete op = 2
	opLeave  op = 3 // the far side's row is no longer of interest, or has expired there
	opAsk    op = 4 // for the tombstone of a row that the far side lacks
)

// change is what one end tells the other of one row.
type change struct {
	*cargo
	op      op
	version lineage.Version // none from a view
	values  []value.Value   // just the key, unless it puts or patches

	base    lineage.Write // that a patch is to be laid over
	changed []int         // the columns of a patch; its sender has the others too

	// Only its sender has these.
	before value.Row // that it replaced, if that is known
	review bool      // once it has arrived, the row may need a note of that, or to be evicted
}

func (c *change) key() []value.Value { return c.values[:c.keys] }

// content returns the row that the change leaves, or nil.
func (c *change) content() []value.Value {
	if c.op == opPut || c.op == opPatch {
		return c.values
	}
	return nil
}

// whole returns the change with all its columns.
func (c change) whole() change {
	if c.op == opPatch {
		c.op = opPut
	}
	return c
}

// size is about what the change takes in memory.
func (c *change) size() int {
	const overheadBytes = 160
	size := overheadBytes + len(c.before)
	for _, v := range c.values {
		size += v.Size()
	}
	return size
}

// unit is changes that take effect together or not at all. It has each key once.
type unit struct {
	position uint64 // in its outbox, if it is events
	changes  []change
}

// batch is units in their order, of one outbox or of a comparison.
type batch struct {
	flags   batchFlags
	settled uint64 // if it is events: its sender has noted what became of all up to this position
	units   []unit
}

// batchFlags are part of the protocol.
type batchFlags byte

const (
	// loose says that the units were no transactions, and may be committed together.
	loose batchFlags = 1 << iota
	// copied says that they come from a comparison.
	copied
	// gapped says that changes to the relations of the units, which are empty but for that, have been lost.
	gapped
	// answering says that all that the far side had for the oldest order has come before. It has no units.
	answering
)

// verdict is what a receiver has to say of a unit, if it did not just take it.
type verdict struct {
	unit   int
	why    string   // if it was rejected: see lineage.Version
	states []change // of its rows at the receiver, where those differ and may be told
}

// state is what a site has at a key.
type state struct {
	values  []value.Value // nil if there is no row
	version lineage.Version
}

func (g *cargo) told(key []value.Value, s state) change {
	if s.values == nil {
		return change{cargo: g, op: opDelete, version: s.version, values: key}
	}
	return change{cargo: g, op: opPut, version: s.version, values: s.values}
}
