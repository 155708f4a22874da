package engine

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Commit is the effects of one transaction.
type Commit struct {
	Clock  int64 // in microseconds since 1970; the engine's clock moves there unless it is later already
	Steps  []Step
	Counts []Count
	Events []Event // in order, after the steps
}

// Event is a row sent to a stream or, with no stream, a move of the manual clock between two such.
type Event struct {
	Stream catalog.ID
	Number uint32 // its place from 1 among those of its transaction in all partitions, or 0 if there are none
	Row    value.Row
	Clock  int64
}

// Step is a change of the catalog, or one thing done to the relation in Table. The zero Step does nothing.
type Step struct {
	Catalog     *catalog.Change
	Table       catalog.ID
	Empty       bool
	Writes      []table.Write // each key once
	Acknowledge uint64        // a position of a durable subscription
	Reader      uint64        // the Instance of the engine on which a durable subscription is now read
	Writer      *Writer       // whose commit it is
	Pact        *Pact         // of a transaction across partitions
	Placement   string        // of the partitions, in partition 0
	Collection  *Collection   // in partition 0, in a commit of its own
	Leap        int64         // a time for the manual clock; see DefersLeaps
	Refusal     *Refusal      // by the table of a rule
	Queued      *Queued       // only in a checkpoint
	Saved       *Saved        // likewise
	Connected   bool          // a stream has a source
	CutOff      bool          // it has lost its last
	Outage      bool          // no source of any stream could be heard since the last commit
}

// Queued is a part of a durable subscription's queue.
type Queued struct {
	Acknowledged, Last uint64
	Records            []byte
}

// Count is where a sequence stands.
type Count struct {
	Sequence catalog.ID
	Last     int64
	Given    bool // Last has been given out, rather than being the next
}

// commitFormat is the version of an encoded commit, and so of rows, keys and the catalog's JSON.
// A commit is that number, the clock, and then tagged parts. Numbers are varints; strings have their
// length before them.
const commitFormat = 1

const (
	tagCatalog     = 'C' // JSON
	tagEmpty       = 'E' // table
	tagWrites      = 'W' // table, count, and for each: a row, and if that is empty the key to delete
	tagAcknowledge = 'A' // subscription, position
	tagReader      = 'R' // subscription, instance
	tagWriter      = 'I' // role, name, sequence, first, last
	tagRefusal     = 'F' // rule, event, code, message
	tagPact        = 'P' // stage, transaction, count, and for each: partition, fence, followed; then a commit
	tagPlacement   = 'Y' // JSON
	tagQueued      = 'Q' // subscription, acknowledged, last, records
	tagCount       = 'N' // sequence, last, given
	tagEvent       = 'V' // stream, row
	tagNumbered    = 'U' // stream, number, row
	tagCollection  = 'G' // count and positions, twice; leap; count, dispatches
	tagLeap        = 'J' // clock
	tagClock       = 'T' // clock
	tagConnected   = 'K' // stream
	tagCutOff      = 'D' // stream
	tagOutage      = 'O'
	tagSaved       = 'S' // kind, head, count, rows
)

// Encode returns the commit as it is stored.
func (c *Commit) Encode() ([]byte, error) { return c.appendTo(nil) }

