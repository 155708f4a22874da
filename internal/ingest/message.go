package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// Decoder reads messages that are each one JSON object. What one means never depends on those before it.
type Decoder struct {
	parser jsonParser
	record record
}

// NewDecoder returns a decoder of rows that have the given columns, any of which a message may lack.
func NewDecoder(list []Column, options Options) *Decoder {
	options.Zone = cmp.Or(options.Zone, time.UTC)
	return &Decoder{jsonParser{columns: newColumns(list, options)}, record{line: 1, cells: make([]cell, len(list))}}
}

// Decode fills row, and marks in given the columns that the message has. The others are NULL.
func (d *Decoder) Decode(message []byte, row []value.Value, given []bool) error {
	if len(message) > maxRecordBytes {
		return place(errRecordSize.WithHint(""), 1, "")
	}
	message = bytes.TrimSpace(bytes.TrimPrefix(message, []byte("\uFEFF")))
	if !json.Valid(message) {
		return place(malformed("invalid JSON: %v", json.Unmarshal(message, new(json.RawMessage))), 1, "")
	}
	object := value.JSONText(message)
	if object.Kind() != value.JSONObject {
		return place(malformed("a record must be a JSON object, but this is of type %s", object.Kind()), 1, "")
	}
	clear(d.record.cells)
	if err := d.parser.readFields(&d.record, object, ""); err != nil {
		return err
	}
	converter := newConverter(d.parser.columns.options)
	for i, c := range d.record.cells {
		var err error
		column := &d.parser.columns.list[i]
		if row[i], err = converter.convert(c, column.Type); err != nil {
			return place(err, 1, column.Name)
		}
		given[i] = c.form != absent
	}
	return nil
}
