package kafkasource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/target"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// message is a record, and what it means for the target. The marker of a transaction's end means nothing.
type message struct {
	*kgo.Record
	row   target.Row // of a tombstone, only the key
	fault error      // why it is a dead letter
	at    int64      // orders it among those of other partitions, in microseconds since 1970
}

// messageBytes is about what a message holds besides its text.
const messageBytes = 400

func (m *message) size() int { return messageBytes + len(m.Key) + len(m.Value) }

// effective reports whether it is to be written.
func (m *message) effective() bool { return m.fault == nil && !m.Attrs.IsControl() }

// decoder reads records as rows of the target.
type decoder struct {
	*target.Writer
	values, keys *ingest.Decoder
	time         int // the place of a stream's time column, or -1
}

func newDecoder(s *session.Session, r *catalog.Relation, options ingest.Options) *decoder {
	d := &decoder{Writer: target.New(s, r, func(catalog.Column) bool { return true }), time: -1}
	var columns, key []ingest.Column
	for place, c := range d.Columns {
		if columns = append(columns, ingest.Column{Name: c.Name, Type: c.Type}); r.Timing.Slot != 0 && r.Slot(c.Name) == r.Timing.Slot {
			d.time = place
		}
	}
	for _, place := range d.Key {
		key = append(key, columns[place])
	}
	d.values = ingest.NewDecoder(columns, options)
	options.AllowExtra = true
	d.keys = ingest.NewDecoder(key, options)
	return d
}

func (d *decoder) decode(record *kgo.Record) *message {
	m := &message{Record: record, at: math.MinInt64} // what has no time holds nothing up
	if record.Attrs.IsControl() {
		return m
	}
	m.row = d.NewRow()
	switch m.fault = d.read(record, m.row); {
	case m.fault != nil:
	case d.time < 0:
		m.at = record.Timestamp.UnixMicro()
	case !m.row.Values[d.time].IsNull():
		at, ahead := temporal.TimeOf(m.row.Values[d.time], d.Columns[d.time].Type), d.Relation.Timing.MaxAhead
		if ahead == 0 || at <= time.Now().Add(ahead).UnixMicro() {
			m.at = at
		}
	}
	return m
}

func (d *decoder) read(record *kgo.Record, row target.Row) error {
	if record.Value == nil && d.Key == nil {
		return sqlerr.New(sqlerr.NullValueNotAllowed, "the message is a tombstone, but %q has no primary key to delete by", d.Relation.Name)
	}
	if record.Value != nil {
		if err := d.values.Decode(record.Value, row.Values, row.Given); err != nil {
			return err
		} else if !slices.Contains(row.Given, true) {
			return sqlerr.New(sqlerr.UndefinedColumn, "the message has none of the columns of %q", d.Relation.Name)
		}
	}
	for _, place := range d.Key {
		if c := &d.Columns[place]; !row.Given[place] && (record.Value == nil || c.Default == nil && c.Sequence == 0) {
			return d.readKey(record.Key, row)
		}
	}
	return nil
}

// readKey gives a row the columns of the primary key that it lacks.
func (d *decoder) readKey(text []byte, row target.Row) error {
	key, given := make([]value.Value, len(d.Key)), make([]bool, len(d.Key))
	if text != nil {
		if !utf8.Valid(text) {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, "the message's key is not text in UTF-8")
		} else if err := d.keys.Decode(d.keyObject(text), key, given); err != nil {
			return fmt.Errorf("the message's key: %w", err)
		}
	}
	for i, place := range d.Key {
		if row.Given[place] {
			continue
		} else if key[i].IsNull() {
			return sqlerr.New(sqlerr.NotNullViolation, "neither the message nor its key has %q, of the primary key", d.Columns[place].Name)
		}
		row.Values[place], row.Given[place] = key[i], true
	}
	return nil
}

// keyObject returns a key as a JSON object. That for one column may also be its value: a JSON string, or plain text.
func (d *decoder) keyObject(key []byte) []byte {
	start, valid := bytes.TrimSpace(key), json.Valid(key)
	if len(d.Key) > 1 || valid && start[0] == '{' {
		return key
	}
	if !valid || start[0] != '"' {
		key, _ = json.Marshal(string(key)) // a text always can be
	}
	name, _ := json.Marshal(d.Columns[d.Key[0]].Name)
	return fmt.Appendf(nil, "{%s:%s}", name, key)
}
