package split

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// An inlet's row has all the slots of the share's, hidden ones too, and then the partition that it is from:
//
//	with a key:  slots, partition                 indexed by the share's key and the partition
//	a bag:       slots, partition, bytes, copy    by the bytes of the share's row, the partition and the copy, from 0
//	an event:    NULL, NULL, slots, partition
//
// The merge tells rows apart as the share does, so it pairs and orders them as it would those of an unpartitioned table.
//
// An event occurs in the merge when it gets there. Its inlet retains as much as the share's streams, for new windows.
// An inlet overflows if anything that its share reads does.

func (s *Share) newInlet(number int) *catalog.Relation {
	r := &catalog.Relation{Name: fmt.Sprint("share ", number+1), Kind: catalog.Table}
	add := func(name string, t value.Type) (slot int) {
		r.Columns = append(r.Columns, catalog.Column{Name: name, Type: t})
		return len(r.Columns) - 1
	}
	var retention time.Duration
	plan.Walk(s.Statement.Root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			retention, r.Overflow = max(retention, scan.Relation.Timing.Retention), r.Overflow || scan.Relation.Overflow
		}
	})
	var key []int
	if s.Query.Events() {
		r.Kind, key = catalog.Stream, []int{add("", value.Int8.Type()), add("", value.Int8.Type())}
	}
	for _, field := range s.Query.Fields() {
		add(field.Name, field.Type)
	}
	switch partition := add("partition", value.Int4.Type()); {
	case s.Arrivals != nil:
		r.Name, r.Timing = s.Arrivals.Name, s.Arrivals.Timing // errors and statuses speak of it as that stream
	case s.Query.Events():
		r.Timing.Retention = retention
	case s.Query.Key() != nil:
		key = append(slices.Clip(s.Query.Key()), partition)
	default:
		key = []int{add("bytes", value.Bytea.Type()), partition, add("copy", value.Int8.Type())}
	}
	r.Indexes = []catalog.Index{{Unique: true, NullsNotDistinct: true}}
	for _, slot := range key {
		r.Indexes[0].Parts = append(r.Indexes[0].Parts, catalog.IndexPart{Slot: slot})
	}
	return r
}

func (s *Share) firstSlot() int {
	if s.Query.Events() {
		return catalog.FirstEventSlot
	}
	return 0
}

// PartitionSlot is where an inlet's row says which partition it is from.
func (s *Share) PartitionSlot() int { return s.firstSlot() + s.width }

// Event returns the inlet's event for one that the share gave in a partition.
func (s *Share) Event(partition int, event value.Row) value.Row {
	var room [16]value.Value
	return value.Pack(s.values(room[:catalog.FirstEventSlot], partition, event)...)
}

// Row returns the inlet's row for one that the share has in a partition. Only a bag has copies but the first, which is 0.
func (s *Share) Row(partition int, row value.Row, copyNumber int) value.Row {
	var room [16]value.Value
	values := s.values(room[:0], partition, row)
	if s.Query.Key() == nil {
		values = append(values, value.String(string(row)), value.Int(int64(copyNumber)))
	}
	return value.Pack(values...)
}

// values is as wide for a row that is older than its table's last column.
func (s *Share) values(dst []value.Value, partition int, row value.Row) []value.Value {
	for slot := range s.width {
		dst = append(dst, row.Get(slot))
	}
	return append(dst, value.Int(int64(partition)))
}

// Writes appends what some changes to the share in a partition do to the inlet: at most one write for each key. No row
// may be in the changes twice. The inlet is as it was before them, and is read only to count the copies in a bag.
func (s *Share) Writes(dst []table.Write, partition int, changes []table.Change, inlet table.Reader) []table.Write {
	if s.Query.Key() == nil {
		for _, c := range changes {
			dst = s.writeCopies(dst, partition, c, inlet)
		}
		return dst
	}
	var written map[string]bool
	if slices.ContainsFunc(changes, func(c table.Change) bool { return c.Weight < 0 }) {
		written = make(map[string]bool, len(changes))
	}
	for _, c := range changes {
		if c.Weight > 0 {
			w := table.Write{Key: s.key(partition, c.Row), Row: s.Row(partition, c.Row, 0)}
			if dst = append(dst, w); written != nil {
				written[w.Key] = true
			}
		}
	}
	for _, c := range changes {
		if c.Weight >= 0 {
			continue
		} else if key := s.key(partition, c.Row); !written[key] {
			dst = append(dst, table.Write{Key: key})
		}
	}
	return dst
}

// Clear returns the writes that take a partition's rows out of the inlet.
func (s *Share) Clear(partition int, inlet table.Reader) (writes []table.Write) {
	inlet.Scan(0, table.Span{}, false, func(row value.Row) bool {
		if row.Get(s.PartitionSlot()).Int() == int64(partition) {
			var key []byte
			for _, part := range s.Inlet.Indexes[0].Parts {
				key = value.AppendKey(key, row.Get(part.Slot))
			}
			writes = append(writes, table.Write{Key: string(key)})
		}
		return true
	})
	return writes
}

func (s *Share) key(partition int, row value.Row) string {
	key := make([]byte, 0, 64)
	for _, slot := range s.Query.Key() {
		key = value.AppendKey(key, row.Get(slot))
	}
	return string(value.AppendKey(key, value.Int(int64(partition))))
}

func (s *Share) writeCopies(dst []table.Write, partition int, c table.Change, inlet table.Reader) []table.Write {
	prefix := value.AppendKey(value.AppendKey(nil, value.String(string(c.Row))), value.Int(int64(partition)))
	copies := 0
	inlet.Scan(0, table.Between(prefix, prefix), true, func(last value.Row) bool {
		copies = int(last.Get(last.Len()-1).Int()) + 1
		return false
	})
	for number := min(copies, copies+c.Weight); number < max(copies, copies+c.Weight); number++ {
		w := table.Write{Key: string(value.AppendKey(prefix, value.Int(int64(number))))}
		if c.Weight > 0 {
			w.Row = s.Row(partition, c.Row, number)
		}
		dst = append(dst, w)
	}
	return dst
}
