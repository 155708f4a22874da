package engine

import (
	"iter"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A plain subscription over partitioned relations is cut into shares and a merge: see package split. The engine that
// has the merge (inlet.go, merge.go) gives orders to a Tap on each partition, and gets frames back. The exported fields
// of both are part of the protocol between nodes.

// Order starts or stops a share.
type Order struct {
	Inlet      catalog.ID // which names it in frames
	Partitions []int
	Withdraw   bool

	// It is one of the shares of a query.
	Definition *catalog.Definition
	ParamTypes []value.Type
	Params     value.Row
	Actor      *catalog.Actor
	Version    uint64 // of the catalog that this was cut under
	Number     int
	Digest     [24]byte
	History    bool // the events that it retains are wanted

	share *split.Share // which spares a partition on the same node the work of cutting it again
}

// Frame is what one commit, or one order, has done to the shares of a tap.
type Frame struct {
	Partition int
	Position  uint64
	Cut       Cut
	Clock     int64
	Parcels   []Parcel
	Changes   []table.Change // of each parcel in turn

	// Partition 0 is on every node, so these never travel.
	catalog *catalog.Catalog
	lapsed  map[catalog.ID]bool // see findLapsed
	hearing *hearing            // nil unless that has changed

	unread iter.Seq2[value.Row, error] // the rows of its only parcel, until it is loaded
	bag    bool                        // some of those may be equal
}

// hearing is what partition 0 knows of the sources of streams that have a time column.
type hearing struct {
	cutOff []catalog.ID
	outage bool // none could be heard since the last commit
}

// Parcel is what one step has done to one share.
type Parcel struct {
	Inlet   catalog.ID
	Kind    parcelKind
	Phase   phase
	Step    uint64
	At      int64
	Timed   bool   // the step is that of timers
	Event   uint32 // the Number of the last in its commit so far
	Changes int    // how many
	Failure *sqlerr.Error
}

type parcelKind uint8

const (
	changed  parcelKind = 0 // and has that failure from now on, if any
	started  parcelKind = 1 // with its whole result, or with its history as (time, event); At is then its stream's watermark
	skipped  parcelKind = 2 // an event, for that failure
	outdated parcelKind = 3 // by a change of the catalog, and so stopped
	failed   parcelKind = 4 // for good
)

// phase is how far a commit has got.
type phase int8

const (
	beforeWrites phase = -2
	inWrites     phase = -1
	afterWrites  phase = 0 // or between commits
)

// Load reads the first result of a share, if the frame has one. It takes no lock, and must precede any other use.
func (f *Frame) Load() {
	if f.unread == nil {
		return
	}
	err := f.read()
	if err != nil {
		f.Changes, f.Parcels[0].Kind, f.Parcels[0].Failure = nil, failed, sqlerr.From(err)
	}
	f.unread, f.Parcels[0].Changes = nil, len(f.Changes)
}

func (f *Frame) read() (err error) {
	defer shelf.Catch(&err)
	var net table.Net
	for row, err := range f.unread {
		if c := (table.Change{Row: row, Weight: 1}); err != nil {
			return err
		} else if f.bag {
			net.Add(c)
		} else {
			f.Changes = append(f.Changes, c)
		}
	}
	if f.bag {
		f.Changes = net.Changes()
	}
	return nil
}

// What a frame, a parcel and a change take besides their rows.
const frameBytes, parcelBytes, changeBytes = 160, 56, 24

// Bytes is about how much memory it holds.
func (f *Frame) Bytes() int {
	bytes := frameBytes + parcelBytes*len(f.Parcels)
	for _, c := range f.Changes {
		bytes += changeBytes + len(c.Row)
	}
	return bytes
}