func (c *Commit) appendTo(b []byte) ([]byte, error) {
	size := 64
	for _, step := range c.Steps {
		size += 16
		for _, w := range step.Writes {
			size += len(w.Row) + 2
		}
	}
	for _, event := range c.Events {
		size += len(event.Row) + 8
	}
	b = binary.AppendVarint(binary.AppendUvarint(slices.Grow(b, size), commitFormat), c.Clock)
	for _, step := range c.Steps {
		switch {
		case step.Catalog != nil:
			text, err := json.Marshal(step.Catalog)
			if err != nil {
				return nil, err
			}
			b = appendString(append(b, tagCatalog), string(text))
		case step.Empty:
			b = appendNumbers(b, tagEmpty, uint64(step.Table))
		case len(step.Writes) > 0:
			b = appendWrites(appendNumbers(b, tagWrites, uint64(step.Table)), step.Writes)
		case step.Acknowledge != 0:
			b = appendNumbers(b, tagAcknowledge, uint64(step.Table), step.Acknowledge)
		case step.Reader != 0:
			b = appendNumbers(b, tagReader, uint64(step.Table), step.Reader)
		case step.Writer != nil:
			w := step.Writer
			b = appendString(appendNumbers(b, tagWriter, uint64(w.Role)), w.Name)
			b = appendNumbers(b, uint64(w.Sequence), w.First, w.Last)
		case step.Pact != nil:
			var err error
			if b, err = appendPact(append(b, tagPact), step.Pact); err != nil {
				return nil, err
			}
		case step.Placement != "":
			b = appendString(append(b, tagPlacement), step.Placement)
		case step.Collection != nil:
			b = appendCollection(append(b, tagCollection), step.Collection)
		case step.Leap != 0:
			b = appendNumbers(b, tagLeap, uint64(step.Leap))
		case step.Refusal != nil:
			r := step.Refusal
			b = appendString(appendNumbers(b, tagRefusal, uint64(step.Table)), string(r.Event))
			b = appendString(appendString(b, string(r.Code)), r.Message)
		case step.Queued != nil:
			q := step.Queued
			b = appendNumbers(b, tagQueued, uint64(step.Table), q.Acknowledged, q.Last, uint64(len(q.Records)))
			b = append(b, q.Records...)
		case step.Connected:
			b = appendNumbers(b, tagConnected, uint64(step.Table))
		case step.Outage:
			b = append(b, tagOutage)
		case step.CutOff:
			b = appendNumbers(b, tagCutOff, uint64(step.Table))
		case step.Saved != nil:
			b = appendString(appendNumbers(b, tagSaved, uint64(step.Saved.Kind)), string(step.Saved.Head))
			b = appendNumbers(b, uint64(len(step.Saved.Rows)))
			for _, row := range step.Saved.Rows {
				b = appendString(b, string(row))
			}
		}
	}
	for _, event := range c.Events {
		switch {
		case event.Stream == 0:
			b = binary.AppendVarint(append(b, tagClock), event.Clock)
		case event.Number != 0:
			b = appendString(appendNumbers(b, tagNumbered, uint64(event.Stream), uint64(event.Number)), string(event.Row))
		default:
			b = appendString(appendNumbers(b, tagEvent, uint64(event.Stream)), string(event.Row))
		}
	}
	for _, count := range c.Counts {
		b = appendNumbers(b, tagCount, uint64(count.Sequence))
		b = binary.AppendVarint(binary.AppendVarint(b, count.Last), value.Boolean(count.Given).Int())
	}
	return b, nil
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendWrites(b []byte, writes []table.Write) []byte {
	b = binary.AppendUvarint(b, uint64(len(writes)))
	for _, w := range writes {
		if b = appendString(b, string(w.Row)); w.Row == "" {
			b = appendString(b, w.Key)
		}
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// Decode undoes Encode. Each row gets memory of its own, so that none keeps another alive.
func Decode(b []byte) (*Commit, error) {
	d := decoder{rest: b}
	if format := d.unsigned(); format != commitFormat {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported,
			"the data has commit format %d, and this release reads only format %d", format, commitFormat).
			WithHint("Open it with the release that wrote it, or a later one.")
	}
	c := &Commit{Clock: d.signed()}
	for len(d.rest) > 0 {
		switch tag := d.unsigned(); tag {
		case tagCatalog:
			change := new(catalog.Change)
			if err := json.Unmarshal(d.bytes(), change); err != nil {
				d.fail(err)
			}
			c.Steps = append(c.Steps, Step{Catalog: change})
		case tagEmpty:
			c.Steps = append(c.Steps, Step{Table: catalog.ID(d.unsigned()), Empty: true})
		case tagWrites:
			c.Steps = append(c.Steps, Step{Table: catalog.ID(d.unsigned()), Writes: d.writes()})
		case tagAcknowledge:
			c.Steps = append(c.Steps, Step{Table: catalog.ID(d.unsigned()), Acknowledge: d.unsigned()})
		case tagReader:
			c.Steps = append(c.Steps, Step{Table: catalog.ID(d.unsigned()), Reader: d.unsigned()})
		case tagWriter:
			w := Writer{catalog.RoleID(d.unsigned()), string(d.bytes()), int64(d.unsigned()), d.unsigned(), d.unsigned()}
			c.Steps = append(c.Steps, Step{Writer: &w})
		case tagRefusal:
			id := catalog.ID(d.unsigned())
			c.Steps = append(c.Steps, Step{Table: id, Refusal: &Refusal{value.Row(d.bytes()), sqlerr.Code(d.bytes()), string(d.bytes())}})
		case tagQueued:
			id := catalog.ID(d.unsigned())
			c.Steps = append(c.Steps, Step{Table: id, Queued: &Queued{d.unsigned(), d.unsigned(), d.bytes()}})
		case tagEvent:
			c.Events = append(c.Events, Event{Stream: catalog.ID(d.unsigned()), Row: value.Row(d.bytes())})
		case tagNumbered:
			c.Events = append(c.Events, Event{Stream: catalog.ID(d.unsigned()), Number: uint32(d.unsigned()), Row: value.Row(d.bytes())})
		case tagLeap:
			c.Steps = append(c.Steps, Step{Leap: int64(d.unsigned())})
		case tagCollection:
			c.Steps = append(c.Steps, Step{Collection: d.collection()})
		case tagClock:
			c.Events = append(c.Events, Event{Clock: d.signed()})
		case tagConnected:
			c.Steps = append(c.Steps, Step{Table: catalog.ID(d.unsigned()), Connected: true})
		case tagPact:
			c.Steps = append(c.Steps, Step{Pact: d.pact()})
		case tagPlacement:
			c.Steps = append(c.Steps, Step{Placement: string(d.bytes())})
		case tagOutage:
			c.Steps = append(c.Steps, Step{Outage: true})
		case tagCutOff:
			c.Steps = append(c.Steps, Step{Table: catalog.ID(d.unsigned()), CutOff: true})
		case tagSaved:
			c.Steps = append(c.Steps, Step{Saved: &Saved{byte(d.unsigned()), value.Row(d.bytes()), d.rows()}})
		case tagCount:
			c.Counts = append(c.Counts, Count{catalog.ID(d.unsigned()), d.signed(), d.signed() != 0})
		default:
			d.fail(fmt.Errorf("unknown tag %d", tag))
		}
	}
	if d.err != nil {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "a stored commit is damaged: %v", d.err)
	}
	return c, nil
}

// decoder reads zeros after its first error.
type decoder struct {
	rest []byte
	err  error
}

var errShort = errors.New("it ends too soon")

func (d *decoder) fail(err error) {
	if d.rest = nil; d.err == nil {
		d.err = err
	}
}

func (d *decoder) skip(n int) {
	if n <= 0 {
		d.fail(errShort)
		return
	}
	d.rest = d.rest[n:]
}

func (d *decoder) unsigned() uint64 {
	v, n := binary.Uvarint(d.rest)
	d.skip(n)
	return v
}

func (d *decoder) signed() int64 {
	v, n := binary.Varint(d.rest)
	d.skip(n)
	return v
}

// length reads the number of things that follow, each at least a byte.
func (d *decoder) length() int {
	n := d.unsigned()
	if n > uint64(len(d.rest)) {
		d.fail(errShort)
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.length()
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) writes() []table.Write {
	writes := make([]table.Write, d.length())
	for i := range writes {
		if writes[i].Row = value.Row(d.bytes()); writes[i].Row == "" {
			writes[i].Key = string(d.bytes())
		}
	}
	return writes
}

func (d *decoder) rows() []value.Row {
	rows := make([]value.Row, d.length())
	for i := range rows {
		rows[i] = value.Row(d.bytes())
	}
	return rows
}
